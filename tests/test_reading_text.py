"""A text table is read correctly, or refused with the cause."""

import gzip

import numpy as np
import pandas as pd
import pytest

from hepnb import InputError, read_table


@pytest.fixture
def read_text(tmp_path):
    def read_content(content, **options):
        (tmp_path / "a.csv").write_bytes(content.encode() if isinstance(content, str) else content)
        table = read_table(tmp_path / "a.csv", **options)
        return {name: [None if pd.isna(x) else x for x in table[name].tolist()] for name in table}

    return read_content


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (",0,1\n0,1.5,2\n1,3,4\n", {"0": [1.5, 3], "1": [2, 4]}),
        ("0,1,2\n1.5,2,3\n", {"0": [1.5], "1": [2], "2": [3]}),
        ("0,1,y\n1.5,2,K\n3,4,K\n", {"0": [1.5, 3], "1": [2, 4], "y": ["K", "K"]}),
        ("0,K\n1,K\n", {"column_0": [0, 1], "column_1": ["K", "K"]}),
        ("a,label\nNA,sig\n1,bkg\n", {"a": [None, 1], "label": ["sig", "bkg"]}),
        ("a,label\n,sig\n1,bkg\n", {"a": [None, 1], "label": ["sig", "bkg"]}),
        ("a,b,c,d\n1,2,,\n3,4,5,6\n", {"a": [1, 3], "b": [2, 4], "c": [None, 5], "d": [None, 6]}),
        ("a,b,c\n-,-,\n1,2,K\n", {"a": [1], "b": [2], "c": ["K"]}),
        ("Run of 7\na b c\n1.5 2 3\n", {"a": [1.5], "b": [2], "c": [3]}),
        ("Tracks of run 7\n5\t2\n6\t3\n", {"column_0": [5, 6], "column_1": [2, 3]}),
        ("# edep z\n# MeV cm\n1.5 2\n", {"edep": [1.5], "z": [2]}),
        ("# a b c\n# made by me\n1.5 2 3\n", {"a": [1.5], "b": [2], "c": [3]}),
        ("Tracks, run 7\npt,eta\n1.5,2\n", {"pt": [1.5], "eta": [2]}),
        ("Simulated tracks\n1.5,2\n4,5\n", {"column_0": [1.5, 4], "column_1": [2, 5]}),
        ("a,b\n1.5,2,\n3,4,\n", {"a": [1.5, 3], "b": [2, 4]}),
        ("a,,c\n1,2,3\n", {"a": [1], "column_1": [2], "c": [3]}),
        ('"a" "b"\n"1" 1.5 2\n"2" 3 4\n', {"a": [1.5, 3], "b": [2, 4]}),
        (
            "#separator 44\n#column double e\n#column double[] q\n#column int n\n1,1.5;2.5,3\n",
            {"e": [1], "n": [3]},
        ),
    ],
)
def test_read_table_finds_header_and_first_row(read_text, text, expected):
    assert read_text(text) == expected


def test_read_table_keeps_sparse_first_row_without_header(read_text):
    assert read_text("7,2,,\n3,4,5,6\n")["column_0"] == [7, 3]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["18446744073709551615", "18446744073709551614"], [2**64 - 1, 2**64 - 2]),
        (["18446744073709551615", "-1"], [2**64 - 1, -1]),
        (["9007199254740993", ""], [2**53 + 1, None]),
        (["0xFFFFFFFFFFFFFFFF", "0x10"], [2**64 - 1, 16]),
        (["1.0D+03", "+.5", "2.f", "5%"], [1000, 0.5, 2, 0.05]),
        (["1\u00a0893", "1'000", "1_000"], [1893, 1000, 1000]),
        (["1,234.5", "2,000"], [1234.5, 2000]),
        (["1.234,5", "2,5"], [1234.5, 2.5]),
        (["Na", "None", "Na"], ["Na", "None", "Na"]),
        (["True", "", "false"], [True, None, False]),
    ],
)
def test_read_table_converts_cells_exactly(read_text, cells, expected):
    assert read_text("n;x\n" + "".join(f"1;{cell}\n" for cell in cells))["x"] == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("0,1\n1.5,2.5\n3.5,4.5\n", "header or data"),
        ("0,1,2,y\n1,2,3,a\n4,5,6,b\n", "header or data"),
        ("a,label\n?,sig\n1,bkg\n2,bkg\n", r"row 1 has '\?'"),
        ("a,b\n-,1\n1,2\n2,3\n", "row 1 has '-'"),
        ("a,b\noops,\n1,2\n2,3\n", "row 1 has 'oops'"),
        ("1,oops\n2,3\n3,4\n", "row 1 has 'oops'"),
        ("B,T\ntesla,kelvin\n1,2\n3,4\n", "could be the header"),
        ("# B T\n# tesla kelvin\n1 2\n3 4\n", "could be the header"),
        ("x\n1,5\n2,5\n", "has 1 name"),
        (gzip.compress(b"a,b\n1,2\n", mtime=0), "gzip"),
        ("a,b\n1,2\n".encode("utf-16"), "UTF-16"),
        ("a,b\n1,2\n".encode("utf-16-le"), "UTF-16"),
        ("µ,b\n1,2\n".encode("cp1252"), "save it as UTF-8"),
    ],
)
def test_read_table_refuses_ambiguous_or_unsupported_text(read_text, content, message):
    with pytest.raises(InputError, match=message):
        read_text(content)


@pytest.mark.parametrize("columns", [["n"], ["n", "x"]])
@pytest.mark.parametrize("cell", ["1,5", "2,345"])
def test_read_table_refuses_ambiguous_point_for_any_columns(read_text, columns, cell):
    with pytest.raises(InputError, match="column 'n'.*1.234"):
        read_text(f"n;x\n1.234;{cell}\n", columns=columns)


def test_read_table_reads_7000_columns(tmp_path):
    table = pd.DataFrame(np.random.default_rng(0).random((3, 7000))).add_prefix("q_")
    table.to_csv(tmp_path / "a.csv", index=False)
    assert read_table(tmp_path / "a.csv").equals(table)

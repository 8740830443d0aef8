import awkward as ak
import h5py
import numpy as np
import pandas as pd
import pytest
import uproot
from hypothesis import given
from hypothesis import strategies as st

from hepnb import InputError, read_table

TABLE = pd.DataFrame({"pt[0]": [1.5, 2.25, np.nan, 4.0], "dE/dx": [50.0, 61.5, 70.0, -3.0]})


def write_tree(path, trees):
    with path.open("w+b") as stream, uproot.recreate(stream) as file:
        for name, columns in trees:
            file.mktree(name, {key: values.dtype for key, values in columns.items()})
            if len(next(iter(columns.values()))):
                file[name].extend(columns)
    return path


def counting(start, stop):
    return {"x": np.arange(start, stop, dtype=float)}


@pytest.mark.parametrize("name", ["a.root", "run[1].root", "a:b c.root.1", "ü.parquet", "data"])
def test_unusual_paths_and_column_names(tmp_path, name):
    path = write_tree(tmp_path / name, [("t", {key: TABLE[key].to_numpy() for key in TABLE})])
    pd.testing.assert_frame_equal(read_table(path), TABLE)


def test_every_format_gives_the_same_table(tmp_path):
    table = TABLE.set_axis(["pt", "dedx"], axis=1)
    table.set_axis([9, 3, 5, 1]).to_parquet(tmp_path / "a.parquet.gzip")
    table.to_csv(tmp_path / "a.csv")
    with uproot.recreate(tmp_path / "a.root") as file:
        file.mkrntuple("t", {key: table[key].to_numpy() for key in table})
    with h5py.File(tmp_path / "a.h5", "w") as file:
        for key in table:
            file[f"events/{key}"] = table[key].to_numpy(">f8")
    for path in tmp_path.iterdir():
        pd.testing.assert_frame_equal(read_table(path), table, check_like=True)


def test_jagged_branches_are_ignored_or_refused_by_name(tmp_path):
    with uproot.recreate(tmp_path / "a.root") as file:
        file.mktree("t", {"x": "float64", "jets": "var * float64"})
        file["t"].extend({"x": np.array([1.0, 2.0]), "jets": ak.Array([[1.0, 2.0], []])})
    assert "jets" not in read_table(tmp_path / "a.root")
    with pytest.raises(InputError, match="a.root: column 'jets' holds a list"):
        read_table(tmp_path / "a.root", columns=["x", "jets"])


def test_misspelt_branch_tree_and_file_get_the_nearest_name(tmp_path):
    path = write_tree(tmp_path / "events.root", [("tracks", {"momentum": np.ones(3)})])
    with pytest.raises(InputError, match="'momentun' in .*events.root. Nearest: 'momentum'"):
        read_table(path, columns=["momentun"])
    with pytest.raises(InputError, match="Nearest: 'tracks'"):
        read_table(path, tree="track")
    with pytest.raises(InputError, match="Nearest: 'events.root'"):
        read_table(tmp_path / "event.root")


def test_newest_cycle_of_each_folder_is_read_once(tmp_path):
    trees = [("DF_1/t", counting(90, 99)), ("DF_1/t", counting(0, 3)), ("DF_2/t", counting(0, 0))]
    path = write_tree(tmp_path / "a.root", [*trees, ("DF_3/t", counting(3, 5))])
    assert read_table(path).x.tolist() == read_table(path, "t").x.tolist() == [0, 1, 2, 3, 4]


def test_two_trees_need_a_choice(tmp_path):
    path = write_tree(tmp_path / "a.root", [("s", counting(0, 2)), ("b", counting(2, 3))])
    with pytest.raises(InputError, match="several tables: s, b"):
        read_table(path)
    assert read_table(path, "b").x.tolist() == [2]


def test_globs_with_empty_repeated_and_no_files(tmp_path):
    write_tree(tmp_path / "a.root", [("t", counting(0, 2))])
    write_tree(tmp_path / "b.root", [("t", counting(0, 0))])
    assert read_table([tmp_path / "*.root", tmp_path / "a.root"]).x.tolist() == [0, 1]
    with pytest.raises(InputError, match=r"\*.parquet"):
        read_table([tmp_path / "a.root", tmp_path / "*.parquet"])


def test_cut_off_file_is_named(tmp_path):
    path = write_tree(tmp_path / "a.root", [("t", counting(0, 5000))])
    path.write_bytes(path.read_bytes()[:600])
    with pytest.raises(InputError, match="a.root cannot be read"):
        read_table(path)


@pytest.mark.parametrize(
    "text",
    [
        "pt,eta\n1.5,-0.25\n2,3\n",
        "\ufeffpt,eta\r\n1.5,-0.25\r\n,\r\n\r\n2,3",
        "Tracks of run 7\n\npt,eta\n1.5,-0.25\n2,3\n",
        "Tracks,\npt,eta\nGeV/c,-\n1.5,-0.25\n2,3\n",
        "pt;eta\n1,5;-0,25\n2;3\n",
        'pt,eta\n"1,5","-0,25"\n2,3\n',
        "# pt eta\n  1.5   -0.25\n  2     3\n",
        "PT\tEta\n1.5\t−0.25\n2\t3\n",
        "pt, eta,\n1.5, -0.25,\npt, eta,\n2, 3,\n",
    ],
)
def test_text_as_people_save_it(tmp_path, text):
    (tmp_path / "a.txt").write_bytes(text.encode())
    table = read_table(tmp_path / "a.txt", columns=["pt", "eta"])
    assert table.to_numpy().tolist() == [[1.5, -0.25], [2, 3]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("pt,eta\n1,2\n3,oops\n5,6\n", "a.csv: column 'eta' .* row 2 has 'oops'"),
        ("pt;eta\n1,234;2\n3;4\n", "column 'pt', the comma of '1,234'"),
        ("pt;n\n1,5;1.893\n2,5;12\n", "column 'n' has points, as in 1.893"),
        ("pt,n\n1,2\n#DIV/0!,3\n4,5\n", "column 'pt' .* row 2 has '#DIV/0!'"),
        ("pt,pt\n1,2\n", "more than one column called 'pt'"),
        ("pt,eta\n1,2\n3,4,5\n6,7\n8,9\n", "a row does not fit"),
    ],
)
def test_ambiguous_text_names_the_cause(tmp_path, text, message):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_table(tmp_path / "a.csv")


@given(
    st.lists(st.tuples(*[st.floats(-1e9, 1e9)] * 3), min_size=1, max_size=20),
    st.sampled_from(",;\t |"),
    st.booleans(),
)
def test_any_numbers_survive_a_text_file(tmp_path_factory, rows, separator, header):
    path = tmp_path_factory.mktemp("text") / "a.txt"
    pd.DataFrame(rows, columns=list("abc")).to_csv(path, sep=separator, header=header, index=False)
    assert read_table(path).to_numpy().tolist() == [list(row) for row in rows]


@pytest.mark.parametrize(
    ("name", "rows"),
    [
        ("root_formats/uproot-Zmumu.root", 2304),
        ("root_formats/uproot-HZZ.root", 2421),
        ("root_formats/ntpl001_staff_rntuple_v1-0-0-0.root", 3354),
        ("magic04/magic04.data", 19020),
        ("kascade/dataset1.csv", 2940),
        ("fact_mc/gamma.hdf5", 1000),
    ],
)
def test_real_files_have_their_published_rows(public_file, name, rows):
    assert len(read_table(public_file(name), "events" if "fact" in name else None)) == rows

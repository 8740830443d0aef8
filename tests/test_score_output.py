"""What `score_files` writes, and which existing files it replaces."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import uproot
from xgboost import XGBClassifier

from hepnb import InputError, read_table, score_files
from hepnb.cli import main
from hepnb.io import copied_types
from hepnb.models.scorers import Trees
from hepnb.models.scoring import _create_score_schema
from hepnb.models.store import Model

FIXTURES = Path(__file__).parent / "format_1"
EVENTS = pd.DataFrame({"E": [0.0, 1.0], "e": [1.0, 0.0]})
SCORE_NAMES = ["background", "signal", "passes_signal"]


@pytest.fixture(scope="module")
def model():
    booster = XGBClassifier(n_estimators=1).fit(EVENTS.to_numpy(), [0, 1]).get_booster()
    return Model("BDT", Trees(booster, list(EVENTS)), [], {"signal": 0.5})


@pytest.fixture(scope="module")
def run(model, tmp_path_factory):
    directory = tmp_path_factory.mktemp("run")
    for name, content in model.files().items():
        (directory / name).write_bytes(content)
    return directory


@pytest.fixture(params=["scored.root", "scored.parquet"])
def output(request, tmp_path):
    return tmp_path / request.param


def write_table(table, path, tree="events"):
    if path.suffix == ".root":
        with uproot.recreate(path) as file:
            file.mktree(tree, table.dtypes.to_dict())
            if len(table):
                file[tree].extend({name: column.to_numpy() for name, column in table.items()})
    elif path.suffix == ".csv":
        table.to_csv(path, index=False)
    else:
        pq.write_table(pa.table(table).replace_schema_metadata(), path)
    return path


def write_id_files(directory, id_columns, suffix=".parquet"):
    tables = [EVENTS.assign(id=ids) for ids in id_columns]
    return [write_table(table, directory / f"{i}{suffix}") for i, table in enumerate(tables)]


@pytest.mark.parametrize("suffix", [".root", ".parquet"])
def test_score_command_keeps_data_file_when_output_name_is_omitted(run, tmp_path, capsys, suffix):
    first, second = (str(write_table(EVENTS, tmp_path / f"{name}{suffix}")) for name in "ab")
    arguments = ["score", str(run), second, "--output", first]
    assert main(arguments) == 1
    assert "--overwrite" in capsys.readouterr().err
    assert read_table(first).equals(EVENTS)
    assert main([*arguments, "--overwrite"]) == 0
    assert list(read_table(first)) == SCORE_NAMES


def test_score_files_never_replaces_input(run, output, tmp_path):
    (link := tmp_path / "link").symlink_to(write_table(EVENTS, output))
    with pytest.raises(InputError, match="also an input"):
        score_files(run, link, output, overwrite=True)


def test_score_files_replaces_format_1_and_new_score_files(run, output, tmp_path):
    shutil.copy(FIXTURES / output.name, output)
    path = write_table(EVENTS.assign(**{"dE/dx": 1, "pt[0]": 2.0}), tmp_path / "events.parquet")
    for keep in (["*"], ["E"]):
        assert score_files(run, path, output, keep) == 2
    assert list(read_table(output)) == ["E", *SCORE_NAMES]


@pytest.mark.parametrize(
    "columns",
    [
        {"background": 3.0, "signal": 1.0, "passes_signal": True},
        {"background": 0.5, "signal": 0.5, "passes_signal": True, "mass": 1.0},
        {"a": 0.5, "b": 0.5, "passes_trigger": True},
        {"a": 0.5, "b": 0.5},
    ],
)
def test_score_files_keeps_file_that_resembles_score_file(run, output, tmp_path, columns):
    write_table(EVENTS.assign(**columns), output, tree="scores")
    with pytest.raises(InputError, match="not an earlier score file"):
        score_files(run, write_table(EVENTS, tmp_path / "events.csv"), output)


def test_score_files_keeps_score_file_that_user_extended(run, output, tmp_path):
    score_files(run, path := write_table(EVENTS, tmp_path / "events.csv"), output)
    if output.suffix == ".root":
        with uproot.update(output) as file:
            file["histogram"] = np.histogram([1.0])
    else:
        pq.write_table(pq.read_table(output).add_column(0, "mass", [[1.0, 2.0]]), output)
    with pytest.raises(InputError, match="not an earlier score file"):
        score_files(run, path, output)


def test_score_files_gives_kept_columns_distinct_names(run, output, tmp_path):
    path = write_table(EVENTS.assign(signal=1, input_signal=2), tmp_path / "events.csv")
    score_files(run, path, output, ["signal", "input_signal"])
    kept = read_table(output).iloc[0].drop(SCORE_NAMES)
    assert kept.to_dict() == {"input_input_signal": 1, "input_signal": 2}


@pytest.mark.parametrize("classes", [["a+", "a/", "a__0"], ["a", "passes_a"], ["1", "class_1", ""]])
def test_create_score_schema_gives_distinct_names(model, classes):
    renamed = replace(model, classes=classes, thresholds=dict.fromkeys(classes, 0.5))
    assert len(set(_create_score_schema(renamed).names)) == 2 * len(classes)


@pytest.mark.parametrize("suffix", [".parquet", ".csv"])
@pytest.mark.parametrize(
    "id_columns",
    [
        [np.int64([1, 2**62 + 1]), np.uint64([2**63 + 1, 2**64 - 1])],
        [np.int8([-1, 2]), np.uint64([2**62 + 1, 0])],
        [np.float32([1, 2]), np.int64([2**62 + 1, 0])],
        [np.float32([0.5, 2]), np.int32([2**24 + 1, 0])],
    ],
)
def test_score_files_keeps_ids_exact(run, output, tmp_path, monkeypatch, id_columns, suffix):
    monkeypatch.setattr(copied_types, "CHUNK_SIZE", 1)
    score_files(run, write_id_files(tmp_path, id_columns, suffix), output, ["id"])
    assert read_table(output).id.tolist() == id_columns[0].tolist() + id_columns[1].tolist()


@pytest.mark.parametrize("suffix", [".parquet", ".csv"])
def test_score_files_keeps_integers_with_missing_values(run, tmp_path, monkeypatch, suffix):
    monkeypatch.setattr(copied_types, "CHUNK_SIZE", 1)
    paths = write_id_files(tmp_path, [[1, 2], pd.array([3, None])], suffix)
    score_files(run, paths, tmp_path / "scored.root", ["id"])
    np.testing.assert_equal(read_table(tmp_path / "scored.root").id.to_numpy(), [1, 2, 3, np.nan])
    paths = write_id_files(tmp_path, [np.uint64([1, 2**63 + 1]), pd.array([3, None])], suffix)
    score_files(run, paths, tmp_path / "scored.parquet", ["id"])
    assert pq.read_table(tmp_path / "scored.parquet")["id"].to_pylist() == [1, 2**63 + 1, 3, None]
    with pytest.raises(InputError, match="Write Parquet"):
        score_files(run, paths, tmp_path / "scored.root", ["id"])


@pytest.mark.parametrize("first_ids", [[-1, 0], [0.5, 1], ["a", "b"]])
def test_score_files_refuses_ids_that_no_type_holds(run, output, tmp_path, first_ids):
    paths = write_id_files(tmp_path, [first_ids, np.uint64([2**63 + 1, 0])])
    with pytest.raises(InputError, match="olumn 'id'"):
        score_files(run, paths, output, ["id"])


@pytest.mark.parametrize("name", ["empty.root", "empty.parquet", "empty.csv"])
def test_score_files_writes_empty_file_for_zero_rows(run, output, tmp_path, name):
    path = write_table(EVENTS.assign(id=np.int32(1)).iloc[:0], tmp_path / name)
    for _ in range(2):
        assert score_files(run, path, output, ["id"]) == 0
    if output.suffix == ".root":
        scored = uproot.open(output)["scores"].arrays(library="pd")
    else:
        scored = pd.read_parquet(output)
    assert (list(scored), len(scored)) == (["id", *SCORE_NAMES], 0)
    assert scored.id.dtype == (np.float64 if path.suffix == ".csv" else np.int32)


def test_score_files_refuses_error_text_as_only_input(run, output, tmp_path):
    (tmp_path / "a.root").write_text("Error 404: not found\n")
    with pytest.raises(InputError, match="a.root"):
        score_files(run, tmp_path / "a.root", output)


def test_score_files_refuses_one_column_for_two_features(run, output, tmp_path):
    with pytest.raises(InputError, match="both 'E' and 'e'"):
        score_files(run, write_table(EVENTS[["E"]], tmp_path / "events.parquet"), output)

"""ROOT, Parquet and HDF5 columns are read exactly, or refused with the cause."""

from pathlib import Path

import awkward as ak
import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import uproot

from hepnb import InputError, read_table

OBJECTS = Path(__file__).parent / "root_objects/objects.root"


def test_read_table_reads_split_objects_leaf_lists_and_packed_floats():
    assert read_table(OBJECTS).to_dict("list") == {
        "mu.pt": [1, 2, 3],
        "mu.charge": [1, 1, 1],
        "el.pt": [10, 11, 12],
        "el.charge": [-1, -1, -1],
        "cluster.energy": [0.5, 1.5, 2.5],
        "cluster.hits": [0, 1, 2],
        "packed": [0, 2, 4],
        "half": [0, 0.25, 0.5],
    }


@pytest.mark.parametrize(
    ("column", "message"),
    [
        ("pt", "ambiguous. Use mu.pt or el.pt"),
        ("unfilled", "0 of 3 rows"),
        ("cluster", "list or an object"),
        ("cluster.position", "list or an object"),
    ],
)
def test_read_table_refuses_unusable_branch(column, message):
    with pytest.raises(InputError, match=message):
        read_table(OBJECTS, columns=[column])


def iterate_scalars(name, array):
    if array.ndim == 1 and not array.fields:
        yield name, array
    for field in array.fields if array.ndim == 1 else []:
        if not field.startswith("@"):
            yield from iterate_scalars(field, array[field])


@pytest.mark.parametrize(
    ("name", "tree_name"),
    [
        ("Run2012BC_DoubleMuParked_Muons_1000evts_rntuple_v1-0-0-0", "Events"),
        ("ntpl001_staff_rntuple_v1-0-0-0", "Staff"),
        ("uproot-HZZ", "events"),
        ("uproot-Zmumu", "events"),
        ("uproot-issue-513", "TrkAnaNeg/trkana"),
        ("uproot-issue-85", "Hyp3O2"),
        ("uproot-issue327", "DstTree"),
        ("uproot-issue429", "data_tr"),
    ],
)
def test_read_table_equals_uproot_for_every_scalar(public_file, name, tree_name):
    path = public_file(f"root_formats/{name}.root")
    tree = uproot.open(path)[tree_name]
    if isinstance(tree, uproot.TTree):
        branches = [each for each in tree.values() if not each.branches]
        arrays = [(each.name, each.array()) for each in branches if each.num_entries]
    else:
        arrays = [("", tree.arrays())]
    expected = [scalar for pair in arrays for scalar in iterate_scalars(*pair)]
    table = read_table(path, tree_name)
    assert len(table.columns) == len(expected)
    for column, (leaf, array) in zip(table, expected, strict=True):
        assert column.endswith(leaf)
        np.testing.assert_array_equal(table[column], np.asarray(array))


def test_read_table_splits_records(tmp_path):
    records = ak.Array({"mu": [{"pt": 1.5, "hits": [1]}], "el": [{"pt": 2.5}]})
    ak.to_parquet(records, tmp_path / "a.parquet")
    with uproot.recreate(tmp_path / "a.root") as file:
        file.mkrntuple("events", records)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["mu"] = np.array([(1.5, [1])], [("pt", "f8"), ("hits", "i4", (1,))])
        file["el"] = np.array([(2.5,)], [("pt", "f8")])
    for path in tmp_path.iterdir():
        assert read_table(path).to_dict("list") == {"mu.pt": [1.5], "el.pt": [2.5]}
        assert read_table(path, columns=["el.pt"]).to_dict("list") == {"el.pt": [2.5]}
        with pytest.raises(InputError, match="ambiguous"):
            read_table(path, columns=["pt"])


def test_read_table_unwraps_arrow_extension_types(tmp_path):
    flags = pa.ExtensionArray.from_storage(pa.bool8(), pa.array([1, 0], pa.int8()))
    opaque = pa.ExtensionArray.from_storage(pa.opaque(pa.int64(), "a", "b"), pa.array([3, 4]))
    pq.write_table(pa.table({"flag": flags, "n": opaque}), tmp_path / "a.parquet")
    expected = pd.DataFrame({"flag": [True, False], "n": [3, 4]})
    pd.testing.assert_frame_equal(read_table(tmp_path / "a.parquet"), expected)


@pytest.mark.parametrize(
    "first_ids", [np.int64([2**62 + 1, 5]), np.int8([-1, 5]), pd.array([2**62 + 1, None]), [1.0, 2]]
)
def test_read_table_keeps_ids_exact_across_files(tmp_path, first_ids):
    pd.DataFrame({"id": first_ids}).to_parquet(tmp_path / "a.parquet")
    pd.DataFrame({"id": np.uint64([2**63 + 1, 2**63 + 2])}).to_parquet(tmp_path / "b.parquet")
    expected = [*pd.Series(first_ids).dropna().tolist(), 2**63 + 1, 2**63 + 2]
    assert read_table(tmp_path / "*.parquet").id.dropna().tolist() == expected


def test_read_table_names_every_unusable_file_of_glob(tmp_path):
    with uproot.recreate(tmp_path / "good.root") as file:
        file.mktree("events", {"x": np.ones(2)})
    with uproot.recreate(tmp_path / "zero_rows.root") as file:
        file.mktree("events", {"x": "float64"})
    assert len(read_table(tmp_path / "*.root")) == 2
    uproot.recreate(tmp_path / "no_tree.root").close()
    (tmp_path / "zero_bytes.root").touch()
    (tmp_path / "error_text.root").write_text("Error 404: not found\n")
    (tmp_path / "broken_link.root").symlink_to(tmp_path / "absent")
    for options in ({}, {"tree": "events", "columns": ["x"]}):
        with pytest.raises(InputError) as error:
            read_table(tmp_path / "*.root", **options)
        named = {path.stem for path in tmp_path.iterdir() if str(path) in str(error.value)}
        assert named - {"good"} == {"no_tree", "zero_bytes", "error_text", "broken_link"}


def test_read_table_follows_hdf5_links_and_record_members(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["table"] = np.array([(1.5, b"K")], [("pt", "f8"), ("species", "S2")])
        file["x"] = [3]
        file["y"] = h5py.SoftLink("/x")
    table = read_table(tmp_path / "a.h5", columns=["pt", "species", "y"])
    assert table.to_dict("list") == {"pt": [1.5], "species": ["K"], "y": [3]}


def test_read_table_gives_true_reason_for_unsupported_input(tmp_path):
    with uproot.recreate(tmp_path / "jagged.root") as file:
        file.mkrntuple("events", {"jets": ak.Array([[1.0], []])})
    with h5py.File(tmp_path / "filter.h5", "w") as file:
        options = {"compression": 32001, "allow_unknown_filter": True}
        file.create_dataset("x", (4,), "f8", **options).id.write_direct_chunk((0,), b"1234")
    (tmp_path / "parts.parquet").mkdir()
    for source, message in [
        (tmp_path / "jagged.root", "no column with one value per row"),
        (tmp_path / "filter.h5", "HDF5 filter"),
        (tmp_path / "parts.parquet", "is a directory"),
        ("root://server//a.root", "is a URL"),
    ]:
        with pytest.raises(InputError, match=message):
            read_table(source)

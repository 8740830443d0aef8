"""Write a score file in chunks, as Parquet or as a ROOT TTree, and recognise an earlier one."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import uproot

from hepnb.errors import InputError
from hepnb.io.files import file_format
from hepnb.io.tables import FileSet, read_chunks

TREE = "scores"
METADATA_KEY = b"hepnb"
SAMPLE_ROW_COUNT = 1000
Append = Callable[[pa.Table], None]


def _create_marker(column_names: Sequence[str]) -> str:
    """List the columns, so that a derived file with the marker and more columns is kept."""
    return f"hepnb scores: {json.dumps(list(column_names))}"


@contextmanager
def _open_parquet_writer(path: Path, schema: pa.Schema) -> Iterator[Append]:
    texts = [field.name for field in schema if not pa.types.is_primitive(field.type)]
    marked_schema = schema.with_metadata({METADATA_KEY: _create_marker(schema.names)})
    with pq.ParquetWriter(path, marked_schema, use_dictionary=texts) as writer:
        yield writer.write_table


def _get_branch_type(field: pa.Field) -> object:
    kind = field.type
    if pa.types.is_string(kind) or pa.types.is_large_string(kind):
        return "string"
    if pa.types.is_integer(kind) or kind in (pa.bool_(), pa.float32(), pa.float64()):
        return kind.to_pandas_dtype()
    raise InputError(f"A TTree cannot hold column {field.name!r} ({kind}). Write Parquet.")


@contextmanager
def _open_ttree_writer(path: Path, schema: pa.Schema) -> Iterator[Append]:
    def convert_column(name: str, column: pa.ChunkedArray) -> object:
        if types[name] == "string":
            return column.fill_null("").to_pylist()
        if column.null_count and not pa.types.is_floating(column.type):
            raise InputError(f"A TTree cannot hold the missing values of {name!r}. Write Parquet.")
        return column.to_numpy()

    types = {field.name: _get_branch_type(field) for field in schema}
    # A stream, because uproot gives colons in a path a meaning; `mktree`, or it writes an RNTuple.
    with path.open("w+b") as stream, uproot.recreate(stream, compression=uproot.ZSTD(1)) as file:
        tree = file.mktree(TREE, types, title=_create_marker(schema.names))
        yield lambda table: tree.extend({name: convert_column(name, table[name]) for name in types})


WRITERS = {".parquet": _open_parquet_writer, ".root": _open_ttree_writer}


def _read_marker(path: Path) -> tuple[str | None, list[str]]:
    """Return the marker, or None if another program wrote `path`, and the column names."""
    with path.open("rb") as stream:
        if file_format(path) == "parquet":
            schema = pq.read_schema(stream)
            metadata = schema.metadata or {}
            has_other_keys = metadata.keys() - {METADATA_KEY}
            return None if has_other_keys else metadata.get(
                METADATA_KEY, b""
            ).decode(), schema.names
        with uproot.open(stream) as file:
            if file.classnames() != {f"{TREE};1": "TTree"}:
                return None, []
            return file[TREE].title, [branch.name for branch in file[TREE].branches]


def _has_score_columns(sample: pd.DataFrame, score_names: Sequence[str]) -> bool:
    """Return whether the last columns are probabilities that sum to 1, and then their flags."""
    names = list(sample.columns)
    flagged_classes = set()
    while names and names[-1].startswith("passes_") and sample[names[-1]].dtype == bool:
        flagged_classes.add(names.pop().removeprefix("passes_"))
    if not flagged_classes and names[-len(score_names) :] != list(score_names):
        return False
    for class_count in range(2, len(names) + 1):
        block = sample[names[-class_count:]]
        if (block.dtypes != np.float64).any():
            return False
        if flagged_classes <= set(block) and np.allclose(block.sum(axis=1), 1, rtol=0, atol=1e-9):
            return True
    return False


def is_score_file(path: Path, score_names: Sequence[str]) -> bool:
    """Return whether `score_files` wrote `path`. In doubt, the answer is False.

    Parameters
    ----------
    path : Path
        An existing file.
    score_names : sequence of str
        The score columns about to be written. Version 0.1.0 wrote no marker, so its files are
        recognised by their ``passes_`` columns or, if they have none, by these names.

    Returns
    -------
    bool
    """
    try:
        marker, names = _read_marker(path)
        if marker != "":
            return marker == _create_marker(names)
        for table, spellings in FileSet([path]).iterate_tables(lambda _: {n: n for n in names}):
            sample = next(read_chunks(table, spellings, SAMPLE_ROW_COUNT))
            return _has_score_columns(sample, score_names)
    except Exception:  # Each library has its own exceptions for a foreign or damaged file.
        return False
    return False

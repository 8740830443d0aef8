"""Convert Arrow tables to flat pandas tables without loss, and open Parquet files."""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from hepnb.errors import InputError
from hepnb.io.source import NESTED, TableSource

type Column = pa.Array | pa.ChunkedArray


def flatten_column(name: str, column: Column) -> Iterator[tuple[str, Column]]:
    """Unwrap extension types, and split a record into its members.

    Parameters
    ----------
    name : str
        The column's name.
    column : pyarrow.Array or pyarrow.ChunkedArray
        Its values.

    Yields
    ------
    name : str
        ``name.member`` for the member of a record.
    values : pyarrow.Array or pyarrow.ChunkedArray
    """
    data_type = column.type
    if isinstance(data_type, pa.BaseExtensionType):
        storage = column.cast(data_type.storage_type)
        is_boolean = isinstance(data_type, pa.Bool8Type)
        yield from flatten_column(name, storage.cast(pa.bool_()) if is_boolean else storage)
    elif pa.types.is_struct(data_type):
        for member, values in zip(data_type, column.flatten(), strict=True):
            yield from flatten_column(f"{name}.{member.name}", values)
    else:
        yield name, column


def convert_to_series(column: Column) -> pd.Series:
    """Convert a flat column. Integers and booleans with nulls get pandas' nullable types.

    Parameters
    ----------
    column : pyarrow.Array or pyarrow.ChunkedArray

    Returns
    -------
    pandas.Series
    """
    if pa.types.is_decimal(column.type):
        return pd.to_numeric(column.cast(pa.string()).to_pandas(), dtype_backend="numpy_nullable")
    if pa.types.is_null(column.type):
        column = column.cast(pa.float64())
    if column.null_count and pa.types.is_boolean(column.type):
        return column.to_pandas(types_mapper=lambda _: pd.BooleanDtype())
    if column.null_count and pa.types.is_integer(column.type):
        is_unsigned = column.type == pa.uint64()
        column = column if is_unsigned else column.cast(pa.int64())
        return column.to_pandas(
            types_mapper=lambda _: pd.UInt64Dtype() if is_unsigned else pd.Int64Dtype()
        )
    return column.to_pandas()


def convert_to_frame(table: pa.Table | pa.RecordBatch, names: list[str]) -> pd.DataFrame:
    """Return the flattened columns `names` of `table`.

    Parameters
    ----------
    table : pyarrow.Table or pyarrow.RecordBatch
    names : list of str
        Names as `flatten_column` gives them.

    Returns
    -------
    pandas.DataFrame
    """
    columns: dict[str, Column] = {}
    for name, column in zip(table.column_names, table.columns, strict=True):
        columns.update(flatten_column(name, column))
    return pd.DataFrame({name: convert_to_series(columns[name]) for name in names}, copy=False)


def list_columns(schema: pa.Schema, path: Path) -> tuple[Mapping[str, str], dict[str, str]]:
    """List the flattened columns of `schema`.

    Parameters
    ----------
    schema : pyarrow.Schema
    path : Path
        The file, for error messages.

    Returns
    -------
    parents : mapping of str to str
        For each column with one value per row, the top-level field that holds it.
    unreadable : dict of str to str
        The other columns, each with the reason.
    """
    flattened = [
        (name, field.name, pa.types.is_nested(column.type))
        for field in schema
        for name, column in flatten_column(field.name, pa.nulls(0, field.type))
    ]
    for name, count in Counter(name for name, _, _ in flattened).items():
        if count > 1:
            raise InputError(f"{path} has more than one column called {name!r}.")
    parents = {name: parent for name, parent, is_nested in flattened if not is_nested}
    others = {name for names in flattened for name in names[:2]} - parents.keys()
    return parents, dict.fromkeys(others, NESTED)


@contextmanager
def open_parquet(path: Path, tree: str | None) -> Iterator[list[TableSource]]:
    """Open a Parquet file.

    Parameters
    ----------
    path : Path
    tree : str or None
        Ignored, because the format holds one table.

    Yields
    ------
    list of TableSource
    """
    with path.open("rb") as stream:
        file = pq.ParquetFile(stream, buffer_size=2**16, pre_buffer=False)
        parents, unreadable = list_columns(file.schema_arrow, path)
        row_count = file.metadata.num_rows

        def read_chunks(names: list[str], chunk_size: int) -> Iterator[pd.DataFrame]:
            fields = list(dict.fromkeys(parents[name] for name in names))
            if not row_count:
                yield convert_to_frame(file.read(fields), names)
                return
            for batch in file.iter_batches(min(chunk_size, row_count), columns=fields):
                yield convert_to_frame(batch, names)

        # The index that pandas saves is no measurement, and can reveal the class.
        columns = [name for name in parents if not name.startswith("__index_level_")]
        yield [TableSource(str(path), columns, read_chunks, row_count, unreadable)]

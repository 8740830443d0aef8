"""Choose output types that hold the columns of several files without loss."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import islice

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from hepnb.errors import InputError
from hepnb.io.integers import MAX_EXACT_FLOAT
from hepnb.io.source import TableSource
from hepnb.io.tables import read_chunks

CHUNK_SIZE = 100_000


def _convert_to_arrow(column: pd.Series) -> pa.Array:
    try:
        values = pa.array(column)
    except OverflowError:
        raise InputError(f"No 64-bit integer type holds column {column.name!r}.") from None
    return values.dictionary_decode() if pa.types.is_dictionary(values.type) else values


def cast_column(column: pd.Series, data_type: pa.DataType) -> pa.Array:
    """Convert `column` to `data_type`, or raise `InputError` if that changes a value."""
    values = _convert_to_arrow(column)
    try:
        is_all_null = values.null_count == len(values)
        return pa.nulls(len(values), data_type) if is_all_null else values.cast(data_type)
    except pa.ArrowException as error:
        raise InputError(
            f"Column {column.name!r} has different types in the input, and the type {data_type} "
            f"does not hold all of its values. {error}"
        ) from None


@dataclass
class _ColumnSummary:
    sources_by_type: dict[pa.DataType, str] = field(default_factory=dict)
    fallback_type: pa.DataType = field(default_factory=pa.float64)
    has_nulls: bool = False
    min_integer: int = 0
    max_integer: int = 0

    def add_values(self, values: pa.Array, source: str, is_partial_scan: bool) -> None:
        self.has_nulls |= values.null_count > 0
        # Text declares no types, so cells that are all empty say nothing about the column.
        if values.null_count == len(values) and not is_partial_scan:
            self.fallback_type = self.fallback_type if values.type == pa.null() else values.type
            return
        self.sources_by_type.setdefault(values.type, source)
        if pa.types.is_integer(values.type):
            extremes = pc.min_max(values).as_py()
            self.min_integer = min(self.min_integer, extremes["min"] or 0)
            self.max_integer = max(self.max_integer, extremes["max"] or 0)

    def _select_common_type(self, name: str, is_exact_as_float: bool) -> pa.DataType:
        types = list(self.sources_by_type) or [self.fallback_type]
        listed = ", ".join(f"{kind} in {source}" for kind, source in self.sources_by_type.items())
        integer_count = sum(map(pa.types.is_integer, types))
        float_count = sum(map(pa.types.is_floating, types))
        if len(types) > 1 and integer_count and integer_count + float_count == len(types):
            if float_count and is_exact_as_float:
                return pa.float64()
            if self.max_integer < 2**63:
                return pa.int64()
            if self.min_integer >= 0:
                return pa.uint64()
            raise InputError(f"No 64-bit integer type holds column {name!r}. It is {listed}.")
        try:
            schemas = [pa.schema({name: data_type}) for data_type in types]
            return pa.unify_schemas(schemas, promote_options="permissive").types[0]
        except pa.ArrowException:
            raise InputError(f"Column {name!r} has incompatible types: {listed}.") from None

    def select_type(self, name: str, allows_nulls: bool) -> pa.DataType:
        is_exact_as_float = max(-self.min_integer, self.max_integer) <= MAX_EXACT_FLOAT
        data_type = self._select_common_type(name, is_exact_as_float)
        is_discrete = pa.types.is_integer(data_type) or pa.types.is_boolean(data_type)
        if allows_nulls or not self.has_nulls or not is_discrete:
            return data_type
        if not is_exact_as_float:
            raise InputError(
                f"Column {name!r} has missing values and integers above 2^53. "
                "A TTree cannot hold both. Write Parquet."
            )
        return pa.float64()


class CopiedTypes:
    """Collects the types, integer ranges and missing values of columns that are to be copied."""

    def __init__(self) -> None:
        self._summaries: dict[str, _ColumnSummary] = {}

    def get_names(self) -> list[str]:
        """Return the columns seen so far."""
        return list(self._summaries)

    def _add_chunk(self, chunk: pd.DataFrame, source: str, is_partial_scan: bool) -> None:
        for name, column in chunk.items():
            self._summaries[name].add_values(_convert_to_arrow(column), source, is_partial_scan)

    def inspect_table(self, table: TableSource, spellings: Mapping[str, str]) -> None:
        """Read as much of a table as its output types depend on.

        Parameters
        ----------
        table : TableSource
        spellings : mapping of str to str
            The table's spelling for each column to copy.
        """
        for name in spellings:
            self._summaries.setdefault(name, _ColumnSummary())
        if spellings and table.row_count == 0:
            for chunk in table.read(list(set(spellings.values())), 1):
                renamed = pd.DataFrame({name: chunk[own] for name, own in spellings.items()})
                self._add_chunk(renamed, table.name, is_partial_scan=False)
            return
        if spellings and not table.is_text:
            # A binary format declares its types, so only integers and booleans need a full scan.
            for chunk in islice(read_chunks(table, spellings, CHUNK_SIZE), 1):
                is_partial_scan = len(chunk) != table.row_count
                self._add_chunk(chunk, table.name, is_partial_scan)
                names = [name for name in chunk if chunk[name].dtype.kind in "iub"]
                spellings = {name: spellings[name] for name in names if is_partial_scan}
        for chunk in read_chunks(table, spellings, CHUNK_SIZE) if spellings else []:
            self._add_chunk(chunk, table.name, is_partial_scan=False)

    def create_schema(self, allows_nulls: bool) -> pa.Schema:
        """Return a type for each column that holds all of its values exactly.

        Parameters
        ----------
        allows_nulls : bool
            Whether the output format can mark an integer or a boolean as missing. If not, such a
            column becomes a double.

        Returns
        -------
        pyarrow.Schema
        """
        summaries = self._summaries.items()
        return pa.schema({name: each.select_type(name, allows_nulls) for name, each in summaries})

"""One reader for every format, with the same checks on the files and columns of each."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from hepnb.errors import InputError
from hepnb.io.arrow import open_parquet
from hepnb.io.column_names import match_columns
from hepnb.io.files import Paths, file_format, find_files
from hepnb.io.hdf5 import open_hdf5
from hepnb.io.integers import concatenate_exactly, exceeds_float_precision
from hepnb.io.root import open_root
from hepnb.io.source import TableSource
from hepnb.io.text import open_text

ALL_ROWS = 2**40
MAX_LISTED_FILES = 50
BINARY_OPENERS = {"root": open_root, "parquet": open_parquet, "hdf5": open_hdf5}


@contextmanager
def _report_damaged_file(name: str) -> Iterator[None]:
    try:
        yield
    except InputError, MemoryError:
        raise
    except Exception as error:  # Each library has its own exceptions for a damaged file.
        raise InputError(f"{name} cannot be read; is it damaged or cut short? {error}") from error


@dataclass
class FileSet:
    """Files that hold the parts of one table.

    Attributes
    ----------
    paths : list of Path
    tree : str or None
        The tree or HDF5 group, where a file has several.
    names : sequence of str or None
        Column names for text without a header.
    missing_words : sequence of str
        Words that mean a missing value in text.
    """

    paths: list[Path]
    tree: str | None = None
    names: Sequence[str] | None = None
    missing_words: Sequence[str] = ()

    def _iterate_file(self, path: Path) -> Iterator[TableSource]:
        if not path.exists():
            raise InputError(f"{path} is a broken link to {path.readlink()}.")
        if path.is_dir():
            raise InputError(f"{path} is a directory. Name its files, for example '{path}/*'.")
        if not path.stat().st_size:
            raise InputError(f"{path} is empty: it has zero bytes.")
        with _report_damaged_file(str(path)):
            if opener := BINARY_OPENERS.get(file_format(path)):
                context = opener(path, self.tree)
            else:
                context = open_text(path, self.names, self.missing_words)
            with context as tables:
                yield from tables

    def iterate_tables[T](
        self, resolve_columns: Callable[[TableSource], T], *, include_empty: bool = False
    ) -> Iterator[tuple[TableSource, T]]:
        """Open each table that has rows: one for each file, or for each ``DF_*`` directory.

        Parameters
        ----------
        resolve_columns : callable
            Matches the required columns to a table, and raises `InputError` if it cannot.
        include_empty : bool
            Whether to yield tables without rows too, unless they have no columns either.

        Yields
        ------
        table : TableSource
            Open until the next one is yielded.
        columns : object
            The result of `resolve_columns`.

        Raises
        ------
        InputError
            Names every unusable file, and not only the first.
        """
        messages: list[str] = []
        header_only = []
        for path in self.paths:
            try:
                for table in self._iterate_file(path):
                    if table.row_count != 0 or (include_empty and table.columns):
                        columns = resolve_columns(table)
                        if not messages:
                            yield table, columns
                    elif table.is_text:
                        header_only.append(table)
            except InputError as error:
                messages.append(str(error))
        # A single line is a table without rows only if it names the columns of the other files.
        for table in header_only:
            try:
                resolve_columns(table)
            except InputError:
                line = " ".join(table.columns)[:100]
                messages.append(f"{table.name} has no rows, and {line!r} is not the header needed.")
        if len(messages) > MAX_LISTED_FILES:
            messages[MAX_LISTED_FILES:] = [f"And {len(messages) - MAX_LISTED_FILES} more files."]
        if messages:
            raise InputError("\n".join(messages))

    def create_no_rows_error(self) -> InputError:
        """Return the error for a set in which no table has rows."""
        return InputError(f"There are no rows in {', '.join(map(str, self.paths))}.")


def read_chunks(
    table: TableSource, spellings: Mapping[str, str], chunk_size: int = ALL_ROWS
) -> Iterator[pd.DataFrame]:
    """Read some columns of an open table under the names by which they were requested.

    Parameters
    ----------
    table : TableSource
    spellings : mapping of str to str
        The table's spelling by requested name.
    chunk_size : int
        The maximum row count of a chunk.

    Yields
    ------
    pandas.DataFrame
        Indexed by row number in the table.
    """
    if not spellings:
        raise InputError(f"{table.name} has no column with one value per row.")
    start = 0
    with _report_damaged_file(table.name):
        for chunk in filter(len, table.read(list(dict.fromkeys(spellings.values())), chunk_size)):
            renamed = chunk[list(spellings.values())].set_axis(list(spellings), axis=1)
            yield renamed.set_axis(pd.RangeIndex(start, start + len(chunk)))
            start += len(chunk)


def align_columns(
    spellings: Mapping[str, str], source: str, expected: Sequence[str], first_source: str
) -> dict[str, str]:
    """Require that a wildcard, or no choice at all, gives each file the first file's columns.

    Parameters
    ----------
    spellings : mapping of str to str
        The columns that one file gives, each with its spelling in that file.
    source : str
        That file.
    expected : sequence of str
        The columns that the first file gave.
    first_source : str
        The first file.

    Returns
    -------
    dict of str to str
        The file's spelling for each of `expected`.
    """
    matched = match_columns(expected, list(spellings), f"{source}, unlike {first_source}")
    for name in sorted(spellings.keys() - matched.values()):
        raise InputError(
            f"{source} has a column {name!r} that {first_source} lacks. "
            "Name the columns to use, with `features` or `columns`."
        )
    return {name: spellings[own_name] for name, own_name in matched.items()}


def concatenate_tables(parts: Sequence[tuple[str, pd.DataFrame]]) -> pd.DataFrame:
    """Concatenate tables that have the same column names, and keep integers exact.

    Parameters
    ----------
    parts : sequence of (str, pandas.DataFrame)
        Each table with its file, which error messages name.

    Returns
    -------
    pandas.DataFrame
    """
    sources = [source for source, _ in parts]
    tables = [table for _, table in parts]
    whole = pd.concat(tables, ignore_index=True)
    changed = {name for table in tables for name in table.columns[table.dtypes != whole.dtypes]}
    for name in changed:
        whole[name] = concatenate_exactly([table[name] for table in tables], sources)
    return whole


def _convert_nullable_to_float(table: pd.DataFrame) -> pd.DataFrame:
    """Use NaN for a missing number wherever that loses no digits, as NumPy code expects."""
    for name, column in table.items():
        is_nullable = not isinstance(column.dtype, np.dtype) and column.dtype.kind in "iuf"
        if is_nullable and not exceeds_float_precision(column):
            table[name] = column.astype(float)
    return table


def read_table(
    data: Paths | Mapping[str, Paths],
    tree: str | None = None,
    columns: Sequence[str] | None = None,
    *,
    names: Sequence[str] | None = None,
) -> pd.DataFrame:
    """Read ROOT (TTree, RNTuple), Parquet, HDF5 or text files into one table.

    Parameters
    ----------
    data : path, list of paths, or mapping from class name to those
        Paths may be globs. A mapping adds the column ``label``.
    tree : str, optional
        The tree or HDF5 group, where a file has several.
    columns : sequence of str, optional
        Names, or patterns with ``*``. By default, all columns that have one value per row.
    names : sequence of str, optional
        Column names for text without a header.

    Returns
    -------
    pandas.DataFrame

    Raises
    ------
    InputError
        If a file, column or value cannot be read without doubt. The message names it.
    """
    requested = [columns] if isinstance(columns, str) else columns
    first_tables: list[tuple[list[str], str]] = []

    def resolve_columns(table: TableSource) -> dict[str, str]:
        spellings = table.match_columns(table.columns if requested is None else requested)
        if not first_tables:
            first_tables.append((list(spellings), table.name))
        return align_columns(spellings, table.name, *first_tables[0])

    parts = []
    labels = []
    for label, paths in data.items() if isinstance(data, Mapping) else [(None, data)]:
        files = FileSet(find_files(paths), tree, names)
        chunks = [
            (table.name, chunk)
            for table, spellings in files.iterate_tables(resolve_columns)
            for chunk in read_chunks(table, spellings)
        ]
        if not chunks:
            raise files.create_no_rows_error()
        parts += chunks
        labels += [label] * len(chunks)
    table = _convert_nullable_to_float(concatenate_tables(parts))
    if not isinstance(data, Mapping):
        return table
    if "label" in table:
        raise InputError("The files have a column 'label' already. Read them as one list.")
    return table.assign(label=pd.Index(labels).repeat([len(chunk) for _, chunk in parts]))

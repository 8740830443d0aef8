"""Open a text table as people save it: any usual separator, with titles, units and empty rows."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, filterfalse, islice, takewhile
from pathlib import Path
from typing import TextIO

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from hepnb.errors import InputError
from hepnb.io.arrow import convert_to_series
from hepnb.io.integers import MAX_EXACT_FLOAT
from hepnb.io.source import NESTED, TableSource
from hepnb.io.text_layout import TextLayout, detect_layout
from hepnb.io.text_values import MISSING_TEXT, CellConverter

# Not a spreadsheet's #N/A or #DIV/0! in the first column.
COMMENT = re.compile(r"#(?!N/A\b|[A-Z/0]{3,}[!?])")
EMPTY_LINE = re.compile(r'[ \t,;|"]*')
HEAD_LINE_COUNT = 200
MAX_LINE_COUNT = 2**32
"""A request for this many lines stands for the whole file, which is faster to read at once."""
UTF_16 = "UTF-16 text. Save it as UTF-8"
FOREIGN_SIGNATURES = {
    b"\x1f\x8b": "compressed with gzip. Decompress it first",
    b"BZh": "compressed with bzip2. Decompress it first",
    b"\xfd7zXZ": "compressed with xz. Decompress it first",
    b"\x28\xb5\x2f\xfd": "compressed with Zstandard. Decompress it first",
    b"PK\x03\x04": "a ZIP archive or a spreadsheet. Extract it, or save it as CSV",
    b"\xff\xfe": UTF_16,
    b"\xfe\xff": UTF_16,
}


def _create_encoding_error(path: Path) -> InputError:
    with path.open("rb") as stream:
        head = stream.read(1024)
    for signature, description in FOREIGN_SIGNATURES.items():
        if head.startswith(signature):
            return InputError(f"{path} is {description}.")
    if head[1:8:2] == bytes(4) or head[0:8:2] == bytes(4):
        return InputError(f"{path} is {UTF_16}.")
    if b"\0" in head:
        return InputError(f"{path} is not ROOT, Parquet, HDF5 or UTF-8 text.")
    return InputError(f"{path} is not UTF-8 text. If it has another encoding, save it as UTF-8.")


@contextmanager
def _open_utf8(path: Path) -> Iterator[TextIO]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            if "\0" in file.read(1024):
                raise _create_encoding_error(path)
            file.seek(0)
            yield file
    except UnicodeDecodeError:
        raise _create_encoding_error(path) from None


def _iterate_filled_lines(file: TextIO) -> Iterator[str]:
    return filterfalse(EMPTY_LINE.fullmatch, (line.removesuffix("\n") for line in file))


def _iterate_blocks(file: TextIO, line_count: int, header_line: str) -> Iterator[str]:
    """Yield `line_count` lines at a time, or a few more to close a quoted cell.

    Empty lines and comments are removed. So is `header_line`, which concatenated files repeat.
    """
    patterns = [EMPTY_LINE.pattern, f"{COMMENT.pattern}.*", f"\ufeff?{re.escape(header_line)}"]
    ignored_line = re.compile(f"\n(?:{'|'.join(patterns)})$", re.MULTILINE)
    while True:
        lines = [file.read()] if line_count >= MAX_LINE_COUNT else islice(file, line_count)
        if (block := "".join(chain("\n", lines))) == "\n":
            return
        block = ignored_line.sub("", block.removesuffix("\n"))
        has_open_quote = '"' in block and block.count('"') % 2
        for line in islice(file, HEAD_LINE_COUNT if has_open_quote else 0):
            continuation = ignored_line.sub("", "\n" + line.removesuffix("\n"))
            block += continuation
            if continuation.count('"') % 2:
                break
        if block:
            yield block


def _is_inferred_exactly(column: pa.ChunkedArray) -> bool:
    """Arrow reads integers beyond int64 as doubles, and reformats what looks like a date."""
    if pa.types.is_floating(column.type):
        return not pc.any(pc.greater_equal(pc.abs(column), float(MAX_EXACT_FLOAT))).as_py()
    return column.type in (pa.int64(), pa.bool_(), pa.null())


def _parse_block(
    block: str, layout: TextLayout, converter: CellConverter, names: list[str], first_row: int
) -> pd.DataFrame:
    if layout.separator == " ":
        block = "\n".join(" ".join(line.split()) for line in block.split("\n"))
    content = block.encode()
    # Arrow cannot parse a line that is longer than its block.
    block_size = max(2**20, 2000 * len(layout.names))
    has_quotes = '"' in block

    def read_columns(columns: list[str], as_text: bool, decimal_mark: str = ".") -> pa.Table:
        try:
            return pyarrow.csv.read_csv(
                pa.BufferReader(content),
                pyarrow.csv.ReadOptions(column_names=layout.names, block_size=block_size),
                pyarrow.csv.ParseOptions(delimiter=layout.separator, newlines_in_values=has_quotes),
                pyarrow.csv.ConvertOptions(
                    include_columns=columns,
                    column_types=dict.fromkeys(columns if as_text else [], pa.string()),
                    null_values=list(MISSING_TEXT),
                    decimal_point=decimal_mark,
                ),
            )
        except pa.ArrowInvalid as error:
            raise InputError(f"{converter.source}: a row does not fit the table. {error}") from None

    def read_cells(columns: list[str]) -> pd.DataFrame:
        cells = read_columns(columns, as_text=True).to_pandas()
        return cells.set_axis(cells.index + first_row)

    if layout.separator == ",":
        has_inner_commas = has_quotes and bool(re.search(r'"[ +−-]*[\d.]*,\d', block))
    else:
        has_inner_commas = "," in block
    decimal_mark = "."
    if has_inner_commas:
        all_cells = read_cells(list(filter(None, layout.names)))
        # Without any point, the first rows can settle that commas mark decimals, which is faster.
        if "." not in block:
            converter.record_decimal_marks(all_cells.iloc[:HEAD_LINE_COUNT].items())
            decimal_mark = "," if set().union(*converter.decimal_marks.values()) == {","} else "."
        if decimal_mark == ".":
            converter.record_decimal_marks(all_cells.items())
    inferred = read_columns(names, as_text=False, decimal_mark=decimal_mark)
    # Arrow takes every point for a decimal mark, and wraps hexadecimal numbers above 2^63 around.
    unreliable_types = [pa.float64()] * (converter.has_commas and decimal_mark == ".")
    unreliable_types += [pa.int64()] * ("0x" in block or "0X" in block)
    columns = {
        name: convert_to_series(column).set_axis(range(first_row, first_row + len(column)))
        for name, column in zip(names, inferred.columns, strict=True)
        if _is_inferred_exactly(column) and column.type not in unreliable_types
    }
    if remaining := [name for name in names if name not in columns]:
        columns |= {
            name: converter.convert(name, cells) for name, cells in read_cells(remaining).items()
        }
    return pd.DataFrame({name: columns[name] for name in names}, copy=False)


@contextmanager
def open_text(
    path: Path, names: Sequence[str] | None, missing_words: Sequence[str]
) -> Iterator[list[TableSource]]:
    """Open a UTF-8 text table.

    Parameters
    ----------
    path : Path
    names : sequence of str or None
        Column names, which apply where the file has no header.
    missing_words : sequence of str
        Words that mean a missing value, in any letter case.

    Yields
    ------
    list of TableSource
    """
    with _open_utf8(path) as file:
        comments = list(takewhile(COMMENT.match, _iterate_filled_lines(file)))
        file.seek(0)
        uncommented = filterfalse(COMMENT.match, _iterate_filled_lines(file))
        lines = list(islice(uncommented, HEAD_LINE_COUNT))
    words = frozenset(word.lower() for word in missing_words)
    layout = detect_layout(lines, comments, names, words, str(path))
    for name, count in Counter(filter(None, layout.names)).items():
        if count > 1:
            raise InputError(f"{path} has more than one column called {name!r}.")

    def read_chunks(columns: list[str], chunk_size: int) -> Iterator[pd.DataFrame]:
        converter = CellConverter(str(path), words)
        row_count = 0
        with _open_utf8(path) as file:
            uncommented = filterfalse(COMMENT.match, _iterate_filled_lines(file))
            list(islice(uncommented, layout.first_data_index))
            for block in _iterate_blocks(file, chunk_size, layout.header_line):
                chunk = _parse_block(block, layout, converter, columns, row_count)
                row_count += len(chunk)
                yield chunk

    # A column without a name is the row number that pandas and R write, or a trailing separator.
    ignored = {"", "Unnamed: 0", *layout.list_columns}
    columns = [name for name in layout.names if name not in ignored]
    row_count = None if len(lines) > layout.first_data_index else 0
    unreadable = dict.fromkeys(layout.list_columns, NESTED)
    yield [TableSource(str(path), columns, read_chunks, row_count, unreadable, is_text=True)]

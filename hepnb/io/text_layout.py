"""Find the separator, the column names and the first data row of a text table."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from hepnb.errors import InputError
from hepnb.io.text_values import MISSING_NUMBER, MISSING_TEXT, is_number

SEPARATORS = ["\t", ";", ",", "|", " "]
_BASE_UNIT = (
    r"(?:[mkMGTP]?eV|[kcmuµμnpf]?[msgV]|[uµμmnp]?rad|deg(?:rees?)?|sr|[kMG]?Hz)(?:\^?-?\d|²)?"
)
UNIT = (
    r"%|°|[\[(]\D.*[\])]|\[1.*\]|a\.?u\.?|units?|counts?|PE|p\.e\.|ADC"
    rf"|(?:{_BASE_UNIT}|1(?=/))(?:/(?:c(?:\^?2|²)?|{_BASE_UNIT}))*"
)
DIMENSIONLESS = ("-", "1", "none", "[]", "()")
PROSE = re.compile(r"[:=!?]|\.$|\b(?:of|the|by|for|from|with|and)\b(?![_.])", re.IGNORECASE)
Row = list[str]


@dataclass
class TextLayout:
    """Where a text file keeps its table.

    Attributes
    ----------
    separator : str
    names : list of str
        One for each column; empty for a column that has none.
    first_data_index : int
        The number of lines before the data, without comments and empty lines.
    header_line : str
        The line that holds the names; empty if there is none.
    list_columns : list of str
        The columns that are declared to hold lists.
    """

    separator: str
    names: list[str]
    first_data_index: int
    header_line: str = ""
    list_columns: list[str] = field(default_factory=list)


def split_line(line: str, separator: str) -> Row:
    """Return the stripped cells of `line`. Any run of white space counts as one space."""
    line = " ".join(line.split()) if separator == " " else line
    try:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:  # A long line that another separator splits exceeds the limit for one cell.
        cells = line.split(separator)
    return [cell.strip() for cell in cells]


def _detect_separator(lines: list[str]) -> tuple[str, int]:
    """Return the separator that fits the lines best, and the column count that it gives."""
    options = []
    for separator in SEPARATORS:
        rows = [split_line(line, separator) for line in lines]
        body = rows[len(rows) // 2 :]
        width = Counter(map(len, reversed(body))).most_common(1)[0][0]
        cells = [cell for row in body for cell in row if cell not in MISSING_TEXT]
        number_fraction = sum(map(is_number, cells)) / max(len(cells), 1)
        has_header = any(len(row) == width and not any(map(is_number, row)) for row in rows[:-1])
        is_table = width > 1 and number_fraction > 0
        rank = (
            is_table and number_fraction == 1,
            is_table and has_header,
            is_table and separator in "\t;",  # Unlike a comma, these are never part of a number.
            width > 1,
            number_fraction,
        )
        options.append((rank, separator, width))
    return max(options, key=lambda option: option[0])[1:]


def _is_units(row: Row) -> bool:
    if set(row) <= {"", "-"}:
        return row.count("-") > 1
    others = [cell for cell in row if cell and cell not in DIMENSIONLESS]
    unit_count = sum(re.fullmatch(UNIT, cell) is not None for cell in others)
    has_majority = 2 * (len(others) - unit_count) < sum(map(bool, row))
    return unit_count > 0 and has_majority and not any(map(is_number, others))


def _is_numbering(cells: Row) -> bool:
    """Return whether `cells` are consecutive integers, as the names of numbered columns are."""
    if not cells or not all(cell.isdecimal() for cell in cells):
        return False
    first = int(cells[0])
    return cells == [str(first + i) for i in range(len(cells))] and (first == 0 or len(cells) > 1)


def _find_first_data_index(
    rows: list[Row], width: int, missing_words: Collection[str], has_names: bool
) -> int:
    def is_missing(cell: str) -> bool:
        return cell in MISSING_TEXT or cell.lower() in missing_words

    def is_value(cell: str) -> bool:
        return is_number(cell) or cell.lower() in ("true", "false")

    body = [row for row in rows[len(rows) // 2 :] if len(row) == width]
    columns = [
        [cell for cell in cells if not is_missing(cell)] for cells in zip(*body, strict=True)
    ]
    is_numeric = [2 * sum(map(is_value, cells)) >= max(len(cells), 1) for cells in columns]
    has_header = False
    # Rows with only their first cells filled are titles if a header follows, and otherwise data.
    sparse_indices: list[int] = []
    for index, row in enumerate(rows):
        values = [cell for cell in row if is_value(cell)]
        first_index = min([index, *sparse_indices])
        if len(row) != width:
            if len(values) > len(row) / 2 and not _is_units(row):
                return first_index
            continue
        numeric_cells = [cell for cell, flag in zip(row, is_numeric, strict=True) if flag]
        words = [cell for cell in numeric_cells if not is_value(cell) and not is_missing(cell)]
        if width > 3 and not any(row[2:]) and not has_header:
            sparse_indices += [index] if values and not words else []
            continue
        if not words and (values or (numeric_cells and (has_header or any(numeric_cells)))):
            return first_index
        if has_header and any(is_numeric) and _is_units(row):
            continue
        # A header such as "label,1,2" mixes words and integers; so does data with a stray word.
        if values and (has_header or has_names or not _is_numbering(values)):
            return first_index
        sparse_indices.clear()
        repeats_label = any(
            cell and not flag and any(cell == later[i] != "" for later in body if later != row)
            for i, (cell, flag) in enumerate(zip(row, is_numeric, strict=True))
        )
        are_placeholders = all(re.fullmatch(rf"{MISSING_NUMBER}|\W+", word) for word in words)
        if has_header and (repeats_label or are_placeholders):
            return index
        has_header |= sum(map(bool, row)) > width / 2
    return 1


def _select_header(candidates: list[Row], source: str, advice: str) -> int | None:
    """Return the index of the one line that can hold the names, among titles and units."""
    for index, row in enumerate(candidates[1:]):
        if _is_units(row):
            return index
    filled_counts = [sum(map(bool, ["index", *row[1:]])) for row in candidates]
    indices = [i for i, count in enumerate(filled_counts) if count == max(filled_counts)]
    for is_title in (
        lambda row: PROSE.search(" ".join(row)),
        lambda row: not row[0] and not any(row[2:]),
        lambda row: any(" " in cell for cell in row),
    ):
        indices = [i for i in indices if not is_title(candidates[i])] or indices
    if len({tuple(candidates[index]) for index in indices}) > 1:
        first, second = (" ".join(candidates[index])[:60] for index in (indices[0], indices[-1]))
        raise InputError(f"{source}: both {first!r} and {second!r} could be the header. {advice}")
    return indices[0] if indices else None


def _find_header_index(
    rows: list[Row], width: int, first_data_index: int, source: str
) -> int | None:
    max_filled = max(sum(map(bool, row)) for row in rows if len(row) == width)
    indices = [
        index
        for index, row in enumerate(rows[:first_data_index])
        if len(row) == width and 2 * sum(map(bool, row)) >= max_filled
    ]
    advice = "Start the other line with '#'; or, if it is data, list its words under `missing`."
    selected = _select_header([rows[index] for index in indices], source, advice)
    return None if selected is None else indices[selected]


def _is_numbered_header(rows: list[Row], source: str, has_names: bool) -> bool:
    """Return whether the first row is a header such as pandas' 0, 1, 2, or 0, 1, label."""
    has_index = rows[0][0] == ""
    cells = rows[0][has_index:]
    numbers = list(filter(is_number, cells))
    words = [(i, cell) for i, cell in enumerate(rows[0]) if i >= has_index and not is_number(cell)]
    if not _is_numbering(numbers) or (numbers[0] != "0" and not words):
        return False
    if any(
        word in MISSING_TEXT or [word] in (row[i : i + 1] for row in rows[1:]) for i, word in words
    ):
        return False
    has_fractions = any(
        is_number(cell) and not cell.lstrip("-").isdigit() for row in rows[1:] for cell in row
    )
    if numbers[0] == "0" and (has_index or (len(cells) > 2 and len(numbers) > 1 and has_fractions)):
        return True
    if has_names:
        return False
    raise InputError(
        f"{source}: the first row, {', '.join(cells[:20])}, could be a header or data. "
        "Give the columns names in the file; or, if the row is data, give `names`."
    )


def _find_commented_names(
    comments: list[str], separator: str, width: int, source: str
) -> Row | None:
    rows = []
    for comment in comments:
        options = (split_line(comment.lstrip("# "), each) for each in (separator, ",", " "))
        row = next((row for row in options if len(row) == width), None)
        if row and not any(map(is_number, set(row) - {"1"})) and any(map(str.isalnum, comment)):
            rows.append(row)
    index = _select_header(rows, source, "Give the column names with `names`.")
    return None if index is None else rows[index]


def _complete_short_header(line: str, separator: str, rows: list[Row], source: str) -> Row | None:
    """Interpret a line that has one cell fewer than the `rows` below it. None means a title."""
    header = split_line(line, separator)
    if not any(row[-1] for row in rows):
        return [*header, ""]
    first_cells = [row[0] for row in rows]
    has_decimal_commas = all(re.fullmatch(r"-?\d+,\d+", separator.join(row)) for row in rows)
    # R omits the name of its column of row numbers.
    if first_cells[:3] == ["1", "2", "3"][: len(rows)] and line.startswith('"'):
        return ["", *header]
    has_row_names = len(set(first_cells)) == len(rows) and not any(
        is_number(cell) and not cell.isdigit() for cell in first_cells
    )
    is_list_of_names = separator != " " and len(header) > 1 and " " not in "".join(header)
    if (has_row_names and not PROSE.search(line)) or has_decimal_commas or is_list_of_names:
        raise InputError(
            f"{source}: the line {line[:100]!r} has {len(header)} name(s), but the rows have "
            f"{len(header) + 1} cells separated by {separator!r}. If it is a title, give `names`."
        )
    return None


def _name_filled_columns(header: Row, rows: list[Row]) -> Row:
    """Name the columns that have values but no name, except the row number in the first."""
    return [
        name or (f"column_{i}" if i and any(row[i:] and row[i] for row in rows) else "")
        for i, name in enumerate(header)
    ]


def _read_geant4_header(comments: list[str]) -> TextLayout | None:
    text = "\n".join(comments)
    columns = re.findall(r"(?m)^#column +(.+) +(\S+) *$", text)
    if not columns:
        return None
    code = re.search(r"(?m)^#separator +(\d+)", text)
    lists = [name for data_type, name in columns if re.search(r"\[\]|vector", data_type)]
    return TextLayout(
        chr(int(code[1])) if code else ",", [name for _, name in columns], 0, "", lists
    )


def detect_layout(
    lines: list[str],
    comments: list[str],
    names: Sequence[str] | None,
    missing_words: Collection[str],
    source: str,
) -> TextLayout:
    """Detect the layout of a text table from the start of its file.

    Parameters
    ----------
    lines : list of str
        The first lines that are neither empty nor comments.
    comments : list of str
        The comment lines above them.
    names : sequence of str or None
        The user's column names, which apply where the file has no header.
    missing_words : collection of str
        The user's words for a missing value, in lower case.
    source : str
        The file, for error messages.

    Returns
    -------
    TextLayout
        Columns without any name are ``column_0``, ``column_1`` and so on.
    """
    if layout := _read_geant4_header(comments):
        return layout
    if not lines:
        raise InputError(f"{source} is empty: it has no header and no rows.")
    separator, width = _detect_separator(lines)
    rows = [split_line(line, separator) for line in lines]
    # A title can have as many words as a table separated by spaces has columns.
    is_sentence = any(word in ("of", "the") for word in rows[0][1:-1])
    if separator == " " and is_sentence and any(len(row) == width for row in rows[1:]):
        rows[0] = [lines[0]] if 2 * sum(map(is_number, rows[0])) < len(rows[0]) else rows[0]
    start = _find_first_data_index(rows, width, missing_words, names is not None)
    if (index := _find_header_index(rows, width, start, source)) is not None:
        start = index + 1 + (index + 1 < start and _is_units(rows[index + 1]))
        header = _name_filled_columns(rows[index], rows[start:])
        return TextLayout(separator, header, start, lines[index])
    if names is None and 0 < start < len(rows) and len(rows[start - 1]) == width - 1:
        line = lines[start - 1]
        if completed := _complete_short_header(line, separator, rows[start:], source):
            return TextLayout(separator, completed, start, line)
    known_names = names or _find_commented_names(comments, separator, width, source)
    if start < len(rows) and _is_numbered_header(rows[start:], source, bool(known_names)):
        header = rows[start] if names is None else [""] * (rows[start][0] == "") + list(names)
        layout = TextLayout(separator, header, start + 1)
    else:
        header = list(known_names or (f"column_{i}" for i in range(width)))
        layout = TextLayout(separator, header, start)
    if len(layout.names) != width:
        raise InputError(f"{source} has {width} columns, but `names` lists {len(names or [])}.")
    return layout

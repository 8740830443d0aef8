"""Convert the cells of a text table to numbers, booleans or text."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from hepnb.errors import InputError
from hepnb.io.integers import convert_integers

# In a column of text only these spellings are missing, because "Na" or "none" can be a label.
MISSING_TEXT = frozenset(["", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "-nan", "NULL", "null"])
MISSING_NUMBER = r"(?i)na|#?n/a|<na>|null|none|[+-]?(?:nan(?:\(\w*\))?|1\.#(?:ind|[qs]nan)0*)"
GROUP_SEPARATORS = "[ '’_\u00a0\u202f\u2009]"
_EXPONENT = r"(?:[eEdD][+-]?\d+| ?[×x] ?10\^[+-]?\d+)?(?:f| ?%)?"
_MANTISSAS = [
    r"\d+[.,]?\d*",
    r"[.,]\d+",
    rf"\d{{1,3}}(?:{GROUP_SEPARATORS}\d{{3}})+(?:[.,]\d*)?",
    r"\d{1,3}(?:,\d{3})+(?:\.\d*)?",
    r"\d{1,3}(?:\.\d{3})+(?:,\d*)?",
]
_OTHER_NUMBERS = r"(?i:inf|infinity|1\.#inf0*|0x[0-9a-f]+)|∞|\d*\.\d+[+-]\d{3}"
NUMBER = rf"[+−-]?(?:(?:{'|'.join(_MANTISSAS)}){_EXPONENT}|{_OTHER_NUMBERS})".replace(
    "[+-]", "[+−-]"
)
AMBIGUOUS_MARK = r"[+−-]?[1-9]\d{0,2}[.,]\d{3}"
"""One mark before three digits, which can separate decimals or thousands."""
REWRITES = [
    ("−", "-"),
    (r" ?[×x] ?10\^|[dD]", "e"),
    (r"(?i)∞|1\.#inf0*|infinity", "inf"),
    (r"([\d.])f$", r"\1"),
    (r"(\d)([+-]\d{3})$", r"\1e\2"),  # Fortran omits the letter before a three-digit exponent.
    (f"{GROUP_SEPARATORS}|%", ""),
]


def is_number(cell: str) -> bool:
    """Return whether `cell` spells a number."""
    return re.fullmatch(NUMBER, cell) is not None


def _find_decimal_marks(numbers: pd.Series) -> set[str]:
    """Return the marks that some cell uses for decimals beyond doubt."""
    certain = numbers[~numbers.str.fullmatch(AMBIGUOUS_MARK)]
    patterns = {
        ".": r"^[^.]*\.[^.,]*$|,.*,",
        ",": r"^[^,]*,[^.,]*$|\..*\.",
    }
    return {mark for mark, pattern in patterns.items() if certain.str.contains(pattern).any()}


@dataclass
class CellConverter:
    """Converts the columns of one file, chunk by chunk.

    A cell such as 1.234 is read by the decimal marks of the whole file, so the result for one
    column does not depend on which others are read.

    Attributes
    ----------
    source : str
        The file, for error messages.
    missing_words : frozenset of str
        The user's words for a missing value, in lower case.
    decimal_marks : dict of str to set of str
        For each column seen so far, the marks that it uses for decimals beyond doubt.
    has_thousands_commas : bool
        Whether some cell groups thousands with commas beyond doubt.
    has_commas : bool
        Whether some number has a comma, whatever it means.
    """

    source: str
    missing_words: frozenset[str]
    decimal_marks: dict[str, set[str]] = field(default_factory=dict)
    has_thousands_commas: bool = False
    has_commas: bool = False

    def _strip_missing(self, cells: pd.Series) -> pd.Series:
        cells = cells.str.strip()
        return cells.mask(cells.isin(MISSING_TEXT) | cells.str.lower().isin(self.missing_words))

    def record_decimal_marks(self, columns: Iterable[tuple[str, pd.Series]]) -> None:
        """Note the marks in `columns`, which are pairs of a name and unconverted cells."""
        for name, cells in columns:
            filled = self._strip_missing(cells).dropna()
            numbers = filled[filled.str.fullmatch(NUMBER)]
            if 2 * len(numbers) >= len(filled):
                self.decimal_marks.setdefault(name, set()).update(_find_decimal_marks(numbers))
                self.has_thousands_commas |= bool(numbers.str.contains(",.*[.,]").any())
                self.has_commas |= bool(numbers.str.contains(",", regex=False).any())

    def _select_decimal_mark(self, name: str, numbers: pd.Series) -> str:
        own_marks = self.decimal_marks.get(name, set()) | _find_decimal_marks(numbers)
        file_marks = own_marks.union(*self.decimal_marks.values())
        with_comma = numbers[numbers.str.contains(",", regex=False)]
        with_point = numbers[numbers.str.contains(".", regex=False)]
        advice = "Save the file with decimal points and no thousands separators."
        has_comma_decimals = "," in (own_marks or file_marks)
        if len(with_point) and has_comma_decimals:
            if own_marks == {","} and with_point.str.contains(r"\..*[.,]").any():
                return ","
            raise InputError(
                f"{self.source}: column {name!r} has points, as in {with_point.iloc[0]}, and the "
                f"file has decimal commas. {advice}"
            )
        if len(with_point) and self.has_commas and not file_marks:
            raise InputError(
                f"{self.source}: in column {name!r}, the point of {with_point.iloc[0]!r} could "
                f"mark decimals or thousands, because other numbers have commas. {advice}"
            )
        if not len(with_comma) or (self.has_thousands_commas and not has_comma_decimals):
            return "."
        if (own_marks or file_marks) == {","}:
            return ","
        raise InputError(
            f"{self.source}: in column {name!r}, the comma of {with_comma.iloc[0]!r} could mark "
            f"decimals or thousands. {advice}"
        )

    def _parse_numbers(self, name: str, numbers: pd.Series) -> pd.Series:
        if (is_hexadecimal := numbers.str.contains("^[+-]?0[xX]")).any():
            numbers = numbers.mask(
                is_hexadecimal, numbers[is_hexadecimal].map(lambda cell: str(int(cell, 16)))
            )
        is_percentage = numbers.str.endswith("%")
        mark = self._select_decimal_mark(name, numbers)
        numbers = numbers.str.replace("," if mark == "." else ".", "").str.replace(",", ".")
        for pattern, replacement in REWRITES:
            numbers = numbers.str.replace(pattern, replacement, regex=True)
        if numbers.str.fullmatch(r"[+-]?\d+(?:\.0*)?").all() and not is_percentage.any():
            is_float = numbers.str.contains(".", regex=False).any()
            if not is_float or numbers.str.contains(r"^[+-]?\d{16}").any():
                digits = numbers.str.replace(r"\.0*$", "", regex=True)
                return convert_integers(pd.Series(map(int, digits), numbers.index, dtype=object))
        return numbers.astype("float64[pyarrow]").astype(float) / np.where(is_percentage, 100, 1)

    def convert(self, name: str, cells: pd.Series) -> pd.Series:
        """Convert one column. A word in a column of mostly numbers is an error.

        Parameters
        ----------
        name : str
            The column's name.
        cells : pandas.Series of str
            Indexed by row number in the file.

        Returns
        -------
        pandas.Series
        """
        cells = self._strip_missing(cells)
        if cells.isna().all():
            return cells.astype(float)
        filled = cells.dropna()
        filled = filled[~filled.str.fullmatch(MISSING_NUMBER)]
        if len(filled) and filled.str.lower().isin(["true", "false"]).all():
            flags = filled.str.lower() == "true"
            return (
                flags if len(flags) == len(cells) else flags.astype("boolean").reindex_like(cells)
            )
        is_valid = filled.str.fullmatch(NUMBER)
        is_date = filled.str.fullmatch(r"\d\d?\.\d\d?\.\d{2,4}")
        is_numeric = is_valid | (filled.str.fullmatch(r"[+-]?\d[\d.,' ]*") & ~is_date)
        if not len(filled) or is_numeric.sum() < len(filled) / 2:
            return cells
        if not is_valid.all():
            row = is_valid.idxmin()
            raise InputError(
                f"{self.source}: column {name!r} holds numbers, but data row {row + 1} has "
                f"{filled[row]!r}. Correct it, or list it under `missing`."
            )
        values = self._parse_numbers(name, filled)
        if values.dtype.kind in "iu" and len(values) < len(cells):
            values = values.convert_dtypes()
        return values.reindex(cells.index)

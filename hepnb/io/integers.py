"""Keep integers exact where a common floating-point type would merge distinct identifiers."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from hepnb.errors import InputError

MAX_EXACT_FLOAT = 2**53


def exceeds_float_precision(column: pd.Series) -> bool:
    """Return whether `column` holds an integer that a double cannot represent for certain."""
    is_integer = column.dtype.kind in "iu" or pd.api.types.infer_dtype(column) == "integer"
    if not is_integer or column.isna().all():
        return False
    return max(-int(column.dropna().min()), int(column.dropna().max())) > MAX_EXACT_FLOAT


def convert_integers(values: pd.Series) -> pd.Series:
    """Convert Python integers to a 64-bit type that holds them all.

    Parameters
    ----------
    values : pandas.Series of object
        Integers, and NA where missing.

    Returns
    -------
    pandas.Series
        Nullable if a value is missing. Unchanged if neither 64-bit type holds every value.
    """
    present = values.dropna()
    for name in ("Int64", "UInt64"):
        limits = np.iinfo(name.lower())
        if limits.min <= present.min() and present.max() <= limits.max:
            return values.astype(name if values.hasnans else name.lower())
    return values


def concatenate_exactly(parts: Sequence[pd.Series], sources: Sequence[str]) -> pd.Series:
    """Concatenate the parts of one column, which may differ in type, without rounding an integer.

    Parameters
    ----------
    parts : sequence of pandas.Series
    sources : sequence of str
        The file of each part, for error messages.

    Returns
    -------
    pandas.Series
    """
    if len({part.dtype for part in parts}) == 1 or not any(map(exceeds_float_precision, parts)):
        return pd.concat(parts, ignore_index=True)
    integers = []
    for part, source in zip(parts, sources, strict=True):
        present = part.dropna()
        is_exact = pd.api.types.infer_dtype(present) == "integer" or present.empty
        if part.dtype.kind == "f":
            is_exact = ((present % 1 == 0) & (present.abs() <= MAX_EXACT_FLOAT)).all()
        if not is_exact:
            raise InputError(
                f"{source}: column {part.name!r} has type {part.dtype}, but other files have "
                "integers above 2^53 in it. Save it as an integer in every file."
            )
        integers += [pd.NA if pd.isna(value) else int(value) for value in part.astype(object)]
    return convert_integers(pd.Series(integers, name=parts[0].name, dtype=object))

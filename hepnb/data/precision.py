"""Refuse columns whose values single precision cannot distinguish."""

import numpy as np

from hepnb.data.placeholders import MAX_MAGNITUDE
from hepnb.errors import InputError

MIN_LEVEL_COUNT = 8
MAX_OVERFLOW_COUNT = 10
DOUBLE_ROUNDING_ERROR = 1e-14


def check_single_precision(values: np.ndarray, name: str, source: str) -> None:
    """Raise if conversion to float32 merges most of the distinct values of a column.

    Parameters
    ----------
    values : numpy.ndarray
        A subsample of the column, in the file's own type.
    name : str
        The column.
    source : str
        The input, for the error message.

    Raises
    ------
    InputError
    """
    distinct = np.unique(values[np.isfinite(values)])
    if values.dtype.kind == "f":
        # Values such as 0.1 * 3 and 0.3 are one value, and float32 may merge them.
        gaps = np.diff(distinct / 2, prepend=-np.inf)
        distinct = distinct[gaps > DOUBLE_ROUNDING_ERROR * np.abs(distinct)]
    overflows = np.abs(distinct.astype(float)) >= MAX_MAGNITUDE
    if overflows.sum() > MAX_OVERFLOW_COUNT:
        raise InputError(
            f"{source}: column {name!r} has values up to {np.abs(distinct).max():.3g}, which "
            "overflow single precision (float32). Rescale the column, or store its logarithm."
        )
    distinct = distinct[~overflows]
    counts = np.unique(distinct.astype(np.float32), return_counts=True)[1]
    largest = np.sort(counts)[-MIN_LEVEL_COUNT:]
    merged = largest[largest > 1]
    if len(merged) and merged.sum() >= len(distinct) / 2:
        low, high = distinct[[len(distinct) // 10, -1 - len(distinct) // 10]].tolist()
        raise InputError(
            f"{source}: single precision (float32) cannot resolve column {name!r}, whose values "
            f"lie mostly between {low!r} and {high!r}. Subtract an offset from the column or "
            "rescale it, or do not use it."
        )

"""Detect values such as -999 that stand for a missing measurement."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

import numpy as np

MAX_MAGNITUDE = 3e38
"""Finite values of this magnitude or more, such as FLT_MAX and DBL_MAX, are always missing."""
DEFAULT_PLACEHOLDER = -999.0
NINES = [10.0**digit_count - 1 for digit_count in range(3, 8)] + [999.9, 999.99, 9999.9, 9999.99]
LARGE_POWERS = [10.0**exponent for exponent in (8, 9, 10, 12, 15, 20, 30, 38)]
CANDIDATES = [
    *(sign * value for value in NINES + LARGE_POWERS for sign in (-1, 1)),
    *(-(10.0**exponent) for exponent in range(3, 8)),
    *(-99.0, -99.9, -99.99, -(2.0**31), 2.0**31, 2.0**32),
]
NEIGHBOUR_COUNT = 10
MIN_EXCESS = 5


@dataclass
class Placeholders:
    """The values that mean "missing" in each column, beyond those in the `missing` parameter.

    Attributes
    ----------
    by_column : dict of str to list of float
        Values are compared in single precision.
    """

    by_column: dict[str, list[float]] = field(default_factory=dict)


def _is_measurement(value: np.float32, count: int, levels: np.ndarray, counts: np.ndarray) -> bool:
    """Return whether the other values reach `value`, and are about as frequent near it."""
    if not len(levels):
        return False
    nearest = np.argsort(np.abs(levels.astype(float) - value), kind="stable")[:NEIGHBOUR_COUNT]
    is_reached = (levels.astype(float) / value).max() > 0.5
    return bool(is_reached and count < MIN_EXCESS * counts[nearest].max())


def find_placeholders(values: np.ndarray) -> dict[float, int]:
    """Find the placeholders in one column.

    Parameters
    ----------
    values : numpy.ndarray of float32
        NaN where a value is already known to be missing.

    Returns
    -------
    dict of float to int
        The row count of each placeholder that occurs.
    """
    candidates = np.array(CANDIDATES, np.float32)
    if not np.isin(values[np.abs(values) >= 99], candidates).any():
        return {}
    levels, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    is_candidate = np.isin(levels, candidates)
    return {
        CANDIDATES[int(np.argmax(candidates == value))]: int(count)
        for value, count in zip(levels[is_candidate], counts[is_candidate], strict=True)
        if not _is_measurement(value, count, levels[~is_candidate], counts[~is_candidate])
    }


def select_placeholders(values: np.ndarray, found: Collection[float], force: bool) -> list[float]:
    """Return the values to treat as missing in one column, in this and in later samples.

    Parameters
    ----------
    values : numpy.ndarray of float32
    found : collection of float
        The result of `find_placeholders`.
    force : bool
        Whether -999 is missing even if it lies inside the range of `values`.

    Returns
    -------
    list of float
    """
    lowest = values[values <= DEFAULT_PLACEHOLDER]
    is_in_range = not np.isin(lowest, np.array(list(found), np.float32)).all()
    return sorted({*found, *([DEFAULT_PLACEHOLDER] if force or not is_in_range else [])})


def describe_placeholders(found: Mapping[str, Mapping[float, int]]) -> list[str]:
    """Return one sentence for each placeholder, naming the columns in which it was found.

    Parameters
    ----------
    found : mapping
        The result of `find_placeholders` by column name.

    Returns
    -------
    list of str
    """
    sentences = []
    for value in sorted({value for counts in found.values() for value in counts}):
        entries = [f"{name} ({rows[value]} rows)" for name, rows in found.items() if value in rows]
        if len(entries) > 10:
            entries[10:] = [f"{len(entries) - 10} more columns"]
        sentences.append(f"The value {value:.10g} is treated as missing in {', '.join(entries)}.")
    return sentences

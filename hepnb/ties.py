"""Tie-breaking rules that make a choice independent of floating-point rounding."""

import numpy as np
from numpy.typing import ArrayLike

TOLERANCE = 1e-9
# For values that were accumulated in float32, such as XGBoost's gains and losses.
FLOAT32_TOLERANCE = 1e-6


def _to_comparable(values: ArrayLike) -> np.ndarray:
    flat = np.asarray(values, dtype=float).ravel()
    return np.where(np.isnan(flat), -np.inf, flat)


def _compute_tie_floor(value: float, tolerance: float) -> float:
    """The smallest number that ties with `value`."""
    return value - tolerance * abs(value) if np.isfinite(value) else value


def find_best_index(values: ArrayLike, tolerance: float = TOLERANCE) -> int:
    """The index of the maximum; the first index among values that tie with it.

    Parameters
    ----------
    values : array-like
        Flattened in row-major order. NaN ranks last. Negate the values to find a minimum.
    tolerance : float
        Values within this relative distance of the maximum tie with it.
    """
    flat = _to_comparable(values)
    return int(np.argmax(flat >= _compute_tie_floor(flat.max(), tolerance)))


def rank_descending(values: ArrayLike, tolerance: float = TOLERANCE) -> np.ndarray:
    """Indices from the largest value to the smallest; tied values keep their input order.

    Parameters
    ----------
    values : array-like
        Flattened in row-major order. NaN ranks last.
    tolerance : float
        Values within this relative distance of the largest unranked value tie with it.
    """
    flat = _to_comparable(values)
    levels = np.empty(len(flat))
    floor = np.inf
    for index in np.argsort(-flat):
        if flat[index] < floor:
            floor = _compute_tie_floor(flat[index], tolerance)
        levels[index] = floor
    return np.argsort(-levels, kind="stable")


def compute_midpoint_threshold(lowest_passing: float, highest_failing: float) -> float:
    """A finite cut (`score >= threshold`) as far as possible from two neighbouring scores.

    A cut at a score, or one rounding step from it, passes other rows once the scores are
    computed in float32.

    Parameters
    ----------
    lowest_passing : float
        Infinity if no row is to pass.
    highest_failing : float
        Minus infinity if every row is to pass.
    """
    if np.isfinite(lowest_passing) and np.isfinite(highest_failing):
        midpoint = lowest_passing / 2 + highest_failing / 2
        # Adjacent float64 values have no number between them.
        return float(midpoint if midpoint > highest_failing else lowest_passing)
    if np.isfinite(lowest_passing):
        return float(lowest_passing - 1e-3 * max(abs(lowest_passing), 1))
    if np.isfinite(highest_failing):
        return float(highest_failing + 1e-3 * max(abs(highest_failing), 1))
    return 0.0

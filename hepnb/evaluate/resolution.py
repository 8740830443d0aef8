"""Bias and resolution of an estimated positive quantity, such as an energy."""

import numpy as np
import pandas as pd

from hepnb.evaluate.intervals import Estimate
from hepnb.evaluate.resampling import Replicas, Resampler
from hepnb.evaluate.roc_replicas import interpolate_crossing, select_grid_steps

# The median, and one standard deviation of a normal distribution on either side.
LOWER_LEVEL, MEDIAN_LEVEL, UPPER_LEVEL = 0.1587, 0.5, 0.8413


def bias_and_resolution(
    estimate: np.ndarray, true: np.ndarray, weight: np.ndarray, group: np.ndarray
) -> dict[str, Estimate]:
    """The median of estimate / true - 1, and half the width of its central 68%.

    Parameters
    ----------
    estimate, true : ndarray
        The estimated and the true value of each row.
    weight, group : ndarray
        Row weights, which may be negative, and group ids.
    """
    errors = np.asarray(estimate / true - 1, dtype=float)
    distinct, row_step = np.unique(errors, return_inverse=True)
    row_step += 1
    values = np.concatenate([distinct[:1], distinct])
    exact = np.bincount(row_step, weight).cumsum()
    ordered = np.sort(row_step)
    steps = select_grid_steps([ordered, ordered[::-1]], len(distinct))
    is_mixed = np.diff(steps, prepend=0) > 1
    resampler = Resampler(np.zeros(len(errors), int), weight, group, seed=0)
    cumulative = resampler.totals(np.searchsorted(steps, row_step), len(steps))[1].cumsum(axis=1)
    every_row = np.ones(len(errors), bool)

    def interpolate(sums: np.ndarray, target: np.ndarray) -> np.ndarray:
        grid = np.broadcast_to(values[steps], sums.shape)
        return interpolate_crossing(sums, grid, target, is_mixed, take_next=True)

    def compute_quantile(level: float) -> Replicas:
        """The pseudo-event lies below every row in `low`, and above every row in `high`."""
        target = level * exact[-1] * (1 - 1e-9)
        value = values[np.argmax(exact > target)]
        shift = value - interpolate(exact[None, steps], np.array([target]))[0]
        below = resampler.draw_pseudo_event(every_row, errors <= value, 0)
        above = resampler.draw_pseudo_event(every_row, errors >= value, 0)
        low = interpolate(cumulative, level * (cumulative[:, -1] + below) - below)
        high = interpolate(cumulative, level * (cumulative[:, -1] + above))
        return Replicas(value, low + shift, high + shift)

    width = compute_quantile(UPPER_LEVEL).estimate_difference(compute_quantile(LOWER_LEVEL))
    resolution = Estimate(width.value, max(width.low, 0.0), width.high).times(0.5)
    return {"bias": compute_quantile(MEDIAN_LEVEL).to_estimate(), "resolution": resolution}


def against_truth(
    estimate: np.ndarray, true: np.ndarray, weight: np.ndarray, group: np.ndarray, bins: int = 7
) -> pd.DataFrame:
    """The same in logarithmic bins of the true value that have 20 rows, by each bin's median."""
    which = np.digitize(true, np.geomspace(true.min(), true.max(), bins + 1)[1:-1])
    members = [rows for b in range(bins) if (rows := which == b).sum() >= 20]
    members = [rows for rows in members if weight[rows].sum() > 0] or [which >= 0]
    results = [
        bias_and_resolution(*(a[m] for a in (estimate, true, weight, group))) for m in members
    ]
    return pd.DataFrame(results, [float(np.median(true[rows])) for rows in members])

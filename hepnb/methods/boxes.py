"""Optimise a box of cuts for the quality factor ε_signal / √ε_background."""

import numpy as np
import pandas as pd

from hepnb.evaluate.intervals import effective_size
from hepnb.ties import TOLERANCE, find_best_index

# Any optimiser finds a corner that happens to be empty, unless enough background must be left.
FEWEST_PASSING = 30


def _best_window(
    step: np.ndarray, shares: np.ndarray, steps: int, least: float
) -> tuple[float, int, int]:
    """Quality, first and end bin of the best window; `shares` is background, then signal."""
    below = [np.bincount(step + 1, share, steps + 1).cumsum() for share in shares]
    background, signal = (total - total[:, None] for total in below)
    # Without weights, a window of exactly `FEWEST_PASSING` rows equals `least` up to rounding.
    has_enough = background >= least * (1 - TOLERANCE)
    quality = np.where(has_enough, signal / np.sqrt(background.clip(min=least)), 0)
    first, end = np.unravel_index(find_best_index(quality), quality.shape)
    return float(quality[first, end]), int(first), int(end)


def optimise_box(
    table: pd.DataFrame, is_signal: np.ndarray, weight: np.ndarray, seed: int = 0
) -> pd.DataFrame:
    """`low` and `high` for each column, by moving one window at a time from several starts.

    A row passes if low <= value < high in every column; a gap counts as minus infinity.
    """
    shares = np.array([weight * (is_signal == c) / weight[is_signal == c].sum() for c in (0, 1)])
    least = min(FEWEST_PASSING / effective_size(weight[~is_signal]), 0.5)
    values = table.fillna(-np.inf).to_numpy(float).T
    levels = np.linspace(0, 1, 61)[1:-1]
    inner = [np.unique(np.quantile(v[is_signal], levels, method="lower")) for v in values]
    steps = [np.searchsorted(e, v, side="right") for e, v in zip(inner, values, strict=True)]
    rng, found = np.random.default_rng(seed), []
    for _ in range(min(8, len(values))):
        windows, fails = {}, np.zeros(values.shape, bool)
        failures = np.zeros(len(table), int)
        for i in np.concatenate([rng.permutation(len(values)) for _ in range(6)]):
            failures -= fails[i]
            rows = failures == 0
            quality, first, end = _best_window(
                steps[i][rows], shares[:, rows], len(inner[i]) + 1, least
            )
            fails[i] = (steps[i] < first) | (steps[i] >= end)
            failures += fails[i]
            windows[table.columns[i]] = np.r_[-np.inf, inner[i], np.inf][[first, end]]
        found.append((quality, windows))
    best = found[find_best_index([quality for quality, _ in found])][1]
    return pd.DataFrame(best, ["low", "high"]).T.loc[table.columns]


def inside(box: pd.DataFrame, table: pd.DataFrame) -> np.ndarray:
    values = table[box.index].fillna(-np.inf)
    return ((values >= box["low"]) & (values < box["high"])).all(axis=1).to_numpy()

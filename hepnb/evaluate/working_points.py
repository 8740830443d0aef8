"""Choose a cut by a figure of merit, and see what it does along a spectator."""

import numpy as np
import pandas as pd

from hepnb.evaluate.intervals import Estimate, effective_size, efficiency
from hepnb.evaluate.roc import Curve

PUNZI_SIGMAS = 3
FEWEST_BACKGROUND = 5


def merit_curve(
    y: np.ndarray,
    score: np.ndarray,
    weight: np.ndarray,
    merit: str | None,
    yields: tuple[float, float],
) -> pd.Series:
    """By threshold, for the signal and background `yields` that are expected before the cut.

    Punzi's figure is ε / (a/2 + √B); any other gives S / √(S + B). No cut is credited with fewer
    than five effective background rows, or the best one would be wherever the sample runs out.
    """
    curve = Curve.of(y, score, weight)
    floor = min(FEWEST_BACKGROUND / effective_size(weight[y == 0]), 1)
    acceptance = curve.acceptance.clip(min=0)
    signal, background = yields[0] * acceptance, yields[1] * curve.leakage.clip(min=floor)
    if merit == "punzi":
        return pd.Series(acceptance / (PUNZI_SIGMAS / 2 + np.sqrt(background)), curve.thresholds)[
            1:
        ]
    return pd.Series(signal / np.sqrt(signal + background), curve.thresholds)[1:]


def slices(values: np.ndarray, count: int) -> np.ndarray:
    """For each row, the median of its bin, in up to `count` bins of equal population."""
    column = pd.Series(values, dtype=float)
    return column.groupby(np.ceil(count * column.rank(pct=True))).transform("median").to_numpy()


def along(
    values: np.ndarray, passed: np.ndarray, y: np.ndarray, weight: np.ndarray, group: np.ndarray
) -> dict[str, dict[float, Estimate]]:
    """Efficiency and purity in bins of `values`."""
    middles = slices(values, int(np.clip(np.sum(y == 1) // 50, 1, 8)))
    found: dict[str, dict[float, Estimate]] = {"efficiency": {}, "purity": {}}
    for middle in np.unique(middles[np.isfinite(middles)]):
        for name, among, counted in [("efficiency", y == 1, passed), ("purity", passed, y == 1)]:
            rows = among & (middles == middle)
            if weight[rows].sum() > 0:
                found[name][float(middle)] = efficiency(counted[rows], weight[rows], group[rows])
    return found

"""Figures of merit of a counting experiment."""

import numpy as np
from scipy.special import xlogy

from hepnb.evaluate.intervals import Estimate
from hepnb.evaluate.resampling import FALSE_POSITIVE, Resampler


def li_ma(on: np.ndarray, off: np.ndarray, alpha: float) -> np.ndarray:
    """Significance of `on` counts over `alpha * off`: equation 17 of "Analysis methods for results
    in gamma-ray astronomy", Astrophys. J. 272 (1983) 317."""
    total = np.maximum(on + off, 1e-300)
    log_ratio = xlogy(on, (1 + alpha) / alpha * on / total) + xlogy(off, (1 + alpha) * off / total)
    return np.sign(on - alpha * off) * np.sqrt(2 * np.maximum(log_ratio, 0))


def figures_of_merit(
    passed: np.ndarray, resampler: Resampler, signal: float, background: float, alpha: float
) -> dict[str, Estimate]:
    """Quality factor and Li-Ma significance, for the counts expected on source before the cut.

    Where no background passes, both are lower limits.

    Parameters
    ----------
    passed : ndarray of bool
        For each row of `resampler`.
    resampler : Resampler
        Its classes are background (0) and signal (1).
    signal, background : float
        The counts expected on source before the cut.
    alpha : float
        The exposure on source over that off source.
    """

    def compute_rates(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        acceptance = counts[..., 3].clip(min=0) / counts[..., 2:].sum(axis=-1)
        return acceptance, counts[..., 1].clip(min=0) / counts[..., :2].sum(axis=-1)

    def compute_quality_factor(counts: np.ndarray) -> np.ndarray:
        acceptance, leakage = compute_rates(counts)
        infinite = np.full(np.shape(leakage), np.inf)
        return np.divide(acceptance, np.sqrt(leakage), infinite, where=leakage > 0)

    def compute_li_ma(counts: np.ndarray) -> np.ndarray:
        acceptance, leakage = compute_rates(counts)
        remaining = background * leakage
        return li_ma(signal * acceptance + remaining, remaining / alpha, alpha)

    counts = resampler.count_decisions(passed, resampler.y == 1)
    estimates = {
        "quality factor": counts.apply(compute_quality_factor).to_estimate(),
        "Li-Ma significance": counts.apply(compute_li_ma).to_estimate(),
    }
    if counts.value[FALSE_POSITIVE] > 0:
        return estimates
    return {name: Estimate(e.low, e.low, np.inf, "lower") for name, e in estimates.items()}

"""Conventional particle identification, from each detector's distance to the expected signal.

`pulls` and `widths` are arrays of rows by hypotheses by detectors, with NaN where a detector is
absent. The first detector is the one that every track has, such as a TPC.
"""

import numpy as np
from scipy.special import softmax

ROUNDS = 10
OUTLIER_DENSITY = 1e-3


def nsigma_distance(
    pulls: np.ndarray, momentum: np.ndarray, combine_above: float = 0.5
) -> np.ndarray:
    """The first detector alone at low momentum, and all that are there in quadrature above."""
    combined = np.sqrt(np.nansum(pulls**2, axis=2))
    distance = np.where(momentum[:, None] > combine_above, combined, np.abs(pulls[..., 0]))
    return np.where(np.isnan(pulls[..., 0]), 1e6, distance)


def log_likelihoods(pulls: np.ndarray, widths: np.ndarray) -> np.ndarray:
    """Gaussian responses on a low flat floor, so that a mismatched hit cannot overrule all."""
    is_there = np.isfinite(pulls).all(axis=1, keepdims=True) & (widths > 0).all(
        axis=1, keepdims=True
    )
    pulls, widths = np.where(is_there, pulls, 0), np.where(is_there, widths, 1)
    floor = OUTLIER_DENSITY / widths.max(axis=1, keepdims=True)
    return np.log(np.exp(-(pulls**2) / 2) / widths + floor).sum(axis=2)


def posteriors(log_likelihood: np.ndarray, priors: np.ndarray) -> np.ndarray:
    return softmax(log_likelihood + np.log(priors.clip(min=1e-9)), axis=1)


def iterated_priors(
    log_likelihood: np.ndarray,
    bins: np.ndarray,
    weight: np.ndarray,
    count: int,
    rounds: int = ROUNDS,
) -> np.ndarray:
    """Bins by hypotheses. Start flat, and let each bin's mean posterior be its next prior.

    This is expectation-maximisation, and needs no labels.
    """
    priors = np.ones((count, log_likelihood.shape[1]))
    for _ in range(rounds):
        shares = posteriors(log_likelihood, priors[bins]) * weight[:, None]
        totals = np.column_stack([np.bincount(bins, share, count) for share in shares.T])
        totals = totals.clip(min=1e-300)
        priors = totals / totals.sum(axis=1, keepdims=True)
    return priors

"""Find groups of measured events that a simulated sample cannot account for."""

import numpy as np
from scipy.stats import binom
from sklearn.cluster import DBSCAN

from hepnb.methods.kernels import Cloud
from hepnb.seeds import stream

NEIGHBOURS = 40


def excess_clusters(
    observed: np.ndarray, model: np.ndarray, weight: np.ndarray, seed: int = 0
) -> np.ndarray:
    """A cluster number for each observed point, or -1 where the model explains it.

    The two samples are pooled. Where they agree, the number of observed points among a point's
    neighbours is binomial. A point is flagged if its count has a chance below 1% over the number
    of points, so that a sample that follows the model is flagged at most once in a hundred.
    """
    unweighted = model[stream(seed, "unweight").random(len(model)) < weight / weight.max()]
    pooled = np.concatenate([observed, unweighted])
    own = np.arange(len(pooled))
    cloud = Cloud(pooled, np.ones(len(pooled)), own)
    k = min(NEIGHBOURS, len(pooled) - 1)
    radius, rows = cloud.neighbours(observed, k, own[: len(observed)])
    chance = binom.sf((rows < len(observed)).sum(axis=1) - 1, k, len(observed) / len(pooled))
    flagged, labels = chance < 0.01 / len(observed), np.full(len(observed), -1)
    if flagged.any():
        reach = max(np.median(radius[flagged, -1]), 1e-9)
        labels[flagged] = DBSCAN(2 * reach, min_samples=5).fit_predict(observed[flagged])
    return labels

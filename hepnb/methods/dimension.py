"""The intrinsic dimension of a table: how many numbers it takes to describe a row.

Both estimates read it from how fast the number of neighbours grows with distance. They come out
low above five or so dimensions unless the sample is huge, because edges are then everywhere.
"""

import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist

from hepnb.methods.kernels import Cloud
from hepnb.models.encoding import Standardised


def standardised_points(table: pd.DataFrame, most: int, seed: int) -> np.ndarray:
    """Up to `most` distinct rows, with unit variance in each column."""
    distinct = table.drop_duplicates()
    chosen = distinct.sample(min(most, len(distinct)), random_state=seed)
    return Standardised.fit(chosen, np.ones(len(chosen)))(chosen)


def local_dimension(points: np.ndarray, k: int = 20) -> float:
    """The k-th neighbour's distance grows as k^(1/d): the inverse of that slope, averaged."""
    own, k = np.arange(len(points)), min(k, len(points) - 1)
    radius, _ = Cloud(points, np.ones(len(points)), own).neighbours(points, k, own)
    # The mean of ln(mass inside the k-th neighbour) is the digamma function of k, and not ln k.
    log_mass = np.concatenate([[0], np.cumsum(1 / np.arange(1, k))])
    slopes = np.polyfit(log_mass, np.log(radius.clip(min=1e-300)).T, 1)[0]
    return float(1 / slopes.mean())


def correlation_dimension(points: np.ndarray) -> tuple[float, pd.Series]:
    """The slope of ln C against ln r, C being the share of pairs closer than r; and that curve.

    The fit uses the closest 1% of pairs, of at most 3000 points.
    """
    distances = pdist(points[:3000])
    shares = np.geomspace(min(50 / len(distances), 0.005), 1, 40)
    curve = pd.Series(shares, np.quantile(distances, shares).clip(min=1e-300))
    near = curve[curve <= max(0.01, shares[5])]
    return float(1 / np.polyfit(np.log(near), np.log(near.index), 1)[0]), curve

"""The two-sample Kolmogorov-Smirnov test for weighted rows that may come in correlated groups."""

from typing import NamedTuple

import numpy as np
from scipy.stats import kstwo

from hepnb.evaluate.intervals import compute_variance_inflation, effective_size, encode_groups

QUANTILE_LEVELS = np.linspace(0, 1, 17)[1:-1]
# The pointwise tail probability at the test's 1% critical value, for the Student-t correction.
CRITICAL_TAIL = 0.001


class KsResult(NamedTuple):
    """`effective_size` is n_a n_b / (n_a + n_b), with both sizes corrected for design effects."""

    distance: float
    p_value: float
    effective_size: float


def _estimate_sample_size(
    values: np.ndarray, weight: np.ndarray, group: np.ndarray | None
) -> float:
    """The number of independent rows whose distribution function has the same largest variance."""
    row_size = effective_size(weight)
    group_index = encode_groups(group)
    if group_index is None and np.ptp(weight) == 0:
        return row_size
    share = weight / weight.sum()
    edges = np.quantile(values, QUANTILE_LEVELS, weights=np.abs(share), method="inverted_cdf")
    variance = 0.0
    for edge in np.unique(edges):
        is_below = values <= edge
        residuals = share * (is_below - share @ is_below)
        if group_index is not None:
            residuals = np.bincount(group_index, residuals)
        variance = max(variance, float(residuals @ residuals))
    if group_index is not None:
        group_count = effective_size(np.abs(weight), group_index)
        if not group_index.any():
            return 1.0
        variance *= compute_variance_inflation(group_count, CRITICAL_TAIL)
    # For n independent rows the variance is largest at the median, where it is 1 / (4 n).
    return min(row_size, 0.25 / variance) if variance > 0 else row_size


def compute_ks_test(
    a: np.ndarray,
    b: np.ndarray,
    weight_a: np.ndarray,
    weight_b: np.ndarray,
    group_a: np.ndarray | None = None,
    group_b: np.ndarray | None = None,
) -> KsResult:
    """Test whether two weighted samples have one distribution.

    Without weights and groups this is `scipy.stats.ks_2samp(a, b, method="asymp")`. Tied values
    make the test conservative. If a sample has no positive total weight, the result is distance 0,
    p-value 1 and effective size 0.

    Parameters
    ----------
    a, b : ndarray
        The values of each sample, without NaN.
    weight_a, weight_b : ndarray
        Row weights, which may be negative.
    group_a, group_b : ndarray, optional
        Group ids. Rows of one group may be correlated; the two samples count as independent.
    """
    a, b, weight_a, weight_b = (np.asarray(x, dtype=float) for x in (a, b, weight_a, weight_b))
    if weight_a.sum() <= 0 or weight_b.sum() <= 0:
        return KsResult(0.0, 1.0, 0.0)
    value_index = np.unique(np.concatenate([a, b]), return_inverse=True)[1]
    signed_shares = np.concatenate([weight_a / weight_a.sum(), -weight_b / weight_b.sum()])
    distance = float(np.abs(np.bincount(value_index, signed_shares).cumsum()).max())
    size_a = _estimate_sample_size(a, weight_a, group_a)
    size_b = _estimate_sample_size(b, weight_b, group_b)
    size = size_a * size_b / (size_a + size_b)
    return KsResult(distance, float(kstwo.sf(distance, max(round(size), 1))), size)

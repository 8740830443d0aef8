"""Estimates with 95% intervals, and the interval of a weighted efficiency."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from scipy.special import betaincinv, ndtri, stdtrit

TAIL = 0.025
# Chosen on toys in which a few correlated groups hold all passing rows.
EXCESS_EXTRAPOLATION = 3


@dataclass(frozen=True)
class Estimate:
    """A value and its 95% interval. For a `limit` the value is the bound, and no measurement."""

    value: float
    low: float
    high: float
    limit: Literal["lower", "upper"] | None = None

    @classmethod
    def from_replicas(
        cls, value: float, replicas: np.ndarray, high_replicas: np.ndarray | None = None
    ) -> Estimate:
        """A percentile interval, extended to include `value`.

        Parameters
        ----------
        value : float
            The statistic on the sample itself.
        replicas : ndarray
            Its bootstrap replicas. NaN is ignored.
        high_replicas : ndarray, optional
            Separate replicas for the upper end.
        """
        high_replicas = replicas if high_replicas is None else high_replicas
        low = np.nanquantile(replicas, TAIL, method="lower")
        high = np.nanquantile(high_replicas, 1 - TAIL, method="higher")
        return cls(float(value), float(min(low, value)), float(max(high, value)))

    def times(self, factor: float) -> Estimate:
        return Estimate(factor * self.value, factor * self.low, factor * self.high, self.limit)

    def __str__(self) -> str:
        finest = min(self.high - self.low, abs(self.value) or 1)
        digits = int(np.clip(1 - np.floor(np.log10(finest or 1)), 1, 6))
        if self.limit:
            return f"{'>' if self.limit == 'lower' else '<'} {self.value:.{digits + 1}f}"
        return f"{self.value:.{digits}f} [{self.low:.{digits}f}, {self.high:.{digits}f}]"

    def as_json(self) -> dict[str, Any]:
        """JSON has no infinity: an interval without an upper end has `high` null."""
        high = self.high if np.isfinite(self.high) else None
        numbers = {"value": self.value, "low": self.low, "high": high}
        return numbers | ({"limit": self.limit} if self.limit else {})


def encode_groups(group: np.ndarray | None) -> np.ndarray | None:
    """Each row's group index from zero, or None if no two rows share a group."""
    if group is None:
        return None
    ids, group_index = np.unique(group, return_inverse=True)
    return group_index if len(ids) < len(group_index) else None


def effective_size(weight: np.ndarray, group: np.ndarray | None = None) -> float:
    """The number of unweighted events with the same relative error: (Σw)² / Σw².

    Parameters
    ----------
    weight : ndarray
        Row weights, which may be negative.
    group : ndarray, optional
        Group ids. Each group then counts as one event with its total weight, which is the
        size if the rows of a group are fully correlated.
    """
    weight = np.asarray(weight, dtype=float)
    if (group_index := encode_groups(group)) is not None:
        weight = np.bincount(group_index, weight)
    if not weight.any():
        return 0.0
    scaled = weight / np.abs(weight).max()
    return float(scaled.sum() ** 2 / np.sum(scaled**2))


def compute_variance_inflation(group_count: float, tail: float = TAIL) -> float:
    """The factor on a variance estimated from few groups: Bessel's correction and Student's t.

    Parameters
    ----------
    group_count : float
        The effective number of groups.
    tail : float
        The tail probability at which a normal quantile is to equal Student's.
    """
    degrees_of_freedom = max(group_count - 1, 1)
    quantile_ratio = stdtrit(degrees_of_freedom, tail) / ndtri(tail)
    return float((1 + 1 / degrees_of_freedom) * quantile_ratio**2)


def compute_pseudo_weight(
    outcome: np.ndarray, weight: np.ndarray, group_index: np.ndarray | None
) -> float:
    """The weight of one unobserved event with outcome 1, which bounds the mean from above.

    Without groups it is the largest row weight. With groups it follows the largest excess of a
    group over the mean, up to the largest total of a group, which applies if no row has the
    outcome.

    Parameters
    ----------
    outcome : ndarray
        For each row, a boolean or a number in [0, 1].
    weight : ndarray
        Row weights, not empty.
    group_index : ndarray or None
        From `encode_groups`.
    """
    largest_row = float(np.abs(weight).max())
    if group_index is None:
        return largest_row
    totals = np.bincount(group_index, weight)
    counted = np.bincount(group_index, weight * outcome)
    mean = counted.sum() / totals.sum() if totals.sum() > 0 else 0.0
    largest_group = max(largest_row, float(np.abs(totals).max()))
    if not 0 < mean < 1:
        return largest_group
    largest_excess = np.max(counted - mean * totals) / (1 - mean)
    # The largest of a few observed excesses underestimates the next one.
    extrapolation = 1 + EXCESS_EXTRAPOLATION / effective_size(np.abs(counted))
    return float(np.clip(largest_excess * extrapolation, largest_row, largest_group))


def estimate_histogram_design_effect(
    cell: np.ndarray, weight: np.ndarray, group: np.ndarray | None, cell_count: int
) -> float:
    """The largest factor by which groups raise the variance of any sum over a histogram's cells.

    Correlated rows fall in neighbouring cells, so the variance of single cells would miss it.

    Parameters
    ----------
    cell : ndarray
        Each row's cell index.
    weight : ndarray
        Row weights.
    group : ndarray or None
        Group ids.
    cell_count : int
        The number of cells.
    """
    if (group_index := encode_groups(group)) is None or weight.sum() <= 0:
        return 1.0
    share = weight / weight.sum()
    group_count = group_index.max() + 1
    totals = np.bincount(group_index * cell_count + cell, share, group_count * cell_count)
    totals = totals.reshape(group_count, cell_count)
    residuals = totals - np.outer(totals.sum(axis=1), totals.sum(axis=0))
    row_errors = np.sqrt(np.bincount(cell, share**2, cell_count))
    scaled = residuals / np.where(row_errors > 0, row_errors, np.inf)
    # Independent rows reach this largest eigenvalue by chance (Marchenko-Pastur).
    noise_edge = (1 + np.sqrt(cell_count / group_count)) ** 2
    largest = np.linalg.eigvalsh(scaled.T @ scaled)[-1]
    return max(float(largest - noise_edge + 1) * compute_variance_inflation(group_count), 1.0)


def _estimate_design_effect(
    passed: np.ndarray, weight: np.ndarray, group_index: np.ndarray | None
) -> float:
    """The variance of the efficiency between groups over that for independent rows."""
    if group_index is None or passed.all() or not passed.any():
        return 1.0
    residuals = weight * (passed - weight @ passed / weight.sum())
    if not residuals.any():
        return 1.0
    ratio = np.sum(np.bincount(group_index, residuals) ** 2) / np.sum(residuals**2)
    inflation = compute_variance_inflation(effective_size(np.abs(weight), group_index))
    return max(float(ratio) * inflation, 1.0)


def _compute_upper_bound(
    passed: np.ndarray, weight: np.ndarray, group_index: np.ndarray | None, design_effect: float
) -> float:
    """The upper end of the efficiency's interval, with one passing pseudo-event."""
    pseudo_weight = compute_pseudo_weight(passed, weight, group_index)
    passed_sum = max(weight[passed].sum(), 0) + pseudo_weight
    passed_variance = design_effect * np.sum(weight[passed] ** 2) + pseudo_weight**2
    failed_sum = weight[~passed].sum()
    failed_variance = design_effect * np.sum(weight[~passed] ** 2)
    if failed_sum <= 0:
        return 1.0
    # Each sum is a gamma variable, so their ratio is a rescaled beta variable.
    passed_scale = passed_variance / passed_sum
    failed_scale = failed_variance / failed_sum
    quantile = betaincinv(passed_sum / passed_scale, failed_sum / failed_scale, 1 - TAIL)
    bound = passed_scale * quantile / (passed_scale * quantile + failed_scale * (1 - quantile))
    if weight.min() < 0:
        # Cancellation makes a sum more symmetric than a gamma variable of equal moments.
        total = passed_sum + failed_sum
        error = np.sqrt(failed_sum**2 * passed_variance + passed_sum**2 * failed_variance)
        bound = max(bound, passed_sum / total - ndtri(TAIL) * error / total**2)
    return float(min(bound, 1.0))


def efficiency(
    passed: np.ndarray, weight: np.ndarray | None = None, group: np.ndarray | None = None
) -> Estimate:
    """The weighted share of rows that pass; a limit where none or all of them do.

    The passed and failed sums are gamma variables, and each bound adds one pseudo-event of the
    largest weight on its side, as in "Confidence intervals for directly standardized rates: a
    method based on the gamma distribution", Stat. Med. 16 (1997) 791. Without weights and groups
    this is the Clopper-Pearson interval.

    Parameters
    ----------
    passed : ndarray of bool
        Whether each row passes.
    weight : ndarray, optional
        Row weights, which may be negative. Without a positive total the interval is [0, 1].
    group : ndarray, optional
        Group ids. The variance is then estimated between groups.
    """
    passed = np.asarray(passed, dtype=bool)
    weight = np.ones(len(passed)) if weight is None else np.asarray(weight, dtype=float)
    if weight.sum() <= 0:
        return Estimate(1.0, 0.0, 1.0, "upper")
    is_used = weight != 0
    passed = passed[is_used]
    weight = weight[is_used] / np.abs(weight).max()
    share = float(weight[passed].sum() / weight.sum())
    group_index = encode_groups(None if group is None else np.asarray(group)[is_used])
    if group_index is not None:
        passed_counts = np.bincount(group_index, passed)
        if np.all((passed_counts == 0) | (passed_counts == np.bincount(group_index))):
            # A group that passes or fails as a whole is one weighted event.
            return efficiency(passed_counts > 0, np.bincount(group_index, weight))
        if not group_index.any():
            return Estimate(share, min(share, 0.0), max(share, 1.0))
    design_effect = _estimate_design_effect(passed, weight, group_index)
    low = 1 - _compute_upper_bound(~passed, weight, group_index, design_effect)
    high = _compute_upper_bound(passed, weight, group_index, design_effect)
    if not passed.any():
        return Estimate(high, 0.0, high, "upper")
    if passed.all():
        return Estimate(low, low, 1.0, "lower")
    return Estimate(share, min(low, share), max(high, share))


def complement(share: Estimate) -> Estimate:
    """One minus an efficiency: the rejection."""
    opposite: dict[Any, Any] = {"upper": "lower", "lower": "upper", None: None}
    return Estimate(1 - share.value, 1 - share.high, 1 - share.low, opposite[share.limit])

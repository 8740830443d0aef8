"""Judge selections by the mass peak that they leave: from truth, and by a fit that needs none."""

from dataclasses import dataclass

import numpy as np
from iminuit import Minuit
from iminuit.cost import poisson_chi2
from scipy.special import kl_div
from scipy.stats import chi2

from hepnb.evaluate.intervals import Estimate, compute_variance_inflation, encode_groups
from hepnb.evaluate.resampling import FALSE_POSITIVE, TRUE_POSITIVE, Replicas, Resampler
from hepnb.evaluate.roc import compute_confusion_metrics, threshold_at_acceptance

WINDOW, FIT_RANGE = 3, 12
EDGES = np.linspace(-FIT_RANGE, FIT_RANGE, 49)
"""All in widths of the peak, from its nominal mass."""
CENTRES = (EDGES[1:] + EDGES[:-1]) / 2


@dataclass
class PeakFit:
    counts: np.ndarray
    peak: np.ndarray
    background: np.ndarray
    error: float
    """Of the yield, which is the sum of `peak`."""
    significance: float
    """Signed root of twice the log-likelihood ratio to no peak, scaled for weights and groups."""
    p_value: float

    def in_window(self) -> tuple[float, float]:
        inside = np.abs(CENTRES) < WINDOW
        return float(self.peak[inside].sum()), float(self.background[inside].sum())


def peak_shape(pulls: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """From simulated signal, so that it has the real peak's tails."""
    counts = np.histogram(pulls, EDGES, weights=weight)[0].clip(min=0)
    return counts / max(counts.sum(), 1e-300)


class _BinnedRows:
    """The rows inside the fit range, and the variance of sums over them."""

    def __init__(
        self,
        pulls: np.ndarray,
        weight: np.ndarray,
        group: np.ndarray | None,
        group_count: float | None,
    ) -> None:
        is_inside = np.abs(pulls) <= FIT_RANGE
        self.bin = np.digitize(pulls[is_inside], EDGES[1:-1])
        self.weight = np.asarray(weight, dtype=float)[is_inside]
        self.counts = np.bincount(self.bin, self.weight, len(CENTRES))
        self.group_index = encode_groups(None if group is None else group[is_inside])
        self.group_count = group_count

    def compute_variance(self, coefficients: np.ndarray) -> float:
        """The variance of `coefficients @ counts`; never below that of independent rows."""
        row_variance = float(coefficients[self.bin] ** 2 @ self.weight**2)
        if self.group_index is None:
            return row_variance
        totals = np.bincount(self.group_index, coefficients[self.bin] * self.weight)
        variance = totals @ totals
        if self.group_count:
            variance -= totals.sum() ** 2 / max(self.group_count, len(totals))
        return max(float(variance) * compute_variance_inflation(len(totals)), row_variance)

    def compute_dispersion(self, coefficients: np.ndarray) -> float:
        """That variance over its value if `counts` were Poisson: 1 for unweighted rows."""
        is_positive = self.counts[self.bin] > 0
        poisson_variance = coefficients[self.bin] ** 2 @ (self.weight * is_positive)
        if poisson_variance <= 0:
            return float(np.abs(self.weight).max()) if self.weight.any() else 1.0
        return self.compute_variance(coefficients) / poisson_variance

    def compute_bin_dispersion(self, is_selected: np.ndarray) -> float:
        """The dispersion of single bins, averaged over the bins that `is_selected` marks."""
        total = self.counts[is_selected].sum()
        if total <= 0:
            return self.compute_dispersion(np.ones(len(CENTRES)))
        indicators = np.eye(len(CENTRES))[is_selected]
        return sum(map(self.compute_variance, indicators)) / total


def _compute_yield_influence(parts: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, float]:
    """The derivative of the yield with respect to each bin's count, and its Poisson variance."""
    # From the Fisher information: a numerical Hessian fails where the background is at zero.
    scores = parts / (values @ parts).clip(min=1e-6)
    covariance = np.linalg.pinv(scores @ parts.T)
    return covariance[0] @ scores, float(covariance[0, 0])


def _compute_goodness_of_fit(rows: _BinnedRows, parts: np.ndarray, values: np.ndarray) -> float:
    """The p-value of the deviance, with each bin scaled by its expected dispersion."""
    expected = (values @ parts).clip(min=1e-9 * max(np.abs(values).max(), 1e-290))
    observed = rows.counts.clip(min=0)
    is_core = np.abs(CENTRES) < WINDOW
    dispersion = np.full(len(CENTRES), rows.compute_bin_dispersion(~is_core))
    signal = max(values[0], 0) * parts[0]
    if signal[is_core].any():
        # Signal and background can have different weights, so interpolate by the signal fraction.
        core_dispersion = rows.compute_bin_dispersion(is_core)
        relative_purity = signal / expected * expected[is_core].sum() / signal[is_core].sum()
        interpolated = dispersion + (core_dispersion - dispersion) * relative_purity
        dispersion = np.maximum(interpolated, np.minimum(dispersion, core_dispersion))
    deviance = np.sum(2 * kl_div(observed, expected) / dispersion)
    if np.ptp(dispersion) > 0:
        # The fit weighted all bins alike; remove what a fit with these dispersions would absorb.
        errors = np.sqrt(dispersion * expected)
        design = (parts / errors).T
        absorbed = design @ np.linalg.lstsq(design, (observed - expected) / errors)[0]
        deviance -= absorbed @ absorbed
    return float(chi2.sf(deviance, len(CENTRES) - len(parts)))


def fit_peak(
    pulls: np.ndarray,
    weight: np.ndarray,
    shape: np.ndarray,
    group: np.ndarray | None = None,
    group_count: float | None = None,
) -> PeakFit:
    """A binned Poisson fit of `shape`, with a free sign, on a parabola.

    The error is a sandwich estimate, so it holds for weights that differ between signal and
    background, for negative weights and for correlated groups. The likelihood ratio is scaled by
    the same estimate under the hypothesis of no peak.

    Parameters
    ----------
    pulls : ndarray
        Each row's distance from the nominal mass, in widths of the peak.
    weight : ndarray
        Row weights, which may be negative.
    shape : ndarray
        The peak's share in each bin of `EDGES`, as from `peak_shape`.
    group : ndarray, optional
        Group ids. Rows of one group may be correlated.
    group_count : float, optional
        The number of groups in the sample, including those with no row here, if it is fixed.
        By default it is a Poisson variable.
    """
    rows = _BinnedRows(pulls, weight, group, group_count)
    unit = rows.weight @ rows.weight / rows.counts.sum() if rows.counts.sum() > 0 else 1.0
    observed = rows.counts.clip(min=0) / unit
    u = (CENTRES + FIT_RANGE) / (2 * FIT_RANGE)
    parts = np.array([shape, (1 - u) ** 2, 2 * u * (1 - u), u**2])

    def compute_deviance(values: np.ndarray) -> float:
        return float(poisson_chi2(observed, (values @ parts).clip(min=1e-9)))

    level = observed[np.abs(CENTRES) > 2 * WINDOW].mean() + 0.1
    excess = max(observed.sum() - level * len(observed), 0)
    minuit = Minuit(compute_deviance, [excess, level, level, level])
    minuit.errors = np.sqrt([observed.sum() + 1, level, level, level]) / 3
    minuit.limits[1:] = (0, None)
    fitted = np.array(minuit.migrad().values)
    # Over an empty window the likelihood is flat, and the yield could sink without end.
    fitted[0] = max(fitted[0], -observed.sum())
    influence, variance = _compute_yield_influence(parts, fitted)
    error = np.sqrt(max(variance, fitted[0], 1) * unit * rows.compute_dispersion(influence))

    minuit.values = [0, *[observed.mean() + 0.1] * 3]
    minuit.fixed[0] = True
    null = np.array(minuit.migrad().values)
    null_dispersion = rows.compute_dispersion(_compute_yield_influence(parts, null)[0])
    likelihood_ratio = max(compute_deviance(null) - compute_deviance(fitted), 0)
    significance = np.sign(fitted[0]) * np.sqrt(likelihood_ratio * unit / null_dispersion)

    p_value = _compute_goodness_of_fit(rows, parts, unit * fitted)
    peak = unit * fitted[0] * shape
    background = unit * fitted[1:] @ parts[1:]
    return PeakFit(rows.counts, peak, background, float(error), float(significance), p_value)


class Peak:
    """One particle's window on labelled rows. Selections share a bootstrap, which pairs them."""

    def __init__(self, pulls: np.ndarray, is_true: np.ndarray, resampler: Resampler) -> None:
        self.pulls, self.is_true, self.resampler = pulls, is_true, resampler
        self.inside = np.abs(pulls) < WINDOW

    def spectrum(self, rows: np.ndarray) -> np.ndarray:
        return np.histogram(self.pulls[rows], EDGES, weights=self.resampler.weight[rows])[0]

    def fit(self, rows: np.ndarray, shape: np.ndarray, group_count: float | None = None) -> PeakFit:
        """`fit_peak` on `rows`. Give `group_count` if they come from a subset of the groups."""
        return fit_peak(
            self.pulls[rows],
            self.resampler.weight[rows],
            shape,
            self.resampler.members[rows],
            group_count or self.resampler.group_count,
        )

    def _compute_merits(self, passed: np.ndarray) -> dict[str, Replicas]:
        """Efficiency, S, B and significance in the window."""

        def compute_significance(counts: np.ndarray) -> np.ndarray:
            signal = counts[..., TRUE_POSITIVE]
            total = np.abs(signal) + counts[..., FALSE_POSITIVE].clip(min=0)
            return signal / np.sqrt(np.maximum(total, 1e-300))

        counts = self.resampler.count_decisions(passed, self.is_true, self.inside)
        # The pessimistic replicas have more background.
        background = Replicas(counts.value, counts.high, counts.low)
        return {
            "efficiency": counts.apply(lambda c: compute_confusion_metrics(c)["recall"]),
            "S": counts.apply(lambda c: c[..., TRUE_POSITIVE].clip(min=0)),
            "B": background.apply(lambda c: c[..., FALSE_POSITIVE].clip(min=0)),
            "significance": counts.apply(compute_significance),
        }

    def merits(self, passed: np.ndarray) -> dict[str, Estimate]:
        """Efficiency, S/B and S/√(S+B). Where no background passes, S/B is a lower limit."""
        merits = self._compute_merits(passed)
        return {
            "efficiency": merits["efficiency"].to_estimate(),
            "S/B": merits["S"].estimate_ratio(merits["B"]),
            "significance": merits["significance"].to_estimate(),
        }

    def ratio(self, passed: np.ndarray, reference: np.ndarray, merit: str) -> Estimate:
        """One of `merits` for the rows `passed`, over the same for the rows `reference`."""
        if np.array_equal(passed[self.inside], reference[self.inside]):
            return Estimate(1.0, 1.0, 1.0)
        first = self._compute_merits(passed)
        second = self._compute_merits(reference)
        if merit != "S/B":
            return first[merit].estimate_ratio(second[merit])
        return first["S"].multiply(second["B"]).estimate_ratio(second["S"].multiply(first["B"]))

    def threshold_matching(self, score: np.ndarray, reference: np.ndarray) -> float:
        """The cut on `score` that keeps as much signal in the window as the `reference` rows do.

        It lies midway between two distinct scores of the rows in the window.
        """
        is_signal = self.is_true[self.inside]
        weight = self.resampler.weight[self.inside]
        if weight[is_signal].sum() <= 0:
            return 0.0
        acceptance = weight[is_signal & reference[self.inside]].sum() / weight[is_signal].sum()
        # Keep at least one signal row, and tolerate the rounding of the two sums.
        target = np.clip(acceptance * (1 - 1e-9), 1e-11, 1 - 1e-9)
        return threshold_at_acceptance(is_signal, score[self.inside], weight, target)

"""Fit a histogram with a sum of simulated templates, whose own noise counts in the errors."""

from dataclasses import dataclass

import numpy as np
from iminuit import Minuit
from iminuit.cost import Template
from scipy.stats import chi2, norm

from hepnb.evaluate.intervals import TAIL, Estimate, estimate_histogram_design_effect


def histogram(
    values: np.ndarray, edges: np.ndarray, weight: np.ndarray, group: np.ndarray | None = None
) -> np.ndarray:
    """Bins by (sum of weights, its variance). The outer bins take what lies beyond them.

    Parameters
    ----------
    values, weight : ndarray
        For each row. A row whose value is NaN is left out.
    edges : ndarray
        Bin edges, increasing.
    group : ndarray, optional
        Group ids. The variances are then scaled for the correlation within groups.
    """
    is_used = ~np.isnan(np.asarray(values, dtype=float))
    bin_index = np.digitize(np.asarray(values)[is_used], edges[1:-1])
    weight = np.asarray(weight, dtype=float)[is_used]
    group = None if group is None else np.asarray(group)[is_used]
    bin_count = len(edges) - 1
    design_effect = estimate_histogram_design_effect(bin_index, weight, group, bin_count)
    sums, variances = (np.bincount(bin_index, w, bin_count) for w in (weight, weight**2))
    return np.column_stack([sums, design_effect * variances])


@dataclass
class TemplateFit:
    yields: np.ndarray
    covariance: np.ndarray
    components: np.ndarray
    """Templates by bins: the counts that each contributes."""
    p_value: float
    converged: bool

    def ratio(self) -> tuple[float, float]:
        """The last yield over the first, and its standard error."""
        first, last = self.yields[[0, -1]]
        slopes = np.array([-last / first**2, 1 / first])
        return last / first, float(
            np.sqrt(slopes @ self.covariance[np.ix_([0, -1], [0, -1])] @ slopes)
        )


def fit_templates(counts: np.ndarray, templates: np.ndarray) -> TemplateFit:
    """`templates` is a stack of `histogram`s. iminuit's likelihood allows for their finite size."""
    templates = templates.clip(min=0)
    shapes = templates[..., 0] / templates[..., 0].sum(axis=1, keepdims=True)
    start = np.linalg.lstsq((shapes / np.sqrt(counts + 1)).T, counts / np.sqrt(counts + 1))[0]
    minuit = Minuit(
        Template(counts, np.arange(len(counts) + 1), list(templates)), *start.clip(min=1)
    )
    minuit.limits = (0, None)
    minuit.migrad().hesse()
    yields, freedom = np.array(minuit.values), np.count_nonzero(shapes.any(axis=0)) - len(shapes)
    covariance = np.array(
        minuit.covariance if minuit.covariance is not None else np.diag(yields**2)
    )
    p_value = float(chi2.sf(minuit.fval, max(freedom, 1)))
    return TemplateFit(yields, covariance, yields[:, None] * shapes, p_value, minuit.valid)


def corrected_ratio(fit: TemplateFit, first: Estimate, last: Estimate) -> Estimate:
    """The ratio before a cut that has these efficiencies for the first and the last species."""
    if "upper" in (first.limit, last.limit):
        return Estimate(0.0, 0.0, np.inf, "lower")
    (value, error), scale = fit.ratio(), first.value / last.value
    relative = [(e.high - e.low) / 2 / e.value for e in (first, last)]
    width = scale * np.linalg.norm([norm.isf(TAIL) * error, *np.multiply(relative, value)])
    return Estimate(
        scale * value, max(scale * value - float(width), 0.0), scale * value + float(width)
    )


def ratio_pulls(
    yields: np.ndarray, templates: np.ndarray, toys: int, rng: np.random.Generator
) -> np.ndarray:
    """(fitted - true) / error over toys that draw both the data and the templates anew."""
    sums, variances = templates.clip(min=0).transpose(2, 0, 1)
    unit = variances.sum(axis=1, keepdims=True) / sums.sum(axis=1, keepdims=True)
    expected, pulls = yields @ (sums / sums.sum(axis=1, keepdims=True)), []
    for _ in range(toys):
        drawn = rng.poisson(sums / unit).astype(float)
        if drawn.any(axis=1).all():
            value, error = fit_templates(rng.poisson(expected), np.stack([drawn, drawn], 2)).ratio()
            pulls.append((value - yields[-1] / yields[0]) / max(error, 1e-300))
    return np.array(pulls)

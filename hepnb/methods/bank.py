"""Fit an unlabelled sample with a bank of simulated models, and test whether any describes it.

Feature space is cut into cells. Each model and class gives a template over the cells, and the
observed counts are fitted by a sum of templates. The templates' own noise enters the χ².
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.optimize import nnls
from scipy.stats import chi2, norm
from sklearn.linear_model import Ridge
from sklearn.tree import DecisionTreeRegressor

from hepnb.data.sample import Sample
from hepnb.data.splits import shuffled_positions
from hepnb.evaluate.intervals import TAIL, Estimate, estimate_histogram_design_effect
from hepnb.methods.bayes import ParzenClassifier
from hepnb.models.encoding import Standardised
from hepnb.seeds import stream
from hepnb.ties import find_best_index


@dataclass
class Fit:
    fractions: list[Estimate]
    chi_squared: float
    degrees_of_freedom: int
    parameter: Estimate | None = None

    @property
    def p_value(self) -> float:
        return float(chi2.sf(self.chi_squared, max(self.degrees_of_freedom, 1)))


def _fit_yields(
    counts: np.ndarray, shares: np.ndarray, variances: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Events of each class, the error in each cell and χ², by reweighted least squares.

    `shares` is hypotheses by classes by cells, and each result has a row for each hypothesis.
    """
    errors = np.tile(np.sqrt(counts + 1), (len(shares), 1))
    for _ in range(5):
        design = shares / errors[:, None]
        target = counts / errors
        normal_matrix = design @ design.mT + 1e-15 * np.eye(shares.shape[1])
        yields = np.linalg.solve(normal_matrix, design @ target[..., None])[..., 0]
        for index in np.flatnonzero((yields < 0).any(axis=1)):
            yields[index] = nnls(design[index].T, target[index])[0]
        expected = np.einsum("hc,hck->hk", yields, shares)
        errors = np.sqrt(expected.clip(min=1) + yields**2 @ variances)
    return yields, errors, np.sum(((counts - expected) / errors) ** 2, axis=1)


def _compute_slope_inflation(
    shares: np.ndarray, slope: np.ndarray, slope_variances: np.ndarray, errors: np.ndarray
) -> float:
    """The factor on a parameter's variance for the part of its `slope` that is template noise."""
    design = (shares / errors).T
    scaled_slope = slope / errors
    # What the yields can absorb gives no information on the parameter.
    residual = scaled_slope - design @ np.linalg.lstsq(design, scaled_slope)[0]
    noise_share = np.sum(slope_variances / errors**2) / max(residual @ residual, 1e-300)
    # First order gives the power 1, which covers 92% on toys with heavy weights: the curvature of
    # the templates is noisy too.
    return float(1 / max(1 - noise_share, 0.2) ** 2)


def _fractions(yields: np.ndarray, slopes: np.ndarray, errors: np.ndarray) -> list[Estimate]:
    """`slopes` has the change of each cell with each yield, then with any other parameter."""
    classes, fractions = len(yields), yields / yields.sum()
    scaled = slopes / errors
    covariance = np.linalg.inv(scaled @ scaled.T + 1e-15 * np.eye(len(slopes)))[:classes, :classes]
    jacobian = (np.eye(classes) - fractions[:, None]) / yields.sum()
    widths = norm.isf(TAIL) * np.sqrt(np.diag(jacobian @ covariance @ jacobian.T).clip(min=0))
    pairs = zip(fractions.tolist(), widths.tolist(), strict=True)
    return [Estimate(f, max(f - width, 0.0), min(f + width, 1.0)) for f, width in pairs]


class Bank:
    """A quarter of each model's rows shapes the cells, and the rest fill the templates."""

    def __init__(
        self, models: Mapping[str, Sample], features: list[str], observed_rows: int, seed: int = 0
    ) -> None:
        shaping = {
            n: shuffled_positions(m.y, m.group, seed, "cells") < 0.25 for n, m in models.items()
        }
        parts = [model[shaping[name]] for name, model in models.items()]
        table = pd.concat([part.table[features] for part in parts])
        y = np.concatenate([part.y for part in parts])
        which = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
        self._classes, self._scaled = int(y.max()) + 1, Standardised.fit(table, np.ones(len(y)))
        # A tree cuts along its inputs, so it gets the directions that separate classes and models.
        targets = np.hstack([np.eye(self._classes)[y], 5 * np.eye(len(parts))[which]])
        self._linear = Ridge().fit(self._scaled(table), targets)
        rows = min(observed_rows, *map(len, models.values()))
        cells = int(np.clip(rows / 100, self._classes + 3, 8 * self._classes + 20))
        self._tree = DecisionTreeRegressor(
            max_leaf_nodes=cells, min_samples_leaf=0.4 / cells, random_state=seed
        ).fit(self._inputs(table), targets)
        self._leaves = np.unique(self._tree.apply(self._inputs(table)))
        self.templates = {name: self._template(m[~shaping[name]]) for name, m in models.items()}

    def _inputs(self, table: pd.DataFrame) -> np.ndarray:
        x = self._scaled(table)
        return np.hstack([x, self._linear.predict(x)])

    def _cells(self, table: pd.DataFrame) -> np.ndarray:
        return np.searchsorted(self._leaves, self._tree.apply(self._inputs(table)))

    def _template(self, model: Sample) -> np.ndarray:
        """Shares and their variances, each classes by cells."""
        weight = model.weight / np.bincount(model.y, model.weight)[model.y]
        shape = self._classes, len(self._leaves)
        cell = np.ravel_multi_index((model.y, self._cells(model.table)), shape)
        shares, variances = (
            np.bincount(cell, w, np.prod(shape)).reshape(shape) for w in (weight, weight**2)
        )
        # A cell that happens to lack heavy rows has both a low share and a low variance, so use
        # at least the variance that the class's mean weight gives.
        variances = np.maximum(variances, shares * variances.sum(axis=1, keepdims=True))
        for class_index in np.unique(model.y):
            rows = model.y == class_index
            variances[class_index] *= estimate_histogram_design_effect(
                cell[rows] % shape[1], weight[rows], model.group[rows], shape[1]
            )
        return np.array([shares, variances])

    def counts(self, observed: pd.DataFrame) -> np.ndarray:
        return np.bincount(self._cells(observed), minlength=len(self._leaves))

    def fit(self, name: str, counts: np.ndarray) -> Fit:
        """The composition, if the model `name` is right."""
        shares, variances = self.templates[name]
        yields, errors, chi_squared = (x[0] for x in _fit_yields(counts, shares[None], variances))
        degrees_of_freedom = len(counts) - len(yields)
        return Fit(_fractions(yields, shares, errors), float(chi_squared), degrees_of_freedom)

    def fit_scan(self, values: Mapping[str, float], counts: np.ndarray) -> tuple[Fit, pd.Series]:
        """Composition and a parameter together, and χ² against that parameter.

        The templates are smoothed across the models by a parabola, or a line if there are two.
        """
        known = np.array(list(values.values()))
        shares, variances = np.stack([self.templates[name] for name in values], axis=1)
        grid, terms = np.linspace(known.min(), known.max(), 301), min(len(set(known)), 3)
        at_grid, at_known = (
            np.vander((v - known.mean()) / known.std(), terms) for v in (grid, known)
        )
        smoother = at_grid @ np.linalg.pinv(at_known)
        smooth = np.einsum("gm,mck->gck", smoother, shares)
        # One noise level for the whole scan, or χ² would prefer the noisiest templates when no
        # model fits.
        noise = np.einsum("m,mck->ck", np.mean(smoother**2, axis=0), variances)
        all_yields, all_errors, chi_squares = _fit_yields(counts, smooth, noise)
        # Smoothing averages more noise away between models than at them. Divide by the expected
        # χ² per cell, or it would pull the minimum away from the models.
        local_noise = np.einsum("gm,mck->gck", smoother**2, variances)
        noise_excess = np.einsum("gc,gck->gk", all_yields**2, local_noise - noise) / all_errors**2
        relative_variance = 1 + noise_excess.mean(axis=1)
        freedom = len(counts) - all_yields.shape[1] - 1
        noise_part = min(chi_squares.min(), chi2.isf(0.001, max(freedom, 1)))
        profile = pd.Series(chi_squares - noise_part * (1 - 1 / relative_variance), grid)
        best = find_best_index(-profile)
        yields = all_yields[best]
        errors = all_errors[best] * np.sqrt(1 + noise_excess[best])
        chi_squared = profile.iloc[best]
        slope = yields @ np.gradient(smooth, axis=0)[best]
        slope_variances = np.einsum(
            "m,c,mck->k", np.gradient(smoother, axis=0)[best] ** 2, yields**2, variances
        )
        inflation = _compute_slope_inflation(smooth[best], slope, slope_variances, errors)
        # χ² crosses the critical value between two grid points, so take the outer one.
        is_allowed = profile <= chi_squared + inflation * chi2.isf(2 * TAIL, 1)
        allowed = grid[np.convolve(is_allowed, np.ones(3), "same") > 0]
        slopes = np.vstack([smooth[best], slope])
        parameter = Estimate(float(grid[best]), float(allowed.min()), float(allowed.max()))
        return Fit(
            _fractions(yields, slopes, errors), float(chi_squared), freedom, parameter
        ), profile


def bayes_error(
    observed: pd.DataFrame, model: pd.DataFrame, weight: np.ndarray, seed: int = 0
) -> float:
    """The leave-one-out error of telling the two samples apart: 0.5 if they are alike."""
    rng = stream(seed, "unweight")
    unweighted = model[rng.random(len(model)) < weight / weight.max()]
    # Equal sizes, since a density estimate's bias depends on the size.
    rows = min(len(observed), len(unweighted), 5000)
    pooled = pd.concat([part.sample(rows, random_state=rng) for part in (observed, unweighted)])
    origin = np.repeat([0, 1], rows)
    classifier = ParzenClassifier(metric="mahalanobis").fit(pooled, origin)
    return float(np.mean(classifier.leave_one_out_proba().argmax(axis=1) != origin))

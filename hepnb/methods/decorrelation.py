"""Remove what features say about a mass, and flatten what remains in a score.

All functions take background rows only, with positive weights. Every dependence on the mass is a
polynomial of low degree, so none can make a narrow structure, and each bridges a gap between
sidebands.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
import xgboost as xgb
from numpy.polynomial import legendre
from scipy.optimize import minimize
from scipy.special import expit, ndtri
from scipy.stats import chi2, rankdata

from hepnb.evaluate.intervals import effective_size
from hepnb.evaluate.sculpting import Resonance, compute_spread
from hepnb.models.conditional import ConditionalQuantiles
from hepnb.ties import find_best_index, rank_descending

LEVELS = np.array([0.5, 2, 5, 10, 20, 30, 40, 50, 60, 70, 80, 90, 95, 98, 99.5]) / 100
KNOT_COUNT = 41
MAX_PROBE_ROWS = 9000
MAX_FIT_ROWS = 200_000
PROBE_SETTINGS = {"max_depth": 6, "eta": 0.35, "max_bin": 48, "min_child_weight": 10}


@dataclass(frozen=True)
class MassAxis:
    """A smooth coordinate in [-1, 1] that compresses the long tail of a mass distribution."""

    centre: float
    scale: float
    low: float
    high: float

    @classmethod
    def fit(cls, mass: np.ndarray) -> Self:
        """Span all but the outer thousandths of `mass`, which must not be constant."""
        low, centre, high = np.quantile(mass, [0.001, 0.5, 0.999])
        scale = 2 * compute_spread(mass) or high - low
        return cls(centre, scale, *np.arcsinh((np.array([low, high]) - centre) / scale))

    def get_knots(self) -> np.ndarray:
        """Return masses that are evenly spaced in the coordinate."""
        return self.centre + self.scale * np.sinh(np.linspace(self.low, self.high, KNOT_COUNT))

    def compute_basis(self, mass: np.ndarray, degree: int) -> np.ndarray:
        """Return the Legendre polynomials up to `degree` at each `mass`."""
        position = (np.arcsinh((mass - self.centre) / self.scale) - self.low) / (
            self.high - self.low
        )
        return legendre.legvander(2 * position.clip(0, 1) - 1, degree)


def measure_mass_information(
    features: pd.DataFrame, mass: np.ndarray, resonance: Resonance
) -> tuple[float, np.ndarray]:
    """Measure how well small BDTs predict the mass, or its distance from the peak.

    Parameters
    ----------
    features : pandas.DataFrame
    mass : numpy.ndarray
    resonance : Resonance

    Returns
    -------
    information : float
        The larger squared correlation of prediction and rank, on rows that were not fitted.
    importance : numpy.ndarray
        Each feature's total gain.
    """
    step = -(-len(mass) // MAX_PROBE_ROWS)
    x = features.iloc[::step].to_numpy(np.float32)
    # A feature such as |m - m0| says nothing about the mean of the mass.
    targets = rankdata([mass[::step], np.abs(mass[::step] - resonance.centre)], axis=1).T / len(x)
    # Blocks of adjacent rows, so that the candidates of one event stay on one side.
    is_fitted = np.arange(len(x)) // max(len(x) // 60, 1) % 3 > 0
    matrix = xgb.QuantileDMatrix(
        x[is_fitted], targets[is_fitted], max_bin=PROBE_SETTINGS["max_bin"]
    )
    booster = xgb.train(PROBE_SETTINGS | {"multi_strategy": "one_output_per_tree"}, matrix, 20)
    predictions = pd.DataFrame(booster.inplace_predict(x[~is_fitted]))
    with np.errstate(invalid="ignore", divide="ignore"):
        correlation = predictions.corrwith(pd.DataFrame(targets[~is_fitted])).fillna(0).max()
    # Chance alone stays below a correlation of 3 / sqrt(n).
    information = max(correlation, 0) ** 2 - 9 / len(predictions)
    gains = booster.get_score(importance_type="total_gain")
    importance = np.array([gains.get(f"f{i}", 0.0) for i in range(x.shape[1])])
    return float(max(information, 0)), importance


def find_mass_proxies(
    features: pd.DataFrame, mass: np.ndarray, resonance: Resonance, max_information: float
) -> list[str]:
    """Return the features to drop until the rest explain little of the mass.

    Parameters
    ----------
    features : pandas.DataFrame
    mass : numpy.ndarray
    resonance : Resonance
    max_information : float
        The limit on the result of `measure_mass_information`.

    Returns
    -------
    list of str
        In the order of dropping; all features if no subset qualifies.
    """
    remaining = list(features.columns)
    dropped = []
    information, importance = measure_mass_information(features, mass, resonance)
    while information > max_information and len(remaining) > 1:
        suspects = [remaining[index] for index in rank_descending(importance)[:3]]
        trials = [
            measure_mass_information(features[remaining].drop(columns=name), mass, resonance)
            for name in suspects
        ]
        # Where no single drop helps, the proxies repeat each other, and the leading one goes.
        best = find_best_index(np.round([information - trial[0] for trial in trials], 2).clip(0))
        information, importance = trials[best]
        dropped.append(suspects[best])
        remaining.remove(suspects[best])
    return dropped + remaining if information > max_information else dropped


def _split_into_bins(mass: np.ndarray, resonance: Resonance) -> list[np.ndarray]:
    """Return row indices in bins of equal population, none of which spans the peak."""
    order = np.argsort(mass, kind="stable")
    bin_size = max(len(mass) // 24, 40)
    sides = np.split(order, [np.sum(mass < resonance.centre)])
    return [
        rows
        for side in sides
        if len(side) >= 20
        for rows in np.array_split(side, max(len(side) // bin_size, 1))
    ]


def _fit_polynomial(basis: np.ndarray, quantiles: np.ndarray, row_count: float) -> np.ndarray:
    """Fit bins by levels with the degree that the Bayesian information criterion prefers."""
    central = slice(4, -4, 3)  # The levels 20%, 50% and 80%, whose errors are nearly independent.
    density = np.gradient(LEVELS) / np.gradient(quantiles, axis=1).mean(axis=0).clip(min=1e-300)
    errors = (np.sqrt(LEVELS * (1 - LEVELS) / row_count) / density)[central]
    fits = []
    for size in range(1, min(basis.shape[1], max(len(basis) - 1, 2)) + 1):
        coefficients = np.linalg.lstsq(basis[:, :size], quantiles)[0]
        pulls = (basis[:, :size] @ coefficients - quantiles)[:, central] / errors
        fits.append((np.sum(pulls**2) + 12 * size, coefficients))
    return min(fits, key=lambda fit: fit[0])[1]


def fit_conditional_quantiles(
    features: pd.DataFrame, mass: pd.Series, weight: np.ndarray, resonance: Resonance
) -> tuple[ConditionalQuantiles, list[str]]:
    """Fit each continuous feature's quantiles as smooth functions of the mass.

    Parameters
    ----------
    features : pandas.DataFrame
    mass : pandas.Series
        Finite values, named after their column.
    weight : numpy.ndarray
    resonance : Resonance

    Returns
    -------
    quantile_map : ConditionalQuantiles
        For the features that depend on the mass. Those with many equal values are left as they
        are, because shifting such a value by a function of the mass would reveal the mass.
    mass_copies : list of str
        Features that near the peak are little else than the mass. The map's small errors would
        still reveal it, so they have to be dropped.
    """
    step = -(-len(mass) // MAX_FIT_ROWS)
    masses = mass.to_numpy(float)[::step]
    weight = weight[::step].astype(float)
    axis = MassAxis.fit(masses)
    knots = axis.get_knots()
    quantiles_by_feature = {}
    mass_copies = []
    for name, column in features.iloc[::step].items():
        values = column.to_numpy(float)
        is_finite = np.isfinite(values)
        bins = _split_into_bins(masses[is_finite], resonance)
        if len(bins) < 3 or column.value_counts().max() > max(0.02 * is_finite.sum(), 3):
            continue
        bins = [np.flatnonzero(is_finite)[rows] for rows in bins]
        quantiles = np.array(
            [np.quantile(values[i], LEVELS, weights=weight[i], method="inverted_cdf") for i in bins]
        )
        centres = np.array([np.median(masses[rows]) for rows in bins])
        nearest = quantiles[np.argsort(np.abs(centres - resonance.centre))[: len(bins) // 3 + 1]]
        if np.ptp(nearest[:, 7]) > 2 * np.median(nearest[:, 10] - nearest[:, 4]):
            mass_copies.append(name)
            continue
        row_count = float(np.mean([effective_size(weight[rows]) for rows in bins]))
        coefficients = _fit_polynomial(axis.compute_basis(centres, 4), quantiles, row_count)
        if len(coefficients) > 1:
            fitted = np.sort(axis.compute_basis(knots, len(coefficients) - 1) @ coefficients)
            min_step = 1e-4 * np.ptp(quantiles[:, 4:-4])
            quantiles_by_feature[name] = (fitted + min_step * np.arange(len(LEVELS))).tolist()
    quantile_map = ConditionalQuantiles(
        str(mass.name),
        resonance.centre,
        knots.tolist(),
        ndtri(LEVELS).tolist(),
        quantiles_by_feature,
    )
    return quantile_map, mass_copies


def _fit_quantile_curve(
    basis: np.ndarray, score: np.ndarray, weight: np.ndarray, fraction: float
) -> np.ndarray:
    """Return the curve above which `fraction` of the rows lie, as coefficients of `basis`.

    The degree is the lowest whose passing fraction shows no trend along any column of `basis`.
    """
    start = np.quantile(score, 1 - fraction, weights=weight, method="inverted_cdf")
    bandwidth = max(compute_spread(score), 1e-6) / 30

    def compute_pinball_loss(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
        columns = basis[:, : len(coefficients)]
        excess = (score - columns @ coefficients) / bandwidth
        loss = bandwidth * weight @ (np.logaddexp(0, excess) - fraction * excess)
        return loss / fraction, -(weight * (expit(excess) - fraction)) @ columns / fraction

    covariance = fraction * (1 - fraction) * (basis.T * weight**2 @ basis)
    coefficients = np.array([start])
    while len(coefficients) < basis.shape[1]:
        passed = score > basis[:, : len(coefficients)] @ coefficients
        moments = (weight * (passed - weight @ passed)) @ basis
        statistic = moments @ np.linalg.pinv(covariance) @ moments
        if chi2.sf(statistic, basis.shape[1] - len(coefficients)) > 0.02:
            break
        coefficients = minimize(compute_pinball_loss, [*coefficients, 0], jac=True).x
    return coefficients


def fit_score_offset(
    mass: np.ndarray,
    score: np.ndarray,
    weight: np.ndarray,
    fraction: float,
    resonance: Resonance,
    max_degree: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Fit the offset to `score` with which a cut passes the same `fraction` at every mass.

    The trend is measured at a loose cut, where many rows pass, and then corrected at the real cut
    as far as its few rows demand.

    Parameters
    ----------
    mass, score, weight : numpy.ndarray
        Rows that the model was not fitted to.
    fraction : float
        The fraction of background that passes the cut.
    resonance : Resonance
    max_degree : int
        Of the polynomial.

    Returns
    -------
    knots, heights : numpy.ndarray
        The offset, which is zero at the peak. All heights are zero if no trend is significant.
    """
    step = -(-len(mass) // MAX_FIT_ROWS)
    axis = MassAxis.fit(mass)
    basis = axis.compute_basis(mass[::step], max_degree)
    weight = weight[::step].astype(float) / weight[::step].sum(dtype=float)
    size = effective_size(weight)
    total = np.zeros(max_degree + 1)
    for level in dict.fromkeys([max(fraction, min(2000 / size, 0.15)), fraction]):
        if size * min(level, 1 - level) >= 20:
            coefficients = _fit_quantile_curve(basis, score[::step] - basis @ total, weight, level)
            total[: len(coefficients)] += coefficients
    knots = axis.get_knots()
    cuts = axis.compute_basis(knots, max_degree)[:, 1:] @ total[1:]
    return knots, np.interp(resonance.centre, knots, cuts) - cuts

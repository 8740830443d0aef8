"""AdaBoost on decision stumps, as scikit-learn defines it (SAMME, Gini), on binned features.

A stump changes the weights on one side of its cut relative to the other. So the histograms of the
weights need not be filled again each round: only the rows on the smaller side are visited.
"""

from typing import Any, Self

import numpy as np
from numba import njit
from numpy.typing import ArrayLike
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin

from hepnb.errors import InputError
from hepnb.methods.estimators import fit_inputs, predict_inputs
from hepnb.ties import TOLERANCE

BINS = 256
# Rounding errors of the running histograms are cleared this often.
REFILL = 200


def _cuts(x: np.ndarray) -> np.ndarray:
    """Features by 255 rising cuts, padded with infinity. The first parts the gaps from the rest."""
    cuts = np.full((x.shape[1], BINS - 1), np.inf)
    cuts[:, 0] = -np.inf
    for row, column in zip(cuts, np.sort(x[:: len(x) // 50_000 + 1].T.copy(), axis=1), strict=True):
        values = column[: np.searchsorted(column, np.nan)]
        last = np.flatnonzero(values[:-1] < values[1:])
        if len(last) > BINS - 2:
            # Quantiles, and a few cuts far out in the tails, which boosting likes.
            tail = np.geomspace(1, len(values) / BINS, 8)
            ranks = np.r_[tail, len(values) - tail, np.linspace(0, len(values), BINS - 18)]
            last = np.unique(last[np.searchsorted(last, ranks).clip(max=len(last) - 1)])
        row[1 : len(last) + 1] = values[last] / 2 + values[last + 1] / 2
    return cuts


@njit(cache=True, nogil=True)
def _binned(x: np.ndarray, cuts: np.ndarray) -> np.ndarray:
    """The number of cuts below each value; a gap is below all."""
    bins = np.zeros(x.shape, np.uint8)
    for first in range(0, x.shape[0], 256):
        for j in range(x.shape[1]):
            for i in range(first, min(first + 256, x.shape[0])):
                place = np.uint64(0)
                for step in (128, 64, 32, 16, 8, 4, 2, 1):
                    place += np.uint64(step * (x[i, j] > cuts[j, place + np.uint64(step - 1)]))
                bins[i, j] = place
    return bins


@njit(cache=True, fastmath=True, error_model="numpy")
def _best_cut(
    histograms: np.ndarray, scale: np.ndarray, totals: np.ndarray, used: np.ndarray
) -> tuple[int, int]:
    """The feature and the last bin on the left that leave the least Gini impurity."""
    best, feature, last = -1.0, 0, 0
    left, squares, other = np.empty(BINS), np.empty(BINS), np.empty(BINS)
    below, whole = np.empty(BINS), totals.sum()
    for j in range(histograms.shape[1]):
        left[:], squares[:], other[:] = 0, 0, 0
        for c in range(len(scale)):
            running = 0.0
            for b in range(used[j]):
                running += histograms[c, j, b]
                below[b] = running
            for b in range(used[j]):
                share = scale[c] * below[b]
                left[b] += share
                squares[b] += share**2
                other[b] += (totals[c] - share) ** 2
        for b in range(used[j]):
            squares[b] = squares[b] / max(left[b], 1e-10) + other[b] / max(whole - left[b], 1e-10)
        for b in range(used[j]):
            if squares[b] > best + 1e-11:
                best, feature, last = squares[b], j, b
    return feature, last


@njit(cache=True, nogil=True)
def _find_majority_class(class_weights: np.ndarray) -> int:
    """The first of the classes that tie: boosting makes class weights equal up to rounding."""
    return int(np.argmax(class_weights >= class_weights.max() * (1 - TOLERANCE)))


@njit(cache=True, nogil=True)
def _boost(
    bins: np.ndarray, y: np.ndarray, weight: np.ndarray, used: np.ndarray, rounds: int, rate: float
) -> tuple[np.ndarray, np.ndarray]:
    """Each stump's feature, last left bin, left class and right class; and its vote.

    A row's weight is `weight` times its class's `scale`, and they add up to one.
    """
    (rows, features), classes = bins.shape, y.max() + 1
    stumps, votes = np.zeros((rounds, 4), np.int64), np.zeros(rounds)
    histograms, scale = np.zeros((classes, features, BINS)), np.ones(classes)
    totals, columns = np.zeros(classes), np.ascontiguousarray(bins.T)

    def add(i: int, amount: float) -> None:
        histogram, own = histograms[y[i]], bins[i]
        for j in range(features):
            histogram[j, own[j]] += amount

    for t in range(rounds):
        if t % REFILL == 0 or scale.max() > 1e3 or scale.min() < 1e-3:
            weight = weight * scale[y]
            weight /= weight.sum()
            histograms[:], scale[:] = 0, 1
            for i in range(rows):
                add(i, weight[i])
            totals = np.bincount(y, weight)
        feature, last = _best_cut(histograms, scale, totals, used)
        sides, sizes = np.zeros((2, classes)), np.zeros((2, classes), np.int64)
        for i in range(rows):
            side = int(columns[feature, i] > last)
            sides[side, y[i]] += weight[i] * scale[y[i]]
            sizes[side, y[i]] += 1
        called = np.array([_find_majority_class(sides[0]), _find_majority_class(sides[1])])
        if sizes.sum(axis=1).min() == 0:
            called[:] = _find_majority_class(sides.sum(axis=0))
        error = 1 - (sides[0, called[0]] + sides[1, called[1]]) / sides.sum()
        stumps[t] = feature, last, called[0], called[1]
        if error < 1e-14 or error > 1 - 1 / classes - 1e-14:
            votes[t] = 1.0 if error < 1e-14 else 0.0
            return stumps[: t + 1], votes[: t + 1]
        votes[t] = rate * (np.log((1 - error) / error) + np.log(classes - 1))
        factors = np.full((2, classes), np.exp(votes[t]))
        factors[0, called[0]] = factors[1, called[1]] = 1
        sides *= factors
        totals = sides.sum(axis=0) / sides.sum()
        for c in range(classes):
            common = factors[sizes[:, c].argmax(), c]
            scale[c] *= common / sides.sum()
            factors[:, c] /= common
        for i in range(rows):
            factor = factors[int(columns[feature, i] > last), y[i]]
            if factor != 1:
                add(i, (factor - 1) * weight[i])
                weight[i] *= factor
    return stumps, votes


class StumpBoostClassifier(ClassifierMixin, BaseEstimator):
    """scikit-learn's `AdaBoostClassifier` with its default stumps, on 255 cuts a feature.

    It takes event weights, and NaN, which counts as lower than any value.

    Parameters
    ----------
    n_estimators : the number of stumps; fewer if one is perfect or none helps.
    learning_rate : a factor on each stump's vote.
    """

    def __init__(self, n_estimators: int = 100, learning_rate: float = 1.0) -> None:
        self.n_estimators = n_estimators
        self.learning_rate = learning_rate

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        if not (self.n_estimators >= 1 and 0 < self.learning_rate <= 10):
            raise InputError("`n_estimators` must be at least 1, and `learning_rate` in (0, 10].")
        table, codes, weight = fit_inputs(self, X, y, sample_weight)
        rows = slice(None) if weight.all() else weight > 0
        x = np.ascontiguousarray(table.to_numpy()[rows])
        cuts = _cuts(x)
        settings = int(self.n_estimators), float(self.learning_rate)
        stumps, self.estimator_weights_ = _boost(
            _binned(x, cuts), codes[rows], weight[rows], (cuts < np.inf).sum(axis=1), *settings
        )
        self.features_, self.thresholds_ = stumps[:, 0], cuts[stumps[:, 0], stumps[:, 1]]
        self.called_ = stumps[:, 2:]
        self.feature_importances_ = np.bincount(self.features_, self._shares(), x.shape[1])
        return self

    def _shares(self) -> np.ndarray:
        return self.estimator_weights_ / (self.estimator_weights_.sum() or 1)

    def _votes(self, X: ArrayLike) -> np.ndarray:
        x, classes = (
            predict_inputs(self, X, [np.float64, np.float32]).to_numpy(),
            len(self.classes_),
        )
        ballots = (np.eye(classes) * classes - 1)[self.called_] / (classes - 1)
        left, right = (ballots * self._shares()[:, None, None]).transpose(1, 0, 2)
        parts = np.array_split(x, len(x) // 4096 + 1)
        moved = [(part[:, self.features_] > self.thresholds_) @ (right - left) for part in parts]
        return left.sum(axis=0) + np.concatenate(moved)

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        votes = self._votes(X)
        return votes[:, 1] - votes[:, 0] if votes.shape[1] == 2 else votes

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """As in scikit-learn, these order the rows but stay close to even: they are no odds."""
        votes = self._votes(X)
        return softmax(votes / (votes.shape[1] - 1), axis=1)

    def predict(self, X: ArrayLike) -> np.ndarray:
        votes = self._votes(X)
        # Votes are shares of 1, so the tolerance is absolute. The first of tied classes wins.
        best = np.argmax(votes >= votes.max(axis=1, keepdims=True) - TOLERANCE, axis=1)
        return self.classes_[best]

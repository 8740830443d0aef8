"""The training rows as learners need them, and what a learner returns.

Learners cannot take negative weights. Each row therefore trains with |w| times the mean sign of
the weights around it in feature space. That leaves each class's density as it is, which dropping
the signs, or the rows, would not.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import logsumexp
from xgboost import XGBRegressor

from hepnb.data.sample import Sample
from hepnb.data.splits import Folds, validation_folds
from hepnb.models.scorers import Scorer


def balanced(y: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Equal totals for all classes and a mean of one, whatever the scale of the weights."""
    totals = np.bincount(y, weight)
    return weight / totals[y] * len(y) / len(totals)


def training_weights(x: np.ndarray, y: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Positive, balanced weights that describe the same two densities as `weight`."""
    positive = np.abs(weight)
    for rows in (y == c for c in np.unique(y[weight < 0])):
        size = positive[rows] / positive[rows].mean()
        smoother = XGBRegressor(max_depth=4, learning_rate=0.1, min_child_weight=50, reg_lambda=50)
        smoother.fit(x[rows], np.sign(weight[rows]), sample_weight=size)
        positive[rows] *= np.clip(smoother.predict(x[rows]), 0.01, 1)
    # Rounded, so that a change of units cannot tip a tie between two splits.
    return balanced(y, positive).astype(np.float32)


def natural_weights(x: np.ndarray, y: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """`training_weights` with each class as common as in `weight`."""
    positive = training_weights(x, y, weight) * np.bincount(y, weight)[y]
    return (positive / positive.mean()).astype(np.float32)


def log_loss(y: np.ndarray, log_odds: np.ndarray, weight: np.ndarray) -> float:
    """For one score a row, or for one a class."""
    if log_odds.ndim == 2:
        losses = logsumexp(log_odds, axis=1) - log_odds[np.arange(len(y)), y.astype(int)]
    else:
        losses = np.logaddexp(0, np.where(y == 1, -log_odds, log_odds))
    return float(np.average(losses, weights=weight))


@dataclass
class Training:
    """Training rows with their feature matrix `x`, learner's weights `w` and validation folds."""

    sample: Sample
    features: list[str]
    w: np.ndarray
    folds: Folds
    seed: int
    abundant: int | None = None
    """A class that is dealt out among the folds, so that each fits on a part of it."""

    @classmethod
    def of(cls, sample: Sample, features: list[str], seed: int, most_folds: int = 5) -> Self:
        """Small samples get five folds; from 40,000 rows on, one validates well enough."""
        x = sample.matrix(features)
        count = int(np.clip(round(60_000 / len(sample)), 1, most_folds))
        folds = validation_folds(sample.y, sample.group, seed, count)
        return cls(sample, features, training_weights(x, sample.y, sample.weight), folds, seed)

    @classmethod
    def natural(cls, sample: Sample, features: list[str], seed: int) -> Self:
        """With one fold, and weights that leave the classes as common as they are."""
        x, folds = sample.matrix(features), validation_folds(sample.y, sample.group, seed, 1)
        return cls(sample, features, natural_weights(x, sample.y, sample.weight), folds, seed)

    @classmethod
    def dealt(cls, sample: Sample, features: list[str], seed: int) -> Self:
        """For boosting on two classes, one of which may be ten times as large as the other or more.

        Five models then share the rare class, and each has its own fifth of the abundant one.
        """
        training, counts = cls.of(sample, features, seed), np.bincount(sample.y)
        folds = validation_folds(sample.y, sample.group, seed, 5)
        if counts.max() < 10 * counts.min() or len(folds) < 5:
            return training
        return replace(training, folds=folds, abundant=int(counts.argmax()))

    def weighted_folds(self) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Each fold's rows to fit, their weights, and its rows to validate on."""
        for k, (fit, valid) in enumerate(self.folds):
            if self.abundant is None:
                yield fit, self.w[fit], valid
            else:
                rare = fit[self.y[fit] != self.abundant]
                rows = np.union1d(rare, self.folds[k - 1][1])
                # A rare row weighs one, as on the balanced rows where the penalties were tuned.
                yield rows, balanced(self.y[rows], self.w[rows]) * 2 * len(rare) / len(rows), valid

    @cached_property
    def x(self) -> np.ndarray:
        """Made on first use: boosting takes a fold at a time, and never holds it whole."""
        return self.sample.matrix(self.features)

    @property
    def y(self) -> np.ndarray:
        return self.sample.y

    @property
    def table(self) -> pd.DataFrame:
        return self.sample.table

    @property
    def validated(self) -> np.ndarray:
        """The rows that some fold validates on, in the order of `Fitted.held_out`."""
        return np.concatenate([rows for _, rows in self.folds])

    def on(self, features: list[str]) -> Training:
        """The same rows, weights and folds with other features."""
        return replace(self, features=features)

    def at_most(self, rows: float) -> Training:
        if len(self.y) <= rows:
            return self
        part = self.sample.thinned(rows, self.seed)
        return Training.of(part, self.features, self.seed, len(self.folds))


@dataclass
class Fitted:
    """A trained model, and its log-odds on validation rows that it was not fitted to."""

    model: Scorer
    held_out: np.ndarray

    def loss(self, training: Training) -> float:
        rows = training.validated
        return log_loss(training.y[rows], self.held_out, training.w[rows])

"""Bayes classifiers on nonparametric densities, as scikit-learn estimators.

Each class's density is estimated at several widths (or several k) in one pass, and at each point
the estimates are sorted and the middle ones kept. Prediction compares a row with every training
row, so these methods suit up to some hundred thousand rows and a few tens of features.
"""

from collections.abc import Sequence
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import log_softmax, softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from hepnb.errors import InputError, unknown_name
from hepnb.methods import metric as metrics
from hepnb.methods.estimators import fit_inputs, predict_inputs
from hepnb.methods.kernels import Cloud, check_rows
from hepnb.models.densities import Densities
from hepnb.models.encoding import Curves, Encoder, Standardised, encode

METRICS = ("euclidean", "mahalanobis", "gaussianised", "learned")
Metric = Literal["euclidean", "mahalanobis", "gaussianised", "learned"]


class _DensityClassifier(ClassifierMixin, BaseEstimator):
    metric: Metric
    middle: int
    priors: ArrayLike | None
    random_state: int
    _kernel: Literal["parzen", "knn"]

    def _ladder(self, rows_per_class: float, dimensions: int) -> np.ndarray:
        raise NotImplementedError

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _log_priors(self, totals: np.ndarray) -> list[float]:
        priors = totals if self.priors is None else np.asarray(self.priors, float)
        if priors.shape != totals.shape or not (np.isfinite(priors) & (priors > 0)).all():
            raise InputError(f"`priors` needs a positive number for each of {self.classes_}.")
        return np.log(priors / priors.sum()).tolist()

    def _encoder(self, table: pd.DataFrame, weight: np.ndarray) -> Encoder:
        if self.metric in ("gaussianised", "learned"):
            return Curves.fit(table, list(table), expand=self.metric == "learned")
        return Standardised.fit(table, weight, scale=self.metric == "mahalanobis")

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Rows that share a value of `groups` are left out together; by default, copies are."""
        if self.metric not in METRICS:
            raise unknown_name("metric", self.metric, METRICS)
        rows, codes, weight = fit_inputs(self, X, y, sample_weight)
        self._rows = rows.copy()
        check_rows(len(codes))
        identity = pd.util.hash_pandas_object(self._rows + 0.0, index=False).to_numpy()
        if groups is not None and np.shape(groups) != codes.shape:
            raise InputError("`groups` needs one value per row.")
        self._groups = identity if groups is None else pd.factorize(np.asarray(groups))[0]
        self._groups = self._groups.astype(np.int64)
        # Copies become one point with their total weight, sorted by group as `Cloud` needs.
        keys = pd.DataFrame({"row": np.arange(len(codes)), "weight": weight})[weight > 0]
        merged = keys.groupby([part[weight > 0] for part in (self._groups, codes, identity)])
        first, weight = merged["row"].first().to_numpy(), merged["weight"].sum().to_numpy()
        table, codes, group = self._rows.iloc[first], codes[first], self._groups[first]

        encoder = self._encoder(table, weight)
        x, members = encode([encoder], table, np.float64), [codes == c for c in np.unique(codes)]
        sharpness, self.unbiased_ = 1.0, np.ones(len(self._rows), bool)
        if self.metric == "learned":
            maps, offsets, sharpness, kept_out = metrics.fit_metric(
                x, codes, weight, group, self.random_state
            )
            self.unbiased_ = np.isin(self._groups, group[kept_out])
        else:
            maps = np.array([np.eye(x.shape[1])] * len(members))
            if self.metric != "euclidean":
                maps = np.array([metrics.whitening(x[rows], weight[rows]) for rows in members])
            offsets = np.linalg.slogdet(maps).logabsdet
        self.densities_ = Densities(
            encoder,
            maps,
            [Cloud(x[m] @ a, weight[m], group[m]) for m, a in zip(members, maps, strict=True)],
            self._kernel,
            self._ladder(len(x) / len(members), maps.shape[2]).tolist(),
            int(self.middle),
            offsets.tolist(),
            self._log_priors(np.bincount(codes, weight)),
            sharpness,
        )
        return self

    def predict_log_proba(self, X: ArrayLike) -> np.ndarray:
        table = predict_inputs(self, X)
        return log_softmax(self.densities_.log_odds(table), axis=1).clip(min=-700)

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        return np.exp(self.predict_log_proba(X))

    def predict(self, X: ArrayLike) -> np.ndarray:
        best = self.predict_log_proba(X).argmax(axis=1)
        return self.classes_[best]

    def leave_one_out_log_densities(self) -> np.ndarray:
        """Training rows by classes by widths (or k), each row without its copies or its group."""
        check_is_fitted(self)
        return self.densities_.ladder_log_densities(self._rows, self._groups)

    def leave_one_out_proba(self) -> np.ndarray:
        """Posteriors of the training rows. A learned metric has seen all but `unbiased_` ones."""
        each = self.leave_one_out_log_densities()
        return softmax(self.densities_.combined(each), axis=1)


class ParzenClassifier(_DensityClassifier):
    """Bayes' rule on sums of Gaussian kernels.

    Parameters
    ----------
    bandwidths : kernel widths in the metric's units. By default five in ratio √2 around Scott's
        rule, or 1 for a learned metric, which holds its own scale.
    middle : how many of the sorted estimates to average; 1 takes the median.
    metric : `"euclidean"`; `"mahalanobis"`, with each class's covariance; `"gaussianised"`, the
        same after making each feature a standard normal; or `"learned"`, a linear map per class
        of such features, their logarithms and their sizes, fitted on the leave-one-out loss.
    priors : one per class, in sorted order. By default the classes' shares of the weight.
    random_state : seeds the learned metric.
    """

    _kernel = "parzen"

    def __init__(
        self,
        bandwidths: Sequence[float] | float | None = None,
        middle: int = 1,
        metric: Metric = "learned",
        priors: ArrayLike | None = None,
        random_state: int = 0,
    ) -> None:
        self.bandwidths = bandwidths
        self.middle = middle
        self.metric = metric
        self.priors = priors
        self.random_state = random_state

    def _ladder(self, rows_per_class: float, dimensions: int) -> np.ndarray:
        if self.bandwidths is None:
            scott = rows_per_class ** (-1 / (dimensions + 4))
            return np.ones(1) if self.metric == "learned" else scott * 2 ** np.linspace(-1, 1, 5)
        widths = np.ravel(self.bandwidths).astype(float)
        if not len(widths) or not (np.isfinite(widths) & (widths > 0)).all():
            raise InputError(f"`bandwidths` must be positive numbers, not {self.bandwidths!r}.")
        return widths


class KNNBayesClassifier(_DensityClassifier):
    """Bayes' rule on densities from the distance to each class's k-th nearest neighbour.

    `neighbours` lists values of k, each at least 2; copies of a row count as one neighbour with
    their total weight. The other parameters are those of `ParzenClassifier`.
    """

    _kernel = "knn"

    def __init__(
        self,
        neighbours: Sequence[int] | int = (5, 8, 12, 18, 27),
        middle: int = 1,
        metric: Metric = "gaussianised",
        priors: ArrayLike | None = None,
        random_state: int = 0,
    ) -> None:
        self.neighbours = neighbours
        self.middle = middle
        self.metric = metric
        self.priors = priors
        self.random_state = random_state

    def _ladder(self, rows_per_class: float, dimensions: int) -> np.ndarray:
        ks = np.ravel(self.neighbours)
        if not len(ks) or ks.dtype.kind not in "iu" or ks.min() < 2:
            raise InputError(f"`neighbours` must be whole numbers from 2, not {self.neighbours!r}.")
        return ks

"""Decisions among any number of classes: the Bayes rule, error matrices, risk and fractions."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from hepnb.evaluate.intervals import Estimate
from hepnb.evaluate.resampling import Replicas, Resampler
from hepnb.seeds import stream
from hepnb.ties import TOLERANCE, find_best_index


@dataclass
class BayesRule:
    """`loss[i, j]` is the cost of calling class i class j, and `priors` add up to one."""

    priors: np.ndarray
    loss: np.ndarray

    def decide(self, posteriors: np.ndarray, reject_cost: float = np.inf) -> np.ndarray:
        """The class of least expected loss, or -1 where saying nothing costs less."""
        expected = posteriors @ self.loss
        least = expected.min(axis=1, keepdims=True)
        # The first of the classes that tie, so that rounding in the product does not decide.
        best = np.argmax(expected <= least + TOLERANCE * np.abs(least), axis=1)
        return np.where(least[:, 0] > reject_cost, -1, best)

    def risk_of(self, error_matrix: np.ndarray) -> np.ndarray:
        return np.sum(self.priors[:, None] * error_matrix * self.loss, axis=(-2, -1))

    def risk(self, posteriors: np.ndarray, y: np.ndarray, weight: np.ndarray) -> float:
        """The mean loss of the decisions, with the classes as common as the priors say."""
        shares = weight / np.bincount(y, weight)[y] * self.priors[y]
        return float(shares @ self.loss[y, self.decide(posteriors)])


def _normalize_rows(counts: np.ndarray) -> np.ndarray:
    return counts / counts.sum(axis=-1, keepdims=True)


class Calls:
    """What a classifier called some labelled rows. Two with one `resampler` are paired."""

    def __init__(self, called: np.ndarray, resampler: Resampler) -> None:
        classes = resampler.classes
        y = resampler.y
        self._called = called
        self._resampler = resampler
        self.counts, self.replicas = (
            totals.reshape(*totals.shape[:-1], classes, classes)
            for totals in resampler.totals(y * classes + called, classes**2)
        )
        self.matrix = _normalize_rows(self.counts)
        self.matrices = _normalize_rows(self.replicas)

    def _add_pseudo_events(self, called_as: np.ndarray) -> np.ndarray:
        """Error matrix replicas with one more event of each class i, called `called_as[i]`."""
        counts = self.replicas.copy()
        for true_class, called in enumerate(called_as):
            counts[:, true_class, called] += self._resampler.draw_pseudo_event(
                self._resampler.y == true_class, self._called == called, true_class
            )
        return _normalize_rows(counts)

    def _compute_risk(self, rule: BayesRule) -> Replicas:
        # Among equal losses, the most frequent call shows best how errors cluster in groups.
        is_worst = rule.loss == rule.loss.max(axis=1, keepdims=True)
        worst = np.where(is_worst, self.counts, -np.inf).argmax(axis=1)
        low = self._add_pseudo_events(rule.loss.argmin(axis=1))
        return Replicas(self.matrix, low, self._add_pseudo_events(worst)).apply(rule.risk_of)

    def table(self, classes: Sequence[str]) -> pd.DataFrame:
        """The error matrix: the share of each true class that gets each name."""
        return pd.DataFrame(
            self.matrix, pd.Index(classes, name="true class"), pd.Index(classes, name="called")
        )

    def risk(self, rule: BayesRule) -> Estimate:
        return self._compute_risk(rule).to_estimate()

    def efficiency(self) -> Estimate:
        """The share that is called rightly, averaged over the classes."""
        class_count = len(self.matrix)
        error_rate = BayesRule(np.full(class_count, 1 / class_count), 1 - np.eye(class_count))
        return self._compute_risk(error_rate).compute_complement().to_estimate()

    def risk_ratio(self, other: Calls, rule: BayesRule) -> Estimate:
        """This risk over the other's; a lower limit if the other's is zero."""
        if np.array_equal(self._called, other._called):
            return Estimate(1.0, 1.0, 1.0)
        return self._compute_risk(rule).estimate_ratio(other._compute_risk(rule))

    def fractions(
        self, called: np.ndarray, seed: int = 0, group: np.ndarray | None = None
    ) -> pd.DataFrame:
        """The classes' true shares in an unlabelled sample, from what its rows were called.

        Solves (error matrix)ᵀ f = shares called, for bootstrap replicas of both. The solution is
        not constrained, and can therefore leave [0, 1]. The upper limit is one-sided at 95%, and
        counts from zero when the estimate is negative.

        Parameters
        ----------
        called : ndarray
            The class index that each unlabelled row was called.
        seed : int
            Seeds the bootstrap of the unlabelled rows.
        group : ndarray, optional
            Group ids of the unlabelled rows.
        """
        class_count = len(self.matrix)
        shares = np.bincount(called, minlength=class_count) / len(called)
        if np.linalg.matrix_rank(self.matrix) < class_count:
            # Some class is never called, or two are called alike: the calls do not tell.
            unknown = [Estimate(1.0, 0.0, 1.0, "upper")] * class_count
            return pd.DataFrame({"called": shares, "corrected": unknown, "upper limit": 1.0})
        every_row = np.ones(len(called), bool)
        group = np.arange(len(called)) if group is None else group
        # The labelled rows usually have the same seed, and their draws must not be repeated.
        observed_seed = int(stream(seed, "unlabelled rows").integers(2**32))
        observed = Resampler(np.zeros(len(called)), np.ones(len(called)), group, observed_seed)
        observed_counts = observed.totals(called, class_count)[1]
        inverse = np.linalg.inv(self.matrix)

        def solve_replicas(observed_call: int, labelled_call: int) -> np.ndarray:
            counts = observed_counts.copy()
            counts[:, observed_call] += observed.draw_pseudo_event(
                every_row, called == observed_call, 0
            )
            matrices = self._add_pseudo_events(np.full(class_count, labelled_call))
            transposed = matrices.transpose(0, 2, 1) + 1e-12 * np.eye(class_count)
            called_shares = _normalize_rows(counts)[: len(matrices), :, None]
            return np.linalg.solve(transposed, called_shares)[..., 0]

        corrected = []
        limits = []
        for index, value in enumerate(shares @ inverse):
            # A call raises the fraction by its entry of the inverse if the row is unlabelled, and
            # lowers it by that entry if the row is labelled.
            raising = find_best_index(inverse[:, index])
            lowering = find_best_index(-inverse[:, index])
            low = solve_replicas(lowering, raising)[:, index]
            high = solve_replicas(raising, lowering)[:, index]
            corrected.append(Estimate.from_replicas(value, low, high))
            limits.append(np.clip(np.quantile(high, 0.95) - min(value, 0), 0, 1))
        return pd.DataFrame({"called": shares, "corrected": corrected, "upper limit": limits})

"""A Bayesian bootstrap over groups of rows, whose replicas cost the same for any number of rows.

A bootstrap cannot draw an outcome that the sample lacks, so it is too narrow for rare outcomes.
Each end of an interval therefore comes from replicas with one adverse pseudo-event in each class.
For an unweighted efficiency, that gives the Clopper-Pearson interval.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from hepnb.evaluate.intervals import (
    Estimate,
    compute_pseudo_weight,
    compute_variance_inflation,
    effective_size,
)

REPLICAS = 1000
BLOCKS = 1000
# Beyond this, one block carries almost all the weight of a replica.
MAX_VARIANCE_INFLATION = 10
# The cells of a two-class decision: 2 * is_signal + passed.
TRUE_NEGATIVE, FALSE_POSITIVE, FALSE_NEGATIVE, TRUE_POSITIVE = range(4)


def _divide_or_infinity(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    result = np.full(len(numerator), np.inf)
    return np.divide(numerator.clip(min=0), denominator, result, where=denominator > 0)


@dataclass(frozen=True)
class Replicas:
    """A statistic, and its replicas with the pseudo-events for the `low` and the `high` end."""

    value: np.ndarray
    low: np.ndarray
    high: np.ndarray

    def apply(self, function: Callable[[np.ndarray], np.ndarray]) -> Replicas:
        """Transform by a `function` that keeps the order of `low` and `high`."""
        return Replicas(function(self.value), function(self.low), function(self.high))

    def compute_complement(self) -> Replicas:
        return Replicas(1 - self.value, 1 - self.high, 1 - self.low)

    def multiply(self, other: Replicas) -> Replicas:
        """The product of two non-negative statistics."""
        return Replicas(self.value * other.value, self.low * other.low, self.high * other.high)

    def to_estimate(self) -> Estimate:
        return Estimate.from_replicas(float(self.value), self.low, self.high)

    def estimate_difference(self, other: Replicas) -> Estimate:
        """This statistic less `other`, which has to come from the same resampler."""
        value = self.value - other.value
        return Replicas(value, self.low - other.high, self.high - other.low).to_estimate()

    def estimate_ratio(self, other: Replicas) -> Estimate:
        """This statistic over `other`; a lower limit if `other` is not positive."""
        low_ratios = _divide_or_infinity(self.low, other.high)
        if other.value <= 0:
            limit = Estimate.from_replicas(np.inf, low_ratios).low
            limit = limit if np.isfinite(limit) else 0.0
            return Estimate(limit, limit, np.inf, "lower")
        value = max(float(self.value), 0.0) / float(other.value)
        return Estimate.from_replicas(value, low_ratios, _divide_or_infinity(self.high, other.low))


class Resampler:
    """Assigns the groups at random to 1000 blocks, and draws Dirichlet weights for the blocks.

    Every quantity that is summed through one resampler sees the same draws, so that differences
    and ratios are paired.

    Parameters
    ----------
    y : ndarray
        Class indices from zero.
    weight : ndarray
        Row weights, which may be negative.
    group : ndarray
        Group ids. Rows of one group are resampled together.
    seed : int
        Seeds the blocks and the draws.
    """

    def __init__(self, y: np.ndarray, weight: np.ndarray, group: np.ndarray, seed: int) -> None:
        rng = np.random.default_rng(seed)
        group_ids, self.members = np.unique(group, return_inverse=True)
        self.group_count = len(group_ids)
        self.y = y.astype(np.int64)
        self.weight = weight
        self.classes = int(y.max()) + 1
        self.blocks = min(BLOCKS, self.group_count)
        self.block = (rng.permutation(self.group_count) % self.blocks)[self.members]
        self._unit = float(np.abs(weight).max())
        self._draws = self._draw_block_weights(rng)
        # With negative weights a class can lose its whole weight, and then has no rates.
        class_totals, class_replicas = self.totals(self.y, self.classes)
        is_valid = (class_replicas[:, class_totals > 0] > 0).all(axis=1)
        if not is_valid.all():
            self._draws = np.ascontiguousarray(self._draws[:, is_valid])
        self.replica_count = self._draws.shape[1]
        self._pseudo_draws = rng.standard_exponential((max(self.classes, 2), self.replica_count))

    def _draw_block_weights(self, rng: np.random.Generator) -> np.ndarray:
        """Blocks by replicas, with mean 1. The variance is inflated if a class has few groups."""
        inflation = 1.0
        if self.group_count < len(self.y):
            for class_index in range(self.classes):
                rows = self.y == class_index
                totals = np.bincount(self.members[rows], np.abs(self.weight[rows]))
                if 0 < 2 * np.count_nonzero(totals) <= rows.sum():
                    inflation = max(inflation, compute_variance_inflation(effective_size(totals)))
        size = (self.blocks, REPLICAS)
        if inflation < 1.02:
            draws = rng.standard_exponential(size, dtype=np.float32)
        else:
            # A Dirichlet of concentration a on n blocks has a variance proportional to 1/(n a + 1).
            target = (self.blocks + 1) / inflation - 1
            concentration = max(target / self.blocks, 1 / MAX_VARIANCE_INFLATION)
            draws = rng.standard_gamma(concentration, size, dtype=np.float32) + np.float32(1e-20)
        draws /= draws.mean(axis=0)
        return draws

    def totals(self, cell: np.ndarray, cells: int) -> tuple[np.ndarray, np.ndarray]:
        """The weight in each cell, and the same for each replica, without pseudo-events."""
        flat = np.bincount(cell * self.blocks + self.block, self.weight, cells * self.blocks)
        by_block = flat.reshape(cells, self.blocks)
        scaled = (by_block / self._unit).astype(np.float32)
        is_sparse = cells > 20 and len(cell) < flat.size / 10
        replicas = (csr_array(scaled) if is_sparse else scaled) @ self._draws
        return by_block.sum(axis=1), np.multiply(replicas, self._unit, dtype=float).T

    def draw_pseudo_event(
        self, rows: np.ndarray, outcome: np.ndarray, class_index: int
    ) -> np.ndarray:
        """For each replica, the weight of one unobserved event with outcome 1.

        Parameters
        ----------
        rows : ndarray of bool
            The rows that the event is added to. If there are none, it has the largest weight.
        outcome : ndarray
            For every row of the resampler, a boolean or a number in [0, 1].
        class_index : int
            Selects the random numbers, which are independent between classes.
        """
        weight = self._unit
        if rows.any():
            group_index = self.members[rows] if self.group_count < len(self.y) else None
            weight = compute_pseudo_weight(outcome[rows], self.weight[rows], group_index)
        return weight * self._pseudo_draws[class_index]

    def count_decisions(
        self, passed: np.ndarray, is_signal: np.ndarray, within: np.ndarray | None = None
    ) -> Replicas:
        """Weights of the true negatives, false positives, false negatives and true positives.

        They are the last axis. The pseudo-events are misclassified in `low` and correct in `high`.

        Parameters
        ----------
        passed, is_signal : ndarray of bool
            The decision and the truth for each row.
        within : ndarray of bool, optional
            The rows to count; by default all.
        """
        within = np.ones(len(passed), bool) if within is None else np.asarray(within)
        cell = np.where(within, 2 * np.asarray(is_signal) + np.asarray(passed), 4)
        value, replicas = (totals[..., :4] for totals in self.totals(cell, 5))
        low = replicas.copy()
        high = replicas.copy()
        for counts, target_cells in [
            (low, (FALSE_POSITIVE, FALSE_NEGATIVE)),
            (high, (TRUE_NEGATIVE, TRUE_POSITIVE)),
        ]:
            for class_index, target in enumerate(target_cells):
                rows = cell // 2 == class_index
                counts[:, target] += self.draw_pseudo_event(rows, cell == target, class_index)
        return Replicas(value, low, high)

"""Precision, recall and F1 of each species against all others, with a threshold for each."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from hepnb.data.sample import Sample
from hepnb.evaluate.intervals import Estimate
from hepnb.evaluate.resampling import Replicas, Resampler
from hepnb.evaluate.roc import Curve, compute_confusion_metrics
from hepnb.ties import find_best_index


def best_f1(is_species: np.ndarray, score: np.ndarray, weight: np.ndarray) -> tuple[float, float]:
    """The threshold with the highest F1, and that F1."""
    curve = Curve.of(is_species, score, weight)
    f1 = 2 * curve.signal / (curve.signal + curve.background.clip(min=0) + curve.signal[-1])
    step = 1 + find_best_index(f1[1:])
    return curve.compute_threshold(step), float(f1[step])


def best_thresholds(scores: np.ndarray, rows: Sample, count: int) -> np.ndarray:
    """For the first `count` classes, whose scores are the first columns."""
    return np.array([best_f1(rows.y == c, scores[:, c], rows.weight)[0] for c in range(count)])


class Identification:
    """Which of some labelled rows each method accepts as each species.

    The species are the first classes. All methods share one bootstrap, so ratios are paired.
    """

    def __init__(self, rows: Sample, species: Sequence[str], seed: int) -> None:
        self.y, self.species = rows.y, list(species)
        self.resampler = Resampler(rows.y, rows.weight, rows.group, seed)
        self.accepted: dict[str, np.ndarray] = {}

    def _metrics(
        self, name: str, species: Sequence[str], within: np.ndarray | None
    ) -> dict[str, Replicas]:
        """Precision, recall and F1, averaged over `species`."""
        counts = [
            self.resampler.count_decisions(self.accepted[name][:, c], self.y == c, within)
            for c in map(self.species.index, species)
        ]
        value = compute_confusion_metrics(np.array([each.value for each in counts]))
        low = compute_confusion_metrics(np.array([each.low for each in counts]))
        high = compute_confusion_metrics(np.array([each.high for each in counts]))
        return {
            label: Replicas(value[key], low[key], high[key]).apply(lambda x: x.mean(axis=0))
            for label, key in [("precision", "precision"), ("recall", "recall"), ("F1", "f1")]
        }

    def _accept_same_rows(self, name: str, reference: str, species: Sequence[str]) -> bool:
        columns = [self.species.index(each) for each in species]
        return np.array_equal(self.accepted[name][:, columns], self.accepted[reference][:, columns])

    def metrics(
        self, name: str, species: Sequence[str] | None = None, within: np.ndarray | None = None
    ) -> dict[str, Estimate]:
        """Averaged over `species`, by default all, and for the rows `within` a mask."""
        found = self._metrics(name, species or self.species, within)
        return {metric: replicas.to_estimate() for metric, replicas in found.items()}

    def table(
        self, names: Sequence[str], metric: str = "F1", within: np.ndarray | None = None
    ) -> pd.DataFrame:
        """Methods by species, in per cent."""
        rows = [[self._metrics(n, [s], within)[metric].value for s in self.species] for n in names]
        table = 100 * pd.DataFrame(rows, list(names), self.species)
        return table.assign(mean=table.mean(axis=1)).round(1)

    def summary(self, name: str) -> dict[str, Estimate]:
        by_species = {
            f"{k} {s}": v for s in self.species for k, v in self.metrics(name, [s]).items()
        }
        return {f"macro {k}": v for k, v in self.metrics(name).items()} | by_species

    def difference(
        self, name: str, reference: str, species: Sequence[str] | None = None
    ) -> Estimate:
        """In F1 points."""
        species = species or self.species
        if self._accept_same_rows(name, reference, species):
            return Estimate(0.0, 0.0, 0.0)
        first, second = (self._metrics(n, species, None)["F1"] for n in (name, reference))
        return first.estimate_difference(second).times(100)

    def gain(self, name: str, reference: str, species: Sequence[str]) -> Estimate:
        """The reference's 1 - F1 over the method's; a lower limit if the method has no errors."""
        if self._accept_same_rows(name, reference, species):
            return Estimate(1.0, 1.0, 1.0)
        numerator, denominator = (
            self._metrics(n, species, None)["F1"].compute_complement() for n in (reference, name)
        )
        return numerator.estimate_ratio(denominator)


def calibration(
    is_species: np.ndarray, probability: np.ndarray, weight: np.ndarray
) -> tuple[pd.Series, float]:
    """The true share against the mean probability in ten bins, and their mean distance.

    Rows that are all but certainly something else are left out, or they would hide the rest.
    """
    used = probability > 0.02
    bins = (10 * probability[used]).astype(int).clip(max=9)
    total, said, found = (
        np.bincount(bins, (weight * part)[used], 10) for part in (1, probability, is_species)
    )
    filled = (np.bincount(bins, minlength=10) >= 5) & (total > 0)
    error = np.abs(said - found).sum() / max(total.sum(), 1e-300)
    return pd.Series(found[filled] / total[filled], said[filled] / total[filled]), float(error)

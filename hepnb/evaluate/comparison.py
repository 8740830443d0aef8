"""Compare two-class methods on the same test rows."""

import numpy as np
import pandas as pd

from hepnb.evaluate.intervals import Estimate, complement, efficiency
from hepnb.evaluate.resampling import Replicas
from hepnb.evaluate.roc import Curve, compute_confusion_metrics
from hepnb.evaluate.roc_replicas import Bootstrap, CurveReplicas

REJECTIONS = (0.99, 0.999)
# With fewer expected background events than this, an acceptance is reported as an upper limit.
FEWEST_SURVIVORS = 5
ENOUGH_FOR_GAIN = 50


def percent(share: float) -> str:
    return f"{100 * share:.6g}%"


def _make_constant(value: float) -> Replicas:
    constant = np.asarray(value)
    return Replicas(constant, constant, constant)


class Comparison:
    """Holds each method's scores on the test rows. A score is the log-odds of signal."""

    def __init__(self, y: np.ndarray, weight: np.ndarray, group: np.ndarray, seed: int) -> None:
        self.y, self.group = y, group
        self.weight = weight / np.abs(weight).max()
        self.bootstrap = Bootstrap(y, self.weight, group, seed)
        self.scores: dict[str, np.ndarray] = {}
        self.curves: dict[str, Curve] = {}
        self.metrics: dict[str, dict[str, Estimate]] = {}
        self._replicas: dict[str, CurveReplicas] = {}

    def add(self, name: str, score: np.ndarray) -> None:
        score = np.asarray(score, np.float64)
        if not np.isfinite(score).all():
            raise ValueError(f"{name} gave a score that is not finite.")
        self.scores[name] = score
        curve = self.curves[name] = Curve.of(self.y, score, self.weight)
        replicas = self._replicas[name] = CurveReplicas(score, curve, self.bootstrap)
        metrics = {"auc": replicas.compute_auc()} | self._compute_confusion_metrics(name)
        self.metrics[name] = {metric: values.to_estimate() for metric, values in metrics.items()}
        for rejection in REJECTIONS:
            label = f"acceptance at {percent(rejection)}"
            self.metrics[name][label] = self.acceptance(name, rejection)

    def _compute_confusion_metrics(self, name: str) -> dict[str, Replicas]:
        counts = self.bootstrap.count_decisions(self.scores[name] >= 0, self.y == 1)
        value, low, high = map(compute_confusion_metrics, (counts.value, counts.low, counts.high))
        return {metric: Replicas(value[metric], low[metric], high[metric]) for metric in value}

    def add_cuts(self, name: str, passed: np.ndarray) -> None:
        """A yes-or-no selection, which has one acceptance and one rejection."""
        self.add(name, np.where(passed, 40.0, -40.0))
        kept = {k: v for k, v in self.metrics[name].items() if not k.startswith("acceptance")}
        self.metrics[name] = kept | self.working_point(passed)

    def working_point(self, passed: np.ndarray) -> dict[str, Estimate]:
        return working_point(passed, self.y, self.weight, self.group)

    def acceptance(self, name: str, rejection: float) -> Estimate:
        """Signal acceptance at a background rejection; an upper limit on too small a sample."""
        return self._estimate_acceptance(self._replicas[name], rejection)

    def acceptance_of(self, score: np.ndarray, rejection: float) -> Estimate:
        """The same for a score that is not among the methods."""
        score = np.asarray(score, np.float64)
        curve = Curve.of(self.y, score, self.weight)
        return self._estimate_acceptance(CurveReplicas(score, curve, self.bootstrap), rejection)

    def _estimate_acceptance(self, replicas: CurveReplicas, rejection: float) -> Estimate:
        estimate = replicas.compute_rates_at_rejection(rejection)[0].to_estimate()
        if self.bootstrap.background_size * (1 - rejection) >= FEWEST_SURVIVORS * (1 - 1e-9):
            return estimate
        return Estimate(estimate.high, 0.0, estimate.high, "upper")

    def rejection(self, name: str, acceptance: float) -> Estimate:
        """Background rejection at a signal acceptance; a lower limit if no background passes.

        The interval includes the error of the threshold, which dominates when signal is rare.

        Parameters
        ----------
        name : str
            A method given to `add`.
        acceptance : float
            The share of signal weight to keep.
        """
        leakage = self._replicas[name].compute_leakage(_make_constant(acceptance))
        estimate = leakage.compute_complement().to_estimate()
        if leakage.value == 0:
            return Estimate(estimate.low, estimate.low, 1.0, "lower")
        return estimate

    def confusion(self, name: str) -> pd.DataFrame:
        """The share of each true class that the decision "score at least 0" calls each class."""
        counts = np.bincount(2 * self.y + (self.scores[name] >= 0), self.weight, 4).reshape(2, 2)
        labels = (pd.Index(["background", "signal"], name=n) for n in ("true class", "called"))
        return pd.DataFrame(counts / counts.sum(axis=1, keepdims=True), *labels)

    def auc_difference(self, name: str, reference: str) -> Estimate:
        """The AUC of the method `name` less that of `reference`, with a paired interval."""
        first = self._replicas[name]
        second = self._replicas[reference]
        low = high = first.compute_auc_replicas() - second.compute_auc_replicas()
        differences = first.compute_placements() - second.compute_placements()
        # A pseudo-event separates the methods as much as the most extreme row does. The largest
        # possible difference, 1, would dominate the interval of two similar methods.
        extreme = np.abs(differences).max()
        for class_index in (0, 1) if extreme > 0 else ():
            rows = self.y == class_index
            low_weight, high_weight = (
                self.bootstrap.draw_pseudo_event(rows, (1 + sign / extreme) / 2, class_index)
                for sign in (-differences, differences)
            )
            total = self.weight[rows].sum()
            low = (total * low - low_weight * extreme) / (total + low_weight)
            high = (total * high + high_weight * extreme) / (total + high_weight)
        return Replicas(first.curve.auc() - second.curve.auc(), low, high).to_estimate()

    def tightest_rejection(self) -> float:
        """The highest of 99.9%, 99% and 90% that leaves enough background to compare methods."""
        size = self.bootstrap.background_size
        return next((r for r in (0.999, 0.99) if size * (1 - r) >= ENOUGH_FOR_GAIN), 0.9)

    def gain(self, name: str, reference: str, rejection: float) -> Estimate:
        """`gain_at` the acceptance that `reference` has at `rejection`."""
        acceptance, cut_leakage = self._replicas[reference].compute_rates_at_rejection(rejection)
        # The reference's pseudo-events enter once: where they raise its acceptance, they also
        # lower its leakage at that acceptance.
        swapped = Replicas(acceptance.value, acceptance.high, acceptance.low)
        leakage = self._replicas[reference].compute_leakage(swapped)
        return self._estimate_gain(
            name, reference, acceptance, Replicas(leakage.value, leakage.low, cut_leakage)
        )

    def gain_at(self, name: str, reference: str, acceptance: float) -> Estimate:
        """Background passed by `reference` over that passed by `name`, at equal acceptance.

        The result is a lower limit if `name` passes no background.
        """
        target = _make_constant(acceptance)
        leakage = self._replicas[reference].compute_leakage(target)
        return self._estimate_gain(name, reference, target, leakage)

    def gain_over_cuts(self, name: str, cuts: str) -> Estimate:
        """`gain_at` the acceptance of the selection `cuts`, which was given to `add_cuts`."""
        counts = self.bootstrap.count_decisions(self.scores[cuts] >= 0, self.y == 1)
        acceptance = counts.apply(lambda c: c[..., 3] / c[..., 2:].sum(axis=-1))
        rejection = counts.apply(lambda c: c[..., 0] / c[..., :2].sum(axis=-1))
        return self._estimate_gain(name, cuts, acceptance, rejection.compute_complement())

    def _estimate_gain(
        self, name: str, reference: str, acceptance: Replicas, reference_leakage: Replicas
    ) -> Estimate:
        if np.array_equal(self.scores[name], self.scores[reference]):
            return Estimate(1.0, 1.0, 1.0)
        return reference_leakage.estimate_ratio(self._replicas[name].compute_leakage(acceptance))

    def table(self, names: list[str], metrics: list[str] | None = None) -> pd.DataFrame:
        """Methods by metrics; by default the AUC and the acceptance at 99% and 99.9%."""
        metrics = metrics or ["auc", *(f"acceptance at {percent(r)}" for r in REJECTIONS)]
        return pd.DataFrame({name: self.metrics[name] for name in names}).T[metrics]


def working_point(
    passed: np.ndarray, y: np.ndarray, weight: np.ndarray, group: np.ndarray
) -> dict[str, Estimate]:
    """Signal acceptance and background rejection of a selection."""
    signal, background = (efficiency(passed[y == c], weight[y == c], group[y == c]) for c in (1, 0))
    return {"acceptance": signal, "rejection": complement(background)}

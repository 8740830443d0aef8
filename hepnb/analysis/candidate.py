"""A trained model with the rows on which its cut is chosen, and the rules that choose the cut."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from hepnb.data.chapters import Chapter
from hepnb.data.sample import Sample
from hepnb.evaluate.roc import threshold_at_acceptance, threshold_at_rejection
from hepnb.evaluate.working_points import merit_curve
from hepnb.models.store import Model
from hepnb.ties import find_best_index

Merit = Literal["significance", "punzi", "rejection"]
MAX_TIE_ROWS = 50_000


@dataclass(frozen=True)
class Candidate:
    """A model that selects one class against all others.

    Attributes
    ----------
    model : Model
    validation_rows : Sample
        Training rows on which cuts are chosen.
    held_out : numpy.ndarray
        Their log-odds of `target`, each from a model that was not fitted to the row.
    target : str
        The selected class.
    remedy : str
        How the model was decorrelated from a mass, as a sentence; empty if it was not.
    """

    model: Model
    validation_rows: Sample
    held_out: np.ndarray
    target: str = "signal"
    remedy: str = ""

    @property
    def class_index(self) -> int:
        return self.model.classes.index(self.target)

    @property
    def is_target(self) -> np.ndarray:
        """For each validation row, whether it is of the selected class."""
        return self.validation_rows.y == self.class_index

    @property
    def threshold(self) -> float:
        """The cut on the log-odds of `target`."""
        return float(logit(np.clip(self.model.thresholds[self.target], 1e-300, 1 - 1e-16)))

    def replace_threshold(self, log_odds: float) -> Candidate:
        """Return a copy whose cut on `target` is at `log_odds`."""
        thresholds = self.model.thresholds | {self.target: float(expit(log_odds))}
        return replace(self, model=replace(self.model, thresholds=thresholds))


@dataclass(frozen=True)
class CutRule:
    """How the cut on a candidate's target class is chosen.

    Attributes
    ----------
    merit : {"significance", "punzi", "rejection"} or None
        None keeps the signal efficiency of the cut that the model has already.
    rejection : float
        The background rejection for ``merit="rejection"``.
    yields : tuple of float
        The signal and background that are expected before the cut.
    """

    merit: Merit | None
    rejection: float
    yields: tuple[float, float]

    @classmethod
    def from_parameters(
        cls, parameters: Chapter, samples: list[Sample], class_index: int, default: Merit | None
    ) -> CutRule:
        """Take the rule from `parameters`; yields default to the sums of weights in `samples`."""
        signal = sum(rows.weight[rows.y == class_index].sum() for rows in samples)
        background = sum(rows.weight[rows.y != class_index].sum() for rows in samples)
        yields = parameters.yields or (float(signal), float(background))
        return cls(parameters.merit or default, parameters.rejection, yields)

    def compute_merit_curve(self, candidate: Candidate) -> pd.Series:
        """Return the figure of merit on the validation rows, by cut on the log-odds."""
        y = candidate.is_target.astype(np.int8)
        weight = candidate.validation_rows.weight
        return merit_curve(y, candidate.held_out, weight, self.merit, self.yields)

    def apply(self, candidate: Candidate) -> Candidate:
        """Return `candidate` with the cut that this rule chooses on its validation rows."""
        if self.merit is None:
            return candidate
        if self.merit == "rejection":
            y = candidate.is_target.astype(np.int8)
            weight = candidate.validation_rows.weight
            threshold = threshold_at_rejection(y, candidate.held_out, weight, self.rejection)
        else:
            curve = self.compute_merit_curve(candidate)
            index = find_best_index(curve.to_numpy())
            threshold = float(np.mean(curve.index[index : index + 2]))
        return candidate.replace_threshold(threshold)


def transfer_thresholds(source: Candidate, destination: Candidate) -> Candidate:
    """Give `destination` cuts with the signal efficiencies that those of `source` have.

    Parameters
    ----------
    source, destination : Candidate
        Models of the same classes.

    Returns
    -------
    Candidate
    """
    thresholds = {}
    for name, probability in source.model.thresholds.items():
        before, after = (
            expit(candidate.held_out)
            if name == source.target
            else candidate.model.predict_proba(candidate.validation_rows.table)[name].to_numpy()
            for candidate in (source, destination)
        )
        class_index = source.model.classes.index(name)
        rows = source.validation_rows
        is_class = rows.y == class_index
        efficiency = np.average(before[is_class] >= probability, weights=rows.weight[is_class])
        rows = destination.validation_rows
        y = (rows.y == class_index).astype(np.int8)
        threshold = threshold_at_acceptance(y, after, rows.weight, np.clip(efficiency, 1e-9, 1))
        thresholds[name] = float(np.clip(threshold, 0, 1))
    return replace(destination, model=replace(destination.model, thresholds=thresholds))


def _move_off_ties(threshold: float, probabilities: np.ndarray) -> float:
    # ONNX Runtime and the compiled trees round differently, in single precision.
    margin = 1e-4 * threshold * (1 - threshold) + 3e-7 * threshold
    values = np.unique(np.concatenate([[0, 1], probabilities]))
    if np.abs(values - threshold).min() > margin:
        return threshold
    midpoints = ((values[1:] + values[:-1]) / 2)[np.diff(values) > 2 * margin]
    changed_counts = np.abs(
        np.searchsorted(np.sort(probabilities), midpoints) - np.sum(probabilities < threshold)
    )
    if not len(midpoints) or changed_counts.min() > 0.01 * np.sum(probabilities >= threshold) + 1:
        return threshold  # The scores are dense here, and no tie can matter.
    return float(midpoints[changed_counts.argmin()])


def separate_thresholds_from_ties(candidate: Candidate) -> Candidate:
    """Move each cut away from scores that rows share, so that rounding cannot flip those rows.

    Parameters
    ----------
    candidate : Candidate

    Returns
    -------
    Candidate
    """
    table = candidate.validation_rows.table
    probabilities = candidate.model.predict_proba(table.iloc[:: -(-len(table) // MAX_TIE_ROWS)])
    thresholds = {
        name: _move_off_ties(threshold, probabilities[name].to_numpy())
        for name, threshold in candidate.model.thresholds.items()
    }
    return replace(candidate, model=replace(candidate.model, thresholds=thresholds))

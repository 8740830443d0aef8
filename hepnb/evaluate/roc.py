"""The ROC curve of weighted events, and the thresholds that it gives."""

from dataclasses import dataclass

import numpy as np

from hepnb.ties import compute_midpoint_threshold


@dataclass
class Curve:
    """Weight above each threshold, tightest first. The last axis runs over thresholds."""

    thresholds: np.ndarray
    signal: np.ndarray
    background: np.ndarray

    @classmethod
    def of(cls, y: np.ndarray, score: np.ndarray, weight: np.ndarray) -> Curve:
        """The exact curve, with a point for each distinct score and one that passes nothing."""
        thresholds, step = np.unique(-np.asarray(score, float), return_inverse=True)
        passing = [np.bincount(step + 1, weight * (y == c)).cumsum() for c in (1, 0)]
        return cls(np.concatenate([[np.inf], -thresholds]), *passing)

    @property
    def acceptance(self) -> np.ndarray:
        return self.signal / self.signal[..., -1:]

    @property
    def leakage(self) -> np.ndarray:
        """The share of background that passes: one minus the rejection."""
        return self.background / self.background[..., -1:]

    def auc(self) -> np.ndarray:
        return np.trapezoid(self.acceptance, self.leakage, axis=-1)

    def step_at_rejection(self, rejection: float) -> np.ndarray:
        """The loosest threshold that reaches `rejection`.

        Negative weights can lower the leakage again further on; those dips are not trusted.
        """
        allowed = np.maximum.accumulate(self.leakage, axis=-1) <= (1 - rejection) * (1 + 1e-9)
        return np.maximum(allowed.sum(axis=-1) - 1, 0)

    def acceptance_at(self, rejection: float) -> np.ndarray:
        return _pick(self.acceptance, self.step_at_rejection(rejection))

    def step_at_acceptance(self, acceptance: np.ndarray | float) -> np.ndarray:
        return np.argmax(self.acceptance >= np.asarray(acceptance)[..., None] - 1e-12, axis=-1)

    def step_at_threshold(self, threshold: float) -> int:
        return int(np.sum(self.thresholds >= threshold)) - 1

    def compute_threshold(self, step: int) -> float:
        """A finite cut that passes the rows of `step`, midway to the next lower score."""
        is_last = step + 1 == len(self.thresholds)
        highest_failing = -np.inf if is_last else self.thresholds[step + 1]
        return compute_midpoint_threshold(self.thresholds[step], highest_failing)

    def confusion_metrics(self, threshold: float) -> dict[str, np.ndarray]:
        """Accuracy, precision, recall and F1, at the class ratio of the sample."""
        step = self.step_at_threshold(threshold)
        true_positive = self.signal[..., step]
        false_positive = self.background[..., step]
        true_negative = self.background[..., -1] - false_positive
        false_negative = self.signal[..., -1] - true_positive
        counts = [true_negative, false_positive, false_negative, true_positive]
        return compute_confusion_metrics(np.stack(counts, axis=-1))


def compute_confusion_metrics(counts: np.ndarray) -> dict[str, np.ndarray]:
    """Accuracy, precision, recall and F1. Each is 0 where its denominator is not positive.

    Parameters
    ----------
    counts : ndarray
        The last axis has true negatives, false positives, false negatives and true positives.
    """
    true_negative, false_positive, false_negative, true_positive = np.moveaxis(counts, -1, 0)
    fractions = {
        "accuracy": (true_positive + true_negative, counts.sum(axis=-1)),
        "precision": (true_positive, true_positive + false_positive),
        "recall": (true_positive, true_positive + false_negative),
        "f1": (true_positive, true_positive + (false_positive + false_negative) / 2),
    }
    return {
        name: numerator / np.where(denominator > 0, denominator, np.inf)
        for name, (numerator, denominator) in fractions.items()
    }


def _pick(values: np.ndarray, step: np.ndarray) -> np.ndarray:
    return np.take_along_axis(values, np.asarray(step)[..., None], axis=-1)[..., 0]


def threshold_at_rejection(
    y: np.ndarray, score: np.ndarray, weight: np.ndarray, rejection: float
) -> float:
    """The loosest cut (`score >= threshold`) that reaches `rejection` on these rows.

    It lies midway between two distinct scores, so rounding does not change which rows pass.

    Parameters
    ----------
    y, score, weight : ndarray
        Class (1 for signal), score and weight of each row.
    rejection : float
        The least share of background weight to remove.
    """
    curve = Curve.of(y, score, weight)
    return curve.compute_threshold(int(curve.step_at_rejection(rejection)))


def threshold_at_acceptance(
    y: np.ndarray, score: np.ndarray, weight: np.ndarray, acceptance: float
) -> float:
    """The tightest cut (`score >= threshold`) that reaches `acceptance` on these rows.

    It lies midway between two distinct scores, so rounding does not change which rows pass.

    Parameters
    ----------
    y, score, weight : ndarray
        Class (1 for signal), score and weight of each row.
    acceptance : float
        The least share of signal weight to keep.
    """
    curve = Curve.of(y, score, weight)
    return curve.compute_threshold(int(curve.step_at_acceptance(acceptance)))

"""The checks that end every chapter: what a collaboration asks before it approves a selection."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from hepnb.analysis import review_inputs, review_performance, review_robustness
from hepnb.analysis.candidate import Candidate, CutRule, Merit, separate_thresholds_from_ties
from hepnb.analysis.findings import Findings
from hepnb.analysis.shape import MassSpectrum, preserve_shape, refit_decorrelated
from hepnb.analysis.subject import ReviewSubject
from hepnb.data.chapters import Chapter
from hepnb.data.loader import Loader
from hepnb.data.sample import Sample
from hepnb.evaluate.sculpting import compute_spread
from hepnb.methods.training import Training
from hepnb.models.scorers import Scorer

MAX_LABEL_MASS_SHIFT = 0.5
"""`MassSpectrum.max_shift` for a mass that defines the labels, on which good features depend."""
STEPS: dict[str, Callable[[ReviewSubject], Findings]] = {
    "working point": review_performance.review_working_point,
    "overtraining": review_performance.review_overtraining,
    "label giveaway": review_inputs.review_label_leakage,
    "duplicates": review_inputs.review_duplicates,
    "weights": review_inputs.review_weights,
    "importance": review_inputs.review_importance,
    "placeholders": review_inputs.review_placeholders,
    "better than the cuts": review_performance.review_cuts,
    "even efficiency": review_performance.review_binned_efficiency,
    "sculpting": review_robustness.review_sculpting,
    "control": review_robustness.review_control_sample,
    "systematics": review_robustness.review_systematics,
    "out of fold": review_robustness.review_folds,
    "ONNX export": review_robustness.review_export,
}


class Review:
    """The model to save, and the findings on it.

    Its subject never changes, so no finding can describe another model.

    Parameters
    ----------
    subject : ReviewSubject
    """

    def __init__(self, subject: ReviewSubject) -> None:
        self.subject = subject
        self.model = subject.model
        self._findings: dict[str, Findings] = {}

    def format_summary(self) -> str:
        """Return sentences that name the model and say how it was decorrelated, if it was."""
        candidate = self.subject.candidate
        sentences = [f"The saved model is {self.model.method!r}, and selects {candidate.target}."]
        if (spectrum := self.subject.spectrum) and len(self.model.classes) > 2:
            names = ", ".join(self.model.classes[i] for i in spectrum.background_classes)
            sentences.append(f"The background in {spectrum.column} is: {names}.")
        return " ".join([*sentences, candidate.remedy]).strip()

    def get_findings(self, step: str) -> Findings:
        """Return the result of one of `STEPS`, which is computed on first use."""
        if step not in self._findings:
            self._findings[step] = STEPS[step](self.subject)
        return self._findings[step]


def select_reviewed_class(
    parameters: Chapter, rows: Sample, classes: list[str], options: list[str]
) -> str:
    """Return the class to review, where the user has named none.

    Parameters
    ----------
    parameters : Chapter
    rows : Sample
        The training rows.
    classes : list of str
    options : list of str
        The classes that qualify, the chapter's default first.

    Returns
    -------
    str
        The first of `signal_classes`; else "signal"; else the class that peaks in `sculpting`.
    """
    for name in [*parameters.signal_classes, "signal"]:
        if name in options:
            return name
    if not parameters.sculpting:
        return options[0]
    values = rows.values(parameters.sculpting, parameters.missing)
    spreads = {name: compute_spread(values[rows.y == i]) for i, name in enumerate(classes)}
    narrowest = min(options, key=spreads.__getitem__)
    # Among peaks of similar width, the default stays.
    return narrowest if spreads[narrowest] < spreads[options[0]] / 2 else options[0]


def create_review(
    loader: Loader,
    candidate: Candidate,
    training: Training,
    test_rows: Sample,
    refit: Callable[[Sample], Scorer],
    *,
    default_merit: Merit | None = None,
    mass: str | None = None,
    log_priors: np.ndarray | None = None,
) -> Review:
    """Set the cut of a chapter's best model, decorrelate it if a mass is named, and freeze it.

    Parameters
    ----------
    loader : Loader
        It has read the chapter's data, and holds its parameters.
    candidate : Candidate
        The best model.
    training : Training
        Its training rows, features and folds.
    test_rows : Sample
        They take no part in any choice.
    refit : callable
        Trains the same kind of model on other rows, for out-of-fold scores.
    default_merit : {"significance", "punzi", "rejection"}, optional
        The rule for the cut where the parameter `merit` is not set. By default the model's own cut.
    mass : str, optional
        The column whose shape to preserve if the parameter `sculpting` is not set.
    log_priors : numpy.ndarray, optional
        Added to the scores of a decorrelated model.

    Returns
    -------
    Review
        Its `model` is the one to save.
    """
    parameters = loader.parameters
    assert isinstance(parameters, Chapter)
    train_rows = training.sample
    model = replace(candidate.model, placeholders=loader.placeholders)
    samples = [train_rows, test_rows]
    rule = CutRule.from_parameters(parameters, samples, candidate.class_index, default_merit)
    candidate = rule.apply(replace(candidate, model=model))
    spectrum = None
    if column := parameters.sculpting or mass:
        signal_classes = parameters.signal_classes
        spectrum = MassSpectrum.from_rows(
            train_rows, column, model, candidate.target, signal_classes
        )
        if not parameters.sculpting:
            spectrum = replace(spectrum, max_shift=MAX_LABEL_MASS_SHIFT)
        candidate = preserve_shape(candidate, training, spectrum, rule, log_priors)
        if candidate.remedy:
            refit = partial(refit_decorrelated, training=training, spectrum=spectrum)
    candidate = separate_thresholds_from_ties(candidate)
    return Review(
        ReviewSubject(parameters, loader, candidate, rule, spectrum, train_rows, test_rows, refit)
    )

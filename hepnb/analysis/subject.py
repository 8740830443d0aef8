"""All that the review's steps read: one model with its cut, and the rows to judge it on."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import softmax

from hepnb.analysis.candidate import Candidate, CutRule
from hepnb.analysis.shape import MassSpectrum
from hepnb.data.chapters import Chapter
from hepnb.data.loader import Loader
from hepnb.data.sample import Sample
from hepnb.errors import InputError
from hepnb.evaluate.comparison import working_point
from hepnb.evaluate.intervals import Estimate
from hepnb.models.scorers import Scorer, compute_margin
from hepnb.models.store import Model

MAX_TRAINING_ROWS = 10_000


@dataclass(frozen=True)
class ReviewSubject:
    """A frozen model and its data.

    Attributes
    ----------
    parameters : Chapter
    loader : Loader
        Reads the control sample and the variations.
    candidate : Candidate
    rule : CutRule
        The rule that chose the candidate's cut.
    spectrum : MassSpectrum or None
        The mass whose background shape must be preserved, if there is one.
    labelled_train, labelled_test : Sample
        With the model's classes.
    refit : callable
        Trains the same kind of model on other rows.
    """

    parameters: Chapter
    loader: Loader
    candidate: Candidate
    rule: CutRule
    spectrum: MassSpectrum | None
    labelled_train: Sample
    labelled_test: Sample
    refit: Callable[[Sample], Scorer]

    @property
    def model(self) -> Model:
        return self.candidate.model

    @cached_property
    def features(self) -> list[str]:
        """The model's inputs that are features, as opposed to sensor columns or a mass."""
        features = [name for name in self.model.features if name in self.loader.features]
        return features or [name for name in self.model.features if name in self.train.table]

    def merge_other_classes(self, rows: Sample) -> Sample:
        """Return `rows` with the class 1 for the selected class and 0 for all others."""
        return replace(rows, y=(rows.y == self.candidate.class_index).astype(np.int8))

    def predict(self, table: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """Return each row's log-odds, and whether it passes, exactly as `hepnb score` decides."""
        log_odds = self.model.predict_log_odds(table)
        probability = softmax(log_odds, axis=1)[:, self.candidate.class_index]
        passed = probability >= self.model.thresholds[self.candidate.target]
        return compute_margin(log_odds, self.candidate.class_index), passed

    @cached_property
    def control(self) -> pd.DataFrame | None:
        """The control sample; None if there is none, or it lacks the mass that the model needs."""
        if self.parameters.control is None:
            return None
        if self.spectrum is None or self.spectrum.column not in self.model.features:
            return self.loader.unlabelled(self.parameters.control)
        with suppress(InputError):  # Its other columns were validated before the training.
            return self.loader.unlabelled(self.parameters.control, also=[self.spectrum.column])
        return None

    @cached_property
    def train(self) -> Sample:
        return self.merge_other_classes(self.labelled_train)

    @cached_property
    def test(self) -> Sample:
        return self.merge_other_classes(self.labelled_test)

    @cached_property
    def training_subsample(self) -> Sample:
        return self.train.thinned(MAX_TRAINING_ROWS, self.parameters.seed)

    @cached_property
    def _test_prediction(self) -> tuple[np.ndarray, np.ndarray]:
        return self.predict(self.test.table)

    @property
    def test_score(self) -> np.ndarray:
        return self._test_prediction[0]

    @property
    def passed(self) -> np.ndarray:
        """For each test row, whether it passes the cut."""
        return self._test_prediction[1]

    @cached_property
    def working_point(self) -> dict[str, Estimate]:
        """The cut's ``acceptance`` and ``rejection`` on the test rows."""
        return working_point(self.passed, self.test.y, self.test.weight, self.test.group)

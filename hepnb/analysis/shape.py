"""Replace a model that would sculpt a mass by one that preserves the background's shape."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from hepnb.analysis.candidate import Candidate, CutRule, transfer_thresholds
from hepnb.data.columns import model_inputs
from hepnb.data.sample import Sample
from hepnb.errors import InputError
from hepnb.evaluate import sculpting
from hepnb.evaluate.roc import Curve
from hepnb.methods import boosting, decorrelation
from hepnb.methods.training import Training
from hepnb.models.conditional import ConditionalScorer
from hepnb.models.scorers import Blend, Offset, Scorer, compute_margin
from hepnb.models.store import Model

MIN_ROW_COUNT = 10
MIN_SIDEBAND_COUNT = 50
MAX_GAP_FRACTION = 0.7
"""Of the background's range. Sidebands that are further apart cannot be interpolated."""
MAX_MASS_INFORMATION = 0.1
TREE_SETTINGS = {"max_depth": 4, "min_child_weight": 10, "subsample": 0.8, "reg_lambda": 5}


@dataclass(frozen=True)
class MassSpectrum:
    """The column whose background shape must be preserved, and where the classes lie in it.

    Attributes
    ----------
    column : str
    model : Model
        The model before decorrelation, which gives the missing values and the classes.
    background_classes : list of int
    resonance : Resonance
    is_narrow : bool
        Whether the signal is much narrower than the background.
    is_covered : bool
        Whether there is background under the peak.
    is_bracketed : bool
        Whether there is background under the peak, or close to it on both sides.
    sideband_distance : float
        From the peak to the background's median, in units of the background's spread.
    max_shift : float
        How many standard deviations the inputs may move between a single sideband and the peak.
    """

    column: str
    model: Model
    background_classes: list[int]
    resonance: sculpting.Resonance
    is_narrow: bool
    is_covered: bool
    is_bracketed: bool
    sideband_distance: float
    max_shift: float = 0.2

    @property
    def max_information(self) -> float:
        """The fraction of the mass's variance in the background that the inputs may explain."""
        if self.is_bracketed:
            return MAX_MASS_INFORMATION
        # A trend that is weak within a narrow sideband can still separate it from the peak.
        return min(MAX_MASS_INFORMATION, (self.max_shift / max(self.sideband_distance, 1e-9)) ** 2)

    @classmethod
    def from_rows(
        cls, rows: Sample, column: str, model: Model, target: str, signal_classes: Sequence[str]
    ) -> Self:
        """Describe `column` in the training `rows`, for a `model` that selects `target`."""
        mass = _get_mass(rows, column, model)
        decays = [target, *signal_classes]
        classes = sculpting.find_background_classes(rows, mass, model.classes, decays)
        is_signal = (rows.y == model.classes.index(target)) & np.isfinite(mass)
        background = mass[np.isin(rows.y, classes) & np.isfinite(mass)]
        if min(is_signal.sum(), len(background)) < MIN_ROW_COUNT:
            raise InputError(
                f"Column {column!r} has a value in {is_signal.sum()} training rows of {target!r} "
                f"and {len(background)} of background; it needs {MIN_ROW_COUNT} of each."
            )
        low, high = np.quantile(background, [0.001, 0.999])
        if low == high:
            raise InputError(f"Column {column!r} is {low:g} throughout the background.")
        resonance = sculpting.find_resonance(mass[is_signal], rows.weight[is_signal], background)
        is_covered = sculpting.covers_resonance(background, resonance)
        below = background[background < resonance.centre]
        above = background[background >= resonance.centre]
        is_bracketed = is_covered or (
            min(len(below), len(above)) >= MIN_SIDEBAND_COUNT
            and above.min() - below.max() < MAX_GAP_FRACTION * (high - low)
        )
        is_narrow = resonance.is_narrow_in(background)
        spread = sculpting.compute_spread(background) or high - low
        distance = float(abs(np.median(background) - resonance.centre) / spread)
        flags = (is_narrow, is_covered, bool(is_bracketed))
        return cls(column, model, classes, resonance, *flags, distance)

    def select_background(self, rows: Sample) -> tuple[np.ndarray, np.ndarray]:
        """Return a mask of the background among `rows` that has a mass, and those masses."""
        mass = _get_mass(rows, self.column, self.model)
        mask = np.isin(rows.y, self.background_classes) & np.isfinite(mass)
        return mask, mass[mask]


def _get_mass(rows: Sample, column: str, model: Model) -> np.ndarray:
    inputs = model_inputs(rows.table, [column], model.missing, "the data", model.placeholders)
    return inputs[column].to_numpy(float)


def _replace_scorer(candidate: Candidate, method: str, scorer: Scorer, remedy: str) -> Candidate:
    model = replace(candidate.model, method=method, scorer=scorer)
    return replace(candidate, model=model, remedy=f"{candidate.remedy} {remedy}".strip())


def _get_background_fraction(candidate: Candidate, spectrum: MassSpectrum) -> float:
    mask, _ = spectrum.select_background(candidate.validation_rows)
    passed = candidate.held_out[mask] >= candidate.threshold
    return float(np.average(passed, weights=np.abs(candidate.validation_rows.weight[mask])))


def _flatten_score(
    candidate: Candidate, spectrum: MassSpectrum, rule: CutRule, training: Training
) -> Candidate:
    """Add the smooth function of the mass that removes any trend in the cut's efficiency."""
    rows = candidate.validation_rows
    mask, mass = spectrum.select_background(rows)
    positive_weight = pd.Series(training.w, training.table.index).reindex(rows.table.index)
    weight = positive_weight.fillna(positive_weight.mean()).to_numpy()[mask]
    if len(np.unique(mass)) < MIN_ROW_COUNT or not spectrum.is_bracketed:
        return candidate
    knots, heights = decorrelation.fit_score_offset(
        mass,
        candidate.held_out[mask],
        weight,
        _get_background_fraction(candidate, spectrum),
        spectrum.resonance,
        max_degree=4 if spectrum.is_covered else 3,
    )
    if not heights.any():
        return candidate
    score_shape = candidate.model.scorer.log_odds(training.table.iloc[:1]).shape[1:]
    direction = np.eye(*score_shape)[candidate.class_index].tolist() if score_shape else 1.0
    offset = Offset(spectrum.column, knots.tolist(), heights.tolist(), direction)
    flat = _replace_scorer(
        candidate,
        f"{candidate.model.method}, flat",
        Blend([candidate.model.scorer, offset], [1, 1]),
        f"A smooth function of {spectrum.column} is added to the score, so that the cut passes "
        "the same fraction of background everywhere.",
    )
    shift = np.interp(_get_mass(rows, spectrum.column, spectrum.model), knots, heights)
    flat = replace(flat, held_out=candidate.held_out + np.nan_to_num(shift))
    return rule.apply(transfer_thresholds(candidate, flat))


def _measure_bumps(candidate: Candidate, spectrum: MassSpectrum) -> list[sculpting.Bump]:
    """On validation rows, at the cut and at a looser one, where a bump is easier to detect."""
    rows = candidate.validation_rows
    mask, mass = spectrum.select_background(rows)
    score = candidate.held_out[mask]
    if not spectrum.is_covered or not len(score):
        return []
    return [
        sculpting.measure_bump(
            mass, score >= cut, rows.weight[mask], rows.group[mask], spectrum.resonance
        )
        for cut in (candidate.threshold, min(candidate.threshold, np.quantile(score, 0.9)))
    ]


def _create_proxy_error(spectrum: MassSpectrum, proxies: list[str]) -> InputError:
    cause = "no feature is left without them"
    if not spectrum.is_bracketed:
        cause = (
            "without background close to both sides of the peak at "
            f"{spectrum.resonance.centre:.4g} no cut can be shown to preserve its shape"
        )
    return InputError(
        f"The features {', '.join(proxies)} predict {spectrum.column!r}, and {cause}. "
        "Leave them out of `features`, or give background that covers the peak."
    )


def _get_background_inputs(
    training: Training, spectrum: MassSpectrum
) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
    mask, mass = spectrum.select_background(training.sample)
    step = -(-len(mass) // decorrelation.MAX_FIT_ROWS)
    indices = np.flatnonzero(mask)[::step]
    features = pd.DataFrame(
        training.sample.matrix(training.features, indices), columns=training.features
    )
    return features, mass[::step], training.w[indices]


def _require_variation_in_sidebands(
    training: Training, spectrum: MassSpectrum, target: int
) -> None:
    """A mass-constrained fit's probability is zero in the sidebands, which hides its dependence."""
    background = _get_background_inputs(training, spectrum)[0]
    indices = np.flatnonzero(training.y == target)[: decorrelation.MAX_FIT_ROWS]
    signal = training.table.iloc[indices][training.features].astype(float)
    background_range = background.quantile(0.98) - background.quantile(0.02)
    signal_range = signal.quantile(0.75) - signal.quantile(0.25)
    is_suspect = (background_range < 0.01 * signal_range) & (signal.nunique() > 20)
    if is_suspect.any():
        raise InputError(
            f"The features {', '.join(is_suspect.index[is_suspect])} vary in the signal and not in "
            f"the sidebands, which thus cannot show whether they depend on {spectrum.column!r}. "
            "Leave them out of `features`, or give background that covers the peak."
        )


def train_decorrelated(
    training: Training, spectrum: MassSpectrum
) -> tuple[Scorer, np.ndarray, str]:
    """Train a BDT on features that were made independent of the mass.

    Parameters
    ----------
    training : Training
    spectrum : MassSpectrum

    Returns
    -------
    scorer : Scorer
    held_out : numpy.ndarray
        Its log-odds on the rows ``training.validated``.
    remedy : str
        What was done to the features, in sentences.

    Raises
    ------
    InputError
        If no feature is left that does not reveal the mass.
    """
    features, mass, weight = _get_background_inputs(training, spectrum)
    column = spectrum.column
    quantile_map, dropped = decorrelation.fit_conditional_quantiles(
        features, pd.Series(mass, name=column), weight, spectrum.resonance
    )
    kept = [name for name in training.features if name not in dropped]
    if kept:
        transformed = quantile_map.transform(features.assign(**{column: mass}))
        dropped += decorrelation.find_mass_proxies(
            transformed[kept], mass, spectrum.resonance, spectrum.max_information
        )
        kept = [name for name in kept if name not in dropped]
    if not kept:
        raise _create_proxy_error(spectrum, dropped)
    quantiles = {name: values for name, values in quantile_map.quantiles.items() if name in kept}
    quantile_map = replace(quantile_map, quantiles=quantiles)
    table = training.table[kept].assign(
        **{column: _get_mass(training.sample, column, spectrum.model)}
    )
    sample = replace(training.sample, table=quantile_map.transform(table))
    conditional = replace(training, sample=sample, features=kept)
    if spectrum.model.scorer.log_odds(training.table.iloc[:1]).ndim == 2:
        fitted = boosting.fit_multiclass(conditional)
    else:
        fitted = boosting.fit_boosted(conditional, TREE_SETTINGS)
    remedies = []
    if quantiles:
        listed = ", ".join(quantiles)
        remedies.append(f"It sees {listed} as quantiles among background of equal {column}.")
    if dropped:
        remedies.append(f"It omits {', '.join(dropped)}, which would reveal {column}.")
    scorer = ConditionalScorer(quantile_map, fitted.model) if quantiles else fitted.model
    return scorer, fitted.held_out, " ".join(remedies) or "It is a BDT on the unchanged features."


def refit_decorrelated(rows: Sample, training: Training, spectrum: MassSpectrum) -> Scorer:
    """Return the scorer of `train_decorrelated` for `rows` and the features of `training`."""
    return train_decorrelated(Training.of(rows, training.features, training.seed), spectrum)[0]


def _create_decorrelated_candidate(
    candidate: Candidate, training: Training, spectrum: MassSpectrum, log_priors: np.ndarray | None
) -> Candidate:
    scorer, held_out, remedy = train_decorrelated(training, spectrum)
    if log_priors is not None:
        scorer = Blend([scorer], [1], log_priors.tolist())
        held_out = held_out + log_priors
    decorrelated = replace(
        _replace_scorer(candidate, "BDT, decorrelated", scorer, remedy),
        validation_rows=training.sample[training.validated],
        held_out=compute_margin(held_out, candidate.class_index),
    )
    return transfer_thresholds(candidate, decorrelated)


def _compute_acceptance(candidate: Candidate, fraction: float) -> float:
    weight = candidate.validation_rows.weight
    curve = Curve.of(candidate.is_target.astype(np.int8), candidate.held_out, weight)
    return float(curve.acceptance_at(1 - fraction))


def preserve_shape(
    candidate: Candidate,
    training: Training,
    spectrum: MassSpectrum,
    rule: CutRule,
    log_priors: np.ndarray | None = None,
) -> Candidate:
    """Return the best model whose cut leaves the background's shape in the mass as it is.

    The choice is between `candidate`, with a smooth offset if it has a trend, and a BDT on
    decorrelated features. A smooth offset cannot remove a narrow bump, so the first qualifies only
    if its features cannot resolve the peak, or validation rows show that it makes no bump.

    Parameters
    ----------
    candidate : Candidate
        The best model without regard to the mass, with its cut.
    training : Training
        The rows, features and folds on which to train another.
    spectrum : MassSpectrum
    rule : CutRule
    log_priors : numpy.ndarray, optional
        Added to the scores of a new model, whose training weights are those of `training`.

    Returns
    -------
    Candidate
        `candidate` itself if it needs no change.

    Raises
    ------
    InputError
        If features predict the mass and the background cannot establish flatness. It names them.
    """
    if not spectrum.is_covered:
        _require_variation_in_sidebands(training, spectrum, candidate.class_index)
    features, mass, _ = _get_background_inputs(training, spectrum)
    information = 0.0
    if training.features:
        information, _ = decorrelation.measure_mass_information(features, mass, spectrum.resonance)
    reveals_mass = information > spectrum.max_information
    if reveals_mass and not spectrum.is_bracketed:
        proxies = decorrelation.find_mass_proxies(
            features, mass, spectrum.resonance, spectrum.max_information
        )
        raise _create_proxy_error(spectrum, proxies)
    flat = _flatten_score(candidate, spectrum, rule, training)
    bumps = _measure_bumps(flat, spectrum)
    has_bump = any(
        abs(bump.significance) > sculpting.BUMP_SIGMAS
        and abs(bump.height) > sculpting.BUMP_TOLERANCE
        for bump in bumps
    )
    cannot_resolve_peak = not reveals_mass or (spectrum.is_covered and not spectrum.is_narrow)
    if not training.features or (cannot_resolve_peak and not has_bump):
        return flat
    decorrelated = _create_decorrelated_candidate(candidate, training, spectrum, log_priors)
    options = [_flatten_score(rule.apply(decorrelated), spectrum, rule, training)]
    if bumps and abs(bumps[0].height) + 2 * bumps[0].error < sculpting.BUMP_TOLERANCE:
        options.append(flat)
    fraction = _get_background_fraction(options[0], spectrum)
    return max(options, key=lambda option: _compute_acceptance(option, fraction))

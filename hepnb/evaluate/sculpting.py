"""Test whether a cut changes the background's shape in a mass, above all at the peak's width."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import xlogy
from scipy.stats import kstwobign, norm

from hepnb.data.sample import Sample
from hepnb.errors import unknown_name
from hepnb.evaluate.intervals import effective_size
from hepnb.evaluate.two_sample import compute_ks_test
from hepnb.evaluate.verdicts import FALSE_ALARM_RATE, POWER_SIGMAS, Check, select_worst

BASELINE_WIDTHS = 10
"""The efficiency beside a peak is measured within this many of its widths."""
BUMP_SIGMAS = 3.0
BUMP_TOLERANCE = 0.1
MAX_BUMP_HEIGHT = 0.5
"""The check passes only if it excludes a bump or a dip of this height at 95% confidence."""
DISTANCE_TOLERANCE = 0.1
MAX_DISTANCE_SENSITIVITY = 0.2
MAX_SCAN_COUNT = 100
BACKGROUND_NAMES = ("background", "other")


@dataclass(frozen=True)
class Resonance:
    """The position and the Gaussian width of the signal in a column."""

    centre: float
    width: float

    def is_narrow_in(self, background_values: np.ndarray) -> bool:
        """Return whether the signal is less than half as broad as the background."""
        return self.width < compute_spread(background_values) / 2


@dataclass(frozen=True)
class Bump:
    """A local excess of a cut's efficiency.

    Attributes
    ----------
    height : float
        At the centre, relative to the efficiency beside it.
    error : float
        The relative standard error if there is no bump.
    significance : float
        Signed, in standard deviations.
    """

    height: float
    error: float
    significance: float

    @property
    def sensitivity(self) -> float:
        """The height that reaches `BUMP_SIGMAS` nine times in ten, with Poisson's skewness."""
        return (1 + (BUMP_SIGMAS + POWER_SIGMAS) * self.error / 2) ** 2 - 1


def compute_spread(values: np.ndarray) -> float:
    """Return half the width of the central 68% of the finite `values`; zero if there are none."""
    finite = values[np.isfinite(values)]
    return float(np.ptp(np.quantile(finite, [0.16, 0.84])) / 2) if len(finite) else 0.0


def find_resonance(
    signal_values: np.ndarray, signal_weight: np.ndarray, background_values: np.ndarray
) -> Resonance:
    """Locate the signal's densest peak, from the shortest interval that holds a quarter of it.

    Parameters
    ----------
    signal_values, signal_weight : numpy.ndarray
        Finite values and signed weights.
    background_values : numpy.ndarray
        Their spread bounds the width from below, for signal that has a single value.

    Returns
    -------
    Resonance
    """
    levels = np.linspace(0, 1, 41)
    order = np.argsort(signal_values)
    cumulative = np.maximum.accumulate(signal_weight[order].cumsum()) / signal_weight.sum()
    quantiles = np.interp(levels, cumulative, signal_values[order])
    lengths = quantiles[10:] - quantiles[:-10]
    width = max(lengths.min() / (2 * norm.ppf(0.625)), compute_spread(background_values) / 1000)
    is_core = np.abs(signal_values - quantiles[lengths.argmin() + 5]) <= 3 * width
    core = signal_values[is_core] if is_core.any() else signal_values
    return Resonance(float(np.median(core)), float(max(width, 1e-30)))


def find_background_classes(
    rows: Sample, values: np.ndarray, classes: Sequence[str], signal_classes: Sequence[str]
) -> list[int]:
    """Return the indices of the classes whose shape in a column has to be preserved.

    Parameters
    ----------
    rows : Sample
    values : numpy.ndarray
        The column, for each of `rows`.
    classes : sequence of str
    signal_classes : sequence of str
        The selected class, followed by any other real decays. If no others are named, a class is
        taken for one if its spread is under three times that of the selected class, and under
        half that of the broadest.

    Returns
    -------
    list of int
    """
    for name in set(signal_classes) - set(classes):
        raise unknown_name("class", name, classes, "the data, for `signal_classes`")
    spreads = {name: compute_spread(values[rows.y == i]) for i, name in enumerate(classes)}
    others = [name for name in classes if name not in signal_classes]
    broadest = max((spreads[name] for name in others), default=0)
    max_decay_spread = min(broadest / 2, 3 * spreads[signal_classes[0]])
    return [
        classes.index(name)
        for name in others
        if len(signal_classes) > 1
        or name.lower() in BACKGROUND_NAMES
        or spreads[name] >= max_decay_spread
    ]


def covers_resonance(values: np.ndarray, resonance: Resonance) -> bool:
    """Return whether the background `values` reach under the peak, unlike sidebands."""
    distances = np.abs(values - resonance.centre) / resonance.width
    nearby = distances[distances < BASELINE_WIDTHS]
    if not len(nearby):
        return False
    expected_count = len(nearby) * 0.5 / max(nearby.max(), 0.5)
    return bool(np.sum(nearby < 0.5) >= max(0.2 * expected_count, 1))


def measure_bump(
    values: np.ndarray,
    passed: np.ndarray,
    weight: np.ndarray,
    group: np.ndarray,
    resonance: Resonance,
) -> Bump:
    """Fit the efficiency near `resonance` with a line and a Gaussian of the resonance's width.

    Parameters
    ----------
    values, passed, weight, group : numpy.ndarray
        For each background row: the mass, whether it passes the cut, its weight and its group.
    resonance : Resonance

    Returns
    -------
    Bump
        With an infinite error if no row, or every row, passes there.
    """
    is_near = np.abs(values - resonance.centre) < BASELINE_WIDTHS * resonance.width
    pulls = (values[is_near] - resonance.centre) / resonance.width
    weight = weight[is_near] / np.abs(weight).max()
    passed = passed[is_near]
    design = np.column_stack([np.exp(-(pulls**2) / 2), np.ones(len(pulls)), pulls])
    normal_matrix = design.T * weight @ design
    efficiency = weight @ passed / weight.sum() if weight.sum() > 0 else 0.0
    if not 0 < efficiency < 1 or np.linalg.matrix_rank(normal_matrix, rtol=1e-9) < 3:
        return Bump(0.0, np.inf, 0.0)
    influence = np.linalg.solve(normal_matrix, design.T * weight)
    amplitude, baseline, _ = influence @ passed
    residuals = influence[0] * (passed - efficiency)
    group_residuals = np.bincount(np.unique(group[is_near], return_inverse=True)[1], residuals)
    design_effect = max(np.sum(group_residuals**2) / np.sum(residuals**2), 1)
    # On a falling efficiency the rate at the peak, and not the mean, sets the variance there.
    rate = np.clip(baseline, efficiency, 0.5) if efficiency < 0.5 else efficiency
    error = np.sqrt(design_effect * np.sum(influence[0] ** 2) * (1 - rate) / rate)
    ratio = max(1 + amplitude / rate, 0)
    # Poisson's deviance, because few passing rows fluctuate upwards more than a Gaussian does.
    deviance = 2 * (xlogy(ratio, ratio) - ratio + 1) / error**2
    height = amplitude / max(baseline, 0.01 * efficiency)
    return Bump(float(height), float(error), float(np.sign(amplitude) * np.sqrt(max(deviance, 0))))


def _check_other_positions(
    values: np.ndarray, passed: np.ndarray, weight: np.ndarray, group: np.ndarray, width: float
) -> Check:
    centres = np.quantile(values, np.linspace(0.03, 0.97, MAX_SCAN_COUNT))
    centres = centres[np.unique((centres - centres[0]) // width, return_index=True)[1]]
    min_significance = norm.isf(FALSE_ALARM_RATE / 4 / len(centres))
    for centre in centres:
        bump = measure_bump(values, passed, weight, group, Resonance(centre, width))
        if abs(bump.significance) > min_significance and abs(bump.height) > BUMP_TOLERANCE:
            meaning = f"relative height of a {bump.significance:.1f}σ bump at {centre:.4g}"
            return Check("warn", bump.height, meaning, bump.sensitivity)
    return Check("pass", None, "no bump elsewhere")


def _check_overall_shape(
    values: np.ndarray, passed: np.ndarray, weight: np.ndarray, group: np.ndarray, column: str
) -> Check:
    test = compute_ks_test(
        values[passed],
        values[~passed],
        weight[passed],
        weight[~passed],
        group[passed],
        group[~passed],
    )
    rejection = weight[~passed].sum() / weight.sum()
    distance = rejection * test.distance  # From all rows, of which those that pass are a part.
    error = rejection / np.sqrt(test.effective_size)
    critical_distance = max(kstwobign.isf(FALSE_ALARM_RATE / 2) * error, DISTANCE_TOLERANCE)
    return Check.from_test(
        distance > critical_distance,
        distance,
        f"Kolmogorov-Smirnov distance in {column} that the cut makes in the background",
        critical_distance + POWER_SIGMAS * error / 2,
        MAX_DISTANCE_SENSITIVITY,
    )


def check_sculpting(
    values: np.ndarray,
    passed: np.ndarray,
    weight: np.ndarray,
    group: np.ndarray,
    resonance: Resonance,
    column: str,
) -> Check:
    """Warn if a cut makes a bump or a dip in the background, or changes its overall shape.

    Parameters
    ----------
    values, passed, weight, group : numpy.ndarray
        For each background row: the finite mass, whether it passes, its weight and its group.
    resonance : Resonance
        The signal's peak, which gives the width of the bumps to look for.
    column : str
        The mass column, for the message.

    Returns
    -------
    Check
        It passes only if background lies under the peak, and a bump of half its height is
        excluded there.
    """
    totals = [weight[rows].sum() for rows in (passed, ~passed)]
    if min(totals) <= 0 or min(effective_size(weight[rows]) for rows in (passed, ~passed)) < 5:
        return Check.from_reason("fewer than 5 background rows pass the cut, or fail it")
    rows = (values, passed, weight, group)
    bump = measure_bump(*rows, resonance)
    is_excluded = abs(bump.height) + norm.isf(0.05) * bump.error < MAX_BUMP_HEIGHT
    local = Check.from_test(
        abs(bump.significance) > BUMP_SIGMAS and abs(bump.height) > BUMP_TOLERANCE,
        bump.height,
        f"relative height of the background's bump under the peak in {column}",
        bump.sensitivity,
        2 * MAX_BUMP_HEIGHT if is_excluded else MAX_BUMP_HEIGHT,
        "a bump of {:.0%}",
    )
    is_covered = covers_resonance(values, resonance)
    if not is_covered:
        local = Check.from_reason(
            f"no background lies under the peak at {column} = {resonance.centre:.4g}, so only the "
            "sidebands were tested"
        )
    overall = _check_overall_shape(*rows, column)
    if local.status == "not run" and is_covered and not resonance.is_narrow_in(values):
        local = overall  # A signal as broad as the background has no peak to fake.
    scan_width = min(resonance.width, compute_spread(values) / 2 or np.inf)
    worst = select_worst(local, _check_other_positions(*rows, scan_width), overall)
    return replace(worst, sensitivity=local.sensitivity)

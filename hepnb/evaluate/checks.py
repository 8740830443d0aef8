"""The checks of an analysis, as pure functions from numbers to a `Check`."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from scipy.stats import kstwobign

from hepnb.data.sample import Sample
from hepnb.evaluate.comparison import Comparison
from hepnb.evaluate.intervals import Estimate, complement, effective_size
from hepnb.evaluate.roc import Curve
from hepnb.evaluate.two_sample import KsResult, compute_ks_test
from hepnb.evaluate.verdicts import (
    FALSE_ALARM_RATE,
    POWER_SIGMAS,
    WARNING_SIGMAS,
    Check,
    check_agreement,
    check_deviation,
    select_worst,
    subtract_estimates,
)

MIN_PASSING_BACKGROUND = 5
MAX_BACKGROUND_RATIO = 1.5


def compute_auc(rows: Sample, score: np.ndarray, seed: int = 0) -> Estimate:
    """Return the AUC of `score` on two-class `rows`, with its interval."""
    comparison = Comparison(rows.y, rows.weight, rows.group, seed)
    comparison.add("model", score)
    return comparison.metrics["model"]["auc"]


def check_passing_background(weight: np.ndarray, group: np.ndarray) -> Check:
    """Warn if the background that passes a cut is worth fewer than five unweighted rows.

    Parameters
    ----------
    weight, group : numpy.ndarray
        Of the background test rows that pass.

    Returns
    -------
    Check
    """
    size = effective_size(weight, group) if weight.sum() > 0 else 0.0
    meaning = f"background test rows that pass: {len(weight):,}. Their effective number"
    return Check.from_condition(round(size, 6) >= MIN_PASSING_BACKGROUND, size, meaning)


def check_overtraining(scores: Sequence[np.ndarray], samples: Sequence[Sample]) -> Check:
    """Warn if the AUC is surely over 0.005 higher on training rows than on test rows.

    Parameters
    ----------
    scores : sequence of numpy.ndarray
        Of the training rows and of the test rows.
    samples : sequence of Sample
        Those rows, with two classes.

    Returns
    -------
    Check
    """
    train, test = (compute_auc(rows, score) for rows, score in zip(samples, scores, strict=True))
    p_values = []
    for class_index in (0, 1):
        masks = [rows.y == class_index for rows in samples]
        arrays = [scores, [rows.weight for rows in samples], [rows.group for rows in samples]]
        arguments = [pair[side][masks[side]] for pair in arrays for side in (0, 1)]
        p_values.append(compute_ks_test(*arguments).p_value)
    meaning = f"AUC on training less that on test rows (Kolmogorov-Smirnov p = {min(p_values):.2g})"
    difference = subtract_estimates(train, test)
    if difference.value < 0:  # Scoring better on test rows is no overtraining.
        difference = Estimate(
            0.0, difference.low - difference.value, difference.high - difference.value
        )
    return check_deviation(difference, 0.005, 0.1, meaning)


def check_weights(y: np.ndarray, weight: np.ndarray) -> Check:
    """Warn if either of two classes is worth less than a tenth of its rows.

    Parameters
    ----------
    y, weight : numpy.ndarray

    Returns
    -------
    Check
    """
    by_class = [weight[y == class_index] for class_index in (0, 1)]
    fraction = min(effective_size(weights) / len(weights) for weights in by_class)
    largest = max(np.abs(weights).max() / weights.sum() for weights in by_class)
    meaning = (
        f"the largest weight carries {largest:.2%} of its class, and {np.sum(weight < 0)} are "
        "negative. Effective size over row count, in the worse class"
    )
    return Check.from_condition(fraction > 0.1, fraction, meaning)


def check_placeholders(table: pd.DataFrame) -> Check:
    """Warn if 1% of a feature's rows share a negative value that lies far from all its others.

    Parameters
    ----------
    table : pandas.DataFrame
        Features in which the known placeholders are already NaN.

    Returns
    -------
    Check
    """
    suspects = []
    for name, column in table.items():
        lowest = column.min()
        others = column[column > lowest]
        if lowest < 0 and np.sum(column == lowest) >= max(0.01 * len(column), 5):
            low, high = others.quantile([0.25, 0.75])
            if others.nunique() > 20 and others.min() - lowest > 3 * (high - low):
                suspects.append(f"{name} ({lowest:g})")
    listed = ", ".join(suspects) or "none"
    meaning = f"features with an isolated value that `missing` does not list ({listed})"
    return Check.from_condition(not suspects, len(suspects), meaning)


def compute_single_feature_aucs(
    table: pd.DataFrame, y: np.ndarray, weight: np.ndarray
) -> pd.Series:
    """Return the AUC of each column of `table` for two classes, in its better direction."""
    areas = pd.Series(
        {name: Curve.of(y, x.fillna(-np.inf).to_numpy(), weight).auc() for name, x in table.items()}
    )
    return areas.where(areas > 0.5, 1 - areas).astype(float)


def check_even_efficiency(efficiencies: Sequence[Estimate], mean: float, column: str) -> Check:
    """Warn if the efficiency in some bin is surely below half the mean.

    Parameters
    ----------
    efficiencies : sequence of Estimate
        One for each bin.
    mean : float
    column : str
        The binned column, for the message.

    Returns
    -------
    Check
    """
    if len(efficiencies) < 2 or mean <= 0:
        return Check.from_reason(f"too little signal passes for two bins of {column}")
    lowest = min(efficiencies, key=lambda estimate: estimate.high)
    error = max(estimate.high - estimate.low for estimate in efficiencies) / 4 / mean
    return Check.from_test(
        lowest.high < mean / 2,
        1 - lowest.value / mean,
        f"fraction of the mean efficiency that the worst bin of {column} loses",
        0.5 + (2 + POWER_SIGMAS) * error,
        0.95,
    )


def check_control_sample(
    tests: Mapping[str, KsResult], control: Estimate, simulation: Estimate
) -> Check:
    """Warn if a control sample surely differs from simulation, in a shape or in the acceptance.

    Parameters
    ----------
    tests : mapping of str to KsResult
        For the score and each input. A distance has to exceed 0.1.
    control, simulation : Estimate
        The cut's acceptance on each. The difference has to exceed 0.02.

    Returns
    -------
    Check
    """
    critical_value = kstwobign.isf(FALSE_ALARM_RATE / len(tests))
    shapes = []
    for name, test in sorted(tests.items(), key=lambda item: -item[1].distance):
        error = 1 / np.sqrt(max(test.effective_size, 1e-9))
        critical_distance = max(critical_value * error, 0.1)
        meaning = f"Kolmogorov-Smirnov distance from the control sample in {name}"
        sensitivity = critical_distance + POWER_SIGMAS * error / 2
        has_fault = test.distance > critical_distance
        shapes.append(Check.from_test(has_fault, test.distance, meaning, sensitivity, 0.25))
    meaning = "acceptance of the control sample less that of simulation"
    return select_worst(*shapes, check_agreement(control, simulation, 0.02, 0.2, meaning))


def _check_background_ratio(varied: Estimate, nominal: Estimate, name: str) -> Check:
    """Compare on a logarithmic scale. A limit counts with its bound."""
    floor = 1e-3 * nominal.high
    logarithms = [
        Estimate(*np.log(np.maximum([estimate.value, estimate.low, estimate.high], floor)))
        for estimate in (varied, nominal)
    ]
    difference = subtract_estimates(*logarithms)
    error = (difference.value - difference.low) / 1.96
    return Check.from_test(
        difference.value - WARNING_SIGMAS * error > np.log(MAX_BACKGROUND_RATIO),
        np.exp(difference.value),
        f"background passed in the variation {name!r} over the nominal",
        MAX_BACKGROUND_RATIO * np.exp((WARNING_SIGMAS + POWER_SIGMAS) * error),
        5.0,
        "a factor of {:.2g}",
    )


def check_systematic_variations(points: pd.DataFrame) -> Check:
    """Warn if a variation surely passes 1.5 times the background, or moves the acceptance by 0.05.

    Parameters
    ----------
    points : pandas.DataFrame
        The estimates ``acceptance`` and ``rejection`` of the nominal sample, then of the others.

    Returns
    -------
    Check
    """
    nominal = points.iloc[0]
    ratios = []
    acceptances = []
    for name, varied in points.iloc[1:].iterrows():
        passing = [complement(point["rejection"]) for point in (varied, nominal)]
        ratios.append(_check_background_ratio(passing[0], passing[1], str(name)))
        meaning = f"acceptance in the variation {name!r} less the nominal"
        acceptances.append(
            check_agreement(varied["acceptance"], nominal["acceptance"], 0.05, 0.2, meaning)
        )
    return select_worst(*sorted(ratios, key=lambda check: -(check.value or 0)), *acceptances)


def check_fold_agreement(areas: Sequence[Estimate]) -> Check:
    """Warn if the AUC of two folds, among `areas`, surely differs by 0.01."""
    if len(areas) < 2:
        return Check.from_reason("fewer than two folds hold both classes")
    ranked = sorted(areas, key=lambda area: area.value)
    meaning = "difference in AUC between the best and the worst fold"
    return check_agreement(ranked[-1], ranked[0], 0.01, 0.1, meaning)


def check_duplicates(copy_fraction: float, near_copy_fraction: float) -> Check:
    """Warn if 0.1% of the test rows have a copy among the training rows, or 5% a near copy.

    Parameters
    ----------
    copy_fraction, near_copy_fraction : float

    Returns
    -------
    Check
    """
    meaning = "fraction of test rows that have a {} among the training rows"
    return select_worst(
        Check.from_condition(copy_fraction < 0.001, copy_fraction, meaning.format("copy")),
        Check.from_condition(
            near_copy_fraction < 0.05, near_copy_fraction, meaning.format("near copy")
        ),
    )


def check_importance(correlation: float) -> Check:
    """Warn if the `correlation` between two seeds' SHAP values is below 0.7."""
    meaning = "lowest correlation between two seeds' SHAP values"
    return Check.from_condition(correlation > 0.7, correlation, meaning)


def check_gain_over_cuts(gain: Estimate) -> Check:
    """Warn unless the interval of the `gain` over the user's cuts lies above 1."""
    meaning = f"background passed by the cuts over that by the model, at equal acceptance, {gain}"
    return Check.from_condition(gain.low > 1, gain.value, meaning)


def check_reweighting(weight: np.ndarray, reweighted: np.ndarray) -> Check:
    """Warn if `reweighted` has less than a fifth of the effective size of `weight`."""
    fraction = effective_size(reweighted) / effective_size(weight)
    largest = np.abs(reweighted).max() / reweighted.sum()
    meaning = f"the largest new weight carries {largest:.2%}. Fraction of the effective size left"
    return Check.from_condition(fraction > 0.2, fraction, meaning)

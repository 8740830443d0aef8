"""The checks that single chapters add to the review, as pure functions."""

from collections.abc import Sequence

import numpy as np
from scipy.special import chndtrinc
from scipy.stats import chi2

from hepnb.evaluate.intervals import Estimate
from hepnb.evaluate.peaks import PeakFit
from hepnb.evaluate.verdicts import (
    FALSE_ALARM_RATE,
    INTERVAL_SIGMAS,
    POWER,
    POWER_SIGMAS,
    Check,
    check_agreement,
    check_deviation,
    select_worst,
)


def check_false_peaks(fits: Sequence[PeakFit], true_yields: Sequence[float]) -> Check:
    """Warn if a fit finds a peak, or a dip, of three standard deviations in background alone.

    Parameters
    ----------
    fits : sequence of PeakFit
        To the background of each particle.
    true_yields : sequence of float
        The check passes only if it would detect a false yield of half that size.

    Returns
    -------
    Check
    """
    results = [
        Check.from_test(
            abs(fit.significance) > 3,
            fit.significance,
            "significance of a peak fitted to all background",
            (3 + POWER_SIGMAS) * fit.error / max(true_yield, 1e-300),
            0.5,
            "a false peak of {:.2g} times the yield",
        )
        for fit, true_yield in zip(fits, true_yields, strict=True)
    ]
    return select_worst(*sorted(results, key=lambda check: -abs(check.value or 0)))


def check_pulls(pulls: np.ndarray, meaning: str) -> Check:
    """Warn if the mean of `pulls` is surely not 0, or their width not 1, by more than 0.15.

    Parameters
    ----------
    pulls : numpy.ndarray
    meaning : str
        What they are the pulls of.

    Returns
    -------
    Check
    """
    if len(pulls) < 10:
        return Check.from_reason(f"only {len(pulls)} fits of {meaning} succeeded")
    results = []
    for name, value, count in [
        ("mean", np.mean(pulls), len(pulls)),
        ("width less one", np.std(pulls, ddof=1) - 1, 2 * len(pulls)),
    ]:
        half_width = 1.96 * max(np.std(pulls), 1) / np.sqrt(count)
        deviation = Estimate(value, value - half_width, value + half_width)
        results.append(check_deviation(deviation, 0.15, 1.0, f"{name} of the pulls of {meaning}"))
    return select_worst(*results)


def check_goodness_of_fit(p_value: float, counts: np.ndarray, meaning: str) -> Check:
    """Warn if a χ² test of binned `counts` has a p-value below 1%.

    Parameters
    ----------
    p_value : float
    counts : numpy.ndarray
        They set the sensitivity: the root mean square of the relative error of the model's bins
        that the test would detect, if the templates were exact.
    meaning : str

    Returns
    -------
    Check
    """
    freedom = max(np.count_nonzero(counts) - 1, 1)
    noncentrality = chndtrinc(chi2.isf(FALSE_ALARM_RATE, freedom), freedom, 1 - POWER)
    sensitivity = np.sqrt(noncentrality / max(counts.sum(), 1))
    return Check.from_test(
        not p_value > FALSE_ALARM_RATE,
        p_value,
        meaning,
        sensitivity,
        0.25,
        "a relative error of {:.2g} in the shape",
    )


def check_scan(p_value: float, counts: np.ndarray, is_inside: bool) -> Check:
    """Apply `check_goodness_of_fit`, and warn unless the interval `is_inside` the scanned range."""
    meaning = "p-value of the joint fit, whose interval must also end inside the scan"
    check = check_goodness_of_fit(p_value, counts, meaning)
    return check if is_inside else Check("warn", p_value, meaning)


def check_significance_ratio(ratio: Estimate) -> Check:
    """Warn if the `ratio` of a selector's significance to the existing rule's is surely below 1."""
    meaning = "significance over the existing rule's"
    if ratio.low > 0.8 and ratio.high >= 1:
        return Check("pass", ratio.value, meaning)
    sensitivity = (ratio.high - ratio.low) / 2 * (1 + POWER_SIGMAS / INTERVAL_SIGMAS)
    return Check.from_test(
        ratio.high < 1, ratio.value, meaning, sensitivity, 0.2, "a loss of {:.2g}"
    )


def check_species(last: Estimate, first: Estimate) -> Check:
    """Warn if a cut's efficiencies for the `last` and `first` species surely differ by 0.02."""
    meaning = "efficiency for the last species less that for the first"
    return check_agreement(last, first, 0.02, 0.1, meaning)


def check_leave_one_out(test_risk: Estimate, leave_one_out_risk: Estimate) -> Check:
    """Warn if `test_risk` surely differs from `leave_one_out_risk`."""
    meaning = "risk on the test rows less the leave-one-out risk"
    max_sensitivity = max(leave_one_out_risk.value / 2, 0.02)
    return check_agreement(test_risk, leave_one_out_risk, 0, max_sensitivity, meaning)


def check_ceiling(shortfalls: Sequence[Estimate]) -> Check:
    """Warn if one of the `shortfalls` from the Bayes ceiling surely exceeds half an F1 point."""
    ranked = sorted(shortfalls, key=lambda shortfall: -shortfall.value)
    meaning = "F1 points below the ceiling, for the worst species"
    return select_worst(*(check_deviation(shortfall, 0.5, 2, meaning) for shortfall in ranked))


def check_peak_width(ratio: float) -> Check:
    """Warn if the `ratio` of a true peak's width to the assumed one is outside 0.7 to 1.4."""
    return Check.from_condition(0.7 < ratio < 1.4, ratio, "true peak's width over `widths`")

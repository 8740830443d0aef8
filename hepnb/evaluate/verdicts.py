"""The result of a check, and the rule that a check without statistical power does not pass."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from scipy.stats import norm

from hepnb.evaluate.intervals import TAIL, Estimate

FALSE_ALARM_RATE = 0.01
POWER = 0.9
SENSITIVITY_PREFIX = ". The test would detect "
INTERVAL_SIGMAS = float(norm.isf(TAIL))
WARNING_SIGMAS = float(norm.isf(FALSE_ALARM_RATE / 2))
POWER_SIGMAS = float(norm.ppf(POWER))


@dataclass(frozen=True)
class Check:
    """The verdict of one check.

    Attributes
    ----------
    status : {"pass", "warn", "not run"}
        "not run" also stands for a check that had too few rows to find a fault.
    value : float or None
    meaning : str
        What `value` is, or why the check was not run.
    sensitivity : float or None
        For a statistical test, the smallest fault that it detects nine times in ten on this sample.
    """

    status: Literal["pass", "warn", "not run"]
    value: float | None
    meaning: str
    sensitivity: float | None = None

    def format_sentence(self) -> str:
        """Return the meaning and the value as a sentence."""
        number = "" if self.value is None else f": {self.value:.3g}"
        quantity, prefix, sensitivity = self.meaning.partition(SENSITIVITY_PREFIX)
        return f"{quantity[0].upper()}{quantity[1:]}{number}{prefix}{sensitivity}."

    def __str__(self) -> str:
        return f"{self.format_sentence()[:-1]} ({self.status})."

    @classmethod
    def from_condition(cls, is_sound: bool | np.bool_, value: float, meaning: str) -> Self:
        """Pass if `is_sound`, and warn otherwise."""
        return cls("pass" if is_sound else "warn", float(value), meaning)

    @classmethod
    def from_reason(cls, reason: str) -> Self:
        """Record that a check was not run, and the `reason`."""
        return cls("not run", None, reason)

    @classmethod
    def from_test(
        cls,
        has_fault: bool | np.bool_,
        value: float,
        meaning: str,
        sensitivity: float,
        max_sensitivity: float,
        fault_format: str = "{:.2g}",
    ) -> Self:
        """Warn if a test found a fault, and pass only if it could have found one.

        Parameters
        ----------
        has_fault : bool
        value : float
        meaning : str
        sensitivity : float
            The smallest fault that the test detects nine times in ten.
        max_sensitivity : float
            The largest `sensitivity` with which the check can pass.
        fault_format : str
            Describes a fault of a given size, where that is not in the units of `value`.

        Returns
        -------
        Check
        """
        sensitivity = float(sensitivity)
        if has_fault:
            return cls("warn", float(value), meaning, sensitivity)
        detected = fault_format.format(sensitivity)
        if sensitivity <= max_sensitivity:
            return cls(
                "pass", float(value), f"{meaning}{SENSITIVITY_PREFIX}{detected}", sensitivity
            )
        reason = f"too few rows to judge the {meaning}{SENSITIVITY_PREFIX}only {detected}"
        return cls("not run", float(value), reason, sensitivity)


def check_deviation(
    deviation: Estimate, tolerance: float, max_sensitivity: float, meaning: str
) -> Check:
    """Warn if a quantity that should be zero exceeds `tolerance` in size, at 99% confidence.

    Parameters
    ----------
    deviation : Estimate
    tolerance : float
    max_sensitivity : float
        The deviation that the test must be able to detect in order to pass.
    meaning : str

    Returns
    -------
    Check
    """
    error_below = (deviation.value - deviation.low) / INTERVAL_SIGMAS
    error_above = (deviation.high - deviation.value) / INTERVAL_SIGMAS
    error_inward = error_below if deviation.value > 0 else error_above
    has_fault = abs(deviation.value) - WARNING_SIGMAS * error_inward > tolerance
    sensitivity = tolerance + (WARNING_SIGMAS + POWER_SIGMAS) * (error_below + error_above) / 2
    return Check.from_test(has_fault, deviation.value, meaning, sensitivity, max_sensitivity)


def subtract_estimates(estimate: Estimate, reference: Estimate) -> Estimate:
    """Return the difference of two independent estimates, with their errors in quadrature.

    Parameters
    ----------
    estimate, reference : Estimate

    Returns
    -------
    Estimate
    """
    value = estimate.value - reference.value
    below = np.hypot(estimate.value - estimate.low, reference.high - reference.value)
    above = np.hypot(estimate.high - estimate.value, reference.value - reference.low)
    return Estimate(value, float(value - below), float(value + above))


def check_agreement(
    estimate: Estimate, reference: Estimate, tolerance: float, max_sensitivity: float, meaning: str
) -> Check:
    """Apply `check_deviation` to the difference of two independent estimates.

    Parameters
    ----------
    estimate, reference : Estimate
    tolerance, max_sensitivity : float
    meaning : str

    Returns
    -------
    Check
    """
    difference = subtract_estimates(estimate, reference)
    return check_deviation(difference, tolerance, max_sensitivity, meaning)


def select_worst(*checks: Check) -> Check:
    """Return the first of `checks` that warns, else the first that was not run, else the first."""
    return min(checks, key=lambda check: ["warn", "not run", "pass"].index(check.status))

"""Print a Markdown table of the coverage of every kind of 95% interval, from seeded toys.

Scores are Gaussian, so each true value has a closed form. Usage:

    python tests/benchmarks/study_intervals.py [--toys 1000] [--studies two_class peak_fit]
"""

import argparse
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from hepnb.data.sample import Sample
from hepnb.evaluate import peaks, spectra
from hepnb.evaluate.comparison import Comparison
from hepnb.evaluate.decisions import BayesRule, Calls
from hepnb.evaluate.intervals import Estimate, efficiency
from hepnb.evaluate.resolution import bias_and_resolution
from hepnb.evaluate.significance import figures_of_merit, li_ma
from hepnb.evaluate.species import Identification
from hepnb.methods.bank import Bank

Z_95 = -ndtri(0.025)
# The distance between the class means for each of two methods, and the correlation of their noise.
SEPARATIONS = {"old": 2.0, "new": 2.5}
METHOD_CORRELATION = 0.8
CUT = 1.25


@dataclass(frozen=True)
class Scenario:
    """How rows are drawn. Weights are independent of the values, so they change no true value."""

    name: str
    weights: tuple[float, ...] = (1.0,)
    probabilities: tuple[float, ...] = (1.0,)
    group_size: int = 1
    group_correlation: float = 0.0
    tie_spacing: float = 0.0
    signal_counts: tuple[int, ...] = (2000,)

    def draw_weights(self, rng, row_count):
        return rng.choice(self.weights, row_count, p=self.probabilities)

    def make_groups(self, row_count):
        return np.arange(row_count) // self.group_size

    def draw_noise(self, rng, row_count):
        """Standard normal values that are correlated within each group."""
        shared = rng.normal(size=row_count)[self.make_groups(row_count)]
        own = rng.normal(size=row_count)
        return self.group_correlation**0.5 * shared + (1 - self.group_correlation) ** 0.5 * own

    def quantize(self, values):
        if not self.tie_spacing:
            return values
        return np.floor(values / self.tie_spacing) * self.tie_spacing

    def round_up(self, threshold):
        return -self.quantize(-threshold)


SCENARIOS = [
    Scenario("plain"),
    Scenario("unequal weights", weights=(1.0, 50.0), probabilities=(0.95, 0.05)),
    Scenario("negative weights", weights=(1.0, -1.0), probabilities=(0.8, 0.2)),
    Scenario("groups", group_size=10, group_correlation=0.8),
    Scenario("ties", tie_spacing=0.25),
    Scenario("few signal rows", signal_counts=(20, 50, 100, 300)),
]
EXTRA_SCENARIOS = [Scenario("few large groups", group_size=200, group_correlation=0.1)]


def study_efficiency(scenario, rng):
    row_count = 5000 if len(scenario.signal_counts) == 1 else rng.choice(scenario.signal_counts)
    if scenario.tie_spacing:
        return
    noise = scenario.draw_noise(rng, row_count)
    weight = scenario.draw_weights(rng, row_count)
    group = scenario.make_groups(row_count)
    for expected in (0.002, 0.5):
        estimate = efficiency(noise < ndtri(expected), weight, group)
        yield f"efficiency of {expected}", estimate, expected


def compute_true_auc(scenario, separation):
    if not scenario.tie_spacing:
        return ndtr(separation / np.sqrt(2))
    thresholds = np.arange(12, -12, -scenario.tie_spacing)
    return np.trapezoid(ndtr(separation - thresholds), ndtr(-thresholds))


def compute_true_leakage(scenario, separation, acceptance):
    return ndtr(-scenario.quantize(separation - ndtri(acceptance) + 1e-9))


def study_roc(scenario, comparison):
    old, new = SEPARATIONS.values()
    auc = compute_true_auc(scenario, old)
    yield "AUC", comparison.metrics["old"]["auc"], auc
    difference = compute_true_auc(scenario, new) - auc
    yield "AUC difference", comparison.auc_difference("new", "old"), difference
    threshold = scenario.round_up(ndtri(0.99))
    acceptance = ndtr(old - threshold)
    yield "acceptance at 99% rejection", comparison.metrics["old"]["acceptance at 99%"], acceptance
    limit = ndtr(old - scenario.round_up(ndtri(0.999)))
    estimate = comparison.metrics["old"]["acceptance at 99.9%"]
    yield "acceptance at 99.9% rejection (limit)", estimate, limit
    leakage = compute_true_leakage(scenario, old, 0.8)
    yield "rejection at 80% acceptance", comparison.rejection("old", 0.8), 1 - leakage
    gain = leakage / compute_true_leakage(scenario, new, 0.8)
    yield "gain at 80% acceptance", comparison.gain_at("new", "old", 0.8), gain
    gain = ndtr(-threshold) / compute_true_leakage(scenario, new, acceptance)
    yield "gain at 99% rejection", comparison.gain("new", "old", 0.99), gain
    gain = ndtr(-CUT) / compute_true_leakage(scenario, new, ndtr(old - CUT))
    yield "gain over cuts", comparison.gain_over_cuts("new", "old"), gain


def study_counts(scenario, rng, comparison, class_ratio):
    """Statistics of the decision `score >= 0`; `class_ratio` is signal over background."""
    passed = {name: score >= 0 for name, score in comparison.scores.items()}
    leakage = ndtr(-CUT)
    acceptance = {name: ndtr(distance - CUT) for name, distance in SEPARATIONS.items()}
    purity_odds = {name: value * class_ratio / leakage for name, value in acceptance.items()}
    precision = {name: odds / (1 + odds) for name, odds in purity_odds.items()}
    f1 = {name: 2 / (1 / precision[name] + 1 / acceptance[name]) for name in passed}
    accuracy = (acceptance["old"] * class_ratio + 1 - leakage) / (1 + class_ratio)
    metrics = comparison.metrics["old"]
    yield "accuracy", metrics["accuracy"], accuracy
    yield "precision", metrics["precision"], precision["old"]
    yield "recall", metrics["recall"], acceptance["old"]
    yield "F1", metrics["f1"], f1["old"]

    rows = Sample(pd.DataFrame(), 1 - comparison.y, comparison.weight, comparison.group)
    identification = Identification(rows, ["signal"], int(rng.integers(2**32)))
    identification.accepted = {name: mask[:, None] for name, mask in passed.items()}
    yield "F1 difference", identification.difference("new", "old"), 100 * (f1["new"] - f1["old"])
    gain = (1 - f1["old"]) / (1 - f1["new"])
    yield "F1 gain", identification.gain("new", "old", ["signal"]), gain

    rule = BayesRule(np.array([0.7, 0.3]), np.array([[0, 1], [4, 0]]))
    calls = {name: Calls(mask.astype(int), comparison.bootstrap) for name, mask in passed.items()}
    risk = {name: 0.7 * leakage + 1.2 * (1 - value) for name, value in acceptance.items()}
    yield "risk", calls["old"].risk(rule), risk["old"]
    yield "risk ratio", calls["old"].risk_ratio(calls["new"], rule), risk["old"] / risk["new"]
    called = rng.normal(SEPARATIONS["old"] * (rng.random(500) < 0.3)) >= CUT
    fractions = calls["old"].fractions(called.astype(int), int(rng.integers(2**32)))
    yield "class fraction", fractions["corrected"][1], 0.3

    # A tighter cut, where few background rows pass.
    tight = {name: score >= 1 for name, score in comparison.scores.items()}
    leakage = ndtr(-CUT - 1)
    acceptance = {name: ndtr(distance - CUT - 1) for name, distance in SEPARATIONS.items()}
    peak = peaks.Peak(np.zeros(len(comparison.y)), comparison.y == 1, comparison.bootstrap)
    yield "S/B", peak.merits(tight["old"])["S/B"], acceptance["old"] * class_ratio / leakage
    ratio = acceptance["new"] / acceptance["old"]
    yield "S/B ratio", peak.ratio(tight["new"], tight["old"], "S/B"), ratio
    merits = figures_of_merit(tight["old"], comparison.bootstrap, 100, 10_000, 0.2)
    yield "quality factor", merits["quality factor"], acceptance["old"] / np.sqrt(leakage)
    significance = li_ma(100 * acceptance["old"] + 10_000 * leakage, 50_000 * leakage, 0.2)
    yield "Li-Ma significance", merits["Li-Ma significance"], significance


def study_two_class(scenario, rng, background_count=3000):
    signal_count = rng.choice(scenario.signal_counts)
    row_count = background_count + signal_count
    group = scenario.make_groups(row_count)
    y = (rng.random(row_count) < signal_count / row_count).astype(int)
    if scenario.group_size <= 10:
        # A small group has one class; a large group, such as a run, mixes them.
        y = y[group]
    weight = scenario.draw_weights(rng, row_count)
    comparison = Comparison(y, weight, group, int(rng.integers(2**32)))
    shared = METHOD_CORRELATION**0.5 * scenario.draw_noise(rng, row_count)
    for name, separation in SEPARATIONS.items():
        noise = shared + (1 - METHOD_CORRELATION) ** 0.5 * scenario.draw_noise(rng, row_count)
        comparison.add(name, scenario.quantize(noise + separation * y) - CUT)
    yield from study_roc(scenario, comparison)
    yield from study_counts(scenario, rng, comparison, signal_count / background_count)


def study_resolution(scenario, rng):
    row_count = rng.choice(scenario.signal_counts)
    errors = 0.1 * scenario.quantize(scenario.draw_noise(rng, row_count) + 0.1)
    weight = scenario.draw_weights(rng, row_count)
    group = scenario.make_groups(row_count)
    estimates = bias_and_resolution(1 + errors, np.ones(row_count), weight, group)
    low, median, high = 0.1 * scenario.quantize(ndtri([0.1587, 0.5, 0.8413]) + 0.1)
    yield "bias", estimates["bias"], median
    yield "resolution", estimates["resolution"], (high - low) / 2


def study_peak_fit(scenario, rng):
    if scenario.tie_spacing:
        return
    signal_count = 400 if len(scenario.signal_counts) == 1 else rng.choice(scenario.signal_counts)
    # Small groups hold repeated candidates; in large groups the rows are independent.
    copies = scenario.group_size if scenario.group_size <= 10 else 1
    signal = rng.normal(size=rng.poisson(signal_count / copies))
    background = rng.triangular(-40, -40, 30, rng.poisson(10_000 / copies))
    pulls = np.repeat(rng.permutation(np.concatenate([signal, background])), copies)
    weight = scenario.draw_weights(rng, len(pulls))
    shape = np.diff(ndtr(peaks.EDGES))
    fit = peaks.fit_peak(pulls, weight, shape, scenario.make_groups(len(pulls)))
    value = fit.peak.sum()
    estimate = Estimate(value, value - Z_95 * fit.error, value + Z_95 * fit.error)
    yield (
        "fitted peak yield",
        estimate,
        signal_count * np.dot(scenario.weights, scenario.probabilities),
    )


def draw_bank_sample(scenario, rng, y, parameter):
    """Three classes along `a`; the parameter shifts both `a` and `b`."""
    a = scenario.quantize(scenario.draw_noise(rng, len(y)) + 1.5 * y + parameter)
    b = scenario.quantize(scenario.draw_noise(rng, len(y)) + parameter)
    weight = scenario.draw_weights(rng, len(y))
    return Sample(pd.DataFrame({"a": a, "b": b}), y, weight, scenario.make_groups(len(y)))


def study_bank(scenario, rng):
    """The scenario applies to the simulated models; observed rows are independent."""
    scan = {"low": -0.5, "middle": 0.0, "high": 0.5}
    y = np.repeat(np.arange(3), 2000)
    models = {name: draw_bank_sample(scenario, rng, y, value) for name, value in scan.items()}
    share = min(rng.choice(scenario.signal_counts) / 2000, 0.2)
    observed_y = rng.choice(3, 2000, p=[0.7 - share, 0.3, share])
    independent = Scenario("observed", tie_spacing=scenario.tie_spacing)
    observed = draw_bank_sample(independent, rng, observed_y, 0.0).table
    bank = Bank(models, ["a", "b"], len(observed))
    counts = bank.counts(observed)
    yield "bank fraction", bank.fit("middle", counts).fractions[2], share
    fit, _ = bank.fit_scan(scan, counts)
    yield "bank fraction in a scan", fit.fractions[2], share
    yield "scan parameter", fit.parameter, 0.0


def study_species_ratio(scenario, rng):
    """The scenario applies to the templates; observed rows are independent."""
    if scenario.tie_spacing:
        return
    edges = np.linspace(-3, 6, 21)
    rare_count = min(rng.choice(scenario.signal_counts), 300)
    templates = []
    for mean in (0, 3):
        values = scenario.draw_noise(rng, 5000) + mean
        weight = scenario.draw_weights(rng, 5000)
        templates.append(spectra.histogram(values, edges, weight, scenario.make_groups(5000)))
    observed = rng.normal(np.repeat([0, 3], rng.poisson([3000, rare_count])))
    counts = spectra.histogram(observed, edges, np.ones(len(observed)))[:, 0]
    fit = spectra.fit_templates(counts, np.array(templates))
    exact = Estimate(1.0, 1.0, 1.0)
    yield "species ratio", spectra.corrected_ratio(fit, exact, exact), rare_count / 3000


STUDIES = {
    "efficiency": study_efficiency,
    "two_class": study_two_class,
    "resolution": study_resolution,
    "peak_fit": study_peak_fit,
    "bank": study_bank,
    "species_ratio": study_species_ratio,
}


def measure_coverage(study, scenario, toy_count):
    """For each interval of `study`, the percentage of toys in which it holds the true value."""
    rng = np.random.default_rng(list(f"final {study.__name__} {scenario.name}".encode()))
    is_covered = defaultdict(list)
    for _ in range(toy_count):
        for name, estimate, expected in study(scenario, rng):
            # With ties, an end of the interval equals the true value up to rounding.
            is_covered[name].append(estimate.low - 1e-12 <= expected <= estimate.high + 1e-12)
    return {name: 100 * np.mean(values) for name, values in is_covered.items()}


def main():
    scenarios = {scenario.name: scenario for scenario in SCENARIOS + EXTRA_SCENARIOS}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--toys", type=int, default=1000)
    parser.add_argument("--studies", nargs="+", choices=STUDIES, default=list(STUDIES))
    default_scenarios = [scenario.name for scenario in SCENARIOS]
    parser.add_argument("--scenarios", nargs="+", choices=scenarios, default=default_scenarios)
    arguments = parser.parse_args()
    print("| Interval | " + " | ".join(arguments.scenarios) + " |")
    print("|---|" + "---:|" * len(arguments.scenarios))
    for study_name in arguments.studies:
        columns = [
            measure_coverage(STUDIES[study_name], scenarios[name], arguments.toys)
            for name in arguments.scenarios
        ]
        for name in max(columns, key=len):
            cells = [f"{column[name]:.1f}" if name in column else "" for column in columns]
            print(f"| {name} | " + " | ".join(cells) + " |", flush=True)
    error = 100 * np.sqrt(0.95 * 0.05 / arguments.toys)
    print(f"\nCoverage in percent; {arguments.toys} toys a cell, standard error {error:.1f} at 95.")


if __name__ == "__main__":
    main()

"""Measure each check's false-alarm rate and the smallest fault that it detects, on seeded toys.

A toy takes a random generator and the size of a fault, and returns the check's verdict. The
smallest fault detected is the first of the listed sizes that warns in nine toys of ten.
"""

import sys

import numpy as np
import pandas as pd
from scipy.stats import norm

from hepnb.data.sample import Sample
from hepnb.data.splits import compute_near_copy_fraction
from hepnb.evaluate import blinding, chapter_checks, checks, peaks, spectra, working_points
from hepnb.evaluate.comparison import Comparison, working_point
from hepnb.evaluate.decisions import BayesRule, Calls
from hepnb.evaluate.intervals import efficiency
from hepnb.evaluate.resampling import Resampler
from hepnb.evaluate.sculpting import Resonance, check_sculpting
from hepnb.evaluate.species import Identification
from hepnb.evaluate.two_sample import compute_ks_test
from hepnb.methods import leaks, probes
from hepnb.methods.bank import Bank
from hepnb.methods.training import Training

ROW_COUNT = 10_000
NULL_TOY_COUNT = 200
FAULT_TOY_COUNT = 40
SHIFT = 1.5
AUC = norm.cdf(SHIFT / np.sqrt(2))
UNIT_SHAPE = np.diff(norm.cdf(peaks.EDGES))


def create_sample(y, **columns):
    return Sample(pd.DataFrame(columns, range(len(y))), y, np.ones(len(y)), np.arange(len(y)))


def generate_scores(rng, auc=AUC, row_count=ROW_COUNT):
    y = np.arange(row_count) % 2
    score = rng.normal(np.sqrt(2) * norm.ppf(auc) * y)
    return create_sample(y, score=score), score


def generate_efficiency(rng, fraction, row_count=ROW_COUNT // 2):
    return efficiency(rng.random(row_count) < fraction)


def run_working_point(rng, fault):
    count = rng.poisson(50 * (1 - fault))
    return checks.check_passing_background(np.ones(count), np.arange(count))


def run_overtraining(rng, fault):
    samples, scores = zip(generate_scores(rng, AUC + fault), generate_scores(rng), strict=True)
    return checks.check_overtraining(scores, samples)


def create_training(rng, shift):
    y = np.arange(3000) % 2
    rows = create_sample(y, a=rng.normal(shift * y), b=rng.normal(y / 2), c=rng.normal(0 * y))
    return Training.of(rows, ["a", "b", "c"], seed=0, most_folds=1)


def run_label_leakage(rng, fault):
    return leaks.check_label_leakage(create_training(rng, fault or SHIFT))


def run_importance(rng, fault):
    training = create_training(rng, SHIFT)
    labels = training.y ^ (rng.random(len(training.y)) < fault)
    rows = create_sample(labels, **training.table)
    return checks.check_importance(probes.shap_importance(Training.of(rows, ["a", "b", "c"], 0))[1])


def run_duplicates(rng, fault):
    train = rng.normal(size=(7000, 5))
    test = rng.normal(size=(3000, 5))
    count = round(fault * len(test))
    test[:count] = train[:count] + 1e-3 * test[:count]
    fraction = compute_near_copy_fraction(pd.DataFrame(test), pd.DataFrame(train), 0)
    return checks.check_duplicates(0, fraction)


def run_weights(rng, fault):
    return checks.check_weights(np.arange(ROW_COUNT) % 2, rng.lognormal(0, fault or 0.5, ROW_COUNT))


def run_placeholders(rng, fault):
    values = np.where(rng.random(ROW_COUNT) < fault, -50, rng.standard_t(3, ROW_COUNT).clip(-9))
    return checks.check_placeholders(pd.DataFrame({"a": values}))


def run_cuts(rng, fault):
    rows, score = generate_scores(rng)
    comparison = Comparison(rows.y, rows.weight, rows.group, 0)
    comparison.add_cuts("cuts", score > SHIFT)
    leakage = norm.sf(SHIFT) / (fault or 2)
    comparison.add("model", rng.normal(norm.isf(leakage) * rows.y))
    return checks.check_gain_over_cuts(comparison.gain_over_cuts("model", "cuts"))


def run_even_efficiency(rng, fault):
    values = rng.random(ROW_COUNT)
    y = np.arange(ROW_COUNT) % 2
    passed = rng.random(ROW_COUNT) < 0.5 * (1 - fault * (values < 1 / 8))
    binned = working_points.along(values, passed, y, np.ones(ROW_COUNT), np.arange(ROW_COUNT))
    mean = passed[y == 1].mean()
    return checks.check_even_efficiency(list(binned["efficiency"].values()), mean, "x")


def run_sculpting(rng, fault):
    mass = rng.uniform(-12, 12, 100_000)
    passed = rng.random(len(mass)) < 0.01 * (1 + fault * np.exp(-(mass**2) / 2))
    rows = (mass, passed, np.ones(len(mass)), np.arange(len(mass)))
    return check_sculpting(*rows, Resonance(0, 1), "m")


def run_control(rng, fault):
    simulation, control = rng.normal(size=(2, 5, ROW_COUNT // 2))
    control[1] += fault
    ones = np.ones(ROW_COUNT // 2)
    tests = {str(i): compute_ks_test(simulation[i], control[i], ones, ones) for i in range(5)}
    acceptances = [efficiency(sample[0] > 0) for sample in (control, simulation)]
    return checks.check_control_sample(tests, *acceptances)


def run_reweighting(rng, fault):
    simulation, control = rng.normal(size=(2, 2000, 2)).astype(np.float32)
    factors = probes.reweighting_factors(simulation, np.ones(2000), control + [fault, 0], 0)
    return checks.check_reweighting(np.ones(2000), factors)


def run_systematics(rng, acceptance_change=0, background_ratio=1):
    y = np.arange(ROW_COUNT) % 2
    points = [
        working_point(rng.random(len(y)) < np.take(rates, y), y, np.ones(len(y)), np.arange(len(y)))
        for rates in ([0.02, 0.6], [0.02 * background_ratio, 0.6 - acceptance_change])
    ]
    return checks.check_systematic_variations(pd.DataFrame(points))


def run_folds(rng, fault):
    folds = [generate_scores(rng, auc) for auc in (AUC, AUC, AUC - fault)]
    return checks.check_fold_agreement([checks.compute_auc(*fold) for fold in folds])


def run_blinding(rng, fault):
    rows, score = generate_scores(rng)
    energy = rng.normal(SHIFT * rows.y)
    comparison = Comparison(rows.y, rows.weight, rows.group, 0)
    comparison.add("model", score + fault * energy)
    matched = blinding.compute_matching_weights(pd.DataFrame({"e": energy}), rows.y, rows.weight)
    return blinding.check_blinding(comparison, "model", matched)


def run_species(rng, fault):
    return chapter_checks.check_species(
        generate_efficiency(rng, 0.9 - fault), generate_efficiency(rng, 0.9)
    )


def run_template_fit(rng, fault):
    edges = np.linspace(-3, 5, 31)
    templates = [rng.normal(mean, 1, 100_000) for mean in (0, 2)]
    data = rng.normal(np.repeat([0, 2], rng.poisson([8000, 2000])), 1 + fault)
    counts, *shapes = (spectra.histogram(x, edges, np.ones(len(x))) for x in [data, *templates])
    fit = spectra.fit_templates(counts[:, 0], np.array(shapes))
    return chapter_checks.check_goodness_of_fit(fit.p_value, counts[:, 0], "p")


def run_pulls(rng, fault, count):
    return chapter_checks.check_pulls(rng.normal(fault, 1, count), "toys")


def run_false_peak(rng, fault):
    pulls = np.concatenate([rng.uniform(-12, 12, 2000), rng.normal(size=rng.poisson(1000 * fault))])
    fit = peaks.fit_peak(pulls, np.ones(len(pulls)), UNIT_SHAPE)
    return chapter_checks.check_false_peaks([fit], [1000])


def run_significance(rng, fault):
    y = np.arange(ROW_COUNT) % 2
    resampler = Resampler(y, np.ones(len(y)), np.arange(len(y)), 0)
    peak = peaks.Peak(np.zeros(len(y)), y == 1, resampler)
    ours, reference = (rng.random(len(y)) < np.take([0.2, 0.9 * (1 - f)], y) for f in (fault, 0))
    return chapter_checks.check_significance_ratio(peak.ratio(ours, reference, "significance"))


def run_widths(rng, fault):
    low, high = np.quantile(rng.normal(0, 1 + fault, 1000), [0.16, 0.84])
    return chapter_checks.check_peak_width((high - low) / 2)


def run_leave_one_out(rng, fault):
    y = np.arange(ROW_COUNT) % 2
    resampler = Resampler(y, np.ones(len(y)), np.arange(len(y)), 0)
    rule = BayesRule(np.array([0.5, 0.5]), 1 - np.eye(2))
    calls = [Calls(y ^ (rng.random(len(y)) < risk), resampler) for risk in (0.2 + fault, 0.2)]
    return chapter_checks.check_leave_one_out(*(each.risk(rule) for each in calls))


def run_ceiling(rng, fault):
    rows, score = generate_scores(rng)
    identification = Identification(rows, ["background"], 0)
    is_lost = rng.random(len(rows)) < fault
    identification.accepted = {"ceiling": (score < 0.9)[:, None]}
    identification.accepted["model"] = ((score < 0.9) & ~is_lost)[:, None]
    return chapter_checks.check_ceiling([identification.difference("ceiling", "model")])


def generate_model(rng, parameter, width=1):
    y = rng.integers(2, size=ROW_COUNT)
    return create_sample(y, a=rng.normal(SHIFT * y, width), b=rng.normal(parameter + 0 * y))


def run_bank(rng, fault):
    bank = Bank({"model": generate_model(rng, 0)}, ["a", "b"], 3000)
    counts = bank.counts(generate_model(rng, 0, 1 + fault).table[:3000])
    return chapter_checks.check_goodness_of_fit(bank.fit("model", counts).p_value, counts, "p")


def run_scan(rng, fault):
    values = {str(value): value for value in (-0.3, 0, 0.3)}
    bank = Bank({name: generate_model(rng, x) for name, x in values.items()}, ["a", "b"], 3000)
    counts = bank.counts(generate_model(rng, 0, 1 + fault).table[:3000])
    return chapter_checks.check_goodness_of_fit(
        bank.fit_scan(values, counts)[0].p_value, counts, "p"
    )


FRACTIONS = [0.01, 0.02, 0.03, 0.04, 0.05, 0.07, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.7, 0.9, 1]
STUDIES = {
    "working point": (run_working_point, "{:.0%} of 50 passing rows lost", [0.9, 0.93, 0.96, 0.99]),
    "overtraining": (run_overtraining, "AUC higher by {}", FRACTIONS),
    "label giveaway": (run_label_leakage, "classes {}σ apart in one feature", [3, 4, 5, 6, 8]),
    "duplicates": (run_duplicates, "near copies of {:.0%} of the test rows", FRACTIONS),
    "weights": (run_weights, "log-normal weights of width {}", [1.4, 1.6, 1.8, 2, 2.5]),
    "importance": (run_importance, "{:.0%} of the labels flipped", [0.3, 0.4, 0.45, 0.5]),
    "placeholders": (run_placeholders, "−50 in {:.0%} of the rows", FRACTIONS),
    "better than the cuts": (run_cuts, "a true gain of {}", [1.5, 1.2, 1.1, 1.05, 1, 0.9]),
    "even efficiency": (
        run_even_efficiency,
        "one bin of eight loses {:.0%}",
        [0.5, 0.6, 0.65, 0.7],
    ),
    "sculpting": (
        run_sculpting,
        "a bump of {:.0%} on 1,000 passing rows",
        [0.3, 0.4, 0.5, 0.6, 0.7],
    ),
    "control": (run_control, "one input shifted by {}σ", [0.2, 0.25, 0.3, 0.35, 0.4]),
    "reweighting": (run_reweighting, "one input shifted by {}σ", [1, 1.5, 2, 2.5, 3]),
    "systematics, acceptance": (run_systematics, "acceptance lower by {}", FRACTIONS),
    "systematics, background": (
        lambda rng, fault: run_systematics(rng, background_ratio=fault or 1),
        "{} times the 100 passing rows",
        [1.5, 2, 2.5, 3, 4],
    ),
    "out of fold": (run_folds, "one fold's AUC lower by {}", FRACTIONS),
    "blind": (run_blinding, "{} of a blind column in the score", FRACTIONS[6:]),
    "species": (run_species, "efficiency lower by {}", FRACTIONS),
    "template fit": (run_template_fit, "peaks {:.0%} wider than the templates", FRACTIONS),
    "pull": (lambda *toy: run_pulls(*toy, 400), "mean of 400 pulls at {}", FRACTIONS),
    "yields": (lambda *toy: run_pulls(*toy, 40), "mean of 40 pulls at {}", FRACTIONS),
    "false peak": (run_false_peak, "{:.0%} of a yield of 1,000, on 2,000 rows", FRACTIONS),
    "significance": (run_significance, "{:.0%} of the signal lost", FRACTIONS),
    "widths": (run_widths, "a peak {:.0%} wider", FRACTIONS),
    "leave-one-out": (run_leave_one_out, "risk higher by {}", FRACTIONS),
    "ceiling": (run_ceiling, "{:.0%} of the accepted rows lost", FRACTIONS),
    "bank": (run_bank, "one input {:.0%} wider", FRACTIONS[4:]),
    "scan": (run_scan, "one input {:.0%} wider", FRACTIONS[4:]),
}


def detects_fault(run_toy, rng, fault):
    miss_count = 0
    for _ in range(FAULT_TOY_COUNT):
        miss_count += run_toy(rng, fault).status != "warn"
        if miss_count > FAULT_TOY_COUNT // 10:
            return False
    return True


def print_study(name):
    run_toy, description, sizes = STUDIES[name]
    rng = np.random.default_rng(list(name.encode()))
    statuses = pd.Series([run_toy(rng, 0).status for _ in range(NULL_TOY_COUNT)])
    size = next((size for size in sizes if detects_fault(run_toy, rng, size)), None)
    fault = "none of those tried" if size is None else description.format(size)
    warned, passed = ((statuses == status).mean() for status in ("warn", "pass"))
    print(f"| {name} | {warned:.1%} | {passed:.0%} | {fault} |", flush=True)


if __name__ == "__main__":
    print(
        "| Check | False alarms | Passes when sound | Smallest fault detected |\n|---|---|---|---|"
    )
    for name in sys.argv[1:] or STUDIES:
        print_study(name)

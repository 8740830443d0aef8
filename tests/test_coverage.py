"""Seeded toys against closed forms. `benchmarks/study_intervals.py` has the full study."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from hepnb.data.sample import Sample
from hepnb.evaluate import peaks
from hepnb.evaluate.comparison import Comparison
from hepnb.evaluate.decisions import BayesRule, Calls
from hepnb.evaluate.intervals import Estimate, effective_size, efficiency
from hepnb.evaluate.resampling import Resampler
from hepnb.evaluate.resolution import bias_and_resolution
from hepnb.evaluate.species import Identification

PEAK_SHAPE = np.diff(stats.norm.cdf(peaks.EDGES))


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def compute_coverage(estimates, expected):
    return np.mean([estimate.low <= expected <= estimate.high for estimate in estimates])


def make_comparison(y, **scores):
    comparison = Comparison(y, np.ones(len(y)), np.arange(len(y)), 0)
    for name, score in scores.items():
        comparison.add(name, score)
    return comparison


@pytest.mark.parametrize(("signal_count", "background_count"), [(300, 20_000), (3000, 3000)])
def test_rejection_covers_with_threshold_error(rng, signal_count, background_count):
    y = np.repeat([1, 0], [signal_count, background_count])
    estimates = [
        make_comparison(y, model=rng.normal(2 * y)).rejection("model", 0.9) for _ in range(80)
    ]
    assert compute_coverage(estimates, stats.norm.cdf(2 - stats.norm.ppf(0.9))) >= 0.9


@pytest.mark.parametrize("weights", [(50.0, 1.0), (-5.0, 1.0)])
@pytest.mark.parametrize("expected", [0.002, 0.5])
def test_efficiency_covers_with_heavy_weights(rng, weights, expected):
    weight = np.repeat(weights, [250, 4750])
    estimates = [efficiency(rng.random(5000) < expected, weight) for _ in range(500)]
    assert compute_coverage(estimates, expected) >= 0.93


@pytest.mark.parametrize(("group_size", "correlation"), [(10, 0.8), (250, 0.1)])
def test_efficiency_covers_with_correlated_groups(rng, group_size, correlation):
    group = np.arange(5000) // group_size
    estimates = []
    for _ in range(400):
        shared = np.sqrt(correlation) * rng.normal(size=group[-1] + 1)[group]
        noise = rng.normal(shared, np.sqrt(1 - correlation))
        estimates.append(efficiency(noise < stats.norm.ppf(0.002), group=group))
    assert compute_coverage(estimates, 0.002) >= 0.93


def test_effective_size_counts_each_group_once():
    assert effective_size(np.ones(100), np.arange(100) // 10) == pytest.approx(10)


def test_count_decisions_reproduces_clopper_pearson():
    y = np.arange(100) % 2
    recall = make_comparison(y, model=np.where(np.arange(100) < 14, 1.0, -1.0)).metrics["model"]
    expected = stats.binomtest(7, 50).proportion_ci()
    assert (recall["recall"].low, recall["recall"].high) == pytest.approx(expected, rel=0.1)


def test_intervals_are_centred_with_expected_width_on_a_large_sample(rng):
    class_size = 200_000
    y = np.arange(2 * class_size) % 2
    comparison = make_comparison(y, model=rng.normal(2 * y))
    threshold = stats.norm.ppf(0.99)
    acceptance = stats.norm.sf(threshold - 2)
    slope = stats.norm.pdf(threshold - 2) / stats.norm.pdf(threshold)
    acceptance_error = np.sqrt((acceptance * (1 - acceptance) + slope**2 * 0.0099) / class_size)
    ones = np.ones(class_size)
    bias = bias_and_resolution(rng.normal(ones, 0.1), ones, ones, np.arange(class_size))["bias"]
    for estimate, error in [
        (comparison.acceptance("model", 0.99), acceptance_error),
        (bias, 0.1 * np.sqrt(np.pi / 2 / class_size)),
    ]:
        assert estimate.value - estimate.low == pytest.approx(1.96 * error, rel=0.2)
        assert estimate.high - estimate.value == pytest.approx(1.96 * error, rel=0.2)


def test_paired_comparisons_of_a_method_with_itself_are_exact(rng):
    y = np.arange(500) % 2
    score = rng.normal(2 * y - 1)
    passed = score >= 0
    comparison = make_comparison(y, a=score, b=score.copy())
    calls = Calls(passed.astype(int), comparison.bootstrap)
    peak = peaks.Peak(np.zeros(500), y == 1, comparison.bootstrap)
    identification = Identification(Sample(pd.DataFrame(), y, np.ones(500), np.arange(500)), "x", 0)
    identification.accepted["a"] = ~passed[:, None]
    assert comparison.auc_difference("a", "b") == Estimate(0, 0, 0)
    assert identification.difference("a", "a") == Estimate(0, 0, 0)
    assert comparison.gain("a", "b", 0.9) == Estimate(1, 1, 1)
    assert identification.gain("a", "a", ["x"]) == Estimate(1, 1, 1)
    assert calls.risk_ratio(calls, BayesRule(np.ones(2) / 2, 1 - np.eye(2))) == Estimate(1, 1, 1)
    assert peak.ratio(passed, passed, "S/B") == Estimate(1, 1, 1)


def test_merits_give_poisson_limit_without_background():
    y = np.arange(4000) % 2
    peak = peaks.Peak(np.zeros(4000), y == 1, Resampler(y, np.ones(4000), np.arange(4000), 0))
    limit = peak.merits(y == 1)["S/B"]
    assert limit.limit == "lower"
    assert limit.value == pytest.approx(2000 / -np.log(0.025), rel=0.15)


@pytest.mark.parametrize(
    ("signal_weights", "background_weights", "copies"),
    [([5], [0.1], 1), ([0.05], [5], 1), ([1, 1, 1, -1], [1, 1, 1, -1], 1), ([1], [1], 5)],
)
def test_fit_peak_has_unit_pulls_and_calibrated_significance(
    rng, signal_weights, background_weights, copies
):
    def fit_toy(signal_count):
        signal = rng.normal(size=rng.poisson(signal_count))
        background = rng.triangular(-40, -40, 30, rng.poisson(5000))
        weight = np.r_[
            rng.choice(signal_weights, len(signal)), rng.choice(background_weights, len(background))
        ]
        group = np.repeat(np.arange(len(weight)), copies)
        return peaks.fit_peak(np.r_[signal, background][group], weight[group], PEAK_SHAPE, group)

    expected = 400 * np.mean(signal_weights) * copies
    fits = [fit_toy(400) for _ in range(150)]
    pulls = [(fit.peak.sum() - expected) / fit.error for fit in fits]
    significances = [fit_toy(0).significance for _ in range(150)]
    for values in (pulls, significances):
        assert np.mean(values) == pytest.approx(0, abs=0.25)
        assert np.std(values) == pytest.approx(1, abs=0.15)
    assert np.mean([fit.p_value < 0.01 for fit in fits]) < 0.05

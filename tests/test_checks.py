"""The pure checks, on numbers."""

import numpy as np
import pandas as pd
import pytest

from hepnb.evaluate import blinding, chapter_checks, checks
from hepnb.evaluate.comparison import Comparison
from hepnb.evaluate.intervals import Estimate
from hepnb.evaluate.verdicts import check_deviation


@pytest.mark.parametrize(
    ("value", "half_width", "status"),
    [(0.01, 0.01, "pass"), (-0.1, 0.01, "warn"), (0.1, 0.2, "not run"), (0.5, 0.2, "warn")],
)
def test_check_deviation_needs_power_to_pass(value, half_width, status):
    deviation = Estimate(value, value - half_width, value + half_width)
    assert check_deviation(deviation, 0.02, 0.1, "shift").status == status


def test_check_passing_background_uses_effective_size():
    weight = np.concatenate([np.ones(1524), np.full(6, 52.0)])
    check = checks.check_passing_background(weight, np.arange(len(weight)))
    assert check.value == pytest.approx(weight.sum() ** 2 / np.sum(weight**2))
    weight[0] = 3000
    assert checks.check_passing_background(weight, np.arange(len(weight))).status == "warn"
    assert checks.check_passing_background(np.ones(40), np.arange(40) // 10).status == "warn"


def test_check_weights_reports_one_huge_weight():
    y = np.arange(1000) % 2
    weight = np.ones(1000)
    assert checks.check_weights(y, weight).status == "pass"
    weight[0] = 499
    check = checks.check_weights(y, weight)
    assert (check.status, check.value) == ("warn", pytest.approx(998**2 / (499**2 + 499) / 500))
    assert "50.00%" in check.meaning


def test_check_goodness_of_fit_needs_enough_counts():
    assert chapter_checks.check_goodness_of_fit(0.5, np.full(20, 500), "p").status == "pass"
    assert chapter_checks.check_goodness_of_fit(0.5, np.full(20, 5), "p").status == "not run"
    assert chapter_checks.check_goodness_of_fit(np.nan, np.full(20, 500), "p").status == "warn"


@pytest.mark.parametrize(("energy_coefficient", "status"), [(0, "pass"), (1, "warn")])
def test_check_blinding_warns_when_score_depends_on_blind_column(energy_coefficient, status):
    rng = np.random.default_rng(0)
    y = np.arange(20_000) % 2
    energy = rng.normal(1.5 * y)
    weight = np.ones(len(y))
    matched = blinding.compute_matching_weights(pd.DataFrame({"energy": energy}), y, weight)
    comparison = Comparison(y, weight, np.arange(len(y)), 0)
    comparison.add("model", rng.normal(y) + energy_coefficient * energy)
    assert blinding.check_blinding(comparison, "model", matched).status == status


def test_drop_correlated_features_uses_correlation_within_class():
    rng = np.random.default_rng(0)
    y = np.arange(4000) % 2
    energy = rng.normal(100 + 60 * y, 15)
    features = pd.DataFrame({"hits": rng.poisson(energy), "shape": rng.normal(4 * y)})
    correlation = blinding.compute_blind_correlations(features, pd.DataFrame({"energy": energy}), y)
    assert blinding.drop_correlated_features(correlation.energy.abs(), 0.5) == ["shape"]

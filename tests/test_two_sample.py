import numpy as np
import pytest
from scipy import stats

from hepnb.evaluate.two_sample import compute_ks_test


@pytest.mark.parametrize("decimals", [0, 8])
def test_compute_ks_test_equals_scipy_without_weights(decimals):
    rng = np.random.default_rng(0)
    a = rng.normal(size=300).round(decimals)
    b = rng.normal(0.2, size=500).round(decimals)
    expected = stats.ks_2samp(a, b, method="asymp")
    result = compute_ks_test(a, b, np.ones(300), np.ones(500), np.arange(300), np.arange(500))
    assert result == pytest.approx((expected.statistic, expected.pvalue, 300 * 500 / 800))


def test_compute_ks_test_has_uniform_p_values_with_weights():
    rng = np.random.default_rng(0)
    p_values = [
        compute_ks_test(*rng.normal(size=(2, 2000)), *rng.exponential(size=(2, 2000))).p_value
        for _ in range(200)
    ]
    assert stats.kstest(p_values, "uniform").pvalue > 0.01


@pytest.mark.parametrize("spread", [0.0, 0.5])
def test_compute_ks_test_holds_false_alarm_rate_with_groups_of_ten(spread):
    rng = np.random.default_rng(0)
    group = np.arange(2000) // 10
    weight = np.ones(2000)

    def compute_p_value(shift):
        a, b = rng.normal(rng.normal(size=(2, 200))[:, group], spread)
        return compute_ks_test(a, b + shift, weight, weight, group, group).p_value

    assert np.mean([compute_p_value(0) < 0.01 for _ in range(400)]) <= 0.02
    assert np.mean([compute_p_value(0.6) < 0.01 for _ in range(20)]) >= 0.9


def test_compute_ks_test_has_no_power_on_an_empty_sample():
    assert compute_ks_test(np.ones(3), np.ones(0), np.ones(3), np.ones(0)) == (0, 1, 0)

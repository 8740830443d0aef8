import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

from hepnb.data.sample import Sample
from hepnb.evaluate.resolution import bias_and_resolution
from hepnb.evaluate.significance import li_ma
from hepnb.methods import boxes, dimension
from hepnb.methods.bank import Bank, bayes_error
from hepnb.methods.clusters import excess_clusters
from hepnb.methods.regression import NeighbourRegression
from hepnb.methods.separation import Separation, two_sample_statistics
from hepnb.methods.small_network import SmallNetwork


@pytest.fixture
def rng():
    return np.random.default_rng(4)


@pytest.mark.parametrize("d", [1, 2, 3])
def test_dimension_of_a_torus_in_more_columns(rng, d):
    angles = rng.uniform(0, 2 * np.pi, (3000, d))
    points = dimension.standardised_points(
        pd.DataFrame(np.c_[np.cos(angles), np.sin(angles)]), 3000, 0
    )
    assert dimension.local_dimension(points) == pytest.approx(d, rel=0.07)
    assert dimension.correlation_dimension(points)[0] == pytest.approx(d, rel=0.07)


def test_two_sample_statistics_equal_scipy(rng):
    a, b = rng.normal(size=300), rng.normal(0.3, 2, 200)
    found = two_sample_statistics(a, b, np.ones(300), np.ones(200))
    assert found["Student"] == pytest.approx(abs(stats.ttest_ind(a, b, equal_var=False).statistic))
    assert found["Kolmogorov-Smirnov"] == pytest.approx(stats.ks_2samp(a, b).statistic * 120**0.5)
    p_value = stats.mannwhitneyu(a, b, use_continuity=False).pvalue
    assert found["Mann-Whitney"] == pytest.approx(stats.norm.isf(p_value / 2))


def test_a_pair_that_differs_only_in_correlation_is_found(rng):
    y = np.arange(20_000) % 2
    table = pd.DataFrame(rng.normal(size=(len(y), 4)), columns=["noise", "u", "v", "shifted"])
    table["v"] = 0.6 * table.v + 0.8 * (2 * y - 1) * table.u
    table["shifted"] += y
    variables = Separation(table, y, np.ones(len(y)))
    single = variables.single()["Kolmogorov-Smirnov"]
    assert variables.best_pair_order(single) == ["u", "v", "shifted", "noise"]
    assert variables.fisher().u.v == pytest.approx(2 * np.arctanh(0.8) * np.sqrt(5000), rel=0.03)
    assert variables.bhattacharyya(["shifted"]) == pytest.approx(1 / 8, rel=0.07)
    assert variables.bhattacharyya(["u", "v"]) == pytest.approx(-np.log(0.36) / 2, rel=0.05)
    assert list(variables.backward_elimination().index[2:]) == ["shifted", "noise"]


def test_regression_recovers_a_plane_and_its_noise(rng):
    table = pd.DataFrame(rng.normal(size=(6000, 2)) * [1, 100], columns=["a", "b"])
    exact, ones, own = (table.a + table.b / 200).to_numpy(), np.ones(6000), np.arange(6000)
    true = exact + rng.normal(0, 0.2, 6000)
    nearby = NeighbourRegression(table, true, ones, own)
    assert np.std(nearby.means([20])[:, 0] - true) == pytest.approx(0.21, abs=0.015)
    assert nearby.planes(100, pd.DataFrame({"a": [3.0], "b": [0.0]})) == pytest.approx(3, abs=0.15)
    found = bias_and_resolution(1.1 * np.exp(exact), np.exp(true), ones, own)
    assert found["bias"].value == pytest.approx(0.1, abs=0.01)
    assert found["resolution"].value == pytest.approx(1.1 * np.sinh(0.2), abs=0.01)


def test_the_small_network(rng):
    x = rng.normal(size=(400, 2))
    network = SmallNetwork(x, x[:, 0] * x[:, 1] > 0, rng.exponential(size=400))
    start = network.start(rng)
    assert optimize.check_grad(network.loss, network.gradient, start) < 1e-5
    assert network.loss(network.back_propagation(rng, 1000)) < 0.15
    assert network.loss(network.random_search(rng, 3000)) < 0.3


def test_the_box_finds_an_injected_window(rng):
    is_signal = np.arange(8000) < 2000
    table = pd.DataFrame(rng.random((8000, 3)), columns=list("abc"))
    table.loc[is_signal, ["a", "b"]] = rng.uniform([0.2, 0.5], [0.4, 1], (2000, 2))
    passed = boxes.inside(boxes.optimise_box(table, is_signal, np.ones(8000)), table)
    quality = passed[is_signal].mean() / np.sqrt(passed[~is_signal].mean())
    assert quality == pytest.approx(1 / np.sqrt(0.1), rel=0.07)


def test_li_ma_is_a_standard_normal_without_a_source(rng):
    null = li_ma(rng.poisson(50, 20_000), rng.poisson(250, 20_000), 0.2)
    assert (null.mean(), null.std()) == pytest.approx((0, 1), abs=0.04)


def toy_model(rng, y, parameter):
    """Three classes along `a`; the parameter mimics them there, and also shifts `b`."""
    table = pd.DataFrame({"a": rng.normal(1.5 * y + parameter), "b": rng.normal(parameter + 0 * y)})
    return Sample(table, y, np.ones(len(y)), np.arange(len(y)))


def test_the_joint_fit_covers_and_its_test_can_reject(rng):
    scan, shares = {"low": -0.3, "middle": 0, "high": 0.3}, [0.5, 0.3, 0.2]
    covered, p_values = [], []
    for _ in range(40):
        models = {name: toy_model(rng, np.arange(6000) % 3, v) for name, v in scan.items()}
        observed = toy_model(rng, rng.choice(3, 2000, p=shares), 0.1).table
        bank = Bank(models, ["a", "b"], len(observed))
        fit, _ = bank.fit_scan(scan, bank.counts(observed))
        pairs = zip([*fit.fractions, fit.parameter], [*shares, 0.1], strict=True)
        covered.append([e.low <= truth <= e.high for e, truth in pairs])
        p_values.append(fit.p_value)
    assert np.mean(covered) == pytest.approx(0.95, abs=0.045)
    assert stats.kstest(p_values, "uniform").pvalue > 0.01
    foreign = bank.counts(observed * [1, 1.5])
    assert max(bank.fit(name, foreign).p_value for name in models) < 1e-6


def test_bayes_error_between_two_samples(rng):
    a, b = (pd.DataFrame(rng.normal(mean, size=(4000, 1))) for mean in (0, 1))
    assert bayes_error(a, b, np.ones(4000)) == pytest.approx(stats.norm.cdf(-0.5), abs=0.02)


def test_an_injected_clump_is_the_only_excess(rng):
    observed, model = rng.normal(size=(3000, 3)), rng.normal(size=(9000, 3))
    assert (excess_clusters(observed, model, np.ones(9000)) == -1).all()
    observed[:80] = rng.normal(1.2, 0.1, (80, 3))
    found = excess_clusters(observed, model, np.ones(9000))
    assert (found[:80] == 0).mean() > 0.9
    assert (found[80:] >= 0).sum() < 10

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import RFECV, SelectKBest
from sklearn.linear_model import LinearRegression

from hepnb.data.splits import validation_folds
from hepnb.evaluate import folds, spectra
from hepnb.methods import leaks, selectors
from hepnb.methods.training import Training


def linear_problem(seed, rows=600):
    rng, y = np.random.default_rng(seed), np.arange(rows) % 2
    x = rng.normal(y[:, None] * np.linspace(0, 1, 10) ** 3) @ (
        np.eye(10) + rng.normal(0, 0.1, (10, 10))
    )
    return x * rng.lognormal(size=10), y, validation_folds(y, np.arange(rows), seed)


@given(st.integers(0, 999))
def test_kbest_and_rfecv_choose_what_scikit_learn_does(seed):
    x, y, parts = linear_problem(seed)
    ones = np.ones(len(y))
    best = selectors.top(selectors.correlations(x, y, ones), 4)
    assert best.tolist() == SelectKBest(k=4).fit(x, y).get_support(True).tolist()
    theirs = RFECV(LinearRegression(), cv=parts).fit(x, y).get_support(True)
    assert selectors.linear_rfecv(x, y, ones, parts).tolist() == theirs.tolist()


def test_the_forest_ranks_like_scikit_learns():
    x, y, _ = linear_problem(0, 4000)
    theirs = RandomForestClassifier(40, random_state=0).fit(x, y).feature_importances_
    assert np.corrcoef(selectors.forest_importance(x, y, np.ones(len(y))), theirs)[0, 1] > 0.98


@pytest.mark.parametrize("seed", range(3))
def test_the_smallest_set_has_the_information_and_no_noise(seed):
    """Columns 0-4 inform, two of them only together; 5-9 repeat them; the other 20 are noise."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(4000, 30))
    log_odds = x[:, 0] + 1.5 * (abs(x[:, 1]) - 0.8) + x[:, 2] + (x[:, 3] + 0.5) * 1.5 * x[:, 4]
    y = (log_odds > rng.logistic(size=len(x))).astype(int)
    x[:, 5:10] = 3 * x[:, :5] + rng.normal(0, 0.05, (len(x), 5))
    ones, rows = np.ones(len(y)), np.arange(len(y))
    paths = [selectors.eliminate(x, y, ones, *f) for f in validation_folds(y, rows, seed)]
    size = folds.smallest_as_good(pd.DataFrame([{n: v[1] for n, v in p.items()} for p in paths]))
    chosen = selectors.eliminate(x, y, ones, rows, rows[:0])[size][0]
    assert chosen.max() < 10
    assert set(chosen % 5) == set(range(5))


def test_the_t_tests():
    scores = pd.DataFrame(
        np.random.default_rng(0).normal([0, 0.5], size=(10, 2)), columns=["a", "b"]
    )
    plain = stats.ttest_rel(scores.a, scores.b)
    assert folds.p_values(scores, corrected=False).a.tolist() == pytest.approx([1, plain.pvalue])
    widened = 2 * stats.t.sf(abs(plain.statistic) / np.sqrt(1 + 10 / 9), 9)
    assert folds.p_values(scores, corrected=True).a.b == pytest.approx(widened)


def test_stability_is_one_for_agreement_and_zero_for_chance():
    rng = np.random.default_rng(0)
    assert folds.stability([np.arange(5)] * 10, 50) == 1
    by_chance = [rng.permutation(200)[:60] for _ in range(30)]
    assert folds.stability(by_chance, 200) == pytest.approx(0, abs=0.02)


def test_the_inputs_that_rebuild_a_mass_are_found_with_their_copies(load):
    rng, y = np.random.default_rng(0), np.arange(6000) % 2
    mass, speed = rng.lognormal(1.5 * (1 - y), 0.15), rng.lognormal(0, 0.5, len(y))
    table = pd.DataFrame({"momentum": mass * speed, "log_momentum": np.log(mass * speed)}).assign(
        speed=speed, speed_again=speed * rng.normal(1, 0.02, len(y)), quality=rng.normal(y), y=y
    )
    steps = leaks.rebuilding_inputs(table[y == 1].drop(columns="y"), pd.Series(mass[y == 1]))
    assert steps["dropped"].sum() == ["momentum", "log_momentum"]
    loader, train, _ = load(table)
    training = Training.of(train, loader.features, 0)
    assert leaks.check_label_leakage(training).status == "warn"
    assert (
        leaks.check_label_leakage(training.on(["speed", "speed_again", "quality"])).status == "pass"
    )


def test_the_ratio_of_a_rare_species_has_unit_pulls():
    rng, edges = np.random.default_rng(0), np.geomspace(0.3, 6, 41)

    def masses(n, peak):
        values = peak * np.exp(0.1 * rng.standard_t(4, n))
        return spectra.histogram(values, edges, np.ones(n))

    pulls = []
    for _ in range(300):
        counts = (masses(rng.poisson(30_000), 0.94) + masses(rng.poisson(300), 1.88))[:, 0]
        fit = spectra.fit_templates(counts, np.array([masses(30_000, 0.94), masses(5000, 1.88)]))
        value, error = fit.ratio()
        pulls.append((value - 0.01) / error)
    assert (np.mean(pulls), np.std(pulls)) == pytest.approx((0, 1), abs=0.13)

import numpy as np
import pytest
from scipy.stats import norm
from sklearn.metrics import roc_auc_score
from sklearn.utils.estimator_checks import parametrize_with_checks

import hepnb
from hepnb import KNNBayesClassifier, ParzenClassifier
from hepnb.evaluate.decisions import BayesRule, Calls
from hepnb.evaluate.resampling import Resampler

MODELS = [ParzenClassifier(), ParzenClassifier(metric="mahalanobis"), KNNBayesClassifier()]


def shifted(rng, y, d=2, shift=1.5):
    x = rng.normal(size=(len(y), d))
    x[:, 0] += shift * y
    return x


@parametrize_with_checks(MODELS)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize("model", [MODELS[1], KNNBayesClassifier(neighbours=(60, 100, 150))])
def test_leave_one_out_risk_approaches_the_bayes_error(model):
    rng, y = np.random.default_rng(0), np.arange(20_000) % 2
    wrong = model.fit(shifted(rng, y), y).leave_one_out_proba().argmax(axis=1) != y
    assert wrong.mean() == pytest.approx(norm.cdf(-0.75), abs=0.008)


@pytest.mark.parametrize("model", MODELS)
def test_copies_do_not_fool_leave_one_out(model):
    rng, y = np.random.default_rng(0), np.tile(np.arange(1500) % 2, 3)
    model.fit(np.tile(rng.normal(size=(1500, 4)), (3, 1)), y)
    wrong = model.leave_one_out_proba().argmax(axis=1) != y
    assert wrong[model.unbiased_].mean() == pytest.approx(0.5, abs=0.07)


@pytest.mark.parametrize("model", MODELS)
def test_outliers_copies_gaps_and_130_features_give_posteriors(model):
    rng, y = np.random.default_rng(0), np.arange(400) % 3
    x = shifted(rng, y, d=130)
    x[:60], x[:, 5], x[::7, 6], x[:, 7] = x[0], 1.0, np.nan, np.nan
    queries = np.vstack([x[:3], np.full(130, 1e12), np.full(130, np.nan)])
    for posteriors in (model.fit(x, y).predict_proba(queries), model.leave_one_out_proba()):
        np.testing.assert_allclose(posteriors.sum(axis=1), 1)


def test_priors_and_signed_weights_give_the_closed_form_posterior():
    rng, y = np.random.default_rng(0), np.arange(30_000) % 2
    weight = rng.choice([1, -1], len(y), p=[0.85, 0.15])
    model = ParzenClassifier(0.15, metric="euclidean", priors=[3, 1])
    model.fit(shifted(rng, y, d=1), y, weight)
    x = np.linspace(0, 2, 5)
    truth = norm.pdf(x, 1.5) / (norm.pdf(x, 1.5) + 3 * norm.pdf(x))
    np.testing.assert_allclose(model.predict_proba(x[:, None])[:, 1], truth, atol=0.03)


def test_the_default_beats_a_bdt_on_magic(public_file):
    table = hepnb.read_table(public_file("magic04/magic04.data"))
    y, is_test = table.pop("column_10"), table.index % 3 == 2
    model = ParzenClassifier().fit(table[~is_test], y[~is_test])
    assert roc_auc_score(y[is_test], model.predict_proba(table[is_test])[:, 1]) >= 0.933


def test_losses_and_the_reject_option():
    rule = BayesRule(np.array([0.5, 0.5]), np.array([[0, 1], [4, 0]]))
    posteriors = np.array([[0.95, 0.05], [0.81, 0.19], [0.79, 0.21]])
    assert rule.decide(posteriors).tolist() == [0, 0, 1]
    assert rule.decide(posteriors, reject_cost=0.5).tolist() == [0, -1, -1]


def test_fraction_intervals_and_limits_cover_the_injected_shares():
    rng, y = np.random.default_rng(0), np.arange(900) % 3
    shares, covered, below_limit = np.array([0.6, 0.37, 0.03]), [], []
    for toy in range(150):
        model = ParzenClassifier(metric="mahalanobis").fit(shifted(rng, y), y)
        resampler = Resampler(y, np.ones(len(y)), np.arange(len(y)), toy)
        calls = Calls(model.leave_one_out_proba().argmax(axis=1), resampler)
        table = calls.fractions(model.predict(shifted(rng, rng.choice(3, 1000, p=shares))), toy)
        covered.append([e.low <= f <= e.high for e, f in zip(table.corrected, shares, strict=True)])
        below_limit.append(shares <= table["upper limit"])
    assert np.mean(covered) == pytest.approx(0.95, abs=0.03)
    assert np.mean(below_limit) >= 0.92

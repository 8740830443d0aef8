import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import norm
from sklearn.metrics import roc_auc_score
from xgboost import XGBClassifier

import hepnb
from hepnb.detectors.deap.geometry import PMT_POSITIONS
from hepnb.methods import boosting
from hepnb.methods.networks import fit_network
from hepnb.methods.stacking import stack
from hepnb.methods.training import Training
from hepnb.models.encoding import SphericalMoments
from hepnb.models.store import Model

LEARNERS = {
    "boosted": lambda training: boosting.fit_boosted(training, {"max_depth": 3}),
    "forest": boosting.fit_forest,
    "network": lambda training: fit_network(training, effort=0.25),
}


@pytest.fixture(scope="module")
def training_of(load):
    def make(table, **values):
        loader, train, test = load(table, **values)
        return Training.of(train, loader.features, seed=0, most_folds=2), test

    return make


@pytest.mark.parametrize("learner", LEARNERS)
def test_learners_approach_the_best_possible_auc(training_of, gaussians, learner):
    training, test = training_of(gaussians(8000))
    score = LEARNERS[learner](training).model.log_odds(test.table)
    assert roc_auc_score(test.y, score) == pytest.approx(norm.cdf(1.5 / np.sqrt(2)), abs=0.025)


@pytest.mark.parametrize("scale", [1e-30, 1e30])
def test_the_scale_of_the_weights_changes_no_score(training_of, gaussians, scale):
    table = gaussians().assign(w=lambda t: 1 + t.index % 5)
    scores = []
    for factor in (1, scale):
        training, test = training_of(table.assign(w=table.w * factor), weight="w")
        scores.append(LEARNERS["boosted"](training).model.log_odds(test.table))
    np.testing.assert_allclose(*scores, atol=1e-5)


def test_subtracted_events_are_not_learned(training_of, gaussians):
    """The signal sample holds a bump at a = -2, which negative weights take out again."""
    rng = np.random.default_rng(1)
    bump = pd.DataFrame({"a": rng.normal(-2, 0.5, 4000), "b": rng.normal(size=4000), "y": 1})
    table = pd.concat([gaussians(8000).assign(w=1), bump.assign(w=np.tile([1, -1], 2000))])
    at_the_bump, log_odds = pd.DataFrame({"a": -2, "b": np.linspace(-1, 1, 20)}), []
    for weight in (table.w, table.w.abs()):
        training, _ = training_of(table.assign(w=weight), weight="w")
        log_odds.append(LEARNERS["boosted"](training).model.log_odds(at_the_bump).mean())
    assert log_odds[0] < -0.5
    assert log_odds[1] > 1.5


def test_the_grid_search_scores_with_weights(training_of, gaussians):
    training, _ = training_of(gaussians().assign(w=lambda t: np.exp(t.a * (1 - t.y))), weight="w")
    model = XGBClassifier(n_estimators=10, max_depth=2)
    _, (stage,) = boosting.staged_grid_search(model, [{"gamma": [0]}], training)
    x, y, w, by_hand = training.x, training.y, training.w, []
    for fit, valid in training.folds:
        score = model.fit(x[fit], y[fit], sample_weight=w[fit]).predict_proba(x[valid])[:, 1]
        by_hand.append(roc_auc_score(y[valid], score, sample_weight=w[valid]))
    assert stage.auc[0] == pytest.approx(np.mean(by_hand))


def test_a_saved_stack_gives_the_same_scores(training_of, gaussians, tmp_path):
    table = gaussians().rename(columns={"a": "pt[0]", "b": "dE/dx"})
    table.loc[::5, "dE/dx"] = table.loc[::10, "pt[0]"] = -999
    training, test = training_of(table, missing=[-999])
    fitted = stack([learn(training) for learn in LEARNERS.values()], training)
    for name, content in Model("stack", fitted.model, [-999.0], {"signal": 0.5}).files().items():
        (tmp_path / name).write_bytes(content)
    model = hepnb.load_model(tmp_path)
    scored = model.predict_proba(table.loc[test.table.index, ["y", "dE/dx", "pt[0]"]])
    assert scored.index.equals(test.table.index)
    np.testing.assert_allclose(scored.signal, expit(fitted.model.log_odds(test.table)), atol=1e-6)
    np.testing.assert_allclose(scored.sum(axis=1), 1)
    with pytest.raises(hepnb.InputError, match="dE/dx"):
        model.predict_proba(table[["pt[0]"]])
    (tmp_path / "part_0.ubj").write_bytes(b"{")
    with pytest.raises(hepnb.InputError, match="damaged"):
        hepnb.load_model(tmp_path)


def test_moments_ignore_brightness_clock_and_azimuth():
    rng = np.random.default_rng(0)
    charges, times = ([f"{kind}{i}" for i in range(255)] for kind in "qt")
    table = pd.DataFrame(rng.exponential(size=(50, 510)), columns=charges + times)
    turn = np.array([[0.6, -0.8, 0], [0.8, 0.6, 0], [0, 0, 1]])
    moved = pd.concat([3 * table[charges], table[times] + 10], axis=1)
    before = SphericalMoments.fit(table, charges, times, PMT_POSITIONS)(table)
    after = SphericalMoments.fit(moved, charges, times, PMT_POSITIONS @ turn)(moved)
    np.testing.assert_allclose(before, after, atol=2e-3)


def test_dealing_uses_every_row_and_validates_on_none_that_was_fitted(training_of, gaussians):
    table = gaussians(30_000)
    training, test = training_of(table[(table.y == 1) | (np.arange(len(table)) % 31 == 0)])
    dealt = Training.dealt(training.sample, training.features, seed=0)
    uses = np.zeros(len(dealt.y))
    for fit, weight, valid in dealt.weighted_folds():
        uses[fit] += 1
        assert not np.intersect1d(fit, valid).size
        np.testing.assert_allclose(*np.bincount(dealt.y[fit], weight), rtol=1e-4)
    np.testing.assert_array_equal(uses, np.where(dealt.y == 1, 1, 4))
    score = boosting.fit_boosted(dealt, {"max_depth": 3}).model.log_odds(test.table)
    assert roc_auc_score(test.y, score) == pytest.approx(norm.cdf(1.5 / np.sqrt(2)), abs=0.04)

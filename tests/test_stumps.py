import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.ensemble import AdaBoostClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from hepnb import StumpBoostClassifier


@parametrize_with_checks([StumpBoostClassifier()])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@given(st.integers(0, 999), st.integers(2, 4), st.sampled_from([1.0, 0.3]))
def test_equals_scikit_learn_where_no_bin_holds_two_values(seed, classes, rate):
    rng = np.random.default_rng(seed)
    y, weight = np.arange(400) % classes, rng.exponential(size=400)
    x = rng.normal(y[:, None] * [0.5, -1, 0], 1.5).round(1)
    settings = {"n_estimators": 25, "learning_rate": rate}
    ours, theirs = (
        k(**settings).fit(x, y, weight) for k in (StumpBoostClassifier, AdaBoostClassifier)
    )
    np.testing.assert_allclose(ours.estimator_weights_, theirs.estimator_weights_, atol=1e-7)
    np.testing.assert_allclose(ours.predict_proba(x), theirs.predict_proba(x), atol=1e-7)


def test_many_rounds_on_fine_features_stay_with_scikit_learn():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(12_000, 4))
    y = (x**2).sum(axis=1) + rng.normal(size=len(x)) > 3.5
    ours, theirs = (
        kind(n_estimators=300).fit(x[:3000], y[:3000]).score(x[3000:], y[3000:])
        for kind in (StumpBoostClassifier, AdaBoostClassifier)
    )
    assert ours == pytest.approx(theirs, abs=0.01)


def test_a_gap_can_be_the_signal_and_constants_give_the_majority():
    y = np.arange(90) % 3 == 0
    x = np.where(y, np.nan, np.arange(90.0))[:, None]
    assert (StumpBoostClassifier().fit(x, y).predict(x) == y).all()
    assert not StumpBoostClassifier().fit(np.ones((90, 2)), y).predict(np.ones((3, 2))).any()

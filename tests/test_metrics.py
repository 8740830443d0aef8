import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics

from hepnb.evaluate.comparison import Comparison
from hepnb.evaluate.intervals import efficiency
from hepnb.evaluate.roc import Curve, threshold_at_rejection


def compared(y, weight=None, group=None, **scores):
    weight = np.ones(len(y)) if weight is None else weight
    comparison = Comparison(y, weight, np.arange(len(y)) if group is None else group, 0)
    for name, score in scores.items():
        comparison.add(name, score)
    return comparison


@given(st.integers(0, 10_000), st.sampled_from([0, 1, 6]))
def test_weighted_metrics_equal_scikit_learn(seed, decimals):
    rng = np.random.default_rng(seed)
    y, weight = np.arange(200) % 2, rng.exponential(size=200)
    score = rng.normal(y - 0.5).round(decimals)
    curve = Curve.of(y, score, weight)
    assert curve.auc() == pytest.approx(metrics.roc_auc_score(y, score, sample_weight=weight))
    for name, value in curve.confusion_metrics(0).items():
        theirs = getattr(metrics, f"{name}_score")(y, score >= 0, sample_weight=weight)
        assert value == pytest.approx(theirs)
    passed = score >= threshold_at_rejection(y, score, weight, 0.9)
    assert np.average(passed[y == 0], weights=weight[y == 0]) <= 0.1


def test_negative_weights_cancel_their_events():
    rng = np.random.default_rng(0)
    y = np.arange(400) % 2
    score, extra = rng.normal(y), rng.normal(3, size=50)
    signed = np.r_[np.ones(450), -np.ones(50)]
    curve = Curve.of(np.r_[y, np.zeros(100)], np.r_[score, extra, extra], signed)
    assert curve.auc() == pytest.approx(metrics.roc_auc_score(y, score))


def test_efficiency_is_clopper_pearson_and_a_limit_at_zero():
    exact = stats.binomtest(7, 50).proportion_ci()
    ours = efficiency(np.arange(50) < 7)
    assert (ours.low, ours.high) == pytest.approx(exact)
    none = efficiency(np.zeros(1000, bool))
    assert (none.limit, none.value) == ("upper", pytest.approx(1 - 0.025 ** (1 / 1000)))
    copied = efficiency(np.repeat(np.arange(50) < 7, 4), group=np.repeat(np.arange(50), 4))
    assert (copied.low, copied.high) == pytest.approx(exact)


def test_intervals_cover_the_closed_forms():
    """Unit Gaussians 2 and 2.5 apart, with uneven weights."""
    rng, y = np.random.default_rng(1), np.arange(2000) % 2
    cut = stats.norm.ppf(0.9)
    truth = [stats.norm.cdf(2 / np.sqrt(2)), stats.norm.sf(cut - 2), 0.1 / stats.norm.sf(cut + 0.5)]
    covered = []
    for _ in range(100):
        noise = rng.normal(size=len(y))
        c = compared(y, rng.uniform(0.2, 2, len(y)), old=noise + 2 * y, new=noise + 2.5 * y)
        found = [c.metrics["old"]["auc"], c.acceptance("old", 0.9), c.gain("new", "old", 0.9)]
        covered.append([e.low <= value <= e.high for e, value in zip(found, truth, strict=True)])
    assert (np.mean(covered, axis=0) >= 0.88).all()


def test_small_samples_give_limits():
    rng, y = np.random.default_rng(0), np.arange(1000) % 2
    c = compared(y, weak=rng.normal(2 * y), perfect=y.astype(float))
    limit = c.acceptance("weak", 0.999)
    assert limit.limit == "upper"
    assert stats.norm.sf(stats.norm.ppf(0.999) - 2) < limit.value < 1
    assert c.gain("perfect", "weak", 0.9).limit == "lower"

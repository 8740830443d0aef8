"""Choices must not change when the inputs change in their last digits."""

import numpy as np
import pandas as pd
import pytest

from hepnb.data.splits import validation_folds
from hepnb.evaluate import folds, peaks
from hepnb.evaluate.decisions import BayesRule
from hepnb.evaluate.resampling import Resampler
from hepnb.evaluate.roc import threshold_at_acceptance, threshold_at_rejection
from hepnb.evaluate.species import best_f1
from hepnb.methods import boxes, selectors
from hepnb.methods.separation import Separation
from hepnb.ties import compute_midpoint_threshold, find_best_index, rank_descending


def perturb(values, seed):
    return values * (1 + 1e-15 * np.random.default_rng(seed).normal(size=np.shape(values)))


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([1, 3, 3 + 1e-12, 2], [1, 2, 3, 0]),
        ([1, 3, 3 + 1e-6, 2], [2, 1, 3, 0]),
        ([-2 - 1e-12, -2, -5], [0, 1, 2]),
        ([np.nan, 0, np.inf, np.inf], [2, 3, 1, 0]),
        ([np.nan, np.nan], [0, 1]),
    ],
)
def test_rank_descending_and_find_best_index_prefer_first_of_tied_values(values, expected):
    assert rank_descending(values).tolist() == expected
    assert find_best_index(values) == expected[0]


@pytest.mark.parametrize(
    ("passing", "failing"),
    [(1, 0), (np.inf, 5), (5, -np.inf), (np.inf, -np.inf), (np.nextafter(1, 2), 1)],
)
def test_compute_midpoint_threshold_is_finite_and_separates_scores(passing, failing):
    threshold = compute_midpoint_threshold(passing, failing)
    assert np.isfinite(threshold)
    assert failing < threshold <= passing


@pytest.mark.parametrize("target", [0.0, 0.5, 0.99, 1.0])
def test_thresholds_pass_same_tied_rows_after_float32_rounding(target):
    rng = np.random.default_rng(0)
    y = np.arange(70_000) % 2
    score = 0.7 * rng.poisson(3 + 4 * y) - 3.1
    weight = np.ones(len(y))
    peak = peaks.Peak(np.zeros(len(y)), y == 1, Resampler(y, weight, np.arange(len(y)), 0))
    thresholds = [
        threshold_at_rejection(y, score, weight, target),
        threshold_at_acceptance(y, score, weight, target),
        peak.threshold_matching(score, rng.random(len(y)) < target),
        best_f1(y == 1, score, weight)[0],
    ]
    for threshold in thresholds:
        assert np.isfinite(threshold)
        for direction in (-np.inf, np.inf):
            rounded = np.nextafter(score.astype(np.float32), np.float32(direction))
            np.testing.assert_array_equal(rounded >= np.float32(threshold), score >= threshold)
    assert np.mean(score[y == 0] < thresholds[0]) >= target
    assert np.mean(score[y == 1] >= thresholds[1]) >= target


@pytest.fixture(scope="module")
def duplicated_columns():
    rng = np.random.default_rng(0)
    y = np.arange(2000) % 2
    u, noise = rng.normal(size=(2, len(y)))
    shifted = rng.normal(y)
    v = 0.6 * rng.normal(size=len(y)) + 0.8 * (2 * y - 1) * u
    columns = {"u": u, "v": v, "shifted": shifted, "copy": shifted, "noise": noise}
    return pd.DataFrame(columns), y


def test_separation_rankings_ignore_rounding(duplicated_columns):
    table, y = duplicated_columns
    for seed in range(8):
        separation = Separation(perturb(table, seed), y, perturb(np.ones(len(y)), seed))
        strength = separation.single()["Kolmogorov-Smirnov"]
        assert list(strength.index[:2]) == ["shifted", "copy"]
        assert separation.best_pair_order(strength)[:3] == ["u", "v", "shifted"]
        assert separation.backward_elimination().index[-1] == "copy"


def test_selectors_ignore_rounding(duplicated_columns):
    table, y = duplicated_columns
    weight = np.ones(len(y))
    parts = validation_folds(y, np.arange(len(y)), 0)
    selections = set()
    for seed in range(8):
        x = perturb(table.to_numpy(), seed)
        assert selectors.top(selectors.correlations(x, y, weight), 1).tolist() == [2]
        selections.add(tuple(selectors.linear_rfecv(x, y, weight, parts)))
    assert len(selections) == 1


def test_optimise_box_ignores_rounding(duplicated_columns):
    table, y = duplicated_columns
    expected = boxes.optimise_box(table, y == 1, np.ones(len(y)))
    for seed in range(4):
        box = boxes.optimise_box(table, y == 1, perturb(np.ones(len(y)), seed))
        pd.testing.assert_frame_equal(box, expected)


def test_best_f1_prefers_tightest_of_tied_thresholds():
    is_species = np.array([True, False, False, True])
    for seed in range(8):
        assert best_f1(is_species, np.arange(4.0)[::-1], perturb(np.ones(4), seed))[0] == 2.5


def test_decide_prefers_first_of_tied_classes():
    rule = BayesRule(np.full(3, 1 / 3), 1 - np.eye(3))
    assert not rule.decide(perturb(np.full((50, 3), 1 / 3), 0)).any()


def test_p_values_treat_rounding_as_no_difference():
    score = np.linspace(0.8, 0.9, 10)
    scores = pd.DataFrame({"a": score, "b": score * (1 + 1e-14)})
    assert folds.p_values(scores, corrected=True).loc["a", "b"] == 1

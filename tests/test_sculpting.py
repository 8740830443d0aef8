"""The sculpting check, and the decorrelation of the saved model."""

import json

import numpy as np
import onnxruntime as ort
import pandas as pd
import pytest
import resonances
from reviews import generate_events, get_check, save_results, train_and_review
from scipy.stats import norm

import hepnb
from hepnb.analysis.review import select_reviewed_class
from hepnb.data.chapters import BayesParameters
from hepnb.data.sample import Sample
from hepnb.evaluate.sculpting import (
    Resonance,
    check_sculpting,
    find_background_classes,
    find_resonance,
    measure_bump,
)

UNIT_PEAK = Resonance(0, 1)


def check_uniform_background(row_count, compute_shift, seed=0, fraction=0.01, min_distance=0):
    rng = np.random.default_rng(seed)
    mass = rng.uniform(-12, 12, row_count)
    mass = mass[np.abs(mass) >= min_distance]
    score = rng.normal(compute_shift(mass))
    passed = score > np.quantile(score, 1 - fraction)
    return check_sculpting(mass, passed, np.ones(len(mass)), np.arange(len(mass)), UNIT_PEAK, "m")


def test_check_sculpting_warns_on_bump_of_peak_width():
    check = check_uniform_background(400_000, lambda mass: 0.5 * np.exp(-(mass**2) / 2))
    cut = norm.isf(0.008)
    assert check.status == "warn"
    assert check.value == pytest.approx(norm.sf(cut - 0.5) / norm.sf(cut) - 1, rel=0.15)


@pytest.mark.parametrize(
    "compute_shift",
    [
        lambda mass: -0.3 * np.exp(-(mass**2) / 2),
        lambda mass: 0.3 * np.exp(-((mass - 7) ** 2) / 2),
        lambda mass: 0.03 * mass,
    ],
    ids=["dip", "bump elsewhere", "slope"],
)
def test_check_sculpting_warns_on_other_shapes(compute_shift):
    assert check_uniform_background(400_000, compute_shift).status == "warn"


def test_check_sculpting_detects_bump_of_stated_sensitivity():
    sensitivity = check_uniform_background(100_000, np.zeros_like).sensitivity
    cut = norm.isf(0.01)

    def compute_shift(mass):
        return cut - norm.isf(0.01 * (1 + sensitivity * np.exp(-(mass**2) / 2)))

    checks = [check_uniform_background(100_000, compute_shift, seed) for seed in range(40)]
    assert np.mean([check.status == "warn" for check in checks]) >= 0.75


def test_check_sculpting_passes_only_with_power_and_background_under_peak():
    assert check_uniform_background(400_000, np.zeros_like).status == "pass"
    assert check_uniform_background(3000, np.zeros_like).status == "not run"
    sidebands = check_uniform_background(400_000, np.zeros_like, min_distance=2)
    assert sidebands.status == "not run"
    assert "no background lies under the peak" in sidebands.meaning


def test_measure_bump_has_unit_significance_with_weights_and_groups():
    rng = np.random.default_rng(0)
    significances = []
    for _ in range(300):
        mass = np.repeat(rng.uniform(-12, 12, 3000), 3)
        passed = np.repeat(rng.random(3000) < 0.2, 3)
        weight = rng.normal(1, 0.7, len(mass))
        bump = measure_bump(mass, passed, weight, np.arange(len(mass)) // 3, UNIT_PEAK)
        significances.append(bump.significance)
    assert (np.mean(significances), np.std(significances)) == pytest.approx((0, 1), abs=0.15)


def test_find_resonance_gives_width_of_one_peak_among_two():
    rng = np.random.default_rng(0)
    values = np.concatenate([rng.normal(5, 0.1, 9000), rng.normal(8, 0.1, 1000)])
    resonance = find_resonance(values, np.ones(len(values)), rng.uniform(0, 10, 100))
    assert (resonance.centre, resonance.width) == pytest.approx((5, 0.11), abs=0.015)


@pytest.fixture(scope="module")
def fresh_background():
    return resonances.generate_candidates(1_000_000, False, seed=99)


@pytest.mark.parametrize("sidebands", [False, True])
def test_saved_model_is_flat_under_narrow_resonance(tmp_path, fresh_background, sidebands):
    table = resonances.generate_training_table(40_000, sidebands=sidebands)
    run, review = train_and_review(tmp_path, table, sculpting="mass", rejection=0.95)
    save_results(run, review)
    model = hepnb.load_model(tmp_path).compiled()
    passed = model.predict_proba(fresh_background).signal.to_numpy() >= model.threshold
    for outer_widths in (10, 100):
        ratio = resonances.compute_peak_ratio(fresh_background.mass, passed, outer_widths)
        assert ratio == pytest.approx(1, abs=0.15)
    assert passed.mean() == pytest.approx(0.05, rel=0.15)
    assert review.subject.working_point["acceptance"].value > 0.4
    checks = json.loads((tmp_path / "results.json").read_text())["checks"]
    assert checks["ONNX export"]["status"] == "pass"
    assert checks["sculpting"]["status"] != ("pass" if sidebands else "warn")
    rows = fresh_background[:20_000].astype(np.float32)
    session = ort.InferenceSession(tmp_path / "model/flat/model.onnx")
    (passes,) = session.run(
        ["passes_cut"], {name: rows[name].to_numpy() for name in model.features}
    )
    assert np.sum(passes[:, 1] != passed[:20_000]) <= 2


def test_model_without_sculpting_column_makes_fake_peak(tmp_path, fresh_background):
    table = resonances.generate_training_table(20_000)
    model = train_and_review(tmp_path, table, spectators=["mass"])[1].model
    rows = fresh_background[:200_000]
    passed = model.predict_proba(rows).signal.to_numpy() >= model.threshold
    assert resonances.compute_peak_ratio(rows.mass, passed) > 2


def test_label_mass_is_preserved_where_background_brackets_signal(tmp_path):
    table = resonances.generate_training_table(6000)
    review = train_and_review(tmp_path, table, mass="mass", spectators=["mass"])[1]
    assert "decorrelated" in review.model.method


def test_copies_of_mass_are_dropped(tmp_path):
    table = resonances.generate_training_table(6000, sidebands=True)
    smeared = table.mass + np.random.default_rng(0).normal(size=len(table))
    table = table.assign(smeared=smeared, distance=abs(smeared - resonances.PEAK_MASS))
    review = train_and_review(tmp_path, table, sculpting="mass")[1]
    assert not {"smeared", "distance"} & set(review.model.features)


def test_single_sideband_stops_and_names_proxies(tmp_path):
    table = resonances.generate_training_table(8000).query("y == 1 or mass > 96")
    with pytest.raises(hepnb.InputError, match=r"The features pt\d.* predict 'mass'"):
        train_and_review(tmp_path, table, sculpting="mass")
    parameters = {"sculpting": "mass", "features": ["isolation", "vertex"]}
    review = train_and_review(tmp_path, table, **parameters)[1]
    assert review.model.features == ["isolation", "vertex"]
    assert get_check(review, "sculpting").status == "not run"


@pytest.mark.parametrize("role", ["sculpting", "mass"])
def test_weak_trend_in_distant_sideband_stops(tmp_path, role):
    rng = np.random.default_rng(0)
    y = np.arange(20_000) % 2
    mass = np.where(y, rng.normal(125, 2, len(y)), rng.uniform(140, 146, len(y)))
    table = pd.DataFrame({"pt": rng.normal(mass, 7), "b": rng.normal(y), "mass": mass, "y": y})
    with pytest.raises(hepnb.InputError, match="The features pt predict 'mass'"):
        train_and_review(tmp_path, table, spectators=["mass"], **{role: "mass"})


def test_feature_that_varies_only_between_sidebands_stops(tmp_path):
    table = resonances.generate_training_table(3000, sidebands=True)
    pulls = (table.mass - resonances.PEAK_MASS) / resonances.PEAK_WIDTH
    table["fit_probability"] = (2 * norm.sf(abs(pulls))).round(3)
    parameters = {"sculpting": "mass", "features": ["isolation", "fit_probability"]}
    with pytest.raises(hepnb.InputError, match="The features fit_probability vary"):
        train_and_review(tmp_path, table, **parameters)


@pytest.mark.parametrize(
    ("classes", "values", "expected"),
    [
        (["qcd", "higgs"], {"sculpting": "mass"}, "higgs"),
        (["qcd", "higgs"], {}, "qcd"),
        (["background", "signal"], {}, "signal"),
    ],
)
def test_select_reviewed_class_prefers_signal_and_peak(classes, values, expected):
    table = resonances.generate_training_table(500)
    rows = Sample(table, table.y.to_numpy(), np.ones(len(table)), np.arange(len(table)))
    parameters = BayesParameters.checked({"output": "unused"} | values)
    assert select_reviewed_class(parameters, rows, classes, classes) == expected


def test_find_background_classes_keeps_steeply_falling_class():
    rng = np.random.default_rng(0)
    y = np.arange(4000) % 4
    by_class = [rng.normal(125, 2, 4000), rng.normal(125, 3, 4000)]
    mass = np.choose(y, [*by_class, *(90 + rng.exponential([[20], [200]], (2, 4000)))])
    rows = Sample(pd.DataFrame({"mass": mass}), y, np.ones(len(y)), np.arange(len(y)))
    assert find_background_classes(rows, mass, ["ggH", "VBF", "DY", "ttbar"], ["ggH"]) == [2, 3]


def test_broad_correlation_is_flattened(tmp_path):
    def generate_correlated(seed):
        table = generate_events(40_000, seed)
        return table.assign(a=table.a + 2 * table.mass)

    parameters = {"features": ["a", "b"], "sculpting": "mass", "rejection": 0.9}
    review = train_and_review(tmp_path, generate_correlated(0), **parameters)[1]
    background = generate_correlated(1).query("y == 0")
    passed = review.model.predict_proba(background).signal >= review.model.threshold
    np.testing.assert_allclose(passed.groupby(pd.qcut(background.mass, 4)).mean(), 0.1, rtol=0.2)
    assert get_check(review, "sculpting").status == "pass"


@pytest.mark.parametrize("signal_classes", [None, ["prompt", "non-prompt"]])
def test_second_real_decay_is_not_background(tmp_path, signal_classes):
    rng = np.random.default_rng(0)
    y = rng.choice(3, 60_000, p=[0.7, 0.15, 0.15])
    mass = np.where(y > 0, rng.normal(1.87, 0.01, len(y)), rng.uniform(1.75, 2, len(y)))
    names = np.array(["combinatorial", "non-prompt", "prompt"])
    table = pd.DataFrame({"a": rng.normal(2.0 * (y > 0)), "b": rng.normal(y == 1), "mass": mass})
    parameters = {"sculpting": "mass", "signal_classes": signal_classes, "rejection": 0.8}
    review = train_and_review(tmp_path, table.assign(y=names[y]), target="prompt", **parameters)[1]
    assert review.model.method == "BDT"
    assert get_check(review, "sculpting").status == "pass"

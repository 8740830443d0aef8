"""Each step of the review, on a case that it must flag and on one that it must not."""

import json
from dataclasses import replace

import numpy as np
import onnxruntime as ort
import pandas as pd
import pytest
from reviews import generate_events, get_check, save_results, train_and_review
from scipy.stats import norm
from sklearn.metrics import roc_auc_score
from xgboost import XGBClassifier

import hepnb
from hepnb.analysis.review import STEPS, Review
from hepnb.methods.training import Fitted
from hepnb.models import export
from hepnb.models.scorers import Trees

EVENTS = generate_events()
CONTROL = generate_events(seed=1).query("y == 1")
COMMON_PARAMETERS = {"features": ["a", "b"], "weight": "w", "rejection": 0.8}
PASSING_PARAMETERS = {
    "cuts": ["a > 0 && b > 0"],
    "binning": "mass",
    "sculpting": "mass",
    "control": CONTROL,
    "variations": {"again": generate_events(11_000, seed=2)},
    "weight_variations": ["w_*"],
    "event": "event",
}


def fit_deep_trees(training):
    fit, _ = training.folds[0]
    model = XGBClassifier(n_estimators=100, max_depth=12).fit(training.x[fit], training.y[fit])
    trees = Trees(model.get_booster(), training.features)
    return Fitted(trees, trees.log_odds_of(training.x[training.validated]))


WARNING_CASES = {
    "working point": (generate_events(1500), {"rejection": 0.999}),
    "overtraining": (EVENTS, {"fit": fit_deep_trees}),
    "label giveaway": (EVENTS.assign(b=EVENTS.y + EVENTS.b / 100), {}),
    "duplicates": (
        pd.concat([EVENTS, EVENTS.assign(event=EVENTS.event + 1)]),
        {"test": "event % 2 == 0"},
    ),
    "weights": (EVENTS.assign(w=np.exp(2.5 * EVENTS.b)), {}),
    "importance": (generate_events(1500, shift=0), {}),
    "placeholders": (EVENTS.assign(b=EVENTS.b.mask(EVENTS.event % 9 == 0, -50)), {}),
    "better than the cuts": (EVENTS, {"cuts": ["a > 0.75"]}),
    "even efficiency": (
        EVENTS.assign(a=EVENTS.a - 1.5 * EVENTS.y * (EVENTS.mass < 1.2)),
        {"binning": "mass"},
    ),
    "control": (EVENTS, {"control": CONTROL.assign(a=CONTROL.a - 0.5)}),
    "systematics": (
        EVENTS,
        {"variations": {"weaker": generate_events(11_000, seed=2, shift=0.7)}, "group": "event"},
    ),
    "out of fold": (
        EVENTS.assign(a=EVENTS.a - EVENTS.y * (EVENTS.event % 3 == 0)),
        {"event": "event"},
    ),
}


def review_table(output_directory, table, **parameters):
    return train_and_review(output_directory, table, **COMMON_PARAMETERS | parameters)


@pytest.fixture(scope="module")
def saved_review(tmp_path_factory):
    table = EVENTS.assign(w_up=1 + EVENTS.b.abs() / 10)
    run, review = review_table(tmp_path_factory.mktemp("sound"), table, **PASSING_PARAMETERS)
    save_results(run, review)
    return review


@pytest.mark.parametrize("step", STEPS)
def test_step_passes_sound_analysis(saved_review, step):
    assert get_check(saved_review, step).status == "pass"


@pytest.mark.parametrize("step", WARNING_CASES)
def test_step_warns_on_injected_fault(tmp_path, step):
    table, parameters = WARNING_CASES[step]
    _, review = review_table(tmp_path, table, **parameters)
    assert get_check(review, step).status == "warn"


def test_step_without_input_is_not_run(tmp_path):
    _, review = review_table(tmp_path, EVENTS)
    for step in ("control", "sculpting", "out of fold", "systematics"):
        assert get_check(review, step).status == "not run"


def test_statistical_steps_do_not_pass_on_few_rows(tmp_path):
    table = generate_events(200).assign(w_up=1.1)
    parameters = PASSING_PARAMETERS | {"control": CONTROL[:30], "variations": None}
    _, review = review_table(tmp_path, table, **parameters)
    steps = ["overtraining", "even efficiency", "sculpting", "control", "systematics"]
    for step in [*steps, "out of fold"]:
        assert get_check(review, step).status != "pass", step


def test_reweighting_reduces_ks_distance_and_warns_without_overlap(tmp_path):
    _, review = review_table(tmp_path, EVENTS, control=CONTROL.assign(a=CONTROL.a - 0.5))
    findings = review.get_findings("control")
    distances = findings.evidence[1].frame
    assert distances.reweighted.max() < distances.simulation.max() / 3
    assert findings.checks["reweighting"].status == "pass"
    _, review = review_table(tmp_path, EVENTS, control=CONTROL.assign(a=CONTROL.a - 2.5))
    assert review.get_findings("control").checks["reweighting"].status == "warn"


def test_weight_variation_wildcard_uses_each_matching_column(saved_review):
    table = saved_review.get_findings("systematics").evidence[0].frame
    assert list(table.index) == ["nominal", "again", "w_up"]


def test_reordered_variation_gives_no_shift(tmp_path):
    variation = EVENTS.sample(frac=1, random_state=0)
    parameters = {"variations": {"reordered": variation}, "event": "event"}
    _, review = review_table(tmp_path, EVENTS, fit=fit_deep_trees, **parameters)
    assert get_check(review, "systematics").value == pytest.approx(1)


def test_export_mismatch_warns_and_writes_no_file(tmp_path, monkeypatch):
    _, review = review_table(tmp_path, EVENTS)
    other = review.subject.refit(review.subject.train[np.arange(500)])
    to_onnx = export.to_onnx
    monkeypatch.setattr(export, "to_onnx", lambda model: to_onnx(replace(model, scorer=other)))
    assert get_check(review, "ONNX export").status == "warn"
    assert not review.get_findings("ONNX export").files


@pytest.mark.parametrize("merit", ["significance", "punzi", "rejection"])
def test_cut_reaches_closed_form_merit(tmp_path, merit):
    parameters = {"merit": merit, "yields": [100, 1000], "rejection": 0.9}
    _, review = review_table(tmp_path, generate_events(60_000), **parameters)
    compute_merit = {
        "significance": lambda s, b: 100 * s / np.sqrt(100 * s + 1000 * b),
        "punzi": lambda s, b: s / (1.5 + np.sqrt(1000 * b)),
        "rejection": lambda s, b: 1 - abs(b - 0.1),
    }[merit]
    point = review.subject.working_point
    actual = compute_merit(point["acceptance"].value, 1 - point["rejection"].value)
    cuts = np.linspace(-1, 4, 500)
    expected = compute_merit(norm.sf(cuts - 1.5), norm.sf(cuts)).max()
    assert actual == pytest.approx(expected, rel=0.01 if merit == "rejection" else 0.05)


@pytest.mark.parametrize("merit", ["significance", "rejection"])
def test_tied_scores_pass_same_rows_in_report_onnx_and_score_files(tmp_path, merit):
    y = np.arange(70_000) % 2
    table = pd.DataFrame({"hits": np.random.default_rng(0).poisson(3 + 4 * y), "y": y})
    run, review = train_and_review(tmp_path / "out", table, merit=merit)
    save_results(run, review)
    inputs = review.subject.test.table[["hits"]]
    inputs.to_parquet(tmp_path / "test.parquet")
    hepnb.score_files(tmp_path / "out", tmp_path / "test.parquet", tmp_path / "scored.parquet")
    scored = pd.read_parquet(tmp_path / "scored.parquet")
    np.testing.assert_array_equal(scored.passes_signal, review.subject.passed)
    session = ort.InferenceSession(tmp_path / "out/model/model.onnx")
    (passes,) = session.run(["passes_cut"], {"hits": inputs.hits.to_numpy("f")})
    np.testing.assert_array_equal(passes[:, 1], review.subject.passed)
    reported = pd.read_csv(tmp_path / "out/tables/working_point.csv").rejection[0]
    assert reported == pytest.approx(1 - passes[review.subject.test.y == 0, 1].mean())


def test_detected_placeholders_apply_in_saved_model_and_onnx(tmp_path):
    table = EVENTS.assign(a=EVENTS.a.mask((EVENTS.event % 5 == 0) & (EVENTS.y == 1), -999))
    save_results(*review_table(tmp_path, table))
    inputs = pd.DataFrame({"a": [np.nan, -999, -3.4e38, -3], "b": 0}, dtype=np.float32)
    native = hepnb.load_model(tmp_path).predict_proba(inputs).signal
    session = ort.InferenceSession(tmp_path / "model/model.onnx")
    exported = session.run(None, {name: inputs[name].to_numpy() for name in inputs})[0][:, 1]
    np.testing.assert_allclose(native[:3], native[0])
    assert native[0] > 0.9 > 0.1 > native[3]
    np.testing.assert_allclose(exported, native, atol=1e-5)


def test_second_review_of_one_run_replaces_every_saved_finding(tmp_path):
    run, first = review_table(tmp_path, EVENTS)
    save_results(run, first)
    candidate = first.subject.candidate
    scorer = first.subject.refit(first.subject.train[np.arange(300)])
    candidate = replace(candidate, model=replace(candidate.model, scorer=scorer))
    second = Review(replace(first.subject, candidate=candidate))
    with pytest.raises(hepnb.InputError, match="from an earlier training"):
        save_results(run, second, scored_model=first.model)
    save_results(run, second)
    inputs = EVENTS[["a", "b"]].astype(np.float32)
    session = ort.InferenceSession(tmp_path / "model/model.onnx")
    exported = session.run(None, {name: inputs[name].to_numpy() for name in inputs})[0]
    np.testing.assert_allclose(
        exported, hepnb.load_model(tmp_path).predict_proba(inputs), atol=1e-5
    )
    assert np.abs(exported - first.model.predict_proba(inputs)).max(axis=None) > 0.1
    checks = json.loads((tmp_path / "results.json").read_text())["checks"]
    assert checks["working point"]["value"] == get_check(second, "working point").value


def test_report_embeds_figures_and_escapes_text(saved_review):
    output = saved_review.subject.parameters.output
    page = (output / "report.html").read_text()
    assert page.count('src="data:image/png') == page.count("src=") >= len(STEPS) - 2
    assert "<b>none" not in page
    assert set(STEPS) <= set(json.loads((output / "results.json").read_text())["checks"])


def test_out_of_fold_scores_do_not_know_random_labels(tmp_path):
    noise = generate_events(1000, shift=0)
    copies = pd.concat([noise, noise.assign(a=noise.a + 1e-4)])
    _, review = review_table(tmp_path, copies, event="event")

    def refit_deep_trees(rows):
        model = XGBClassifier(max_depth=12).fit(rows.matrix(["a", "b"]), rows.y)
        return Trees(model.get_booster(), ["a", "b"])

    review = Review(replace(review.subject, refit=refit_deep_trees))
    (tmp_path / "scores").write_bytes(
        review.get_findings("out of fold").files["out_of_fold.parquet"]
    )
    scores = pd.read_parquet(tmp_path / "scores")
    assert len(scores) == len(copies)
    assert (scores.fold == scores.event % 3).all()
    assert roc_auc_score(scores.label, scores.score) == pytest.approx(0.5, abs=0.06)

import itertools
import json

import numpy as np
import onnxruntime as ort
import pandas as pd
import pytest
import uproot
from scipy.special import softmax
from scipy.stats import ks_2samp, norm
from sklearn.utils.estimator_checks import check_estimator

import hepnb
from hepnb.data import o2
from hepnb.detectors import alice
from hepnb.methods import adaptation, pid
from hepnb.methods.attention import fit_gap_network
from hepnb.models.o2 import O2Models, o2_files

CLASSES = ["211", "-211", "other"]
DETECTORS = [["fTPCSignal"], ["fTOFSignal", "fBeta"], ["fTRDSignal", "fTRDPattern"]]


@pytest.fixture(scope="module")
def tracks():
    return hepnb.simulate("alice", 4000)


@pytest.mark.parametrize("kind", ["blocks", "features"])
def test_the_export_read_as_o2_reads_it_matches_pytorch(tracks, kind):
    table, y = tracks[o2.COLUMNS], tracks.label.map({211: 0, -211: 1}).fillna(2).to_numpy(int)
    fold = np.split(np.arange(len(y)), [3500])
    network = fit_gap_network(table, y, np.ones(len(y), np.float32), fold, kind, epochs=2)
    files = o2_files(network, CLASSES, {"211": 0.5, "-211": 0.4}, table)

    names = json.loads(files["columns_for_training.json"])["columns_for_training"]
    scaling = json.loads(files["scaling_params.json"])["data"]
    session = ort.InferenceSession(files["attention_model_0211.onnx"])
    complete = table.dropna()[:1000]
    for absent in itertools.product([False, True], repeat=3):
        hidden = sum(itertools.compress(DETECTORS, absent), [])
        for batch in (1, 7, 1000):
            rows = complete[:batch].assign(**dict.fromkeys(hidden, np.nan))
            scaled = rows.assign(**{name: (rows[name] - mean) / sd for name, mean, sd in scaling})
            feed = {session.get_inputs()[0].name: scaled[names].to_numpy(np.float32)}
            native = softmax(network.log_odds(rows), axis=1)[:, [1]]
            np.testing.assert_allclose(session.run(None, feed)[0], native, atol=1e-5, rtol=0)
    assert len(complete) == 1000

    models = O2Models(files, {211: 0.9})
    expected = softmax(network.log_odds(table), axis=1)[:, :2] >= [0.9, 0.4]
    assert (models.accepted(tracks.iloc[:, ::-1]) != expected).sum(axis=None).sum() <= 1


def test_scikit_learn_accepts_the_attention_classifier():
    # Batches differ between a weighted row and its copies.
    excused = {"check_sample_weight_equivalence_on_dense_data": "stochastic training"}
    results = check_estimator(
        hepnb.AttentionClassifier(epochs=15), expected_failed_checks=excused, on_fail=None
    )
    assert [r["check_name"] for r in results if r["status"] == "failed"] == []
    assert len(results) > 40


def test_attention_nears_the_bayes_rule_and_survives_an_empty_row():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=8000)
    x = rng.normal(y[:, None] * [1.5, 1.0], size=(len(y), 2))
    x[rng.random(x.shape) < 0.3] = np.nan
    exact = np.nansum(norm.logpdf(x, [1.5, 1.0]) - norm.logpdf(x), axis=1)
    found = hepnb.AttentionClassifier(epochs=8).fit(x, y).predict_proba(x)[:, 1]
    assert np.abs(found - 1 / (1 + np.exp(-exact))).mean() < 0.03
    np.testing.assert_allclose(found[np.isnan(x).all(axis=1)], 0.5, atol=0.06)


def test_iterated_priors_find_the_abundances():
    rng, means, shares = np.random.default_rng(0), np.array([0, 2.5, 5]), [0.8, 0.15, 0.05]
    pulls = (rng.normal(rng.choice(means, 20_000, p=shares))[:, None] - means)[..., None]
    likelihood = pid.log_likelihoods(pulls, np.ones_like(pulls))
    priors = pid.iterated_priors(likelihood, np.zeros(len(pulls), int), np.ones(len(pulls)), 1)
    np.testing.assert_allclose(priors[0], shares, atol=0.012)


def test_nsigma_adds_the_second_detector_only_above_half_a_gev():
    pulls = np.array([[[3.0, 4.0]], [[3.0, 4.0]], [[-3.0, np.nan]]])
    assert pid.nsigma_distance(pulls, np.array([0.4, 0.6, 0.6]))[:, 0].tolist() == [3, 5, 3]


def test_morphing_undoes_a_shift_without_labels():
    source, target = (alice.generate(30_000, seed, shift) for seed, shift in [(1, 0), (2, 1)])
    morphed = adaptation.morphed(
        source[o2.COLUMNS], np.ones(len(source)), target[o2.COLUMNS], "fPt"
    )
    kaons, truth = source.fPdgCode.abs() == 321, target.query("abs(fPdgCode) == 321").fTPCSignal
    before, after = (ks_2samp(t.fTPCSignal[kaons], truth).statistic for t in (source, morphed))
    assert after < before / 2


def test_the_chapter_on_o2_files_of_both_conventions(tmp_path, papermill):
    tracks = alice.generate(6000).assign(event=np.arange(6000))
    older = tracks.fillna({"fTRDPattern": 0}).fillna(-999)
    for name, rows in {"old": older[:3000], "new": tracks[3000:]}.items():
        with uproot.recreate(tmp_path / f"{name}.root") as file:
            for i in (0, 1):
                tree = file.mktree(f"DF_{i}/O2pidtracksmcml", dict(rows.dtypes))
                tree.extend(dict(rows[i::2].items()))
    given = {"data": "*.root", "label": "fPdgCode", "spectators": ["event"], "momentum": "fPt"}
    process, results = papermill("alice_pid", tmp_path, **given)
    assert process.returncode == 0, process.stderr
    assert results["features"] == o2.COLUMNS
    assert results["methods"][results["best"]]["F1 211"]["value"] > 0.95
    assert len(list(tmp_path.glob("out/model/o2/attention_model_*.onnx"))) == 6

    scores = pd.read_parquet(tmp_path / "out/scores.parquet")
    hepnb.score_files(tmp_path / "out", tmp_path / "*.root", tmp_path / "all.parquet", ["event"])
    scored = pd.read_parquet(tmp_path / "all.parquet").set_index("event").loc[scores.event]
    np.testing.assert_allclose(scored.minus_321, scores[f"{results['best']}: -321"], atol=1e-5)

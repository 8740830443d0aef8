"""The chapter on a user's files, through papermill."""

import numpy as np
import pandas as pd
import pytest
import uproot
from sklearn.metrics import roc_auc_score

import hepnb
from hepnb.evaluate.roc import Curve


@pytest.fixture(scope="module")
def analysis(tmp_path_factory, gaussians, papermill):
    folder = tmp_path_factory.mktemp("analysis")
    rng = np.random.default_rng(0)
    table = gaussians(4000).rename(columns={"a": "pt[0]", "b": "dE/dx"})
    table.loc[::9, "dE/dx"] = -999
    table["w"] = 1e-9 * rng.choice([1.0, 2.0, -0.5], len(table), p=[0.5, 0.4, 0.1])
    table["mass"], table["event"] = rng.normal(5, size=len(table)), table.index // 4
    for name, rows in table.groupby(table.pop("y").map({1: "signal", 0: "background"})):
        with uproot.recreate(folder / f"{name}.root") as file:
            file.mktree("t", dict(rows.dtypes)).extend({key: rows[key].to_numpy() for key in rows})
    data = {"signal": "signal.root", "background": "back*.root"}
    process, results = papermill(
        "deap_neck_alpha",
        folder,
        *["-p", "spectators", "[mass]", "-p", "rejection", "9e-1"],
        data=data,
        weight="w",
        group="event",
        missing=[-999],
        cuts=["`pt[0]` > 1 && mass > 3"],
        control="signal.root",
        variations={"same": data},
    )
    assert process.returncode == 0, process.stderr
    return folder, results


def test_results_follow_from_the_saved_scores(analysis):
    folder, results = analysis
    scores = pd.read_parquet(folder / "out/scores.parquet")
    assert results["features"] == ["pt[0]", "dE/dx"]
    assert set(results["provenance"]["checksums"]) == {"signal.root", "background.root"}
    assert len(scores) == results["rows"]["test"]
    assert (scores.weight < 0).any()
    for name in (results["best"], results["paper"]):
        auc = Curve.of(scores.label, scores[name], scores.weight).auc()
        assert results["methods"][name]["auc"]["value"] == pytest.approx(auc)
    assert results["methods"][results["best"]]["auc"]["value"] == pytest.approx(0.856, abs=0.04)
    assert results["checks"]["pattern"]["status"] == "not run"
    assert results["checks"]["systematics"]["value"] == pytest.approx(1)


def test_the_saved_model_gives_the_notebooks_scores(analysis):
    folder, results = analysis
    scores = pd.read_parquet(folder / "out/scores.parquet")
    events = hepnb.read_table([folder / "background.root", folder / "signal.root"])
    events = events.set_index("mass").loc[scores.mass]
    again = hepnb.load_model(folder / "out").predict_proba(events)
    np.testing.assert_allclose(again.signal, scores[results["best"]], atol=1e-6)


def test_a_misspelt_parameter_stops_the_run_and_keeps_the_result(analysis, papermill):
    folder, results = analysis
    process, after = papermill("deap_neck_alpha", folder, data="signal.root", wieght="w")
    assert process.returncode != 0
    assert "No parameter 'wieght'. Nearest: 'weight'" in process.stderr
    assert after == results


def test_random_labels_give_no_separation(tmp_path, papermill):
    rng = np.random.default_rng(0)
    noise = pd.DataFrame(rng.normal(size=(4000, 20))).add_prefix("x")
    noise["y"] = rng.random(len(noise)) < 0.25
    pd.concat([noise, noise[noise.y]]).to_csv(tmp_path / "noise.csv", index=False)
    process, results = papermill("deap_neck_alpha", tmp_path, data="noise.csv", label="y")
    assert process.returncode == 0, process.stderr
    scores = pd.read_parquet(tmp_path / "out/scores.parquet")
    for name in results["methods"]:
        assert roc_auc_score(scores.label, scores[name]) == pytest.approx(0.5, abs=0.06)

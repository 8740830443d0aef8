"""The chapter through papermill: on noise, and as the quick book ran it."""

import json

import numpy as np
import pandas as pd
import pytest
import resonances

import hepnb


def test_with_random_labels_every_selector_gives_no_separation(tmp_path, papermill):
    rng = np.random.default_rng(0)
    noise = pd.DataFrame(rng.normal(size=(4000, 30))).add_prefix("x")
    noise = noise.assign(
        constant=1, gaps=noise.x0.where(noise.x1 > 0), mass=rng.uniform(1, 6, 4000)
    )
    noise.to_parquet(tmp_path / "noise.parquet")
    process, results = papermill(
        "rich_background",
        tmp_path,
        data={"signal": "noise.parquet", "background": "noise.parquet"},
        selection={"signal": "mass < 3.5", "background": "mass > 4"},
        mass="mass",
        physics_set=["x1", "x2"],
    )
    assert process.returncode == 0, process.stderr
    assert len(results["methods"]) > 10
    for metrics in results["methods"].values():
        assert metrics["auc"]["value"] == pytest.approx(0.5, abs=0.055)
    scores = pd.read_parquet(tmp_path / "out/scores.parquet")
    again = hepnb.load_model(tmp_path / "out").predict_proba(
        noise.set_index("mass").loc[scores.mass]
    )
    np.testing.assert_allclose(again.signal, scores[results["best"]], atol=1e-6)


def test_chapter_saves_flat_model_for_narrow_resonance_in_mass(tmp_path, papermill):
    resonances.generate_training_table(8000).to_parquet(tmp_path / "pairs.parquet")
    parameters = {"data": "pairs.parquet", "label": "y", "mass": "mass", "efficiency": 0.5}
    process, results = papermill("rich_background", tmp_path, **parameters)
    assert process.returncode == 0, process.stderr
    assert pd.read_csv(tmp_path / "out/tables/leak.csv", index_col=0)["R²"]["background"] > 0.8
    assert results["checks"]["sculpting"]["status"] != "warn"
    model = hepnb.load_model(tmp_path / "out")
    background = resonances.generate_candidates(200_000, False, seed=1)
    passed = model.predict_proba(background).signal.to_numpy() >= model.threshold
    assert resonances.compute_peak_ratio(background.mass, passed) == pytest.approx(1, abs=0.15)


def test_the_default_model_keeps_the_deuterons(repository):
    output = repository / "_build/quick/results/rich_background"
    if not output.is_dir():
        pytest.skip("the quick book is not built; run `hepnb build --size quick`")
    results = json.loads((output / "results.json").read_text())
    assert "beta_rigidity" not in results["features"]
    cuts = pd.read_csv(output / "tables/cuts.csv", index_col=0)
    assert cuts.deuterons["our cut"] == pytest.approx(cuts.protons["our cut"], abs=0.025)
    assert cuts.deuterons["cut with the leak"] < cuts.protons["cut with the leak"] - 0.1
    ratio = results["methods"][results["best"]]["species ratio"]
    assert ratio["low"] < 0.0101 < ratio["high"]

"""Models and results that the first release stored must open in every later one."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import hepnb

FIXTURES = Path(__file__).parent / "format_1"
MODELS = sorted(
    path.parent.relative_to(FIXTURES).as_posix() for path in FIXTURES.rglob("model.json")
)


def read_expected(model_name, content):
    return pd.read_csv(FIXTURES / "expected" / f"{model_name.replace('/', '.')}.{content}.csv")


def test_fixtures_cover_every_stored_kind_and_encoder():
    text = "".join((FIXTURES / name / "model.json").read_text() for name in MODELS)
    kinds = {"trees", "blend", "offset", "networks", "densities", "gap network", "V0 network"}
    assert set(re.findall(r'"kind": "([^"]+)"', text)) == kinds
    for name in ("Standardised", "Curves", "SphericalMoments", "Attention", "Plain", "knn"):
        assert f'"{name}"' in text


@pytest.mark.parametrize("name", MODELS)
def test_load_model_gives_stored_probabilities(name):
    model = hepnb.load_model(FIXTURES / name)
    description = json.loads((FIXTURES / name / "model.json").read_text())
    assert model.features == description["features"]
    assert model.thresholds == description["thresholds"]
    expected = read_expected(name, "probabilities")
    for variant in (model, model.compiled()):
        actual = variant.predict_proba(read_expected(name, "inputs"))
        pd.testing.assert_frame_equal(actual, expected, rtol=0, atol=2e-5)


@pytest.mark.parametrize("chapter", ["rich_background", "alice_pid"])
def test_score_files_accepts_stored_output_directory(chapter, tmp_path):
    name = f"results/{chapter}/model"
    read_expected(name, "inputs").to_parquet(tmp_path / "events.parquet")
    output = tmp_path / "scored.parquet"
    hepnb.score_files(FIXTURES / "results" / chapter, tmp_path / "events.parquet", output)
    actual = pd.read_parquet(output).iloc[:, :2]
    np.testing.assert_allclose(actual, read_expected(name, "probabilities"), atol=2e-5)


def test_load_model_rejects_newer_format(tmp_path):
    shutil.copytree(FIXTURES / "models/forest", tmp_path / "model")
    path = tmp_path / "model/model.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format": 99}))
    with pytest.raises(hepnb.InputError, match="format 99"):
        hepnb.load_model(tmp_path)

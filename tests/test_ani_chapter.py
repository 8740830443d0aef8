"""The chapter on a user's files, through papermill."""

import numpy as np
import pandas as pd
import pytest

import hepnb
from hepnb.data.chapters import BayesParameters
from hepnb.data.loader import Loader


def test_three_weighted_classes_with_gaps(tmp_path, papermill):
    rng, names = np.random.default_rng(0), np.array(["pi+", "$K$", "p"])
    y = rng.choice(3, 3000, p=[0.6, 0.25, 0.15])
    table = pd.DataFrame({"dE/dx": rng.normal(2 * y), "tof[0]": rng.normal(y), "hits": y * 0 + 5})
    table.loc[::4, "tof[0]"] = -999
    table.to_parquet(tmp_path / "observed.parquet")
    table.assign(kind=names[y], w=rng.choice([1, -0.2], len(y), p=[0.9, 0.1])).to_csv(
        tmp_path / "tracks.csv", sep=";", decimal=",", index=False
    )
    process, results = papermill(
        "ani_bayes",
        tmp_path,
        data="tracks.csv",
        label="kind",
        weight="w",
        missing=[-999],
        observed="observed.parquet",
        wanted="$K$",
    )
    assert process.returncode == 0, process.stderr
    scores = pd.read_parquet(tmp_path / "out/scores.parquet")
    assert (scores.label == names[y][scores.row]).all()
    again = hepnb.load_model(tmp_path / "out").predict_proba(table.loc[scores.row])
    for name in names:
        np.testing.assert_allclose(again[name], scores[f"{results['best']}: {name}"], atol=1e-5)
    fractions = pd.read_csv(tmp_path / "out/tables/fractions.csv", index_col=0)
    np.testing.assert_allclose(fractions.corrected[names], [0.6, 0.25, 0.15], atol=0.05)
    assert results["checks"]["bank"]["status"] == "not run"


def test_classes_keep_their_numbers_across_samples():
    table = pd.DataFrame({"x": np.linspace(0, 1, 300), "y": ["b", "a", "c"] * 100})
    values = {"data": table, "label": "y", "output": "o", "losses": {"a": {"c": 5}}}
    p = BayesParameters.checked(values)
    loader = Loader(p)
    loader.train_and_test()
    assert loader.classes == ["b", "a", "c"]
    assert p.loss_matrix(loader.classes)[1].tolist() == [1, 0, 5]
    assert loader.labelled(table[::-1], "other").y[:3].tolist() == [2, 1, 0]
    with pytest.raises(hepnb.InputError, match="No class 'd'"):
        loader.labelled(table.replace("c", "d"), "other")
    with pytest.raises(hepnb.InputError, match="'a' and 'A'"):
        Loader(BayesParameters.checked(values | {"data": table.replace("c", "A")})).train_and_test()

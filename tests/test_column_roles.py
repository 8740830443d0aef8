"""Column names, expressions, placeholders and precision, as the loader resolves them."""

import h5py
import numpy as np
import pandas as pd
import pytest

from hepnb import InputError
from hepnb.data.chapters import Chapter, NeckAlphaParameters, PidParameters
from hepnb.data.columns import model_inputs
from hepnb.data.loader import Loader
from hepnb.data.placeholders import Placeholders
from hepnb.data.sample import Sample


def load_chapter(data, kind=Chapter, **values):
    label = {} if isinstance(data, dict) else {"label": "y"}
    loader = Loader(kind.checked({"data": data, "output": "unused"} | label | values))
    return loader, Sample.joined(*loader.train_and_test())


def test_train_and_test_expands_weight_variations(gaussians):
    table = gaussians().assign(w=1.0, w_hi=1.1, w_lo=0.9)
    loader, sample = load_chapter(table, weight="w", weight_variations=["w_*"])
    assert loader.weight_variations == ["w_hi", "w_lo"]
    assert loader.features == ["a", "b"]
    assert (sample.table.w_hi == 1.1).all()


def test_train_and_test_requires_weight_variations_of_weighted_classes(gaussians):
    background = gaussians(seed=1).drop(columns="y").assign(w=1.0)
    signal = gaussians().drop(columns="y").assign(w=1.0, w_hi=1.1)
    data = {"background": background, "signal": signal}
    _, sample = load_chapter(data, weight={"signal": "w"}, weight_variations="w_*")
    np.testing.assert_array_equal(sample.table.w_hi, np.where(sample.y, 1.1, 1))
    for order in (data, dict(reversed(data.items()))):
        with pytest.raises(InputError, match="w_"):
            load_chapter(order, weight="w", weight_variations="w_*")


@pytest.mark.parametrize("features", [[], ["a", "b", "W"]])
def test_train_and_test_prefers_exact_names(gaussians, features):
    table = gaussians().assign(w=2.0, W=lambda t: t.a * t.b)
    loader, sample = load_chapter(table, weight="w", features=features)
    assert loader.features == ["a", "b", "W"]
    assert (sample.weight == 2).all()
    with pytest.raises(InputError, match="'W' cannot be in `features` and be weight"):
        loader.labelled(table.drop(columns="w"), "other")


@pytest.mark.parametrize("values", [{}, {"cuts": ["q_7 < 0.9"]}, {"binning": "q_3"}], ids=str)
@pytest.mark.parametrize("suffix", ["", "x"])
def test_columns_order_is_independent_of_other_parameters(gaussians, tmp_path, values, suffix):
    names = [f"q_{index}" for index in range(12)] + [f"q_{suffix}"] * bool(suffix)
    table = gaussians().assign(**dict.fromkeys(names, np.float32(0.5)))
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.update({name: column.to_numpy() for name, column in table.items()})
    patterns = {"charges": "q_*", "sensors": pd.DataFrame()}
    _, sample = load_chapter(tmp_path / "a.h5", NeckAlphaParameters, **patterns, **values)
    assert sample.columns(["q_*"]) == (sorted(names) if suffix else names)


@pytest.mark.parametrize("features", [["a"], ["a", "b"]])
def test_get_mask_uses_the_values_in_the_file(gaussians, features):
    table = gaussians().assign(b=lambda t: np.where(t.index % 3, 30 - 1e-9 * t.b, -999))
    table.loc[1::3, "b"] = 100 + table.a
    loader, sample = load_chapter(table, features=features, missing=[-999], cuts=["b < 30"])
    for rows in (sample, sample.thinned(500, seed=0), loader.labelled(table, "other")):
        np.testing.assert_array_equal(rows.get_mask("b < 30"), table.b[rows.table.index] < 30)


@pytest.mark.parametrize("features", [[], ["a"]])
def test_train_and_test_prefers_a_column_named_index(gaussians, tmp_path, features):
    gaussians().assign(index=lambda t: t.index[::-1]).to_parquet(tmp_path / "a.parquet")
    _, sample = load_chapter(tmp_path / "a.parquet", features=features, selection="index < 500")
    assert sample.table.index.tolist() == list(range(1500, 2000))


def test_unlabelled_counts_index_across_files(gaussians, tmp_path):
    for seed in range(2):
        gaussians(seed=seed).to_parquet(tmp_path / f"{seed}.parquet")
    paths = [str(tmp_path / "*.parquet")]
    loader, sample = load_chapter(paths, selection="index < 500")
    assert len(loader.unlabelled(paths, select=True)) == len(sample) == 500


@pytest.mark.parametrize(
    "values",
    [
        1.7e9 + np.linspace(0, 50, 2000),
        np.linspace(1e-60, 1e-50, 2000),
        np.linspace(1e40, 1e45, 2000),
        1_700_000_000 + np.arange(2000) % 50,
    ],
)
def test_train_and_test_refuses_columns_that_float32_cannot_resolve(gaussians, values):
    for parameters in ({"features": ["a", "t"]}, {"sculpting": "t"}):
        with pytest.raises(InputError, match="'t'.*(offset|Rescale)"):
            load_chapter(gaussians().assign(t=values), **parameters)


@pytest.mark.parametrize("value", [-999, -99, -9999, 999, 9999, -999.9, -3.4e38, 1.79e308])
def test_train_and_test_detects_placeholders(gaussians, value):
    table = gaussians().assign(b=lambda t: t.b.mask(t.index % 5 == 0, value), m=lambda t: t.b)
    loader, sample = load_chapter(table, sculpting="m")
    expected = table.b == value
    inputs = model_inputs(table, ["b"], [], "the table", loader.placeholders)
    for values in (sample.table.b, sample.values("m", []), inputs.b, loader.unlabelled(table).b):
        np.testing.assert_array_equal(np.isnan(values), expected)
    assert loader.placeholders.by_column["a"] == [-999]


def test_train_and_test_keeps_measurements_equal_to_a_placeholder(gaussians):
    rng = np.random.default_rng(0)
    table = gaussians(20_000).assign(adc=rng.integers(-1100, 1100, 20_000))
    table["z"] = np.where(table.index % 10, rng.uniform(-3000, 3000, 20_000), -999)
    loader, sample = load_chapter(table)
    assert sample.table.adc.notna().all()
    assert "adc" not in loader.placeholders.by_column
    assert sample.table.z.isna().sum() == 2000


def test_model_inputs_without_placeholders_keeps_every_value():
    table = pd.DataFrame({"a": [-999, -3.4e38], "q": np.uint8([1, 2])})
    assert model_inputs(table, ["a"], [], "the table").a.notna().all()
    assert model_inputs(table, ["q"], [], "the table", Placeholders({"q": [-999]})).q.dtype == "u1"


def test_train_and_test_refuses_a_placeholder_weight(gaussians):
    with pytest.raises(InputError, match="'w' has -999.0 in row 7"):
        load_chapter(gaussians().assign(w=lambda t: np.where(t.index == 7, -999.0, 1)), weight="w")


def test_train_and_test_masks_nsigma_placeholders(gaussians):
    table = gaussians().assign(n=lambda t: np.where(t.index == 3, -999, 1000 * t.b))
    _, sample = load_chapter(table, PidParameters, momentum="a", nsigma={"0": "n", "1": "n"})
    assert sample.table.index[sample.table.n.isna()].tolist() == [3]


@pytest.mark.parametrize("stray_count", [1, 9, 25])
def test_train_and_test_drops_stray_species(gaussians, stray_count):
    table = gaussians().assign(y=lambda t: np.where(t.index < stray_count, 11, 211 + 110 * t.y))
    loader, sample = load_chapter(table, PidParameters, species=[211, 321])
    assert loader.classes == ["211", "321"]
    assert len(sample) == len(loader.labelled(table, "domain")) == len(table) - stray_count
    assert 2 * loader.rows["read"] == sum(loader.rows.values())


def test_train_and_test_gives_the_same_result_when_called_again(gaussians):
    table = gaussians().assign(w=1.0, w_hi=1.1, evt=lambda t: t.index // 2)
    loader, sample = load_chapter(table, weight="w", weight_variations="w_*")
    pd.testing.assert_frame_equal(Sample.joined(*loader.train_and_test()).table, sample.table)
    assert len(loader.notes) == 1

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hepnb import InputError
from hepnb.data.splits import validation_folds


def test_cut_flow_accounts_for_every_row(load, gaussians):
    table = gaussians().assign(w=lambda t: t.index % 10)
    loader, train, test = load(table, weight="w", selection="b > -1")
    assert loader.rows["failed the selection"] == (table.b <= -1).sum()
    assert loader.rows["zero weight"] == ((table.b > -1) & (table.w == 0)).sum()
    assert 2 * loader.rows["read"] == sum(loader.rows.values()) == 2 * len(table)
    assert len(test) / (len(train) + len(test)) == pytest.approx(0.3, abs=0.002)


def test_columns_with_a_role_are_no_features(load, gaussians):
    table = gaussians().assign(w=1.0, mass=2.0, event=lambda t: t.index, run="x", empty=np.nan)
    loader, _, test = load(table, weight="w", spectators=["mass"], test="event % 3 == 2")
    assert loader.features == ["a", "b"]
    assert loader.left_out.keys() == {"run", "empty"}
    assert (test.table.index % 3 == 2).all()
    with pytest.raises(InputError, match="'empty' .* missing in every row"):
        load(table, features=["a", "empty"])
    with pytest.raises(InputError, match="'y' cannot be in `features`"):
        load(table, features=["a", "y"])


def test_rows_stay_aligned_under_a_shuffled_index(load, gaussians):
    table = gaussians().assign(w=lambda t: np.exp(t.a) + t.y).sample(frac=1, random_state=0)
    _, train, _ = load(table, weight="w")
    np.testing.assert_allclose(train.weight, np.exp(train.table.a) + train.y, rtol=1e-5)


@pytest.mark.parametrize(("column", "value"), [("w", np.nan), ("a", np.inf), ("y", np.nan)])
def test_one_bad_value_is_named_with_file_and_row(load, gaussians, tmp_path, column, value):
    table = gaussians().assign(w=1.0).astype(float)
    table.loc[17, column] = value
    table.to_parquet(tmp_path / "a.parquet")
    with pytest.raises(InputError, match=f"a.parquet: .*column '{column}' .* row 17"):
        load(tmp_path / "a.parquet", weight="w")


def test_placeholders_mean_the_same_in_every_format(load, gaussians, tmp_path):
    table = gaussians()
    table.loc[::7, "b"] = np.nan
    table.fillna(-999.9).to_csv(tmp_path / "a.csv", index=False)
    table.fillna(-999.9).astype(np.float32).to_parquet(tmp_path / "a.parquet")
    expected = load(table)[1].matrix(["a", "b"])
    for path in tmp_path.iterdir():
        np.testing.assert_array_equal(load(path, missing=[-999.9])[1].matrix(["a", "b"]), expected)


@given(st.integers(0, 1000), st.integers(1, 12))
def test_a_group_stays_on_one_side_of_every_split(load, gaussians, seed, rows_per_group):
    table = gaussians().assign(event=lambda t: t.index // rows_per_group)
    _, train, test = load(table, group="event", seed=seed)
    events = train.table.event.to_numpy()
    assert not set(events) & set(test.table.event)
    for fit, valid in validation_folds(train.y, train.group, seed):
        assert not set(events[fit]) & set(events[valid])


def test_copies_of_a_row_are_not_split(load, gaussians):
    _, train, test = load(pd.concat([gaussians()] * 2))
    assert not set(train.table.a) & set(test.table.a)


def test_unclear_classes_are_refused(load, gaussians, tmp_path):
    with pytest.raises(InputError, match="Say which one is `signal`"):
        load(gaussians().replace({"y": {0: 5, 1: 7}}))
    gaussians().to_parquet(tmp_path / "a.parquet")
    with pytest.raises(InputError, match="given as 'signal' and as 'background'"):
        load({"signal": tmp_path / "a.parquet", "background": tmp_path / "*.parquet"})


def test_a_variation_skips_the_events_trained_on(load, gaussians):
    loader, _, test = load(gaussians())
    shifted = loader.variation(gaussians().assign(a=lambda t: t.a + 0.1))
    assert shifted.table.index.equals(test.table.index)


def test_the_split_is_no_cut_on_a_column_made_with_the_same_seed(load):
    table = pd.DataFrame({"a": np.random.default_rng(0).random(4000), "y": np.arange(4000) % 2})
    assert load(table, seed=0)[2].table.a.mean() == pytest.approx(0.5, abs=0.03)

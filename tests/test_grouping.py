"""Events stay whole in every split, and variations exclude the training events."""

import numpy as np
import pandas as pd
import pytest

from hepnb import InputError
from hepnb.data import near_copies
from hepnb.data.chapters import Chapter, CompetitionParameters
from hepnb.data.loader import Loader
from hepnb.data.sample import Sample
from hepnb.data.splits import compute_near_copy_fraction, identical_rows


def load_chapter(data, kind=Chapter, **values):
    label = {} if isinstance(data, dict) else {"label": "y"}
    loader = Loader(kind.checked({"data": data, "output": "unused"} | label | values))
    return loader, *loader.train_and_test()


def create_candidates(event_count=300, copy_count=8, feature_count=4, jitter=0.01):
    """Return shuffled near-identical candidates with random labels, and their event numbers."""
    rng = np.random.default_rng(0)
    event = rng.permutation(np.repeat(np.arange(event_count), copy_count))
    values = rng.normal(rng.normal(size=(event_count, feature_count))[event], jitter)
    table = pd.DataFrame(values).add_prefix("x")
    return table.assign(y=rng.integers(2, size=event_count)[event]), event


def count_split_events(event, train, test):
    return len(set(event[train.table.index]) & set(event[test.table.index]))


@pytest.mark.parametrize(
    ("column", "values"),
    [
        ("c", {"event": "c"}),
        ("eventNumber", {}),
        ("fIndexCollisions", {"features": ["x0", "x1"]}),
    ],
)
def test_train_and_test_keeps_events_whole(column, values):
    table, event = create_candidates(jitter=1)
    loader, train, test = load_chapter(table.assign(**{column: event}), **values)
    assert count_split_events(event, train, test) == 0
    assert column not in loader.features
    assert any(column in note for note in loader.notes) == ("event" not in values)


@pytest.mark.parametrize(
    ("values", "group_count"),
    [
        ({"group": ["r", "e"]}, 300),
        ({"event": "r, e"}, 300),
        ({"group": "r", "event": "e"}, 20),
        ({"group": "candidate", "event": ["r", "e"]}, 300),
    ],
)
def test_train_and_test_combines_group_and_event(values, group_count):
    table, event = create_candidates()
    table = table.assign(r=event // 15, e=event % 15, candidate=table.index)
    _, train, test = load_chapter(table, features="x*", **values)
    group = Sample.joined(train, test).group
    assert count_split_events(event, train, test) == 0
    np.testing.assert_array_equal(pd.unique(group), np.arange(group_count))


def test_train_and_test_joins_copies_with_different_ids(gaussians):
    table = pd.concat([gaussians()] * 2, ignore_index=True)
    _, train, test = load_chapter(table.assign(c=table.index), group="c")
    assert not set(train.table.a) & set(test.table.a)


@pytest.mark.parametrize("values", [{"event": "evt"}, {}])
def test_train_and_test_refuses_test_expression_that_splits_events(gaussians, values):
    with pytest.raises(InputError, match="'evt' on both sides"):
        load_chapter(
            gaussians().assign(evt=lambda t: t.index // 4), test="index % 3 == 0", **values
        )


@pytest.mark.parametrize(
    ("copy_count", "feature_count", "jitter"),
    [(8, 4, 0.01), (2, 6, 0.01), (8, 20, 0.05), (40, 5, 0.01), (8, 2, 0.001)],
)
def test_train_and_test_groups_near_copies_without_ids(copy_count, feature_count, jitter):
    table, event = create_candidates(300, copy_count, feature_count, jitter)
    loader, train, test = load_chapter(table)
    assert count_split_events(event, train, test) == 0
    assert "nearly identical" in loader.notes[0]


def test_train_and_test_asks_for_group_if_near_copies_are_too_many(monkeypatch):
    monkeypatch.setattr(near_copies, "REGION_ROW_COUNT", 500)
    monkeypatch.setattr(near_copies, "MAX_GROUPED_ROW_COUNT", 1000)
    with pytest.raises(InputError, match="nearly identical.*`group`"):
        load_chapter(create_candidates(2000)[0])


@pytest.mark.parametrize("feature_count", [1, 2, 10])
@pytest.mark.parametrize("decimals", [0, 2, 8])
def test_compute_near_copy_fraction_is_small_for_independent_rows(feature_count, decimals):
    table = create_candidates(3000, 1, feature_count)[0].drop(columns="y").round(decimals)
    assert compute_near_copy_fraction(table[:1000], table[1000:], seed=0) < 0.04


def test_compute_near_copy_fraction_is_large_for_split_events():
    table = create_candidates()[0].drop(columns="y")
    assert compute_near_copy_fraction(table[:700], table[700:], seed=0) > 0.9


def create_pairs(event_count=60, pair_count=12):
    rng = np.random.default_rng(0)
    pair = np.concatenate([rng.permutation(100)[:pair_count] for _ in range(event_count)])
    table = pd.DataFrame(rng.random((len(pair), 4)), columns=["alpha", "qt", "p", "x"])
    return table.assign(
        expected=np.repeat(np.arange(event_count), pair_count),
        positive=pair // 10,
        negative=10 + pair % 10,
        y=rng.choice([310, 3122, 0], len(pair)),
    )


def load_pairs(tables, directory):
    for index, table in enumerate(tables):
        table.to_parquet(directory / f"{index:02}.parquet", index=False)
    values = {"armenteros": ["alpha", "qt", "p"], "tracks": ["positive", "negative"]}
    values |= {"group": "event", "spectators": "expected"}
    return load_chapter(directory / "*.parquet", CompetitionParameters, **values)[1:]


PAIRS = create_pairs()
UNIQUE = PAIRS.assign(event=PAIRS.expected)
RESTARTING = PAIRS.assign(event=PAIRS.expected % 20)
SHUFFLED = UNIQUE.sample(frac=1, random_state=0)
LAYOUTS = {
    "restarting": [table for _, table in RESTARTING.groupby(PAIRS.expected // 20)],
    "restarting and shuffled": [
        table.sample(frac=1, random_state=0)
        for _, table in RESTARTING.groupby(PAIRS.expected // 20)
    ],
    "restarting by class": [table for _, table in RESTARTING.groupby(["y", PAIRS.expected // 20])],
    "restarting with a boundary": [RESTARTING[:100], RESTARTING[100:240], RESTARTING[240:480]],
    "boundary": [UNIQUE[:100], UNIQUE[100:]],
    "shuffled": [SHUFFLED[:300], SHUFFLED[300:]],
    "by class": [table for _, table in UNIQUE.groupby("y")],
    "by momentum": [table for _, table in UNIQUE.groupby(UNIQUE.p > 0.5)],
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_train_and_test_numbers_physical_events(layout, tmp_path):
    train, test = load_pairs(LAYOUTS[layout], tmp_path)
    sample = Sample.joined(train, test)
    np.testing.assert_array_equal(sample.event, pd.factorize(sample.table.expected)[0])
    assert not set(train.table.event) & set(test.table.event)


def test_train_and_test_refuses_repeated_track_pair(tmp_path):
    with pytest.raises(InputError, match="repeats the `tracks`.*`group`"):
        load_pairs([RESTARTING], tmp_path)


@pytest.mark.parametrize(
    "values", [{"event": "c"}, {"group": "c"}, {"test": "c % 3 == 0"}], ids=str
)
def test_variation_matches_events_in_any_order(gaussians, values):
    table = gaussians().assign(c=lambda t: t.index + 2**60)
    loader, _, test = load_chapter(table, **values)
    varied = loader.variation(table[1:].sample(frac=1, random_state=0))
    assert set(varied.table.a) == set(test.table.a.drop(0, errors="ignore"))


@pytest.mark.parametrize("values", [{}, {"test": "index % 3 == 0"}], ids=str)
def test_variation_refuses_unverified_row_order(gaussians, values):
    table = gaussians()
    loader, _, _ = load_chapter(table, **values)
    reordered = table.iloc[np.roll(np.arange(len(table)), 2)]
    for data in (table[1:], reordered, gaussians(seed=1)):
        with pytest.raises(InputError, match="`event` or `group`"):
            loader.variation(data)


def test_variation_keeps_all_of_an_independent_sample(gaussians):
    loader, _, _ = load_chapter(gaussians().assign(c=lambda t: t.index), group="c")
    assert len(loader.variation(gaussians(seed=1).assign(c=lambda t: t.index + 5000))) == 2000


def test_variation_does_not_overweight_events_that_enter_the_selection(gaussians):
    table = gaussians(8000).assign(c=lambda t: t.index)
    loader, _, _ = load_chapter(table, event="c", selection="b > 0")
    varied = loader.variation(table.assign(b=table.b + 10))
    assert np.mean(varied.table.b < 10) == pytest.approx(0.5, abs=0.04)


def test_identical_rows_distinguishes_rounded_copies_from_coarse_features():
    table = create_candidates(5000, 1, 5)[0]
    table = pd.concat([table, table[:500]])
    y = table.pop("y").to_numpy()
    assert identical_rows(table.round(2), y).max() + 1 == 5000
    assert identical_rows(table.round(0), y).max() + 1 == 5500


def test_train_and_test_accepts_features_derived_from_two_counts():
    rng = np.random.default_rng(0)
    a, b = rng.poisson(30, (2, 5000))
    table = pd.DataFrame(np.column_stack([a, b, a + b, a - b, a * b, a / b])).add_prefix("x")
    loader, _, _ = load_chapter(table.assign(y=rng.integers(2, size=len(table))))
    assert loader.notes == []
    assert compute_near_copy_fraction(table[:1500], table[1500:], seed=0) < 0.04

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from notebook_shell import execute_chapter_until
from scipy.stats import norm

import hepnb
from hepnb.data import derived, v0
from hepnb.detectors import cbm
from hepnb.evaluate import peaks
from hepnb.methods import competition


def test_the_existing_rule_case_by_case():
    cases = [  # Pulls, whether it points, tracks, and who survives.
        ([1, 2], True, [0, 1], [False, False]),  # A later winner claims its track.
        ([2, -1], True, [1, 2], [False, True]),
        ([5, 4], True, [3, 4], [True, True]),
        ([5, 4], True, [2, 5], [False, False]),
        ([0, 9], False, [3, 6], [False, False]),
    ]
    pulls, points, tracks, expected = map(np.array, zip(*cases, strict=True))
    np.testing.assert_array_equal(competition.existing_rule(pulls, points, tracks), expected)


@given(st.integers(0, 10_000))
def test_shared_daughters_go_to_the_best_pair_in_any_order(seed):
    rng = np.random.default_rng(seed)
    merit, tracks = rng.random(30), rng.integers(12, size=(30, 2)) + [0, 12]
    taken, expected = set(), np.zeros(30, bool)
    for row in np.argsort(-merit):
        if taken.isdisjoint(tracks[row]):
            taken, expected[row] = taken | set(tracks[row]), True
    order = rng.permutation(30)
    found = competition.without_shared_daughters(merit[order], tracks[order])
    np.testing.assert_array_equal(found, expected[order])


def test_masses_equal_those_from_four_vectors():
    a, b = np.random.default_rng(0).normal([0, 0, 3], 0.4, (2, 100, 3))
    found = v0.masses(*v0.armenteros(*a.T, *b.T))
    for mass, h in zip(found, v0.HYPOTHESES.values(), strict=True):
        energy = sum(np.sqrt((p**2).sum(1) + m**2) for p, m in [(a, h.positive), (b, h.negative)])
        np.testing.assert_allclose(mass, np.sqrt(energy**2 - ((a + b) ** 2).sum(1)), rtol=1e-8)


@pytest.mark.parametrize("signal", [0, 400])
def test_fitted_yields_have_unit_pulls(signal):
    rng, shape, pulls = np.random.default_rng(0), np.diff(norm.cdf(peaks.EDGES)), []
    for _ in range(200):
        background = rng.triangular(-40, -40, 30, rng.poisson(5000))
        sample = np.concatenate([background, rng.normal(size=rng.poisson(signal))])
        fit = peaks.fit_peak(sample, np.ones(len(sample)), shape)
        pulls.append((fit.peak.sum() - signal) / fit.error if signal else fit.significance)
    assert (np.mean(pulls), np.std(pulls)) == pytest.approx((0, 1), abs=0.17)


def test_the_public_v0_table_has_its_known_particles(public_file):
    table = derived.alice_v0(public_file("alice_v0_mc/uproot-issue187.root"))
    assert len(table) == 3540
    assert table.mc_pdg.value_counts()[[310, 3122, -3122]].tolist() == [962, 146, 128]


def test_momenta_in_mev_are_refused_before_training(tmp_path, papermill):
    table = hepnb.simulate("cbm", 60)
    table.assign(**table[cbm.MOMENTA] * 1000).to_parquet(tmp_path / "v0.parquet")
    given = {"data": "v0.parquet", "label": "label", "group": "event", "momenta": cbm.MOMENTA}
    process, results = papermill("cbm_competition", tmp_path, **given)
    assert "are in GeV" in process.stderr
    assert results is None


def test_the_saved_selector_leaves_no_false_peak_and_scores_files(repository, tmp_path):
    output = repository / "_build/quick/results/cbm_competition"
    if not output.is_dir():
        pytest.skip("the quick book is not built; run `hepnb build --size quick`")
    assert (
        json.loads((output / "results.json").read_text())["checks"]["false peak"]["status"]
        == "pass"
    )
    table = hepnb.simulate("cbm", 100, seed=9)
    table.drop(columns="label").to_parquet(tmp_path / "v0.parquet")
    hepnb.score_files(output, tmp_path / "v0.parquet", tmp_path / "scored.parquet")
    passes = pd.read_parquet(tmp_path / "scored.parquet").passes_K0s
    assert passes[table.label == 310].mean() > 0.7
    assert passes[table.label == 0].mean() < 0.1


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("events", [0, 1, 2, 5])
def test_a_fit_to_a_few_events_stays_sane(events):
    rng = np.random.default_rng(events)
    shape = peaks.peak_shape(rng.normal(size=200), np.ones(200))
    for _ in range(30):
        found = peaks.fit_peak(rng.uniform(-10, 10, events), np.ones(events), shape)
        assert abs(found.peak.sum()) < events + 1
        assert 1 <= found.error < 10


def test_false_peak_check_fits_background_that_is_not_ghosts(tmp_path):
    table = hepnb.simulate("cbm", 100)
    # A third of the K0s are labelled as another true particle, which then peaks at the K0s mass.
    table.loc[(table.label == 310) & (table.index % 3 == 0), "label"] = 22
    parameters = {
        "data": table[(table.label != 0) | (table.index % 10 == 0)],
        "label": "label",
        "group": "event",
        "momenta": cbm.MOMENTA,
        "features": ["chi2_topo", "l_over_dl"],
        "output": tmp_path,
    }
    namespace = execute_chapter_until("cbm_competition", "The **gain** is", **parameters)
    assert "photon" in namespace["classes"]
    assert namespace["run"].checks["false peak"].value > 3
    assert namespace["run"].checks["false peak"].status != "pass"

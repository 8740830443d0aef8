"""These hold the simulation at its calibration. None involves a learned method."""

import numpy as np
import pytest
from scipy.integrate import solve_ivp

import hepnb
from hepnb.data import v0
from hepnb.detectors import cbm
from hepnb.detectors.cbm import tracker
from hepnb.methods import competition

EVENTS = 1200


@pytest.fixture(scope="module")
def candidates():
    return cbm.generate(EVENTS, seed=5)


@pytest.mark.parametrize(("place", "published_ratio", "per_event"), [(0, 3.58, 2.2), (1, 8, 3.9)])
def test_widths_and_the_existing_competition(candidates, place, published_ratio, per_event):
    kinds = list(v0.HYPOTHESES.values())
    masses = np.column_stack(v0.masses(*v0.armenteros(*candidates[cbm.MOMENTA].to_numpy().T)))
    pulls = (masses - [h.mass for h in kinds]) / [h.width for h in kinds]
    tracks = competition.track_numbers(candidates[["track_pos", "track_neg"]], candidates.event)
    alive = competition.existing_rule(pulls, candidates.eval(cbm.POINTING).to_numpy(), tracks)
    is_true = (candidates.label == kinds[place].code).to_numpy()
    low, middle, high = np.quantile(pulls[is_true, place], [0.16, 0.5, 0.84])
    assert (high - low) / 2 == pytest.approx(1, abs=0.08)
    assert middle == pytest.approx(0, abs=0.1)
    kept = is_true[alive[:, place] & (np.abs(pulls[:, place]) < 3)]
    assert 1 / 1.5 < kept.sum() / (~kept).sum() / published_ratio < 1.5
    assert 1 / 1.5 < kept.sum() / EVENTS / per_event < 1.5


def test_vertex_errors_are_right(candidates):
    true = candidates[candidates.label.isin([310, 3122])]
    np.testing.assert_allclose(true.filter(like="true_pull").std(), 1, atol=0.06)
    # The mean of χ² with one degree of freedom, below 3.
    assert true.chi2_vertex.mean() == pytest.approx(0.664, abs=0.04)


def test_the_helix_solves_the_equation_of_motion():
    state = np.array([1.0, -2.0, 0.2, -0.3, -1 / 0.6])

    def along_z(_z, r):
        force = -np.cross(r[2:], [0, tracker.BENDING, 0])
        return np.concatenate([r[2:4], force]) / r[4]

    end = solve_ivp(along_z, (0, 50), [*state[:2], *tracker.momentum(state)], rtol=1e-10).y[:, -1]
    there = tracker.moved(state, np.array(50.0))
    np.testing.assert_allclose([*there[:2], *tracker.momentum(there)], end, rtol=1e-5)


def test_the_table_depends_on_the_seed_and_holds_no_truth_but_the_label():
    table = hepnb.simulate("cbm", 3, seed=1)
    assert table.equals(hepnb.simulate("cbm", 3, seed=1))
    assert not table.equals(hepnb.simulate("cbm", 3, seed=2))
    assert table.event.nunique() == 3
    assert table.filter(like="true").empty

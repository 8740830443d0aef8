"""Holds the simulation at its calibration, and checks its optics against closed forms."""

import numpy as np
import pandas as pd
import pytest

import hepnb
from hepnb.detectors import deap
from hepnb.detectors.deap import events, geometry, photons, reconstruction


@pytest.fixture(scope="module")
def recoils():
    return deap.generate("ar40", 12_000, seed=5)


@pytest.fixture(scope="module")
def alphas():
    return deap.generate("neck", 6_000, seed=5)


@pytest.mark.parametrize(
    ("cut", "published"), [("upper Fprompt", 0.70), ("no early pulse in the gas", 0.49)]
)
def test_cuts_have_the_published_acceptance(recoils, alphas, cut, published):
    assert recoils.eval(deap.CUTS[cut]).mean() == pytest.approx(published, abs=0.015)
    assert alphas.eval(deap.CUTS[cut]).mean() < published / 2


def test_fprompt_bands(recoils, alphas):
    assert recoils.fprompt.mean() == pytest.approx(0.70, abs=0.005)
    assert alphas.fprompt.mean() == pytest.approx(0.75, abs=0.005)
    assert deap.generate("ar39", 1000).fprompt.mean() == pytest.approx(0.30, abs=0.01)


def test_liquid_mass_is_the_published_one():
    radius, gas = geometry.VESSEL_RADIUS, geometry.VESSEL_RADIUS - geometry.LIQUID_LEVEL
    litres = (4 / 3 * np.pi * radius**3 - np.pi * gas**2 * (radius - gas / 3)) / 1e6
    assert 1.39 * litres == pytest.approx(3279, abs=96)


@pytest.mark.parametrize("fit", ["charge", "time"])
def test_position_fits_find_the_true_vertex(recoils, fit):
    inner = recoils[np.linalg.norm(recoils[deap.TRUTH], axis=1) < 450]
    slope, offset = np.polyfit(inner.true_x, inner[f"x_{fit}"], 1)
    assert slope == pytest.approx(1, abs=0.06)
    assert abs(offset) < 10
    assert (inner[f"x_{fit}"] - inner.true_x).std() < 140


def test_neck_alphas_look_low_by_charge_and_higher_by_time(recoils, alphas):
    assert alphas.z_charge.median() < -200
    assert alphas.z_difference.median() > recoils.z_difference.median() + 100


def test_fresnel_at_normal_brewster_and_critical_angles():
    n = 1.4
    assert photons.fresnel_reflectance(1.0, 1 / n) == pytest.approx(((n - 1) / (n + 1)) ** 2)
    at_brewster = ((n**2 - 1) / (n**2 + 1)) ** 2 / 2
    assert photons.fresnel_reflectance(np.cos(np.arctan(n)), 1 / n) == pytest.approx(at_brewster)
    assert photons.fresnel_reflectance(np.cos(np.arcsin(1 / n) + 0.01), n) == 1


def test_shadowing_equals_the_solid_angle_of_a_disc():
    share = photons.escaping_share(np.random.default_rng(0), 0.0, 100.0, 0.0, 55.0, 100_000)
    assert share == pytest.approx((1 - 100 / np.hypot(100, 55)) / 2, rel=0.005)


def test_late_light_decays_with_the_triplet_lifetime():
    optics = deap.Optics(dark_pulses=0, shifter_delayed_share=0)
    _, pulses = events.decays("ar39", 1000, np.random.default_rng(0), optics)
    early, late = np.histogram(pulses.time, [500, 2500, 4500])[0]
    assert 2000 / np.log(early / late) == pytest.approx(optics.triplet_lifetime, rel=0.03)


def test_patterns_agree_with_the_summary(recoils):
    counts = recoils[reconstruction.CHARGE_COLUMNS].to_numpy()
    assert np.array_equal((counts > 0).sum(axis=1), recoils.pmts_hit)
    assert (counts.sum(axis=1) / recoils.pe).mean() == pytest.approx(1, abs=0.01)
    assert (recoils[reconstruction.TIME_COLUMNS].min(axis=1) == 0).all()


def test_events_depend_on_the_seed_and_not_on_the_cores(monkeypatch):
    table = hepnb.simulate("deap", 3001, seed=1)
    assert table.label.value_counts().to_dict() == {1: 1501, 0: 1500}
    assert not table.equals(hepnb.simulate("deap", 3001, seed=2))
    monkeypatch.setattr("hepnb.detectors.batches.cpu_count", lambda: 3)
    pd.testing.assert_frame_equal(table, hepnb.simulate("deap", 3001, seed=1))


def test_unknown_simulation_is_named():
    with pytest.raises(hepnb.InputError, match="'daep'.*'deap'"):
        hepnb.simulate("daep", 10)

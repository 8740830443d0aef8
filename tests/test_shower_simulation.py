"""Holds the showers at their calibration, and at the relations of the Heitler-Matthews model."""

import numpy as np
import pandas as pd
import pytest

import hepnb
from hepnb.detectors import showers
from hepnb.detectors.showers import cascade


def at(primary, pev, **model):
    return showers.generate([primary] * 1500, 3, showers.Interactions(**model), energy=pev)


@pytest.mark.parametrize("pev", [1, 10])
def test_proton_sizes_match_full_simulations(pev):
    """Fits to CORSIKA for a KASCADE-like array: the mean of QGSJet's and Sibyll's."""
    lg_gev, protons = 6 + np.log10(pev), at("p", pev)
    assert protons.lg_ne.mean() == pytest.approx(-2.993 + 1.2488 * lg_gev, abs=0.08)
    assert protons.lg_nmu.mean() == pytest.approx(-1.873 + 0.9027 * lg_gev, abs=0.04)


def test_iron_is_56_protons_of_a_56th_of_the_energy():
    iron, protons = at("Fe", 100), at("p", 100 / 56)
    assert (10**iron.lg_nmu).mean() == pytest.approx(56 * (10**protons.lg_nmu).mean(), rel=0.03)
    assert iron.lg_ne.std() < protons.lg_ne.std() / 2


def test_showers_that_develop_sooner_bring_fewer_electrons():
    nominal = at("p", 3).lg_ne.mean()
    assert at("p", 3, cross_section=1.2).lg_ne.mean() < nominal - 0.05
    assert at("p", 3, inelasticity=0.65).lg_ne.mean() < nominal - 0.02


def test_a_photon_shower_peaks_at_age_one():
    peak = 37 * np.log(1e5 / 0.085)
    sizes = [cascade.greisen(1e5, peak + step)[0] for step in (-30, 0, 30)]
    assert np.argmax(sizes) == 1
    assert cascade.greisen(1e5, peak)[1] == pytest.approx(1)


def test_spectrum_classes_and_seed():
    table = hepnb.simulate("showers", 5000, seed=1)
    assert table.label.value_counts().tolist() == [1000] * 5
    assert (table.energy > 10).mean() == pytest.approx(0.09 / 0.99, abs=0.015)
    assert np.isfinite(table.drop(columns="label")).all(axis=None)
    pd.testing.assert_frame_equal(table, hepnb.simulate("showers", 5000, seed=1))

"""Holds the tracks at their calibration, and checks that the posteriors are the true ones."""

import numpy as np
import pytest

import hepnb
from hepnb.data.o2 import COLUMNS
from hepnb.detectors import alice
from hepnb.detectors.alice import response


@pytest.fixture(scope="module")
def tracks():
    return alice.with_baselines(alice.generate(200_000, seed=5))


def test_bethe_bloch_has_o2s_values():
    found = response.bethe_bloch(np.array([0.5, 1, 3.5, 10, 100, 1000]))
    np.testing.assert_allclose(found, [224.38, 80.73, 47.67, 53.67, 75.41, 88.09], atol=0.006)


def test_missing_detectors_have_the_published_shares(tracks):
    shares = tracks.groupby([tracks.fBeta.notna(), tracks.fTRDSignal.notna()]).size() / len(tracks)
    np.testing.assert_allclose(shares, [0.3670, 0.2478, 0.0138, 0.3714], atol=0.012)
    assert list(hepnb.simulate("alice", 10)) == ["label", *COLUMNS]


def test_deviations_of_the_true_species_are_standard(tracks):
    kaons = tracks[tracks.fPdgCode.abs() == 321]
    assert (kaons.fTPCNSigmaKa.mean(), kaons.fTPCNSigmaKa.std()) == pytest.approx((0, 1), abs=0.03)
    assert (kaons.fTOFNSigmaKa.dropna() < -1).mean() == pytest.approx(0.14, abs=0.02)


@pytest.mark.parametrize("code", [211, -321, 2212])
def test_the_posteriors_are_calibrated(tracks, code):
    chance, is_it = tracks[f"bayes_{code}"].astype(float), tracks.fPdgCode == code
    cells = [(5 * chance).astype(int).clip(upper=4), tracks.fBeta.isna()]
    variance = (chance * (1 - chance)).groupby(cells).sum()
    assert ((is_it - chance).groupby(cells).sum().abs() < 4 * np.sqrt(variance + 1)).all()

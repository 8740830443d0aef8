"""Holds the RICH at its calibration, and checks the reconstruction against the optics."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import hepnb
from hepnb.detectors import rich
from hepnb.detectors.rich import events, geometry, photons


@pytest.fixture(scope="module")
def table():
    return rich.generate(60_000, seed=5)


@pytest.fixture(scope="module")
def simulated():
    truth = events.cosmic_rays(np.random.default_rng(5), 40_000, 0)
    return truth, *events.reconstruct(truth)


def test_the_papers_features_and_none_of_them_padding(table):
    assert [len(names) for names in rich.feature_classes().values()] == [7, 16, 40, 26, 36, 5]
    features = table.drop(columns=["mass", *rich.TRUTH])
    assert features.shape[1] == 130
    assert (features.nunique() > 1).all()
    assert features.notna().mean().min() > 0.01
    assert not np.isinf(features).any(axis=None)
    assert not features.iloc[:5000].T.duplicated().any()


@pytest.mark.parametrize(("radiator", "hits", "width"), [(0, 6.5, 1.1e-3), (1, 4.5, 5e-3)])
def test_ring_hits_and_velocity_resolution(simulated, radiator, hits, width):
    truth, r, _, _ = simulated
    fast = (truth.tracks.radiator == radiator) & (truth.true_beta > 0.995) & (r.ring_hits >= 3)
    assert r.ring_hits[fast].mean() == pytest.approx(hits, abs=0.3)
    for beta in (r.beta, r.beta_lip):
        low, median, high = np.quantile((beta - truth.true_beta)[fast], [0.16, 0.5, 0.84])
        assert (high - low) / 2 == pytest.approx(width, rel=0.25)
        assert abs(median) < width / 5


def test_ring_photons_trace_back_to_the_true_velocity_also_by_the_mirror(simulated):
    truth, r, _, _ = simulated
    on_ring = (truth.hits.origin == photons.RING) & ~r.hit_crossed
    pulls = (r.hit_betas - truth.true_beta[truth.hits.event, None]) / r.width[
        truth.hits.event, None
    ]
    fits = np.abs(pulls[on_ring]) < 3
    assert fits.any(axis=1).mean() > 0.95
    assert (~fits[:, 0] & fits.any(axis=1)).mean() > 0.1


def test_charge_is_one_and_the_kolmogorov_probability_flat(table):
    good = table[(table.tile < 121) & (table.expected_pe > 6)]
    assert good.charge.median() == pytest.approx(1, abs=0.05)
    assert stats.kstest(good.kolmogorov_probability, "uniform").statistic < 0.05


def test_the_background_is_misreconstruction(table):
    background = table[table.mass > 4]
    assert 0.004 < len(background) / table.mass.between(0.75, 1.25).sum() < 0.01
    assert (background.true_beta - background.beta > 2 * background.beta_resolution).mean() > 0.9
    assert (table.true_mass > 1).mean() == pytest.approx(0.01, abs=0.0015)
    peaks = table.groupby("true_mass").mass.median()
    np.testing.assert_allclose(peaks, peaks.index, rtol=0.04)


def test_geometry_and_seed():
    assert len(np.unique(geometry.PIXEL_CENTRES, axis=0)) == 680 * 16
    assert np.hypot(*geometry.PMT_CENTRES.T).max() < geometry.LAYOUT.bottom_radius
    pd.testing.assert_frame_equal(
        hepnb.simulate("rich", 500, 2), hepnb.simulate("rich", 3000, 2)[:500]
    )

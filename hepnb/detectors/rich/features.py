"""The 130 features of a reconstructed event, in the paper's six classes."""

import numpy as np
from scipy.special import kolmogorov

from hepnb.detectors.rich import geometry, photons, rings
from hepnb.detectors.rich.reconstruction import Columns, Reconstruction

PROTON_MASS = 0.93827
PE_WINDOWS = (1, 2, 3, 4, 5, 6, 8, 10, 15, 20)
HIT_WINDOWS = (1, 2, 5, 10, 20)


def _kolmogorov_distance(r: Reconstruction, by_azimuth: np.ndarray) -> np.ndarray:
    """Of the ring's hits in azimuth, from what the ring's acceptance predicts."""
    event, place = (
        r.hits.event[r.in_ring],
        r.hit_azimuth[r.in_ring] / (2 * np.pi) * photons.AZIMUTHS,
    )
    shares = (by_azimuth + 1e-6) / (by_azimuth + 1e-6).sum(axis=1, keepdims=True)
    step = place.astype(int).clip(max=photons.AZIMUTHS - 1)
    below = shares.cumsum(axis=1)[event, step] - (step + 1 - place) * shares[event, step]
    below = below[np.argsort(2 * event + below)]
    rank, size = np.arange(len(event)) - np.searchsorted(event, event), r.ring_hits[event]
    return r.largest(event, np.maximum((rank + 1) / size - below, below - rank / size))


def _track(r: Reconstruction) -> Columns:
    t = r.tracks
    return {
        "impact_x": t.x,
        "impact_y": t.y,
        "theta": np.arccos(t.direction[:, 2]),
        "phi": np.arctan2(t.direction[:, 1], t.direction[:, 0]),
        "tile": geometry.tiles(t.x, t.y)[1],
        "tile_edge": t.edge,
        **r.brightest("bright_distance", r.pmt_from_track, np.nan),
        **r.brightest("bright_pmt", r.pmt_number, np.nan),
    }


def _ring_shape(r: Reconstruction) -> Columns:
    """How the velocities of the ring's hits scatter. A track that points wrong makes a dipole."""
    residual, event, direct = r.hit_residual, r.hits.event, r.in_ring & ~r.hit_reflected
    dipole = [r.sum(residual * wave(r.hit_azimuth)) / r.ring_hits for wave in (np.cos, np.sin)]
    above, below = r.largest(event, residual), r.largest(event, -residual)
    stray = np.where(r.in_ring, np.nan, r.hit_betas[:, 0])
    return {
        "beta_direct": r.beta + r.sum(residual * direct) / r.sum(direct),
        "beta_reflected": r.beta + r.sum(residual * ~direct) / r.sum(r.in_ring & ~direct),
        "beta_stray": r.sum(np.nan_to_num(stray)) / r.sum(np.isfinite(stray)),
        "beta_highest": r.beta + above,
        "beta_lowest": r.beta - below,
        "beta_span": above + below,
        "beta_skew": np.cbrt(r.sum(residual**3) / r.ring_hits),
        "beta_chi2": r.sum(residual**2) / r.width**2 / (r.ring_hits - 1),
        "beta_dipole_x": dipole[0],
        "beta_dipole_y": dipole[1],
        "beta_dipole": np.hypot(*dipole),
        "beta_ambiguous": r.sum(r.in_ring & (np.isfinite(r.hit_betas).sum(1) > 1)) / r.ring_hits,
    }


def _beta(r: Reconstruction, rigidity: np.ndarray, beta_tof: np.ndarray) -> Columns:
    nominal = r.tracks.index_ / geometry.INDEX[r.tracks.radiator]
    size, mean, rms = r.clusters.transpose(2, 1, 0)
    return {
        "beta": r.beta,
        "beta_raw": mean[0] * nominal,
        "beta_refit": r.beta * nominal,
        "beta_lip": r.beta_lip,
        "beta_difference": np.abs(r.beta_lip - r.beta),
        "beta_rigidity": rigidity / np.hypot(rigidity, PROTON_MASS),
        "beta_resolution": np.hypot(r.width / np.sqrt(r.ring_pe), 1e-4),
        "beta_rms": rms[0] / np.sqrt(r.ring_hits),
        "clusters": (size > 0).sum(axis=0),
        "faster_clusters": (mean > r.beta + 0.01).sum(axis=0),
        "cluster_gap": mean[1] - r.beta,
        "cluster_lead": size[0] - size[1],
        "lip_likelihood": np.log(r.likelihood),
        "lip_likelihood_per_hit": np.log(r.likelihood) / r.sum(r.in_lip_ring).clip(min=1),
        "beta_tof": beta_tof,
        "beta_tof_difference": (beta_tof - r.beta) / r.beta,
        **_ring_shape(r),
        **{f"cluster_size_{k + 1}": size[k] for k in range(rings.CLUSTERS)},
        **{f"cluster_beta_{k + 1}": mean[k] for k in range(rings.CLUSTERS)},
        **{f"cluster_rms_{k + 1}": rms[k] for k in range(rings.CLUSTERS)},
    }


def _counts(
    r: Reconstruction, by_azimuth: np.ndarray, by_mirror: np.ndarray
) -> tuple[Columns, Columns]:
    """The classes of hits and of photoelectrons."""
    event, pe, unused = r.hits.event, r.hits.pe, ~r.in_ring
    pulls = (r.hit_betas - r.beta[event, None]) / r.width[event, None]
    off_ring = np.fmin(np.fmin.reduce(np.abs(pulls), axis=1), 1e3)
    fits_one = np.abs(r.hit_betas - 1) < 3 * r.width[event, None]
    direct_one, any_one = fits_one[:, 0], fits_one.any(axis=1)
    stray, near = unused & ~r.hit_crossed, r.hit_from_track < 10
    hits = {
        "hits": np.ones(len(pe)),
        "ring_hits_direct": r.in_ring & ~r.hit_reflected,
        "ring_hits_reflected": r.in_ring & r.hit_reflected,
        "lip_hits": r.in_lip_ring,
        "unused_hits": unused,
        "stray_hits": stray,
        "stray_closeness": stray / np.maximum(r.hit_from_track, 1) ** 2,
        "crossed_hits": r.hit_crossed,
        "near_track_hits": near,
        "impossible_hits": stray & np.isnan(r.hit_betas).all(axis=1),
        "faster_hits": stray & (pulls > 3).any(axis=1),
        "slower_hits": stray & (pulls < -3).any(axis=1),
        "beta1_hits_direct": direct_one,
        "beta1_hits_reflected": any_one & ~direct_one,
        "beta1_unused_direct": unused & direct_one,
        "beta1_unused_reflected": unused & any_one & ~direct_one,
        **{f"hits_within_{k}": off_ring < k for k in HIT_WINDOWS},
    }
    charges = {
        "total_pe": 1,
        "ring_pe": r.in_ring,
        "ring_pe_reflected": r.in_ring & r.hit_reflected,
        "lip_pe": r.in_lip_ring,
        "unused_pe": unused,
        "stray_pe": stray,
        "crossed_pe": r.hit_crossed,
        "near_track_pe": near,
        "second_cluster_pe": r.hit_cluster == 1,
        "beta1_pe": any_one,
        "beta1_unused_pe": any_one & unused,
        **{f"pe_within_{k}": off_ring < k for k in PE_WINDOWS},
    }
    by_hits = {name: r.sum(values) for name, values in hits.items()}
    by_pe = {name: r.sum(pe * values) for name, values in charges.items()}
    return by_hits | r.brightest("bright_hits", np.bincount(r.hit_pmt), 0), by_pe | {
        "ring_pe_share": r.ring_pe / by_pe["total_pe"],
        "ring_pe_per_hit": r.ring_pe / r.ring_hits,
        "largest_ring_hit_pe": r.largest(event, pe * r.in_ring),
        "largest_uncrossed_pe": r.largest(r.pmt_event, r.pmt_pe * ~r.pmt_crossed),
        "largest_stray_hit_pe": r.largest(event, pe * stray),
        "expected_pe": by_azimuth.sum(axis=1),
        "expected_pe_reflected": by_mirror,
        "expected_pe_lip": r.expected(r.beta_lip)[0].sum(axis=1),
        "expected_pe_beta1": r.expected(np.ones(r.n))[0].sum(axis=1),
        "radiated_pe": photons.radiated(r.tracks._replace(beta=r.beta)),
        **r.brightest("bright_pe", r.pmt_pe, 0),
    }


def by_class(r: Reconstruction, rigidity: np.ndarray, beta_tof: np.ndarray) -> dict[str, Columns]:
    r.fit_likelihood()
    by_azimuth, by_mirror, expected_pmts = r.expected(r.beta)
    hits, pe = _counts(r, by_azimuth, by_mirror)
    ring_pe_by_pmt = np.bincount(r.hit_pmt, r.hits.pe * r.in_ring)
    ring_pmts = r.sum_pmts(ring_pe_by_pmt > 0)
    distance, root = _kolmogorov_distance(r, by_azimuth), np.sqrt(r.ring_hits)
    expected_pe, per_pmt = pe["expected_pe"].clip(min=0.1), r.ring_pe / ring_pmts
    charge = {
        "charge": np.sqrt(r.ring_pe / expected_pe),
        "charge_lip": np.sqrt(pe["lip_pe"] / pe["expected_pe_lip"].clip(min=0.1)),
        "charge_resolution": 0.5 * np.sqrt((1 + photons.CHARGE_RESOLUTION**2) / expected_pe),
        "charge_rms": 0.5 * np.sqrt(r.sum(r.in_ring * r.hits.pe**2) / (r.ring_pe * expected_pe)),
        "charge_consistency": r.sum_pmts(ring_pe_by_pmt**2) / r.ring_pe - per_pmt,
        "kolmogorov_distance": distance,
        "kolmogorov_probability": kolmogorov((root + 0.12 + 0.11 / root) * distance),
    }
    pmts = {
        "pmts": r.sum_pmts(np.ones(len(r.pmt_pe))),
        "ring_pmts": ring_pmts,
        "crossed_pmts": r.sum_pmts(r.pmt_crossed),
        "stray_pmts": r.sum_pmts((ring_pe_by_pmt == 0) & ~r.pmt_crossed),
        "expected_pmts": expected_pmts,
    }
    return {
        "Charge": charge,
        "Track position": _track(r),
        "Beta": _beta(r, rigidity, beta_tof),
        "Hit number": hits,
        "Photoelectrons": pe,
        "PMT number": pmts,
    }

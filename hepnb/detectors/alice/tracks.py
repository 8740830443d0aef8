"""Tracks of proton-proton collisions under O2's column names, and their exact posteriors."""

from collections.abc import Mapping
from functools import cache

import numpy as np
import pandas as pd
from scipy.special import softmax
from scipy.stats import norm

from hepnb.detectors.alice import response as r
from hepnb.detectors.alice.response import SPECIES, Response
from hepnb.seeds import stream

# Per cent, by PDG code, as in the authors' simulated sample.
ABUNDANCES = {211: 43.59, -211: 43.66, 321: 3.42, -321: 3.29, 2212: 2.03, -2212: 1.82}
ABUNDANCES |= {11: 0.79, -11: 0.76, 13: 0.32, -13: 0.32}
# Tsallis slope in GeV and power: assumed, to give mean pT of about 0.55, 0.75 and 0.85 GeV/c.
SPECTRA = {211: (0.125, 6.0), 321: (0.19, 6.7), 2212: (0.21, 7.5), 11: (0.06, 5), 13: (0.08, 6)}
PT_GRID = np.geomspace(0.15, 10, 2000)
SECONDARY_DCA = 0.25


def charge(code: np.ndarray | int) -> np.ndarray:
    return np.sign(code) * np.where(np.abs(code) < 100, -1, 1)


@cache
def _spectrum(kind: int) -> np.ndarray:
    """The density in ln pT on the grid."""
    (slope, power), mass = SPECTRA[kind], SPECIES[kind].mass
    density = PT_GRID**2 * (1 + (np.hypot(PT_GRID, mass) - mass) / (power * slope)) ** -power
    return density / density.sum()


def _dca_width(pt: np.ndarray) -> np.ndarray:
    return 0.002 + 0.005 / pt


def _of_one_species(rng: np.random.Generator, kind: int, n: int, shift: float) -> pd.DataFrame:
    pt = np.interp(rng.random(n), _spectrum(kind).cumsum(), PT_GRID)
    eta, phi = rng.uniform(-0.8, 0.8, n), rng.uniform(-np.pi, np.pi, n)
    expected = Response(SPECIES[kind], pt, eta)
    # The experiment's faults: a gain that grows with the charge deposited, and a late clock.
    gain = 1 + 0.06 * shift * (1 + np.log(expected.tpc / 50) / 2)
    has_trd = rng.random(n) < r.trd_chance(pt)
    has_tof = rng.random(n) < expected.tof_chance(has_trd)
    layers = rng.random((n, 6)) < 0.8
    layers[:, 0] |= ~layers.any(axis=1)
    trd = rng.lognormal(expected.log_trd + 0.1 * shift, r.trd_width(layers.sum(axis=1)))
    time = expected.tof + expected.tof_width * r.draw_tof_pull(rng, n) + 80 * shift
    time = np.where(rng.random(n) < r.MISMATCH_SHARE, rng.uniform(*r.MISMATCH_TIMES, n), time)
    is_primary = rng.random(n) > SPECIES[kind].secondary_share
    dca = rng.normal(0, np.hypot(_dca_width(pt), SECONDARY_DCA * ~is_primary), (2, n))
    return pd.DataFrame(
        {
            "fIsPhysicalPrimary": is_primary,
            "fTPCSignal": expected.tpc * gain * rng.normal(1, r.TPC_RESOLUTION, n),
            "fTRDSignal": np.where(has_trd, trd, np.nan),
            "fTRDPattern": np.where(has_trd, layers @ 2 ** np.arange(6), np.nan),
            "fTOFSignal": np.where(has_tof, time, np.nan),
            "fBeta": np.where(has_tof, expected.length / (r.LIGHT_SPEED * time), np.nan),
            "fP": pt * np.cosh(eta),
            "fPt": pt,
            "fPx": pt * np.cos(phi),
            "fPy": pt * np.sin(phi),
            "fPz": pt * np.sinh(eta),
            "fX": rng.normal(0.05 * np.cos(phi), 0.005),
            "fY": dca[0] - 0.05 * np.sin(phi),
            "fZ": rng.normal(0, 5, n).clip(-10, 10) + dca[1],
            "fAlpha": phi,
            "fTrackType": 1,
            "fTPCNClsShared": rng.geometric(0.3, n) * (rng.random(n) < 0.05),
            "fDcaXY": dca[0],
            "fDcaZ": dca[1],
        },
        dtype=np.float32,
    )


def _kinematics(table: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    pt = table["fPt"].to_numpy(float)
    return pt, np.arcsinh(table["fPz"].to_numpy(float) / pt)


def generate(
    n: int, seed: int = 0, shift: float = 0, abundances: Mapping[int, float] = ABUNDANCES
) -> pd.DataFrame:
    """`n` tracks. A `shift` of 1 adds 6% or more to dE/dx, 10% to the TRD and 80 ps to the TOF."""
    rng, shares = stream(seed, "alice"), np.array(list(abundances.values()))
    code = rng.choice(list(abundances), n, p=shares / shares.sum())
    rows = {kind: np.flatnonzero(np.abs(code) == kind) for kind in SPECIES}
    parts = [
        _of_one_species(rng, kind, len(own), shift).set_axis(own) for kind, own in rows.items()
    ]
    table = pd.concat(parts).sort_index().reset_index(drop=True)
    table.insert(0, "fPdgCode", code)
    table.insert(12, "fSign", charge(code).astype(np.float32))
    return table


def deviations(table: pd.DataFrame) -> pd.DataFrame:
    """For each hypothesis and detector, the signal's distance in σ from the expected one, and σ."""
    columns = {}
    for species in SPECIES.values():
        expected = Response(species, *_kinematics(table))
        readings = {
            "TPC": (expected.tpc, r.TPC_RESOLUTION * expected.tpc),
            "TOF": (expected.tof, expected.tof_width),
        }
        for name, (mean, width) in readings.items():
            columns[f"f{name}NSigma{species.name}"] = (table[f"f{name}Signal"] - mean) / width
            columns[f"f{name}ExpSigma{species.name}"] = width
    return pd.DataFrame(columns, dtype=np.float32)


def posteriors(table: pd.DataFrame) -> pd.DataFrame:
    """The exact probability of each PDG code for unshifted tracks: no classifier can do better."""
    (pt, eta), t = _kinematics(table), {name: table[name].to_numpy(float) for name in table}
    has_trd, has_tof = np.isfinite(t["fTRDSignal"]), np.isfinite(t["fTOFSignal"])
    layers = np.bitwise_count(np.nan_to_num(t["fTRDPattern"], nan=1).astype(int)).astype(float)
    logs = {}
    for kind, species in SPECIES.items():
        expected = Response(species, pt, eta)
        trd = norm.logpdf(np.log(t["fTRDSignal"]), expected.log_trd, r.trd_width(layers))
        chance = expected.tof_chance(has_trd)
        tof = np.where(has_tof, chance * r.tof_density(t["fTOFSignal"], expected), 1 - chance)
        by_origin = [
            np.log(share) + norm.logpdf([t["fDcaXY"], t["fDcaZ"]], 0, width).sum(axis=0)
            for share, width in [
                (1 - species.secondary_share, _dca_width(pt)),
                (species.secondary_share, np.hypot(_dca_width(pt), SECONDARY_DCA)),
            ]
        ]
        logs[kind] = (
            np.log(np.interp(pt, PT_GRID, _spectrum(kind)))
            + norm.logpdf(t["fTPCSignal"], expected.tpc, r.TPC_RESOLUTION * expected.tpc)
            + np.where(has_trd, trd, 0)
            + np.log(tof.clip(min=1e-300))
            + np.logaddexp(*by_origin)
        )
    each = [
        np.where(charge(code) == t["fSign"], logs[abs(code)] + np.log(share), -np.inf)
        for code, share in ABUNDANCES.items()
    ]
    return pd.DataFrame(softmax(each, axis=0).T, table.index, list(ABUNDANCES), dtype=np.float32)

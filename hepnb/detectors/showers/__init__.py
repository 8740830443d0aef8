"""Cosmic-ray air showers of 1 to 100 PeV, as an array at sea level samples them.

It is calibrated on the mean shower sizes of a KASCADE-like array and on nothing that is learned.
"""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import pandas as pd
from joblib import cpu_count
from numpy.random import Generator

from hepnb.detectors.showers import cascade
from hepnb.detectors.showers.cascade import Interactions

MASSES = {"p": 1, "He": 4, "CNO": 14, "Si": 28, "Fe": 56}
VERTICAL_DEPTH = 1022.0
LARGEST_ZENITH = np.radians(25)
SPECTRAL_INDEX = 2.0
# The muons between 40 and 200 m from the core, which the array can measure. Calibrated.
TRUNCATED_SHARE = 0.27
ELECTRON_COVERAGE, MUON_COVERAGE, HADRON_COVERAGE = 0.012, 0.015, 0.5
BATCH = 2000

EVENTS_PER_CLASS = {"quick": 400, "standard": 4_000, "paper": 40_000}
CROSS_SECTIONS = {f"cross section {scale:g}": scale for scale in (0.94, 0.97, 1, 1.03, 1.06)}
BANK = {name: Interactions(cross_section=scale) for name, scale in CROSS_SECTIONS.items()} | {
    f"inelasticity {share:g}": Interactions(inelasticity=share) for share in (0.42, 0.58)
}
OBSERVED_COMPOSITION = (0.4, 0.2, 0.1, 0.1, 0.2)
OBSERVED_MODEL = Interactions(cross_section=1.025)


def _measure(rng: Generator, ground: np.ndarray, core: np.ndarray) -> dict[str, np.ndarray]:
    """Count a share of the particles, then scale up. Far cores are sampled worse."""
    electrons, muons, age, hadrons, hadron_energy = ground.T
    seen = 1 - 0.5 * (core / 90) ** 2

    def lg_estimate(true: np.ndarray, share: np.ndarray) -> np.ndarray:
        counted = rng.poisson(true * share) + 0.5
        return np.log10(counted / share * rng.lognormal(0, 0.05, len(true)))

    age_error = np.hypot(0.02, 0.6 / np.sqrt(1 + electrons * ELECTRON_COVERAGE * seen))
    caught = rng.binomial(hadrons.astype(np.int64), HADRON_COVERAGE * seen)
    energy_error = np.hypot(0.1, 1 / np.sqrt(1 + caught))
    caught_energy = caught * hadron_energy / hadrons.clip(min=1) * rng.lognormal(0, energy_error)
    return {
        "lg_ne": lg_estimate(electrons, ELECTRON_COVERAGE * seen),
        "lg_nmu": lg_estimate(TRUNCATED_SHARE * muons, MUON_COVERAGE * seen),
        "age": rng.normal(age / electrons.clip(min=1e-9), age_error),
        "lg_hadrons": np.log10(1 + caught),
        "lg_hadron_energy": np.log10(100 + caught_energy),
    }


def generate(
    primaries: Sequence[str] | np.ndarray,
    seed: int = 0,
    model: Interactions | None = None,
    energy: float | np.ndarray | None = None,
) -> pd.DataFrame:
    """A measured shower for each named primary. `energy`, in PeV, replaces the power law."""
    rng, n = np.random.default_rng([seed, 0]), len(primaries)
    power = 1 - SPECTRAL_INDEX
    spectrum = rng.uniform(100**power, 1, n) ** (1 / power)
    pev = spectrum if energy is None else np.broadcast_to(np.asarray(energy, float), n)
    cos_zenith = np.sqrt(rng.uniform(np.cos(LARGEST_ZENITH) ** 2, 1, n))
    core = 90 * np.sqrt(rng.random(n))
    mass = pd.Series(primaries).map(MASSES).to_numpy(np.int64)
    interactions = Interactions(*map(float, model or Interactions()))

    def batch(start: int) -> np.ndarray:
        rows, stream = slice(start, start + BATCH), np.random.default_rng([seed, 1, start])
        depth = VERTICAL_DEPTH / cos_zenith[rows]
        return cascade.cascades(stream, 1e6 * pev[rows], mass[rows], depth, interactions)

    with ThreadPoolExecutor(cpu_count()) as pool:
        ground = np.concatenate(list(pool.map(batch, range(0, n, BATCH))))
    geometry = {"zenith": np.degrees(np.arccos(cos_zenith)), "core_distance": core}
    truth = {"label": pd.Categorical(primaries, list(MASSES)), "energy": pev}
    return pd.DataFrame(truth | _measure(rng, ground, core) | geometry)


def simulate(n: int, seed: int = 0, model: Interactions | None = None) -> pd.DataFrame:
    """`n` showers, equally many of each primary."""
    return generate(np.resize(list(MASSES), n), seed, model)


def observe(n: int, seed: int = 0) -> pd.DataFrame:
    """The stand-in for an experiment: another composition and cross section, and no truth."""
    primaries = np.random.default_rng([seed, 2]).choice(list(MASSES), n, p=OBSERVED_COMPOSITION)
    return generate(primaries, seed, OBSERVED_MODEL).drop(columns=["label", "energy"])


def default_inputs(size: str, seed: int) -> dict[str, Any]:
    """The chapter's parameters when no `data` is given."""
    n = len(MASSES) * EVENTS_PER_CLASS[size]
    return {
        "data": simulate(n, seed),
        "label": "label",
        "energy": "energy",
        "binning": "energy",
        "observed": lambda: observe(n // 4, seed + 1000),
        "bank": {
            name: lambda i=i, model=model: simulate(n, seed + 1000 * i, model)
            for i, (name, model) in enumerate(BANK.items(), start=2)
        },
        "scan": CROSS_SECTIONS,
    }


def unlabelled_inputs(size: str, seed: int) -> dict[str, Any]:
    return {"data": observe(EVENTS_PER_CLASS[size], seed)}

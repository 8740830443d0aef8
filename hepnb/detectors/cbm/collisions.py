"""Central Au+Au collisions at 10 AGeV: the charged particles, and where each starts. In GeV and cm.

Yields are those measured at the AGS. The thermal spectra and Gaussian rapidities are assumed.
"""

import numpy as np
import pandas as pd
from numpy.random import Generator

from hepnb.data.v0 import HYPOTHESES, PION, PROTON
from hepnb.detectors.cbm.tracker import STATIONS, THICKNESS

MID_RAPIDITY, KAON = 1.55, 0.49368
# Mass, charge, mean number, inverse slope and rapidity width.
PRIMARIES = [
    (PION, 1, 134, 0.15, 0.85),
    (PION, -1, 165, 0.15, 0.85),
    (KAON, 1, 23.7, 0.19, 0.75),
    (KAON, -1, 3.8, 0.19, 0.7),
    (PROTON, 1, 164, 0.23, 0.75),
]
# Mean number, branching ratio to two charged daughters, cτ, inverse slope and rapidity width.
DECAYS = {
    "K0s": (14, 0.692, 2.684, 0.19, 0.75),
    "Lambda": (18.1, 0.639, 7.89, 0.23, 0.6),
    "anti-Lambda": (0.017, 0.639, 7.89, 0.23, 0.5),
}
NEUTRAL_PIONS = 150


def _thermal(rng: Generator, n: int, mass: float, slope: float, width: float) -> np.ndarray:
    """Momenta with dN/dmT proportional to mT exp(-mT / slope)."""
    shape = np.where(rng.random(n) < mass / (mass + slope), 1, 2)
    transverse = mass + rng.gamma(shape, slope)
    pt, phi = np.sqrt(transverse**2 - mass**2), rng.uniform(0, 2 * np.pi, n)
    pz = transverse * np.sinh(rng.normal(MID_RAPIDITY, width, n))
    return np.column_stack([pt * np.cos(phi), pt * np.sin(phi), pz])


def _first_daughter(
    rng: Generator, mother: np.ndarray, mass: np.ndarray | float, first: float, second: float
) -> np.ndarray:
    """Its momentum after an isotropic two-body decay."""
    mass = np.broadcast_to(mass, len(mother))[:, None]
    energy = (mass**2 + first**2 - second**2) / (2 * mass)
    at_rest = rng.normal(size=mother.shape)
    at_rest *= np.sqrt(energy**2 - first**2) / np.linalg.norm(at_rest, axis=1, keepdims=True)
    total = np.hypot(mass, np.linalg.norm(mother, axis=1, keepdims=True))
    along = np.sum(at_rest * mother, axis=1, keepdims=True)
    return at_rest + mother * (along / (total + mass) + energy) / mass


def _particles(
    event: np.ndarray, start: np.ndarray, p: np.ndarray, **facts: object
) -> pd.DataFrame:
    table = pd.DataFrame(np.hstack([start, p]), columns=["x", "y", "z", "px", "py", "pz"])
    return table.assign(event=event, **facts)


def collide(rng: Generator, events: int) -> pd.DataFrame:
    """A row for each charged particle. Sisters share a `mother` number; primaries have -1."""

    def in_events(mean: float) -> np.ndarray:
        return np.repeat(np.arange(events), rng.poisson(mean, events))

    def daughters(
        name: str, event: np.ndarray, start: np.ndarray, p: np.ndarray, mass: np.ndarray | float
    ) -> None:
        h = HYPOTHESES[name]
        positive = _first_daughter(rng, p, mass, h.positive, h.negative)
        family = {"mother": sum(map(len, parts)) + np.arange(len(p)), "mother_code": h.code}
        parts.append(_particles(event, start, positive, mass=h.positive, charge=1, **family))
        parts.append(_particles(event, start, p - positive, mass=h.negative, charge=-1, **family))

    parts: list[pd.DataFrame] = []
    for mass, charge, mean, slope, width in PRIMARIES:
        event = in_events(mean)
        p = _thermal(rng, len(event), mass, slope, width)
        parts.append(
            _particles(event, 0 * p, p, mass=mass, charge=charge, mother=-1, mother_code=0)
        )
    for name, (mean, branching, length, slope, width) in DECAYS.items():
        event, mass = in_events(mean * branching), HYPOTHESES[name].mass
        p = _thermal(rng, len(event), mass, slope, width)
        daughters(name, event, p / mass * rng.exponential(length, (len(p), 1)), p, mass)
    # A photon converts with a chance of 7/9 per radiation length, into a pair of a few MeV.
    event = in_events(2 * NEUTRAL_PIONS * 7 / 9 * THICKNESS * len(STATIONS))
    p = _first_daughter(rng, _thermal(rng, len(event), 0.135, 0.15, 0.85), 0.135, 0, 0)
    event, p = event[p[:, 2] > 0], p[p[:, 2] > 0]
    start = p / p[:, 2:] * (rng.choice(STATIONS, (len(p), 1)) + 0.03)
    daughters("photon", event, start, p, 0.00103 + rng.exponential(0.002, len(p)))
    return pd.concat(parts, ignore_index=True)

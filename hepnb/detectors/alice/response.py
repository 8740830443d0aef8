"""What ALICE's detectors read for a particle of known mass. Momenta in GeV/c, times in ps.

Each response can be drawn from and evaluated, so the Bayes-optimal classifier is known exactly.
The TPC's and the TOF's constants are the defaults of ALICE's O2 software; the TRD's are assumed.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.stats import norm

LIGHT_SPEED = 0.0299792458  # cm/ps
TOF_RADIUS, FIELD = 370.0, 0.5
TPC_RESOLUTION, TOF_RESOLUTION = 0.07, 80.0
TAIL_START = 0.9
MISMATCH_SHARE, MISMATCH_TIMES = 0.02, (10_000.0, 40_000.0)


class Species(NamedTuple):
    name: str
    mass: float
    tof_tracking: tuple[float, float, float]
    decay_length: float
    """cτ in cm."""
    secondary_share: float


_LIGHT = (14.3, 0.319, 0.8467)
SPECIES = {
    211: Species("Pi", 0.13957, _LIGHT, 780.0, 0.04),
    321: Species("Ka", 0.49368, (42.66, 0.417, 0.7145), 371.0, 0.005),
    2212: Species("Pr", 0.93827, (99.46, 0.447, 0.8094), np.inf, 0.15),
    11: Species("El", 0.000511, _LIGHT, np.inf, 0.4),
    13: Species("Mu", 0.10566, _LIGHT, np.inf, 0.9),
}


def bethe_bloch(beta_gamma: np.ndarray) -> np.ndarray:
    """The mean TPC signal, in the ALEPH form."""
    power = (beta_gamma / np.hypot(1, beta_gamma)) ** 2.72123
    return 50 * 0.0320981 / power * (19.9768 - power - np.log(2.52666e-16 + beta_gamma**-6.08092))


def track_length(pt: np.ndarray, eta: np.ndarray) -> np.ndarray:
    """Along the helix to the TOF, in cm."""
    radius = 100 * pt / (0.3 * FIELD)
    return 2 * radius * np.arcsin((TOF_RADIUS / (2 * radius)).clip(max=1)) * np.cosh(eta)


def trd_chance(pt: np.ndarray) -> np.ndarray:
    """Soft tracks curl up before the TRD; the others miss it at random."""
    return 0.9 * norm.cdf((pt - 0.305) / 0.04)


@dataclass
class Response:
    """The expected readings of some tracks, if all are of one species."""

    species: Species
    pt: np.ndarray
    eta: np.ndarray

    def __post_init__(self) -> None:
        p = self.pt * np.cosh(self.eta)
        self.beta_gamma, self.length = p / self.species.mass, track_length(self.pt, self.eta)
        self.tpc = bethe_bloch(self.beta_gamma)
        self.tof = self.length * np.hypot(1, self.beta_gamma) / self.beta_gamma / LIGHT_SPEED
        size, offset, power = self.species.tof_tracking
        tracking = size * (np.maximum(p - offset, 0.1) * (1 - 0.4235 * self.eta**2)) ** -power
        self.tof_width = np.hypot(TOF_RESOLUTION, tracking)
        # Transition radiation sets in near γ = 1000, which only electrons reach.
        self.log_trd = np.log(self.tpc / 50 + 1.2 / (1 + (1000 / self.beta_gamma) ** 3))

    def tof_chance(self, has_trd: np.ndarray) -> np.ndarray:
        """The particle must not decay on the way, and is rarely matched without the TRD."""
        survives = np.exp(-self.length / (self.beta_gamma * self.species.decay_length))
        reaches = norm.cdf((self.pt - 0.3) / 0.02)
        return survives * reaches * np.where(has_trd, 0.715, 0.16)


def trd_width(layers: np.ndarray) -> np.ndarray:
    return 0.36 / np.sqrt(layers)


_CORE = norm.cdf(TAIL_START)
_TAIL = norm.pdf(TAIL_START) / TAIL_START


def draw_tof_pull(rng: Generator, n: int) -> np.ndarray:
    """A Gaussian that goes on as an exponential above 0.9 σ."""
    core = norm.ppf(rng.uniform(0, _CORE, n))
    tail = TAIL_START + rng.exponential(1 / TAIL_START, n)
    return np.where(rng.random(n) < _CORE / (_CORE + _TAIL), core, tail)


def tof_density(time: np.ndarray, response: Response) -> np.ndarray:
    pull = (time - response.tof) / response.tof_width
    exponent = np.where(pull < TAIL_START, pull**2 / 2, TAIL_START * (pull - TAIL_START / 2))
    matched = np.exp(-exponent) / np.sqrt(2 * np.pi) / (_CORE + _TAIL) / response.tof_width
    first, last = MISMATCH_TIMES
    mismatched = ((time >= first) & (time <= last)) / (last - first)
    return (1 - MISMATCH_SHARE) * matched + MISMATCH_SHARE * mismatched

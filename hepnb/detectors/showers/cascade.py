"""A Heitler-Matthews air shower with a leading particle. Energies in GeV, depths in g/cm².

After "A Heitler model of extensive air showers", Astropart. Phys. 22 (2005) 387. A nucleus is A
nucleons that share its energy and its first interaction.
"""

from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.random import Generator

RADIATION_LENGTH = 37.0
ELECTRON_CRITICAL_ENERGY = 0.085
PION_CRITICAL_ENERGY = 20.0
PION_LENGTH = 120.0
CHARGED_PIONS, ALL_PIONS = 10.0, 15.0
HADRON_THRESHOLD = 100.0
DEPTH_SLICES = 4
# Columns of what `cascades` returns. AGE is summed over electrons.
ELECTRONS, MUONS, AGE, HADRONS, HADRON_ENERGY = range(5)


class Interactions(NamedTuple):
    """The hadronic model. The cross section is relative to the nominal one, for all hadrons."""

    cross_section: float = 1.0
    inelasticity: float = 0.5


@njit(cache=True)
def nucleon_length(energy: float) -> float:
    """Mean free path in air: 85 g/cm² at 1 TeV and 62 at 1 PeV."""
    return 85.0 / (1 + 0.054 * np.log(max(energy, 100.0) / 1e3))


@njit(cache=True)
def greisen(energy: float, depth: float) -> tuple[float, float]:
    """Electrons and shower age, `depth` below a photon's birth."""
    t, y = depth / RADIATION_LENGTH, np.log(energy / ELECTRON_CRITICAL_ENERGY)
    age = 3 * t / (t + 2 * y)
    return 0.31 / np.sqrt(y) * np.exp(t * (1 - 1.5 * np.log(age))), age


@njit(cache=True)
def _gamma_density(x: float, shape: int) -> float:
    density = np.exp(-x)
    for k in range(1, shape):
        density *= x / k
    return density


@njit(cache=True)
def _pions(rng: Generator, energy: float, above: float, length: float, out: np.ndarray) -> None:
    """Add the cascade of the pions made from `energy`, at a depth `above` the ground."""
    made = max(ALL_PIONS * (energy / 1e3) ** 0.2 * rng.lognormal(0, 0.5), 3.0)
    neutral = rng.beta(2, 4)
    # The chance that a pion line has had just `generation` interactions on reaching the ground.
    mean_steps = above / length
    chance, generation = np.exp(-mean_steps), 0
    while True:
        each = energy / made
        # The first pions are born at one depth. Later ones are spread as a gamma distribution.
        for part in range(DEPTH_SLICES if generation else 1):
            steps = (part + 0.5) / DEPTH_SLICES * mean_steps if generation else 0.0
            born = (
                mean_steps / DEPTH_SLICES * _gamma_density(steps, generation) if generation else 1
            )
            electrons, age = greisen(max(each / 2, 0.5), above - steps * length)
            out[ELECTRONS] += 2 * neutral * made * born * electrons
            out[AGE] += 2 * neutral * made * born * electrons * age
        charged, energy = (1 - neutral) * made, (1 - neutral) * energy
        if each > HADRON_THRESHOLD:
            arriving = rng.poisson(charged * chance)
            out[HADRONS] += arriving
            out[HADRON_ENERGY] += arriving * each
        if each < ALL_PIONS * PION_CRITICAL_ENERGY:
            # The last, partial generation: a whole one would make steps in energy.
            index = np.log(CHARGED_PIONS) / np.log(ALL_PIONS)
            out[MUONS] += charged * (each / PION_CRITICAL_ENERGY) ** index
            return
        generation += 1
        chance *= mean_steps / generation
        made, neutral = charged * ALL_PIONS, 1 - CHARGED_PIONS / ALL_PIONS


@njit(cache=True, nogil=True)
def cascades(
    rng: Generator, energy: np.ndarray, mass: np.ndarray, ground: np.ndarray, model: Interactions
) -> np.ndarray:
    """What reaches the slant depth `ground`, a row per shower."""
    result = np.zeros((len(energy), 5))
    pion_length = PION_LENGTH / model.cross_section
    for i in range(len(energy)):
        length = nucleon_length(energy[i] / mass[i]) / model.cross_section
        # A nucleus is larger and interacts sooner; then a share of its nucleons take part.
        wounded = mass[i] ** -0.5
        first = rng.exponential(length * wounded)
        for _ in range(mass[i]):
            leading, above = energy[i] / mass[i], ground[i] - first
            if rng.random() > wounded:
                above -= rng.exponential(length)
            while above > 0 and leading > HADRON_THRESHOLD:
                share = rng.beta(3 * model.inelasticity, 3 * (1 - model.inelasticity))
                _pions(rng, share * leading, above, pion_length, result[i])
                leading *= 1 - share
                above -= rng.exponential(nucleon_length(leading) / model.cross_section)
            if leading > HADRON_THRESHOLD:
                result[i, HADRONS] += 1
                result[i, HADRON_ENERGY] += leading
    return result

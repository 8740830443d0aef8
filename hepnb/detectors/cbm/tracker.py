"""The silicon tracker: eight stations in a dipole field, which give a track and its covariance.

A track's state at some z is (x, y, dx/dz, dy/dz, charge / momentum), in cm and GeV.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.random import Generator

STATIONS = np.arange(30.0, 101.0, 10.0)
BENDING = 0.002998
"""Momentum kick per cm in 1 T, along y."""
INNER, OUTER = np.tan(np.radians([2.5, 25]))
HIT_RESOLUTION, THICKNESS, EFFICIENCY, FEWEST_HITS = 0.0025, 0.006, 0.95, 4
# Calibrated: the first on the peak widths, the others on S/B under the existing competition.
MOMENTUM_RESOLUTION = 0.016
STRAYS_PER_PRIMARY, STRAY_DEFLECTION = 0.6, 3.7


def momentum(state: np.ndarray) -> np.ndarray:
    """From the last three numbers of a state."""
    direction = np.stack([state[..., -3], state[..., -2], np.ones(state.shape[:-1])], axis=-1)
    return direction / (np.linalg.norm(direction, axis=-1) * np.abs(state[..., -1]))[..., None]


def moved(state: np.ndarray, dz: np.ndarray) -> np.ndarray:
    """Along the helix; NaN where the track curls up first."""
    x, y, tx, ty, inverse = np.moveaxis(state, -1, 0)
    secant = np.sqrt(1 + tx**2)
    sine, rise = tx / secant, ty / secant
    curvature = -BENDING * inverse * np.sqrt(1 + rise**2)
    then = sine + curvature * dz
    then = np.where(np.abs(then) < 0.97, then, np.nan)
    cosine = np.sqrt(1 - then**2)
    across = dz * (sine + then) / (cosine + 1 / secant)
    arc = (np.arcsin(then) - np.arcsin(sine)) / curvature
    parts = x + across, y + rise * arc, then / cosine, rise / cosine, inverse + 0 * then
    return np.stack(parts, axis=-1)


@dataclass
class Tracks:
    """Measured states at the first station hit, and the particles behind them."""

    truth: pd.DataFrame
    z: np.ndarray
    state: np.ndarray
    errors: np.ndarray
    hits: np.ndarray

    def __getitem__(self, rows: np.ndarray) -> Tracks:
        arrays = self.z, self.state, self.errors, self.hits
        return Tracks(self.truth.iloc[rows], *(array[rows] for array in arrays))

    def at(self, z: np.ndarray | float) -> tuple[np.ndarray, np.ndarray]:
        """The state and its covariance at another z."""
        state = moved(self.state, z - self.z)
        changes = [moved(self.state + self.errors * unit, z - self.z) - state for unit in np.eye(5)]
        spread = np.stack(changes, axis=-1)
        return state, spread @ spread.transpose(0, 2, 1)


def measure(rng: Generator, particles: pd.DataFrame) -> Tracks:
    """The tracks that are found, and strays.

    A stray is like a primary, but misses the vertex by more than its errors allow.
    Strays stand for all that is not simulated: hard scatters, wrong hits and interactions.
    """
    strays = particles[(particles.mother < 0) & (rng.random(len(particles)) < STRAYS_PER_PRIMARY)]
    turned = (strays.px + 1j * strays.py).to_numpy() * np.exp(2j * np.pi * rng.random(len(strays)))
    strays = strays.assign(px=turned.real, py=turned.imag, is_stray=True)
    particles = pd.concat([particles.assign(is_stray=False), strays], ignore_index=True)
    t = particles[(particles.pz > 0.1) & (particles.z < STATIONS[-FEWEST_HITS])]
    p = np.linalg.norm(t[["px", "py", "pz"]], axis=1)
    start = np.column_stack([t.x, t.y, t.px / t.pz, t.py / t.pz, t.charge / p])
    flight = STATIONS - t[["z"]].to_numpy()
    crossings = moved(start[:, None], flight)
    x, y = np.abs(crossings[..., 0]), np.abs(crossings[..., 1])
    hit = (flight > 0) & (np.maximum(x, y) < OUTER * STATIONS) & (np.hypot(x, y) > INNER * STATIONS)
    found = np.flatnonzero((hit.sum(axis=1) >= FEWEST_HITS) & (rng.random(len(t)) < EFFICIENCY))
    t, p, first, hits = t.iloc[found], p[found], hit[found].argmax(axis=1), hit[found].sum(axis=1)

    scattering = (
        0.0136 * np.hypot(p, t.mass) / p**2 * np.sqrt(THICKNESS) * (1 + 0.038 * np.log(THICKNESS))
    )
    slope = np.hypot(scattering, np.sqrt(2) * HIT_RESOLUTION / 10)
    bend = MOMENTUM_RESOLUTION * np.sqrt(len(STATIONS) / hits) * np.hypot(p, t.mass) / p**2
    position = np.full(len(t), HIT_RESOLUTION)
    errors = np.column_stack([position, position, slope, slope, bend])
    pulls = rng.normal(size=errors.shape)
    pulls[t.is_stray.to_numpy(), 2:4] *= STRAY_DEFLECTION
    return Tracks(t, STATIONS[first], crossings[found, first] + errors * pulls, errors, hits)

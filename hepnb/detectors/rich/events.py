"""Generate cosmic protons and deuterons, and keep those that the analysis would select."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.random import Generator

from hepnb.detectors.batches import until_enough
from hepnb.detectors.rich import features, geometry, photons
from hepnb.detectors.rich.features import PROTON_MASS
from hepnb.detectors.rich.photons import Tracks
from hepnb.detectors.rich.reconstruction import Hits, Reconstruction
from hepnb.seeds import stream

DEUTERON_MASS = 1.87561
RIGIDITY_RESOLUTION, LARGEST_RIGIDITY = 0.10, 2000.0
TOF_RESOLUTION = 0.04
LARGEST_ANGLE = np.radians(25)
# Below the tracker: multiple scattering at 1 GeV/c, and the rare scattering on a nucleus.
MULTIPLE_SCATTERING, HARD_SHARE, HARD_MOMENTUM = 0.004, 0.02, 0.25
INTERACTING_SHARE, KNOCK_ON_SHARE = 0.04, 0.10
FEWEST_RING_HITS = 3
# Where the velocity is above threshold and still tells the mass, for aerogel and NaF.
BETA_RANGE = np.array([[0.96, 0.996], [0.78, 0.97]])
SIGNAL_MASSES, BACKGROUND_MASS = (0.75, 1.25), 4.0
BATCH = 10_000


class Events(NamedTuple):
    """`tracks` are as the tracker extrapolates them; the `true_` fields are truth."""

    tracks: Tracks
    hits: Hits
    rigidity: np.ndarray
    beta_tof: np.ndarray
    true_beta: np.ndarray
    true_mass: np.ndarray

    def where(self, keep: np.ndarray) -> Events:
        hits = Hits(*(field[keep[self.hits.event]] for field in self.hits))
        hits = hits._replace(event=(keep.cumsum() - 1)[hits.event])
        tracks = Tracks(np.arange(keep.sum()), *(field[keep] for field in self.tracks[1:]))
        return Events(tracks, hits, *(field[keep] for field in self[2:]))


def _tracks(event: np.ndarray, place: np.ndarray, slopes: np.ndarray, beta: np.ndarray) -> Tracks:
    x, y = np.ascontiguousarray(place.T)
    radiator, tile, edge = geometry.tiles(x, y)
    direction = np.column_stack([slopes, np.ones(len(x))])
    direction /= np.linalg.norm(direction, axis=1, keepdims=True)
    index = geometry.INDEX[radiator] + geometry.TILE_INDEX_SHIFT[tile]
    return Tracks(event, x, y, direction, beta, radiator, index, geometry.THICKNESS[radiator], edge)


def _in_disc(rng: Generator, n: int, radius: float) -> np.ndarray:
    points = radius * np.sqrt(rng.random(n)) * np.exp(2j * np.pi * rng.random(n))
    return np.column_stack([points.real, points.imag])


def _beta_gamma(rng: Generator, n: int) -> np.ndarray:
    """A power law of index 2.7, cut off softly by the Earth's field. Both species share it."""
    grid = np.geomspace(1.1, 300, 500)
    below = np.cumsum(grid**-1.7 / (1 + (6 / grid) ** 2.5))
    return np.interp(rng.uniform(below[0], below[-1], n), below, grid)


def _preselected(rng: Generator, companions: np.ndarray) -> np.ndarray:
    """The paper's cuts on the charge in the tracker and the upper and lower time of flight.

    Each particle that crosses the same scintillator adds to the square of the lower one.
    """
    deposits = rng.gumbel(0.93, 0.13, (3, len(companions)))
    deposits[2] += rng.binomial(companions, 0.3)
    charges = np.sqrt(deposits.clip(min=0))
    return ((charges > 0.75) & (charges < [[1.5], [1.5], [1.3]])).all(axis=0)


def cosmic_rays(rng: Generator, n: int, deuteron_share: float) -> Events:
    """Those of `n` particles that pass the charge preselection."""
    companions = np.where(rng.random(n) < INTERACTING_SHARE, 1 + rng.poisson(1.5, n), 0)
    companions += rng.random(n) < KNOCK_ON_SHARE
    companions = companions[_preselected(rng, companions)]
    n, event = len(companions), np.arange(len(companions))
    mass = np.where(rng.random(n) < deuteron_share, DEUTERON_MASS, PROTON_MASS)
    beta_gamma = _beta_gamma(rng, n)
    beta, momentum = beta_gamma / np.hypot(1, beta_gamma), mass * beta_gamma
    place, slopes = (
        _in_disc(rng, n, geometry.RADIATOR_RADIUS),
        _in_disc(rng, n, np.tan(LARGEST_ANGLE)),
    )

    kick = np.where(rng.random(n) < HARD_SHARE, HARD_MOMENTUM, MULTIPLE_SCATTERING / beta)
    bend = (kick / momentum)[:, None] * rng.normal(size=(n, 2))
    parent = np.repeat(event, companions)
    spray = rng.normal(0, 0.25, (len(parent), 2))
    # Both happen in the time-of-flight counters, 10 cm above the radiator.
    true_place = np.vstack([place + 10 * bend, place[parent] + 10 * spray])
    true_slopes = np.vstack([slopes + bend, slopes[parent] + spray])
    speeds = np.concatenate([beta, 1 - rng.exponential(0.01, len(parent))])
    true = _tracks(np.concatenate([event, parent]), true_place.clip(-59, 59), true_slopes, speeds)

    owner, pixel, pe, origin = photons.collect(rng, true, n, geometry.LAYOUT)
    pixels = len(geometry.PIXEL_CENTRES)
    keys, first, hit = np.unique(owner * pixels + pixel, return_index=True, return_inverse=True)
    hits = Hits(*np.divmod(keys, pixels), np.bincount(hit, pe), origin[first])
    resolution = np.hypot(RIGIDITY_RESOLUTION, momentum / LARGEST_RIGIDITY)
    rigidity = momentum / (1 + resolution * rng.normal(size=n))
    beta_tof = beta / rng.normal(1, TOF_RESOLUTION, n)
    return Events(_tracks(event, place, slopes, np.ones(n)), hits, rigidity, beta_tof, beta, mass)


@np.errstate(invalid="ignore", divide="ignore")
def selected(events: Events) -> Events:
    """The events whose ring has enough hits and a velocity that tells the mass."""
    r = Reconstruction(events.tracks, events.hits)
    low, high = BETA_RANGE[events.tracks.radiator].T
    good = (r.ring_hits >= FEWEST_RING_HITS) & (r.beta > low) & (r.beta < high)
    return events.where(good & (events.rigidity > 0))


@np.errstate(invalid="ignore", divide="ignore")
def reconstruct(events: Events) -> tuple[Reconstruction, dict[str, features.Columns], pd.DataFrame]:
    """The rings, the features by class, and a row for each event."""
    r = Reconstruction(events.tracks, events.hits)
    classes = features.by_class(r, events.rigidity, events.beta_tof)
    columns = {
        "mass": events.rigidity * np.sqrt(1 / r.beta**2 - 1),
        "true_mass": events.true_mass,
        "true_beta": events.true_beta,
    } | {name: values for each in classes.values() for name, values in each.items()}
    values = np.array(list(columns.values()), np.float32)
    return r, classes, pd.DataFrame(values.T, columns=list(columns), copy=False)


def generate(
    n: int, seed: int = 0, deuteron_share: float = 0.01, labelled: bool = False
) -> pd.DataFrame:
    """`n` selected events with `true_mass` and `true_beta`: of any mass, or `labelled` ones."""

    def batch(number: int) -> pd.DataFrame:
        particles = cosmic_rays(stream(seed, f"rich {number}"), BATCH, deuteron_share)
        table = reconstruct(selected(particles))[2]
        if not labelled:
            return table
        is_signal = table["mass"].between(*SIGNAL_MASSES)
        table.insert(0, "label", is_signal.astype(np.int8))
        return table[is_signal | (table["mass"] > BACKGROUND_MASS)]

    return until_enough(batch, n)

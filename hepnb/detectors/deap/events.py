"""Generate decays of one kind and keep those that reconstruct in the region of interest."""

from functools import cache
from typing import Literal

import numpy as np
import pandas as pd
from numpy.random import Generator

from hepnb.detectors.batches import until_enough
from hepnb.detectors.deap import geometry, photons, positions, reconstruction
from hepnb.detectors.deap.photons import Optics, Pulses

Source = Literal["ar40", "ar39", "neck"]
# Set to give a mean Fprompt of 0.70, 0.30 and 0.75.
SINGLET_SHARE = {"ar40": 0.785, "ar39": 0.32, "neck": 0.855}
PE_RANGE = (95.0, 200.0)
FIDUCIAL_RADIUS = 630.0
# Wide enough that no decay outside it fluctuates into PE_RANGE.
PHOTON_RANGE = (65.0, 270.0)
# 5.3 MeV at 6.1 PE/keV, quenched by 0.7. The liquid film stops a random part of the track.
ALPHA_PHOTONS = 5300 * 6.1 * 0.7
BATCH = 4000


@cache
def shadowing() -> pd.DataFrame:
    """Share of an alpha's light that reaches the vessel, by height up each flow-guide surface."""
    rng = np.random.default_rng(0)
    heights = np.linspace(20, geometry.GUIDE_LENGTH, 59)
    shares = {
        name: [photons.escaping_share(rng, radius, h, inner, outer, 20_000) for h in heights]
        for name, (radius, inner, outer) in geometry.GUIDE_SURFACES.items()
    }
    return pd.DataFrame(shares, index=pd.Index(heights, name="height"))


def _decays_in_liquid(rng: Generator, n: int) -> tuple[np.ndarray, np.ndarray]:
    points = rng.uniform(-1, 1, (3 * n + 100, 3)) * geometry.VESSEL_RADIUS
    inside = np.linalg.norm(points, axis=1) < geometry.VESSEL_RADIUS
    origins = points[inside & (points[:, 2] < geometry.LIQUID_LEVEL)][:n]
    return origins, rng.uniform(*PHOTON_RANGE, len(origins))


def _decays_on_guides(rng: Generator, n: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Po-210 spread evenly over the surfaces; only decays that look dim enough are returned."""
    surfaces, table = np.array(list(geometry.GUIDE_SURFACES.values())), shadowing()
    tries = 6 * n + 100
    surface = rng.choice(len(surfaces), tries, p=surfaces[:, 0] / surfaces[:, 0].sum())
    height = rng.uniform(table.index[0], table.index[-1], tries)
    share = np.choose(surface, [np.interp(height, table.index, table[name]) for name in table])
    light = ALPHA_PHOTONS * rng.uniform(0.2, 1, tries) * share
    keep = np.flatnonzero((light > PHOTON_RANGE[0]) & (light < PHOTON_RANGE[1]))[:n]
    radius, azimuth = surfaces[surface[keep], 0], rng.uniform(0, 2 * np.pi, len(keep))
    origins = np.column_stack(
        [radius * np.cos(azimuth), radius * np.sin(azimuth), geometry.NECK_BOTTOM + height[keep]]
    )
    return origins, light[keep], np.ascontiguousarray(surfaces[surface[keep], 1:])


def decays(source: Source, n: int, rng: Generator, optics: Optics) -> tuple[np.ndarray, Pulses]:
    """True positions and pulses of up to `n` decays, before any selection."""
    channels = None
    if source == "neck":
        origins, light, channels = _decays_on_guides(rng, n)
    else:
        origins, light = _decays_in_liquid(rng, n)
    emitted = rng.poisson(light)
    return origins, photons.collect_pulses(
        rng, origins, emitted, SINGLET_SHARE[source], optics, channels
    )


def _selected_batch(source: Source, rng: Generator, optics: Optics) -> pd.DataFrame:
    origins, pulses = decays(source, BATCH, rng, optics)
    pe, _ = reconstruction.pulse_shape(pulses)
    in_range = (pe >= PE_RANGE[0]) & (pe <= PE_RANGE[1])
    pulses = reconstruction.select(pulses, in_range)
    fit = positions.fit_charge(pulses.start, pulses.pmt, geometry.PMT_POSITIONS)
    fiducial = np.linalg.norm(fit[:, :3], axis=1) < FIDUCIAL_RADIUS
    fiducial &= fit[:, 2] < geometry.LIQUID_LEVEL
    table = reconstruction.reconstruct(reconstruction.select(pulses, fiducial), fit[fiducial])
    truth = pd.DataFrame(origins[in_range][fiducial], columns=["true_x", "true_y", "true_z"])
    return pd.concat([table, truth], axis=1)


def generate(source: Source, n: int, seed: int = 0, optics: Optics | None = None) -> pd.DataFrame:
    """`n` reconstructed events in the energy range and fiducial volume, with `true_x/y/z`.

    Each batch has its own random stream, so the events do not depend on the number of cores.
    """
    stream = list(SINGLET_SHARE).index(source)

    def batch(number: int) -> pd.DataFrame:
        rng = np.random.default_rng([seed, stream, number])
        return _selected_batch(source, rng, optics or Optics())

    return until_enough(batch, n)

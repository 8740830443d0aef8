"""Follow scintillation photons from a decay to PMT pulses. Lengths in mm, times in ns.

Quantum efficiency is folded into the light yield, so only photons that a PMT would count are
followed. Compiled functions get the geometry as arguments: numba's cache would not notice a
changed constant in another file.
"""

from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.random import Generator

from hepnb.detectors.deap import geometry

LIGHT_SPEED = 299.8
WINDOW_START, WINDOW_END = -28.0, 10_000.0


class Optics(NamedTuple):
    """Optical constants. The lifetimes are published (EPJC 81 (2021) 823); the rest are assumed."""

    rayleigh_length: float = 990.0
    uv_index: float = 1.4
    uv_speed: float = 120.0
    visible_speed: float = 240.0
    singlet_lifetime: float = 6.0
    triplet_lifetime: float = 1445.0
    shifter_lifetime: float = 1.5
    shifter_delayed_share: float = 0.1
    shifter_delayed_lifetime: float = 1000.0
    shifter_outward_share: float = 0.5
    reflectivity: float = 0.95
    time_jitter: float = 1.3
    charge_resolution: float = 0.35
    dark_pulses: float = 1.3


class Pulses(NamedTuple):
    """Pulses in time order; those of event `i` are `start[i]:start[i + 1]`."""

    start: np.ndarray
    pmt: np.ndarray
    time: np.ndarray
    charge: np.ndarray


class Vessel(NamedTuple):
    radius: float
    level: float
    neck_bottom: float
    n_pmts: int
    pmt_map: np.ndarray


Vector = tuple[float, float, float]


def collect_pulses(
    rng: Generator,
    origins: np.ndarray,
    photons: np.ndarray,
    singlet_share: float,
    optics: Optics,
    channels: np.ndarray | None = None,
) -> Pulses:
    """The pulses of decays at `origins` that send `photons` into the vessel.

    For decays in the neck, `channels` has the inner and outer radius of each one's channel.
    """
    vessel = Vessel(
        geometry.VESSEL_RADIUS,
        geometry.LIQUID_LEVEL,
        geometry.NECK_BOTTOM,
        geometry.N_PMTS,
        geometry.pmt_map(),
    )
    if channels is None:
        channels = np.zeros((len(origins), 2))
    optics = Optics(*map(float, optics))
    return Pulses(*_collect(rng, origins, photons, channels, singlet_share, optics, vessel))


@njit(cache=True, fastmath=True)
def fresnel_reflectance(cos_in: float, index_ratio: float) -> float:
    """Reflected share of unpolarised light; `index_ratio` is n(before) / n(after)."""
    sin2_out = index_ratio**2 * (1 - cos_in**2)
    if sin2_out >= 1:
        return 1.0
    cos_out = np.sqrt(1 - sin2_out)
    s_wave = (index_ratio * cos_in - cos_out) / (index_ratio * cos_in + cos_out)
    p_wave = (index_ratio * cos_out - cos_in) / (index_ratio * cos_out + cos_in)
    return 0.5 * (s_wave**2 + p_wave**2)


@njit(cache=True, fastmath=True)
def aim_at_exit(
    rng: Generator, x: float, y: float, height: float, inner: float, outer: float
) -> tuple[float, float, float]:
    """A random point of a channel's exit, and the solid angle per exit area seen from (x, y).

    That is zero where the inner guide is in the way: acrylic absorbs ultraviolet light.
    """
    while True:
        exit_x, exit_y = outer * (2 * rng.random() - 1), outer * (2 * rng.random() - 1)
        if inner**2 <= exit_x**2 + exit_y**2 <= outer**2:
            break
    dx, dy = exit_x - x, exit_y - y
    across2 = dx**2 + dy**2
    closest = min(max(-(x * dx + y * dy) / across2, 0.0), 1.0)
    if (x + closest * dx) ** 2 + (y + closest * dy) ** 2 < inner**2 * (1 - 1e-9):
        return exit_x, exit_y, 0.0
    distance2 = across2 + height**2
    return exit_x, exit_y, height / (distance2 * np.sqrt(distance2))


@njit(cache=True)
def escaping_share(
    rng: Generator, radius: float, height: float, inner: float, outer: float, rays: int
) -> float:
    """Share of the light from a guide surface, `height` above the exit, that leaves the neck."""
    total = 0.0
    for _ in range(rays):
        total += aim_at_exit(rng, radius, 0.0, height, inner, outer)[2]
    return total / rays * (outer**2 - inner**2) / 4


@njit(cache=True, fastmath=True)
def _isotropic(rng: Generator) -> Vector:
    while True:
        a, b = 2 * rng.random() - 1, 2 * rng.random() - 1
        s = a * a + b * b
        if s < 1:
            scale = 2 * np.sqrt(1 - s)
            return a * scale, b * scale, 1 - 2 * s


@njit(cache=True, fastmath=True)
def _rayleigh(rng: Generator, u: float, v: float, w: float) -> Vector:
    while True:
        a, b, c = _isotropic(rng)
        if 2 * rng.random() < 1 + (a * u + b * v + c * w) ** 2:
            return a, b, c


@njit(cache=True, fastmath=True)
def _to_wall(
    rng: Generator, position: Vector, direction: Vector, optics: Optics, vessel: Vessel
) -> tuple[Vector, float]:
    """Where an ultraviolet photon meets the wall, and after what time."""
    (x, y, z), (u, v, w) = position, direction
    in_liquid = z < vessel.level
    time = 0.0
    while True:
        along = x * u + y * v + z * w
        wall = np.sqrt(max(along**2 + vessel.radius**2 - x * x - y * y - z * z, 0.0)) - along
        towards_surface = w > 0 if in_liquid else w < 0
        surface = (vessel.level - z) / w if towards_surface else 1e9
        scatter = optics.rayleigh_length * rng.standard_exponential() if in_liquid else 1e9
        step = min(wall, surface, scatter)
        x, y, z = x + step * u, y + step * v, z + step * w
        time += step / (optics.uv_speed if in_liquid else LIGHT_SPEED)
        if wall <= min(surface, scatter):
            return (x, y, z), time
        if scatter < surface:
            u, v, w = _rayleigh(rng, u, v, w)
            continue
        ratio = optics.uv_index if in_liquid else 1 / optics.uv_index
        if rng.random() < fresnel_reflectance(abs(w), ratio):
            w = -w
        else:
            u, v = u * ratio, v * ratio
            w = np.sign(w) * np.sqrt(max(1 - u * u - v * v, 0.0))
            in_liquid = not in_liquid


@njit(cache=True, fastmath=True)
def _to_pmt(rng: Generator, position: Vector, optics: Optics, vessel: Vessel) -> tuple[int, float]:
    """Which PMT counts a photon that the wavelength shifter re-emits (-1: none), and when."""
    x, y, z = position
    delayed = rng.random() < optics.shifter_delayed_share
    lifetime = optics.shifter_delayed_lifetime if delayed else optics.shifter_lifetime
    time = lifetime * rng.standard_exponential()
    rows, columns = vessel.pmt_map.shape
    while z < vessel.neck_bottom:
        if rng.random() < optics.shifter_outward_share:
            row = min(int((z / vessel.radius + 1) / 2 * rows), rows - 1)
            column = min(int((np.arctan2(y, x) / np.pi + 1) / 2 * columns), columns - 1)
            if vessel.pmt_map[row, column] >= 0:
                return vessel.pmt_map[row, column], time
            if rng.random() > optics.reflectivity:
                break
        # Diffuse light from the wall of a sphere lands uniformly on that sphere.
        a, b, c = _isotropic(rng)
        a, b, c = a * vessel.radius, b * vessel.radius, c * vessel.radius
        time += np.sqrt((a - x) ** 2 + (b - y) ** 2 + (c - z) ** 2) / optics.visible_speed
        x, y, z = a, b, c
    return -1, time


@njit(cache=True, fastmath=True)
def _leave_neck(
    rng: Generator, origin: Vector, inner: float, outer: float, vessel: Vessel
) -> tuple[Vector, Vector, float]:
    """Position, direction and time of a photon as it enters the vessel from the neck."""
    x, y, height = origin[0], origin[1], origin[2] - vessel.neck_bottom
    while True:
        exit_x, exit_y, density = aim_at_exit(rng, x, y, height, inner, outer)
        if rng.random() < density * height**2:
            break
    path = np.sqrt((exit_x - x) ** 2 + (exit_y - y) ** 2 + height**2)
    direction = ((exit_x - x) / path, (exit_y - y) / path, -height / path)
    return (exit_x, exit_y, vessel.neck_bottom), direction, path / LIGHT_SPEED


@njit(cache=True, nogil=True, fastmath=True)
def _collect(
    rng: Generator,
    origins: np.ndarray,
    photons: np.ndarray,
    channels: np.ndarray,
    singlet_share: float,
    optics: Optics,
    vessel: Vessel,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    dark = rng.poisson(optics.dark_pulses, len(origins))
    room = photons.sum() + dark.sum()
    start = np.zeros(len(origins) + 1, np.int64)
    pmts, times = np.empty(room, np.int16), np.empty(room, np.float32)
    n = 0
    for event in range(len(origins)):
        origin = (origins[event, 0], origins[event, 1], origins[event, 2])
        inner, outer = channels[event, 0], channels[event, 1]
        for _ in range(photons[event]):
            if outer > 0:
                position, direction, time = _leave_neck(rng, origin, inner, outer, vessel)
            else:
                position, direction, time = origin, _isotropic(rng), 0.0
            position, flight = _to_wall(rng, position, direction, optics, vessel)
            pmt, delay = _to_pmt(rng, position, optics, vessel)
            singlet = rng.random() < singlet_share
            lifetime = optics.singlet_lifetime if singlet else optics.triplet_lifetime
            time += flight + delay + lifetime * rng.standard_exponential()
            time += optics.time_jitter * rng.standard_normal()
            if pmt >= 0 and time < WINDOW_END:
                pmts[n], times[n] = pmt, time
                n += 1
        for _ in range(dark[event]):
            pmts[n] = int(rng.random() * vessel.n_pmts)
            times[n] = WINDOW_START + (WINDOW_END - WINDOW_START) * rng.random()
            n += 1
        first = start[event]
        order = first + np.argsort(times[first:n])
        pmts[first:n], times[first:n] = pmts[order], times[order]
        start[event + 1] = n
    charges = np.maximum(1 + optics.charge_resolution * rng.standard_normal(n), 0.1)
    return start, pmts[:n], times[:n], charges.astype(np.float32)

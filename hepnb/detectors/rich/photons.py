"""Follow Cherenkov photons from the radiator to the pixels.

Quantum efficiency is folded into the yield, so only photons that a pixel would count are followed.
"""

from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.random import Generator

from hepnb.detectors.rich.geometry import Layout

RING, SCATTERED, CROSSING, SECONDARY, NOISE = range(5)
AZIMUTHS = 48
# Photoelectrons per cm and unit sin²θ, for aerogel and NaF: calibrated on the velocity resolution.
YIELD = (62.0, 42.0)
DISPERSION = (4e-4, 5e-3)
REFLECTIVITY = 0.85
RAYLEIGH_LENGTH = 4.5
SURFACE_SHARE, SURFACE_ANGLE = 0.19, 0.010
CHARGE_RESOLUTION = 0.53
NOISE_PER_PIXEL = 1.2e-4
CROSSING_PE = 14.0


class Tracks(NamedTuple):
    """Charged particles where they enter the radiator. Directions are unit vectors, w downwards."""

    event: np.ndarray
    x: np.ndarray
    y: np.ndarray
    direction: np.ndarray
    beta: np.ndarray
    radiator: np.ndarray
    index_: np.ndarray
    thickness: np.ndarray
    edge: np.ndarray


Vector = tuple[float, float, float]


@njit(cache=True, fastmath=True)
def _on_cone(axis: Vector, cos_angle: float, cos_phi: float, sin_phi: float) -> Vector:
    u, v, w = axis
    sin_angle, k = np.sqrt(max(1 - cos_angle**2, 0.0)), 1 / (1 + w)
    a, b = sin_angle * cos_phi, sin_angle * sin_phi
    return (
        cos_angle * u + a * (1 - k * u * u) - b * k * u * v,
        cos_angle * v - a * k * u * v + b * (1 - k * v * v),
        cos_angle * w - a * u - b * v,
    )


@njit(cache=True, fastmath=True)
def _pixel(x: float, y: float, layout: Layout) -> int:
    cells = len(layout.pmt_at)
    i, j = np.floor(x / layout.pitch + 0.5), np.floor(y / layout.pitch + 0.5)
    column, row = (x - i * layout.pitch) / layout.guide, (y - j * layout.pitch) / layout.guide
    if max(abs(i), abs(j)) > cells // 2 or max(abs(column), abs(row)) >= 0.5:
        return -1
    pmt = layout.pmt_at[int(i) + cells // 2, int(j) + cells // 2]
    return -1 if pmt < 0 else 16 * pmt + 4 * int(4 * column + 2) + int(4 * row + 2)


@njit(cache=True, fastmath=True)
def _to_pixel(
    x: float, y: float, below: float, ray: Vector, index: float, layout: Layout
) -> tuple[int, bool]:
    """The pixel (-1: none) of a photon with `below` of radiator under it; is it reflected?"""
    u, v, w = ray
    if w < 0.05 or index**2 * (u * u + v * v) > 0.995:
        return -1, False
    x, y, u, v = x + below * u / w, y + below * v / w, index * u, index * v
    w, height = np.sqrt(1 - u * u - v * v), layout.height
    end_x, end_y = x + height * u / w, y + height * v / w
    if end_x**2 + end_y**2 < layout.bottom_radius**2:
        return _pixel(end_x, end_y, layout), False
    slope = (layout.bottom_radius - layout.top_radius) / height
    a, b = u * u + v * v - (slope * w) ** 2, x * u + y * v - layout.top_radius * slope * w
    c = x * x + y * y - layout.top_radius**2
    if c >= 0:
        return -1, False
    path = -c / (b + np.sqrt(b * b - a * c))
    x, y, left = x + path * u, y + path * v, height - path * w
    radius = np.sqrt(x * x + y * y)
    push = 2 * ((u * x + v * y) / radius - slope * w) / (1 + slope**2)
    u, v, w = u - push * x / radius, v - push * y / radius, w + push * slope
    return _pixel(x + left * u / w, y + left * v / w, layout), True


@njit(cache=True, fastmath=True)
def _photon(rng: Generator, tracks: Tracks, i: int, layout: Layout) -> tuple[int, bool]:
    """One photon of track `i`: its pixel, and whether it scattered in the aerogel."""
    u, v, w = tracks.direction[i]
    index = tracks.index_[i] + DISPERSION[tracks.radiator[i]] * rng.standard_normal()
    depth, phi = tracks.thickness[i] * rng.random(), 2 * np.pi * rng.random()
    ray = _on_cone((u, v, w), min(1 / (index * tracks.beta[i]), 1.0), np.cos(phi), np.sin(phi))
    below, scattered = tracks.thickness[i] - depth, False
    sideways = np.sqrt(max(1 - ray[2] ** 2, 0.0)) / max(ray[2], 0.05)
    # The gaps between tiles are opaque.
    if tracks.edge[i] < (depth * np.sqrt(1 - w * w) / w + below * sideways) * rng.random():
        return -1, False
    if tracks.radiator[i] == 0:
        phi = 2 * np.pi * rng.random()
        scattered = RAYLEIGH_LENGTH * rng.standard_exponential() * ray[2] < below
        if scattered:
            ray = _on_cone((0.0, 0.0, 1.0), 2 * rng.random() - 1, np.cos(phi), np.sin(phi))
        elif rng.random() < SURFACE_SHARE:
            ray = _on_cone(ray, np.cos(SURFACE_ANGLE * rng.rayleigh(1.0)), np.cos(phi), np.sin(phi))
    x, y = tracks.x[i] + depth * u / w, tracks.y[i] + depth * v / w
    pixel, reflected = _to_pixel(x, y, below, ray, index, layout)
    return (-1 if reflected and rng.random() > REFLECTIVITY else pixel), scattered


@njit(cache=True)
def radiated(tracks: Tracks) -> np.ndarray:
    """The mean number of countable photons of each track, before any loss."""
    sin_squared = np.maximum(1 - 1 / (tracks.index_ * tracks.beta) ** 2, 0)
    per_cm = np.where(tracks.radiator == 0, YIELD[0], YIELD[1])
    return per_cm * sin_squared * tracks.thickness / tracks.direction[:, 2]


@njit(cache=True, nogil=True)
def collect(rng: Generator, tracks: Tracks, events: int, layout: Layout) -> tuple[np.ndarray, ...]:
    """Event, pixel, charge and origin of each photoelectron. The primaries are the first tracks."""
    pixels = 16 * (layout.pmt_at.max() + 1)
    found = [(0, 0, 0)][:0]
    for i, mean in enumerate(radiated(tracks)):
        for _ in range(rng.poisson(mean)):
            pixel, scattered = _photon(rng, tracks, i, layout)
            if pixel >= 0:
                origin = SECONDARY if i >= events else SCATTERED if scattered else RING
                found.append((tracks.event[i], pixel, origin))
        # A particle that crosses a light guide radiates in it.
        u, v, w = tracks.direction[i]
        drop = (layout.height + tracks.thickness[i]) / w
        x, y = tracks.x[i] + drop * u, tracks.y[i] + drop * v
        crossed = _pixel(x, y, layout)
        if crossed >= 0:
            for _ in range(rng.poisson(CROSSING_PE * rng.gamma(3.0) / 3)):
                pixel = _pixel(rng.normal(x, 0.6), rng.normal(y, 0.6), layout)
                if pixel // 16 == crossed // 16 or (pixel >= 0 and rng.random() < 0.2):
                    found.append((tracks.event[i], pixel, CROSSING))
    for event in range(events):
        for _ in range(rng.poisson(NOISE_PER_PIXEL * pixels)):
            found.append((event, int(pixels * rng.random()), NOISE))
    table = np.array(found)
    charge = np.maximum(1 + CHARGE_RESOLUTION * rng.standard_normal(len(table)), 0.15)
    return table[:, 0], table[:, 1], charge, table[:, 2]


@njit(cache=True, nogil=True, fastmath=True)
def expected(tracks: Tracks, layout: Layout) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For rings of the given velocities: p.e. by azimuth, those reflected, and PMTs with a hit."""
    n = len(tracks.x)
    by_azimuth, by_mirror, pmts = np.zeros((n, AZIMUTHS)), np.zeros(n), np.zeros(n)
    phi = 2 * np.pi * (np.arange(AZIMUTHS) + 0.5) / AZIMUTHS
    cos_phi, sin_phi, total = np.cos(phi), np.sin(phi), radiated(tracks)
    # Rays aim at whole cells and count by the guides' share, so that few of them suffice.
    gapless = Layout(layout[0], layout[1], layout[2], layout.pitch, layout.pitch, layout.pmt_at)
    for i in range(n):
        u, v, w = tracks.direction[i]
        half, cos_angle = tracks.thickness[i] / 2, min(1 / (tracks.index_[i] * tracks.beta[i]), 1.0)
        x, y = tracks.x[i] + half * u / w, tracks.y[i] + half * v / w
        each = total[i] / AZIMUTHS * (layout.guide / layout.pitch) ** 2
        each *= np.exp(-half / w / cos_angle / RAYLEIGH_LENGTH) if tracks.radiator[i] == 0 else 1
        last_pmt, dark = -1, 1.0
        for k in range(AZIMUTHS):
            ray = _on_cone((u, v, w), cos_angle, cos_phi[k], sin_phi[k])
            pixel, reflected = _to_pixel(x, y, half, ray, tracks.index_[i], gapless)
            if pixel >= 0:
                by_azimuth[i, k] = each * (REFLECTIVITY if reflected else 1)
                by_mirror[i] += by_azimuth[i, k] * reflected
                dark = dark if pixel // 16 == last_pmt else 1.0
                first_light = dark * by_azimuth[i, k] / (1 + by_azimuth[i, k] / 2)
                pmts[i], dark, last_pmt = pmts[i] + first_light, dark - first_light, pixel // 16
    return by_azimuth, by_mirror, pmts

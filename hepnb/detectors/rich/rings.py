"""Two ways to get a velocity from the hits and the measured track. Neither knows the true event."""

import numpy as np
from numba import njit

from hepnb.detectors.rich.geometry import Layout
from hepnb.detectors.rich.photons import Tracks

# The real reconstruction keeps ten; in these cleaner events the later ones would be empty.
CLUSTERS = 4
# Hit-to-ring distances in cm, for aerogel and NaF: core width, tail width, core share, share of
# hits that are noise, and the distance up to which a hit counts as on the ring.
RING_MODEL = ((0.374, 1.348, 0.76, 0.776, 2.1), (0.542, 1.35, 0.472, 0.206, 2.76))
NOISE_RANGE = 134.0
FAST = {"reassoc", "contract", "arcp", "afn"}


@njit(cache=True, fastmath=FAST)
def _mirror_image(
    x: float, y: float, hit_x: float, hit_y: float, phi: float, layout: Layout
) -> tuple[float, float, float, float]:
    """The hit as seen from (x, y) in the mirror near azimuth `phi`: x, y, depth and that azimuth.

    The ray and its reflection must meet the cone's tangent plane on the line where it touches.
    """
    slope = (layout.bottom_radius - layout.top_radius) / layout.height
    for _ in range(6):
        c, s = np.cos(phi), np.sin(phi)
        out, along = x * c + y * s, y * c - x * s
        hit_out, hit_along = hit_x * c + hit_y * s, hit_y * c - hit_x * s
        gap, hit_gap = layout.top_radius - out, layout.bottom_radius - hit_out
        miss = along * hit_gap + hit_along * gap
        if abs(miss) < 0.02 * (gap + hit_gap):
            shift = 2 * hit_gap / (1 + slope**2)
            return hit_x + shift * c, hit_y + shift * s, layout.height - shift * slope, phi
        change = out * hit_gap + hit_out * gap + 2 * along * hit_along
        phi += min(max(miss / (change + 1e-9), -0.5), 0.5)
    return 0.0, 0.0, -1.0, phi


@njit(cache=True, nogil=True, fastmath=FAST)
def trace_back(
    tracks: Tracks, event: np.ndarray, points: np.ndarray, layout: Layout
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each hit, a direct and two reflected paths: Cherenkov angle, azimuth, and cm per radian.

    The angle is NaN where there is no such path.
    """
    angle = np.full((len(event), 3), np.nan)
    azimuth, lever = np.zeros_like(angle), np.ones_like(angle)
    for h, i in enumerate(event):
        (u, v, w), index, half = tracks.direction[i], tracks.index_[i], tracks.thickness[i] / 2
        # Scattering removes more of the photons from the top, so the mean origin lies lower.
        depth = half * (1.1 if tracks.radiator[i] == 0 else 1)
        x, y, below = tracks.x[i] + depth * u / w, tracks.y[i] + depth * v / w, 2 * half - depth
        last = np.nan
        for path in range(3):
            to_x, to_y, drop = points[h, 0], points[h, 1], layout.height
            if path:
                start = np.arctan2(to_y, to_x) if path == 1 else np.arctan2(y, x)
                to_x, to_y, drop, phi = _mirror_image(x, y, to_x, to_y, start, layout)
                if drop <= 0 or np.cos(phi - last) > 0.999:
                    continue
                last = phi
            reach = np.hypot(to_x - x, to_y - y) + 1e-9
            tan_out = reach / drop
            for _ in range(2):
                sin_in = tan_out / np.sqrt(1 + tan_out**2) / index
                tan_out = (reach - below * sin_in / np.sqrt(1 - sin_in**2)) / drop
            a, b = sin_in * (to_x - x) / reach, sin_in * (to_y - y) / reach
            c = np.sqrt(1 - sin_in**2)
            cos_angle = a * u + b * v + c * w
            angle[h, path] = np.arccos(min(cos_angle, 1.0))
            turn = (cos_angle + c) / (1 + w)
            azimuth[h, path] = np.arctan2(b - turn * v, a - turn * u) % (2 * np.pi)
            lever[h, path] = drop * index * c * (1 + tan_out**2) ** 1.5
    return angle, azimuth, lever


@njit(cache=True)
def _gather(
    betas: np.ndarray, free: np.ndarray, centre: float, window: float, paths: np.ndarray
) -> tuple[int, float, float]:
    """Size, mean and rms of the free hits near `centre`; `paths` gets each one's path, or -1."""
    size, total, squares = 0, 0.0, 0.0
    for h in range(len(betas)):
        paths[h], offset = -1, window
        for path in range(3 if free[h] else 0):
            if abs(betas[h, path] - centre) < abs(offset):
                paths[h], offset = path, betas[h, path] - centre
        if paths[h] >= 0:
            size, total, squares = size + 1, total + offset, squares + offset**2
    mean = total / max(size, 1)
    return size, centre + mean, np.sqrt(max(squares / max(size, 1) - mean**2, 0.0))


@njit(cache=True, nogil=True)
def cluster(
    betas: np.ndarray, start: np.ndarray, width: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Take the densest group of hit velocities within three widths, then the next, and so on.

    Returns each event's clusters (size, mean, rms), and each hit's cluster and path.
    """
    found = np.full((len(width), CLUSTERS, 3), np.nan)
    found[:, :, 0] = 0
    member, chosen = np.full(len(betas), -1), np.zeros(len(betas), np.int64)
    free, paths = np.ones(len(betas), np.bool_), np.zeros(len(betas), np.int64)
    for i in range(len(width)):
        hits = slice(start[i], start[i + 1])
        own, own_free, own_paths, window = betas[hits], free[hits], paths[hits], 3 * width[i]
        for k in range(CLUSTERS):
            best, centre = 0.0, 0.0
            for h in range(len(own)):
                for path in range(3 if own_free[h] else 0):
                    if not np.isnan(own[h, path]):
                        size, mean, rms = _gather(own, own_free, own[h, path], window, own_paths)
                        merit = size - rms / window - 0.01 * path
                        if merit > best:
                            best, centre = merit, mean
            if best == 0:
                break
            size, mean, rms = _gather(own, own_free, centre, window, own_paths)
            found[i, k, 0], found[i, k, 1], found[i, k, 2] = size, mean, rms
            for h in range(start[i], start[i + 1]):
                if paths[h] >= 0:
                    member[h], chosen[h], free[h] = k, paths[h], False
    return found, member, chosen


@njit(cache=True, fastmath=FAST)
def _likelihood(
    angles: np.ndarray, levers: np.ndarray, trial: float, radiator: int, on_ring: np.ndarray
) -> tuple[float, float]:
    """The likelihood of a ring, and the angle that one step of expectation-maximisation gives."""
    core, tail, share, noise, cut = RING_MODEL[radiator]
    product, pull, stiffness = 1.0, 0.0, 1e-12
    for h in range(len(angles)):
        distance, lever = 8.0, 1.0
        for path in range(3):
            offset = (angles[h, path] - trial) * levers[h, path]
            if abs(offset) < abs(distance):
                distance, lever = offset, levers[h, path]
        on_ring[h] = abs(distance) < cut
        if distance < 8.0:
            scale = (1 - noise) / noise * NOISE_RANGE / np.sqrt(2 * np.pi)
            a = scale * share / core * np.exp(-0.5 * (distance / core) ** 2)
            b = scale * (1 - share) / tail * np.exp(-0.5 * (distance / tail) ** 2)
            weight = (a / core**2 + b / tail**2) / (1 + a + b)
            product *= 1 + a + b
            pull, stiffness = pull + weight * lever * distance, stiffness + weight * lever**2
    return product, trial + pull / stiffness


@njit(cache=True, nogil=True)
def likelihood_fit(
    angles: np.ndarray, levers: np.ndarray, start: np.ndarray, radiator: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each event's best Cherenkov angle and its likelihood, and the hits on that ring."""
    peak = np.ones(len(radiator))
    fitted, on_ring = np.full(len(radiator), np.nan), np.zeros(len(angles), np.bool_)
    for i in range(len(radiator)):
        hits, best = slice(start[i], start[i + 1]), 0.0
        own, own_levers, flags = angles[hits], levers[hits], on_ring[hits]
        for trial in own.ravel():
            if not np.isnan(trial):
                likelihood, refined = _likelihood(own, own_levers, trial, radiator[i], flags)
                if likelihood > best:
                    best, fitted[i] = likelihood, refined
        for _ in range(4 if best else 0):
            peak[i], fitted[i] = _likelihood(own, own_levers, fitted[i], radiator[i], flags)
    return fitted, peak, on_ring

"""Find V0 candidates with the steps and default cuts of the KF Particle Finder.

The primary vertex is at the origin, and is taken as exactly known.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd

from hepnb.detectors.cbm.tracker import Tracks, momentum, moved

CHI2_PRIMARY, CLOSEST_APPROACH, CHI2_VERTEX, DECAY_SIGNIFICANCE = 18.42, 1.0, 3.0, 5.0
PLANE_STEP = 7.0
SEARCH_PLANES = np.arange(0, 71, PLANE_STEP)


def _chi2(residual: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    return np.sum(residual * np.linalg.solve(covariance, residual[..., None])[..., 0], axis=1)


def _close_pairs(tracks: Tracks) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Opposite tracks of one event that come close before their first hits, and the z of that."""
    own = pd.DataFrame({"event": tracks.truth.event.to_numpy()}).reset_index()
    is_positive = tracks.state[:, 4] > 0
    pairs = own[is_positive].merge(own[~is_positive], on="event")
    a, b = pairs.index_x.to_numpy(), pairs.index_y.to_numpy()
    paths = moved(tracks.state[:, None], SEARCH_PLANES - tracks.z[:, None]).astype(np.float32)
    x, y = paths[a, :, 0] - paths[b, :, 0], paths[a, :, 1] - paths[b, :, 1]
    step_x, step_y = np.diff(x), np.diff(y)
    opening = step_x**2 + step_y**2 + 1e-12
    share = (-(x[:, :-1] * step_x + y[:, :-1] * step_y) / opening).clip(0, 1)
    square = np.fmin((x[:, :-1] + share * step_x) ** 2 + (y[:, :-1] + share * step_y) ** 2, 99)
    nearest = np.arange(len(a)), square.argmin(axis=1)
    z, distance = SEARCH_PLANES[nearest[1]] + PLANE_STEP * share[nearest], np.sqrt(square[nearest])
    # Rough and loose versions of the later cuts, which spare most of the fits.
    error = np.hypot(*(tracks.errors[t, 2] * (tracks.z[t] - z + 5) for t in (a, b)))
    is_far = z * np.sqrt(opening[nearest]) / PLANE_STEP > 0.5 * DECAY_SIGNIFICANCE * error
    is_upstream = z < np.minimum(tracks.z[a], tracks.z[b])
    close = (distance < np.minimum(3 * error, CLOSEST_APPROACH)) & is_far & is_upstream
    return a[close], b[close], z[close]


def fit_vertex(daughters: list[Tracks], z: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A Kalman filter in information form, which takes in one daughter after the other.

    Returns the vertex followed by each daughter's slopes and charge / momentum, their covariance
    and χ². The tracks are linearised at `z`.
    """
    n = len(z)
    information, pull, measured = np.zeros((n, 9, 9)), np.zeros((n, 9, 1)), []
    information[:, 2, 2] = 1 / 20**2  # Parallel tracks, as from a photon, say little about z.
    for i, tracks in enumerate(daughters):
        state, covariance = tracks.at(z)
        design = np.zeros((n, 5, 9))
        design[:, [0, 1, 2, 3, 4], [0, 1, 3 + 3 * i, 4 + 3 * i, 5 + 3 * i]] = 1
        design[:, :, 2] = (state - moved(state, np.array(0.01))) / 0.01
        gain = np.linalg.solve(covariance, design).transpose(0, 2, 1)
        information += gain @ design
        pull += gain @ state[..., None]
        measured.append((state, covariance, design))
    errors = np.linalg.inv(information)
    fitted = errors @ pull
    chi2 = sum(_chi2(s - (design @ fitted)[..., 0], c) for s, c, design in measured)
    return fitted[..., 0] + z[:, None] * np.eye(9)[2], errors, np.asarray(chi2)


def _propagated(
    function: Callable[[np.ndarray], np.ndarray], fitted: np.ndarray, covariance: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    value = function(fitted)
    slopes = np.stack([function(fitted + 1e-6 * unit) - value for unit in np.eye(9)], -1) / 1e-6
    return value, slopes @ covariance @ slopes.transpose(0, 2, 1)


def _mother(fitted: np.ndarray) -> np.ndarray:
    return momentum(fitted[:, 3:6]) + momentum(fitted[:, 6:])


def _miss(fitted: np.ndarray) -> np.ndarray:
    """Where the mother's line crosses the target's plane."""
    p = _mother(fitted)
    return fitted[:, :2] - fitted[:, 2:3] * p[:, :2] / p[:, 2:]


def find_v0(tracks: Tracks) -> pd.DataFrame:
    """A row for each pair of tracks that passes; it stands for a candidate of each hypothesis."""
    state, covariance = tracks.at(0.0)
    chi2_primary = _chi2(state[:, :2], covariance[:, :2, :2])
    displaced = np.flatnonzero(chi2_primary > CHI2_PRIMARY)
    a, b, z = _close_pairs(tracks[displaced])
    a, b = displaced[a], displaced[b]
    for most in (2 * CHI2_VERTEX, CHI2_VERTEX):
        fitted, errors, chi2 = fit_vertex([tracks[a], tracks[b]], z)
        good = (chi2 < most) & (fitted[:, 2] < np.minimum(tracks.z[a], tracks.z[b]))
        a, b, z, fitted, errors, chi2 = (
            v[good] for v in (a, b, fitted[:, 2], fitted, errors, chi2)
        )
    positive, negative, vertex, p = tracks[a], tracks[b], fitted[:, :3], _mother(fitted)
    length, variance = _propagated(
        lambda f: np.linalg.norm(f[:, :3], axis=1)[:, None], fitted, errors
    )
    across = np.linalg.norm(np.cross(vertex, p), axis=1)
    gap = moved(positive.state, z - positive.z) - moved(negative.state, z - negative.z)
    truth = positive.truth.reset_index(drop=True)
    sisters = truth.mother.to_numpy() == negative.truth.mother.to_numpy()
    table = pd.DataFrame(
        {
            "event": truth.event,
            "track_pos": positive.truth.index,
            "track_neg": negative.truth.index,
            "label": truth.mother_code * sisters,
            **{f"p{k}_pos": v for k, v in zip("xyz", momentum(fitted[:, 3:6]).T, strict=True)},
            **{f"p{k}_neg": v for k, v in zip("xyz", momentum(fitted[:, 6:]).T, strict=True)},
            "pt": np.hypot(p[:, 0], p[:, 1]),
            "chi2_primary_pos": chi2_primary[a],
            "chi2_primary_neg": chi2_primary[b],
            "distance": np.hypot(gap[:, 0], gap[:, 1]),
            "chi2_vertex": chi2,
            "length": length[:, 0],
            "l_over_dl": length[:, 0] / np.sqrt(variance[:, 0, 0]),
            "chi2_topo": (chi2 + _chi2(*_propagated(_miss, fitted, errors))) / 3,
            "pointing_angle": np.arctan2(across, np.sum(vertex * p, axis=1)),
            **{
                f"true_pull_{k}": (vertex[:, i] - truth[k]) / np.sqrt(errors[:, i, i])
                for i, k in enumerate("xyz")
            },
        }
    )
    return table[(table.l_over_dl > DECAY_SIGNIFICANCE) & (table.pointing_angle < np.pi / 2)]

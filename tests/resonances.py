"""Toy resonances whose daughters' momenta determine the mass exactly."""

import numpy as np
import pandas as pd

PEAK_MASS = 90.0
PEAK_WIDTH = 1.5
MASS_RANGE = (60.0, 130.0)


def _generate_decays(rng, mass, is_signal):
    """Boost two massless daughters. Background is softer, and decays more along the beam."""
    count = len(mass)
    cosine = rng.uniform(-1, 1, count) if is_signal else 2 * rng.beta(0.8, 0.8, count) - 1
    cosine = 0.95 * cosine
    azimuth = rng.uniform(0, 2 * np.pi, count)
    pt = rng.gamma(2, 22 if is_signal else 15, count)
    sine = np.sqrt(1 - cosine**2)
    x, y, z = mass / 2 * np.array([sine * np.cos(azimuth), sine * np.sin(azimuth), cosine])
    gamma = np.hypot(mass, pt) / mass
    first = pt / 2 + gamma * x + 1j * y
    second = pt / 2 - gamma * x - 1j * y
    return {
        "pt1": np.maximum(abs(first), abs(second)),
        "pt2": np.minimum(abs(first), abs(second)),
        "delta_eta": np.arcsinh(z / abs(first)) + np.arcsinh(z / abs(second)),
        "delta_phi": np.abs(np.angle(first / second)),
    }


def _generate_pairs(rng, count, is_signal):
    """Pair independent tracks. Signal momenta are rescaled to the peak's mass."""
    size = count if is_signal else 6 * count + 100
    pt1, pt2 = 10 + rng.exponential(30, (2, size))
    delta_eta = rng.normal(0, 0.9 if is_signal else 1.3, size)
    delta_phi = rng.uniform(-np.pi, np.pi, size)
    mass = np.sqrt(2 * pt1 * pt2 * (np.cosh(delta_eta) - np.cos(delta_phi)))
    scale = rng.normal(PEAK_MASS, PEAK_WIDTH, size) / mass if is_signal else 1
    columns = {"pt1": scale * pt1, "pt2": scale * pt2, "delta_eta": delta_eta}
    table = pd.DataFrame(columns | {"delta_phi": delta_phi, "mass": scale * mass})
    return table[table.mass.between(*MASS_RANGE)].iloc[:count].reset_index(drop=True)


def generate_candidates(count, is_signal, kind="decays", seed=0):
    """Return `count` rows with four kinematic columns, two others, `mass` and the class `y`."""
    rng = np.random.default_rng([seed, is_signal])
    if kind == "pairs":
        table = _generate_pairs(rng, count, is_signal)
    else:
        falling = MASS_RANGE[0] + rng.exponential(50, count) % np.ptp(MASS_RANGE)
        mass = rng.normal(PEAK_MASS, PEAK_WIDTH, count) if is_signal else falling
        table = pd.DataFrame(_generate_decays(rng, mass, is_signal) | {"mass": mass})
    isolation = rng.exponential(0.5 if is_signal else 1, count)
    return table.assign(
        isolation=isolation, vertex=rng.normal(1.2 * is_signal, 1, count), y=int(is_signal)
    )


def generate_training_table(count, kind="decays", sidebands=False, seed=0):
    """Return `count` rows of each class; with `sidebands`, less the background within 4 widths."""
    signal = generate_candidates(count, True, kind, seed)
    background = generate_candidates(count, False, kind, seed)
    if sidebands:
        background = background[abs(background.mass - PEAK_MASS) > 4 * PEAK_WIDTH]
    return pd.concat([signal, background], ignore_index=True)


def compute_peak_ratio(mass, passed, outer_widths=10):
    """Return the efficiency within 2 widths of the peak over that from 4 to `outer_widths`."""
    distance = np.abs(np.asarray(mass) - PEAK_MASS) / PEAK_WIDTH
    return passed[distance < 2].mean() / passed[(distance > 4) & (distance < outer_widths)].mean()

"""Turn PMT pulses into the columns of the analysis table. Nothing here knows the true event."""

import numpy as np
import pandas as pd
from numba import njit

from hepnb.detectors.deap import positions
from hepnb.detectors.deap.geometry import N_GAS_PMTS, N_PMTS, PMT_POSITIONS
from hepnb.detectors.deap.photons import Pulses

PROMPT_END = 60.0
# A fixed number of pulses, unlike a fixed time window, does not count the prompt light.
TIMED_PULSES = 32
N_BANDS = 8
CHARGE_COLUMNS = [f"charge_{pmt:03d}" for pmt in range(N_PMTS)]
TIME_COLUMNS = [f"time_{pmt:03d}" for pmt in range(N_PMTS)]


def select(pulses: Pulses, keep: np.ndarray) -> Pulses:
    """The pulses of the events where `keep` is true."""
    counts = np.diff(pulses.start)
    kept = np.repeat(keep, counts)
    start = np.concatenate([[0], np.cumsum(counts[keep])])
    return Pulses(start, pulses.pmt[kept], pulses.time[kept], pulses.charge[kept])


def pulse_shape(pulses: Pulses) -> tuple[np.ndarray, np.ndarray]:
    """Each event's photoelectrons, and Fprompt: the share of them in the first 60 ns."""
    total = np.add.reduceat(pulses.charge, pulses.start[:-1])
    prompt = np.add.reduceat(pulses.charge * (pulses.time < PROMPT_END), pulses.start[:-1])
    return total, prompt / total


@njit(cache=True, nogil=True)
def _scan(pulses: Pulses, n_pmts: int, n_gas: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    events = len(pulses.start) - 1
    counts = np.zeros((events, n_pmts), np.uint8)
    times = np.full((events, n_pmts), np.nan, np.float32)
    gas = np.full((events, 4), np.nan, np.float32)
    for event in range(events):
        first = pulses.start[event]
        gas[event, 3] = 0
        for rank in range(pulses.start[event + 1] - first):
            pmt, delay = pulses.pmt[first + rank], pulses.time[first + rank] - pulses.time[first]
            if counts[event, pmt] == 0 and rank < TIMED_PULSES:
                times[event, pmt] = delay
            counts[event, pmt] = min(counts[event, pmt] + 1, 255)
            if pmt < n_gas and np.isnan(gas[event, 0]):
                gas[event, 0], gas[event, 1], gas[event, 2] = rank + 1, pmt, delay
            if pmt < n_gas and rank < 10:
                gas[event, 3] += 1
    return counts, times, gas


def reconstruct(pulses: Pulses, by_charge: np.ndarray) -> pd.DataFrame:
    """A row per event: summary variables, then each PMT's pulse count and first time."""
    pe, fprompt = pulse_shape(pulses)
    by_time = positions.fit_time(pulses.start, pulses.pmt, pulses.time, PMT_POSITIONS, by_charge)
    counts, times, gas = _scan(pulses, N_PMTS, N_GAS_PMTS)
    total = np.diff(pulses.start)
    band_starts = np.linspace(0, N_PMTS, N_BANDS + 1).astype(int)[:-1]
    bands = np.add.reduceat(counts, band_starts, axis=1, dtype=np.int32)
    summary = {"pe": pe, "fprompt": fprompt}
    for name, fit in [("charge", by_charge), ("time", by_time)]:
        summary |= {f"{axis}_{name}": fit[:, i] for i, axis in enumerate("xyz")}
        summary[f"r_{name}"] = np.linalg.norm(fit[:, :3], axis=1)
    summary |= {
        "rho_charge": np.hypot(by_charge[:, 0], by_charge[:, 1]),
        "z_difference": by_time[:, 2] - by_charge[:, 2],
        "fit_distance": np.linalg.norm(by_time[:, :3] - by_charge[:, :3], axis=1),
        "fit_likelihood": by_charge[:, 3],
        "share_brightest": counts.max(axis=1, initial=0) / total,
        "share_top": counts[:, :10].sum(axis=1) / total,
        "share_bottom": counts[:, -10:].sum(axis=1) / total,
        "share_gas": counts[:, :N_GAS_PMTS].sum(axis=1) / total,
        **{f"share_band_{band}": bands[:, band] / total for band in range(N_BANDS)},
        "pmts_hit": np.count_nonzero(counts, axis=1),
        "pmts_hit_twice": np.count_nonzero(counts > 1, axis=1),
        "first_gas_pulse": np.where(np.isnan(gas[:, 0]), total + 1, gas[:, 0]),
        "first_gas_pmt": gas[:, 1],
        "first_gas_delay": gas[:, 2],
        "gas_in_first_10": gas[:, 3],
    }
    parts = [
        pd.DataFrame(summary, dtype=np.float32),
        pd.DataFrame(counts, columns=CHARGE_COLUMNS),
        pd.DataFrame(times, columns=TIME_COLUMNS),
    ]
    return pd.concat(parts, axis=1)

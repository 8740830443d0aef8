"""A fast simulation of V0 finding in CBM.

It is calibrated on the widths of the two peaks and on their S/B under the existing competition.
"""

from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from hepnb.detectors.cbm.collisions import collide
from hepnb.detectors.cbm.finder import find_v0
from hepnb.detectors.cbm.tracker import measure
from hepnb.seeds import stream

EVENTS = {"quick": 400, "standard": 4_000, "paper": 25_000}
BATCH = 100
MOMENTA = [f"p{axis}_{charge}" for charge in ("pos", "neg") for axis in "xyz"]
POINTING = "chi2_topo < 5"


def _batch(seed: int, first: int, events: int) -> pd.DataFrame:
    rng = stream(seed, f"cbm {first}")
    table = find_v0(measure(rng, collide(rng, events)))
    return table.assign(event=table.event + first).sort_values(["event", "track_pos", "track_neg"])


def generate(events: int, seed: int = 0) -> pd.DataFrame:
    """The candidates of some collisions, with the pulls of their vertices."""

    jobs = [delayed(_batch)(seed, i, min(BATCH, events - i)) for i in range(0, events, BATCH)]
    # Processes, because threads queue up in LAPACK; they pay only after a few seconds' work.
    batches = Parallel(-1 if len(jobs) > 15 else 1)(jobs)
    table = pd.concat(batches, ignore_index=True)
    return table.astype(dict.fromkeys(table.select_dtypes(float), np.float32))


def simulate(n: int, seed: int = 0) -> pd.DataFrame:
    """The candidates of `n` collisions. `label` is the mother's PDG code, or 0 for a ghost."""
    table = generate(n, seed)
    return table.loc[:, ~table.columns.str.startswith("true_")]


def default_inputs(size: str, seed: int) -> dict[str, Any]:
    """The chapter's parameters when no `data` is given."""
    return {
        "data": lambda: simulate(EVENTS[size], seed),
        "label": "label",
        "group": "event",
        "momenta": MOMENTA,
        "tracks": ["track_pos", "track_neg"],
        "pointing": POINTING,
    }

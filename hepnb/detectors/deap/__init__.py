"""A photon-level fast simulation of DEAP-3600: Ar-40 recoils against alpha decays in the neck.

It is calibrated on the acceptance of the two conventional cuts and on nothing that is learned.
"""

from typing import Any

import pandas as pd

from hepnb.detectors.deap.events import generate
from hepnb.detectors.deap.geometry import PMT_POSITIONS
from hepnb.detectors.deap.photons import Optics

CUTS = {"upper Fprompt": "fprompt < 0.722", "no early pulse in the gas": "first_gas_pulse > 3"}
EVENTS_PER_CLASS = {"quick": 2_000, "standard": 40_000, "paper": 300_000}
VARIED_OPTICS = {
    "Rayleigh length -20%": Optics(rayleigh_length=792.0),
    "Rayleigh length +20%": Optics(rayleigh_length=1188.0),
    "UV index 1.35": Optics(uv_index=1.35),
    "UV speed +10%": Optics(uv_speed=132.0),
    "time jitter +50%": Optics(time_jitter=1.95),
}
TRUTH = ["true_x", "true_y", "true_z"]


def simulate(n: int, seed: int = 0, optics: Optics | None = None) -> pd.DataFrame:
    """`n` selected events: half Ar-40 recoils (`label` 1), then half neck alphas (`label` 0)."""
    parts = [generate("ar40", n - n // 2, seed, optics), generate("neck", n // 2, seed, optics)]
    labels = pd.Series([1, 0], name="label").repeat([len(part) for part in parts])
    table = pd.concat([part.drop(columns=TRUTH) for part in parts], ignore_index=True)
    return pd.concat([labels.reset_index(drop=True), table], axis=1)


def default_inputs(size: str, seed: int) -> dict[str, Any]:
    """The chapter's parameters when no `data` is given: simulated tables and their description.

    The tables are functions, so that each is in memory only while it is needed.
    """
    n = EVENTS_PER_CLASS[size]

    def add_event_ids(table: pd.DataFrame, sample_index: int) -> pd.DataFrame:
        # The variations are independent samples, so none of their ids occurs in the nominal one.
        event_ids = pd.Series(table.index + sample_index * 2 * n, name="event_id")
        return pd.concat([table, event_ids], axis=1)

    return {
        "data": lambda: add_event_ids(simulate(2 * n, seed), 0),
        "label": "label",
        "signal": 1,
        "group": "event_id",
        "cuts": CUTS,
        "blind": ["pe", "fprompt"],
        "binning": "pe",
        "sculpting": "pe",
        "charges": "charge_[0-9]*",
        "times": "time_[0-9]*",
        "sensors": pd.DataFrame(PMT_POSITIONS, columns=["x", "y", "z"]),
        "control": lambda: generate("ar39", n // 4, seed).drop(columns=TRUTH),
        "variations": {
            name: lambda i=i, optics=optics: add_event_ids(
                simulate(n // 4, seed + 1000 * i, optics), i
            )
            for i, (name, optics) in enumerate(VARIED_OPTICS.items(), start=1)
        },
    }

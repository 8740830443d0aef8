"""A photon-level fast simulation of the AMS-02 RICH, for protons and 1% of deuterons.

It is calibrated on the number of ring hits and the velocity resolution, and on nothing that is
learned. Its background is whatever the reconstruction gets wrong.
"""

from typing import Any

import pandas as pd

from hepnb.detectors.rich import events
from hepnb.detectors.rich.events import generate
from hepnb.seeds import stream

EVENTS = {"quick": 30_000, "standard": 500_000, "paper": 3_000_000}
SPECTRUM_EVENTS = {"quick": 10_000, "standard": 80_000, "paper": 300_000}
TRUTH = ["true_mass", "true_beta"]
# The paper gives only how many features of each class its physics-driven set has. This is a
# stand-in with those counts.
PHYSICS_SET = [
    *["charge", "kolmogorov_probability", "impact_x", "impact_y", "beta_difference"],
    *["lip_hits", "unused_hits", "expected_pe", "ring_pe_share", "ring_pmts"],
]


def simulate(n: int, seed: int = 0) -> pd.DataFrame:
    """`n` events of the paper's two samples: `label` 1 near the proton's mass, 0 above 4 GeV."""
    return generate(n, seed, labelled=True).drop(columns=TRUTH)


def feature_classes() -> dict[str, list[str]]:
    classes = events.reconstruct(events.cosmic_rays(stream(0, "names"), 100, 0))[1]
    return {name: list(columns) for name, columns in classes.items()}


def default_inputs(size: str, seed: int) -> dict[str, Any]:
    """The chapter's parameters when no `data` is given. Every sample has its own events."""
    n = SPECTRUM_EVENTS[size]
    return {
        "data": lambda: simulate(EVENTS[size], seed),
        "label": "label",
        "mass": "mass",
        "feature_classes": feature_classes(),
        "physics_set": PHYSICS_SET,
        "spectrum": lambda: generate(n, seed + 1000),
        "species": {
            "protons": lambda: generate(n, seed + 2000, deuteron_share=0),
            "deuterons": lambda: generate(n // 5, seed + 3000, deuteron_share=1),
        },
    }

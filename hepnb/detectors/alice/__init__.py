"""A fast simulation of particle identification in ALICE, whose best classifier is known.

It is calibrated on the shares of tracks that lack the TOF or the TRD, and on nothing learned.
"""

from typing import Any

import pandas as pd

from hepnb.detectors.alice.response import SPECIES
from hepnb.detectors.alice.tracks import ABUNDANCES, deviations, generate, posteriors

TRACKS = {"quick": 12_000, "standard": 250_000, "paper": 2_750_000}
DOMAIN_TRACKS = {"quick": 5_000, "standard": 60_000, "paper": 200_000}
TARGETS = [211, -211, 321, -321, 2212, -2212]
MORE_HEAVY = {code: share * (2 if abs(code) > 211 else 1) for code, share in ABUNDANCES.items()}
DOMAINS: dict[str, dict[str, Any]] = {
    "shift 0.5": {"shift": 0.5},
    "shift 1": {"shift": 1},
    "shift 2": {"shift": 2},
    "shift 1, twice the K and p": {"shift": 1, "abundances": MORE_HEAVY},
}


def simulate(n: int, seed: int = 0) -> pd.DataFrame:
    """`n` tracks with O2's 19 columns, and their PDG code as `label`."""
    table = generate(n, seed).drop(columns="fIsPhysicalPrimary")
    return table.rename(columns={"fPdgCode": "label"})


def with_baselines(table: pd.DataFrame) -> pd.DataFrame:
    return pd.concat(
        [table, deviations(table), posteriors(table)[TARGETS].add_prefix("bayes_")], axis=1
    )


def default_inputs(size: str, seed: int) -> dict[str, Any]:
    """The chapter's parameters when no `data` is given."""
    n = DOMAIN_TRACKS[size]

    def by_species(kind: str) -> dict[int, list[str]]:
        return {k: [f"f{d}{kind}{s.name}" for d in ("TPC", "TOF")] for k, s in SPECIES.items()}

    return {
        "data": lambda: with_baselines(generate(TRACKS[size], seed)),
        "label": "fPdgCode",
        "species": TARGETS,
        "focus": [321, -321],
        "momentum": "fPt",
        "charge": "fSign",
        "nsigma": by_species("NSigma"),
        "sigma": by_species("ExpSigma"),
        "ceiling": {code: f"bayes_{code}" for code in TARGETS},
        "masks": {"TOF": ["fTOFSignal", "fBeta"], "TPC": ["fTPCSignal"]},
        "domains": {
            name: lambda i=i, changes=changes: generate(n, seed + 1000 * i, **changes)
            for i, (name, changes) in enumerate(DOMAINS.items(), start=1)
        },
        "experiment": lambda: generate(n, seed + 9000, shift=1),
    }

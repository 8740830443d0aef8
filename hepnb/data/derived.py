"""Flat tables made from public files that are not flat."""

from pathlib import Path

import numpy as np
import pandas as pd
import uproot

V0_BRANCHES = (
    "fV0radius fV0pt fV0eta fDistOverTotMom fV0CosPA fChi2V0 fDcaNeg2PrimaryVertex "
    "fDcaPos2PrimaryVertex fDcaV0daughters fV0armAlpha fV0armPt fLeastNxedRows"
).split()


def alice_v0(path: Path) -> pd.DataFrame:
    """A row for each candidate, with the PDG code of the simulated particle that names it, or 0."""
    with uproot.open({path: "fTreeV0"}) as tree:
        events = {name: tree[f"V0s.{name}"].array(library="np") for name in V0_BRANCHES}
        codes, places = (
            tree[f"MCparticles.{name}"].array(library="np") for name in ("fPDGcode", "fRecoIndex")
        )
    labels = [np.zeros(len(candidates), int) for candidates in events["fV0pt"]]
    for label, code, place in zip(labels, codes, places, strict=True):
        found = (place >= 0) & (np.abs(code) < 10**9)  # Hypertritons point into another list.
        label[place[found]] = code[found]
    event = np.repeat(np.arange(len(labels)), list(map(len, labels)))
    columns = {name: np.concatenate(values) for name, values in events.items()}
    return pd.DataFrame({"event": event, **columns, "mc_pdg": np.concatenate(labels)})


RECIPES = {"alice_v0": alice_v0}

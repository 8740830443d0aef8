"""The columns of the tables that ALICE's O2 software writes for particle identification."""

import pandas as pd

COLUMNS = (
    "fTPCSignal fTRDSignal fTRDPattern fTOFSignal fBeta fP fPt fPx fPy fPz fSign fX fY fZ fAlpha "
    "fTrackType fTPCNClsShared fDcaXY fDcaZ"
).split()
SCALED = (
    "fTPCSignal fTRDSignal fTOFSignal fBeta fX fY fZ fAlpha fTPCNClsShared fDcaXY fDcaZ"
).split()
SPECIES = ["211", "-211", "321", "-321", "2212", "-2212"]
RULES = "O2 conventions"
"""Among a run's `missing`, this text stands for `blank_absent_detectors`."""
# For each detector, its columns and the value by which each can say that it is absent.
ABSENT = [
    {"fTOFSignal": -999, "fBeta": -999},
    {"fTRDSignal": -999, "fTRDPattern": 0},
    {"fTPCSignal": 0},
]


def select_usual_columns(names: list[str]) -> list[str]:
    """Return O2's usual inputs among `names`, or none if `names` are not from an O2 tree."""
    known = [name for name in COLUMNS if name in names]
    return known if len(known) > len(COLUMNS) / 2 else []


def blank_absent_detectors(table: pd.DataFrame) -> pd.DataFrame:
    """NaN in all of a detector's columns where one says that it is absent.

    Older files say so with -999 and newer ones with NaN; the TRD's pattern is 0 in both.
    """
    for detector in ABSENT:
        marks = {name: value for name, value in detector.items() if name in table}
        if marks:
            own = table[list(marks)].astype("float32")
            absent = (own.isna() | (own <= pd.Series(marks))).any(axis=1)
            table = table.assign(**own.mask(absent, axis=0))
    return table


def as_at_inference(table: pd.DataFrame) -> pd.DataFrame:
    """O2 hands a model no TOF below 0.5 GeV/c and no TRD below 0.8, even where they were read."""
    for detector, lowest in zip(ABSENT, (0.5, 0.8) if "fP" in table else (), strict=False):
        own = table[[name for name in detector if name in table]]
        table = table.assign(**own.mask(table["fP"] < lowest, axis=0))
    return table

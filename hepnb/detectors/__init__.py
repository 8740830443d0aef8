"""Fast simulations of the book's experiments."""

from importlib import import_module

import pandas as pd

from hepnb.errors import InputError, unknown_name

SIMULATIONS = ["alice", "cbm", "deap", "rich", "showers"]


def simulate(name: str, n: int, seed: int = 0) -> pd.DataFrame:
    """`n` reconstructed events of one experiment, with their class in the column `label`."""
    if name not in SIMULATIONS:
        raise unknown_name("simulation", name, SIMULATIONS)
    if n < 1 or n != int(n):
        raise InputError(f"The number of events must be a positive whole number, not {n}.")
    return import_module(f"hepnb.detectors.{name}").simulate(int(n), seed)

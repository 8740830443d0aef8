"""Random splits that keep class shares equal and every group on one side."""

import numpy as np
import pandas as pd

from hepnb.data.near_copies import compute_near_copy_fraction as compute_near_copy_fraction
from hepnb.errors import InputError
from hepnb.seeds import stream

Folds = list[tuple[np.ndarray, np.ndarray]]


def shuffled_positions(y: np.ndarray, group: np.ndarray, seed: int, purpose: str) -> np.ndarray:
    """A number in (0, 1) for each row: the same within a group, evenly spread within a class."""
    _, first_row, members = np.unique(group, return_index=True, return_inverse=True)
    draws = pd.Series(stream(seed, purpose).random(len(first_row))).groupby(y[first_row])
    return ((draws.rank() - 0.5) / draws.transform("size")).to_numpy()[members]


def validation_folds(
    y: np.ndarray, group: np.ndarray, seed: int, most: int = 5, parts: int = 5
) -> Folds:
    """(fit, validate) row numbers of up to `most` folds, each validating on one of `parts`."""
    part = (parts * shuffled_positions(y, group, seed, "folds")).astype(int)
    folds = [(np.flatnonzero(part != k), np.flatnonzero(part == k)) for k in range(parts)]
    classes = len(np.unique(y))
    usable = [fold for fold in folds if all(len(np.unique(y[rows])) == classes for rows in fold)]
    if not usable:
        raise InputError("Too few training rows or groups to validate on every class.")
    return usable[:most]


def identical_rows(features: pd.DataFrame, y: np.ndarray) -> np.ndarray:
    """A group number that copies of one event share, so that a split does not separate them.

    Where few rows are distinct the features are coarse, and equal rows are different events.
    """
    hashes = pd.util.hash_pandas_object(features, index=False).to_numpy() + y.astype(np.uint64)
    codes, distinct = pd.factorize(hashes)
    some_feature_is_fine = any(
        column.nunique() > len(distinct) / 2 for _, column in features.items()
    )
    return codes if some_feature_is_fine and len(distinct) > len(y) / 20 else np.arange(len(y))

"""Number the groups that no split may separate."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from hepnb.data import name_rules

MAX_GROUP_FRACTION = 0.1
MIN_EVENT_COUNT = 30


def number_rows(identifiers: pd.DataFrame) -> np.ndarray:
    """Number the distinct rows of `identifiers` in order of first appearance."""
    numbers = np.zeros(len(identifiers), np.int64)
    for _, column in identifiers.items():
        codes, levels = pd.factorize(column, use_na_sentinel=False)
        numbers = pd.factorize(numbers * len(levels) + codes)[0]
    return numbers


def _merge_groups(keys: Sequence[np.ndarray]) -> np.ndarray:
    """Return the connected components of rows that share a number in any of `keys`."""
    merged = keys[0]
    for key in keys[1:]:
        first_count = merged.max() + 1
        node_count = first_count + key.max() + 1
        edges = (np.ones(len(key), bool), (merged, first_count + key))
        graph = coo_array(edges, (node_count, node_count))
        merged = connected_components(graph, directed=False)[1][merged]
    return pd.factorize(merged)[0]


def merge_compatible_groups(keys: dict[str, np.ndarray]) -> tuple[np.ndarray, list[str]]:
    """Merge several groupings, except those that would chain most rows into one group.

    Run numbers, and event numbers that restart in each run, form such a chain.

    Parameters
    ----------
    keys : dict of str to numpy.ndarray
        Group numbers by name, in order of precedence.

    Returns
    -------
    group : numpy.ndarray
        Numbers in order of first appearance.
    used : list of str
        The names of the merged `keys`.
    """
    used = list(keys)[:1]
    group = _merge_groups([keys[used[0]]])
    for name, key in list(keys.items())[1:]:
        merged = _merge_groups([group, key])
        largest_size = max(np.bincount(group).max(), np.bincount(key).max())
        if np.bincount(merged).max() <= max(MAX_GROUP_FRACTION * len(key), 1.5 * largest_size):
            group = merged
            used.append(name)
    return group, used


def detect_event_numbers(identifiers: pd.DataFrame) -> tuple[np.ndarray, list[str]] | None:
    """Group rows by a column that has the name of an event number, if its values repeat.

    Parameters
    ----------
    identifiers : pandas.DataFrame
        The columns with the name of an event or run number, with NaN where a file lacks one.

    Returns
    -------
    tuple of (numpy.ndarray, list of str), or None
        The group numbers, and the columns that they come from.
    """
    runs = [name for name in identifiers.columns if name_rules.is_run_number(name)]
    for name in filter(name_rules.is_event_number, identifiers.columns):
        column = identifiers[name]
        if column.dtype.kind == "f" and (column.dropna() % 1 != 0).any():
            continue
        numbers = number_rows(identifiers[[*runs, name]])
        # A value that many rows share, such as 0 or -1, stands for an unknown event.
        is_frequent = np.bincount(numbers)[numbers] > MAX_GROUP_FRACTION * len(numbers)
        is_known = column.notna().to_numpy() & ~is_frequent
        if MIN_EVENT_COUNT <= len(pd.unique(numbers[is_known])) < is_known.sum():
            numbers = np.where(is_known, numbers, -1 - np.arange(len(numbers)))
            return pd.factorize(numbers)[0], [*runs, name]
    return None

"""Number the physical events of files whose event numbers may restart in each file."""

import numpy as np
import pandas as pd

from hepnb.data.grouping import number_rows
from hepnb.errors import InputError

MIN_EXPECTED_COLLISIONS = 10


def _combine_numbers(*numbers: np.ndarray) -> np.ndarray:
    return number_rows(pd.DataFrame(dict(enumerate(numbers))))


def _count_repeats(*numbers: np.ndarray) -> int:
    return len(numbers[0]) - int(_combine_numbers(*numbers).max()) - 1


def _join_boundary_events(ids: np.ndarray, table: np.ndarray) -> np.ndarray:
    """Assign an event that continues from the previous table to the table where it starts."""
    is_start = np.diff(ids, prepend=-1) != 0
    return table[is_start][np.cumsum(is_start) - 1]


def _restarts_in_each_table(
    ids: np.ndarray, table: np.ndarray, kind: np.ndarray, pair: np.ndarray | None
) -> bool:
    """Return whether equal ids in two tables of the same `kind` are different events."""
    if _count_repeats(ids, kind) == _count_repeats(ids, kind, _join_boundary_events(ids, table)):
        return False
    if pair is not None:
        # Unrelated events share a pair of track ids by chance, and one event never repeats one.
        if _count_repeats(ids, kind, pair):
            return True
        if _count_repeats(ids + table, kind, pair) >= MIN_EXPECTED_COLLISIONS:
            return False
    # Rows that were shuffled and then written to several files are not contiguous by event.
    repeat_count = _count_repeats(ids, table)
    adjacent_count = np.sum((np.diff(ids) == 0) & (np.diff(table) == 0))
    return bool(adjacent_count >= 0.9 * repeat_count)


def number_events(
    identifiers: pd.DataFrame, table: np.ndarray, label: pd.Series, tracks: pd.DataFrame
) -> np.ndarray:
    """Give each physical event a number.

    Parameters
    ----------
    identifiers : pandas.DataFrame
        The columns that identify an event, at least within one table.
    table : numpy.ndarray
        Each row's file, or ``DF_*`` directory, numbered from 0 in the input's order.
    label : pandas.Series
        Each row's class. Tables that each hold one class may hold the same events.
    tracks : pandas.DataFrame
        The ids of each row's two tracks, or no columns.

    Returns
    -------
    numpy.ndarray
        Numbers in order of first appearance.

    Raises
    ------
    InputError
        If an event holds the same pair of tracks twice.
    """
    ids = number_rows(identifiers)
    pair = number_rows(tracks) if len(tracks.columns) else None
    candidates = [ids]
    if table[-1] > 0:
        labels = pd.Series(pd.factorize(label)[0]).groupby(table)
        kinds = labels.min().where(labels.min() == labels.max(), -1)
        if (kinds == -1).mean() > 0.5:  # A small table of mixed classes may hold only one.
            kinds[:] = -1
        if _restarts_in_each_table(ids, table, kinds.to_numpy()[table], pair):
            candidates = []
            if kinds.value_counts().nunique() == 1:
                # The n-th table of each class holds the same events.
                position = kinds.groupby(kinds).cumcount().to_numpy()[table]
                candidates.append(_combine_numbers(ids, _join_boundary_events(ids, position)))
        candidates.append(_combine_numbers(ids, _join_boundary_events(ids, table)))
        candidates.append(_combine_numbers(ids, table))
    for event in candidates:
        if pair is None or not _count_repeats(event, pair):
            return event
    assert pair is not None
    row = identifiers.index[pd.Series(_combine_numbers(event, pair)).duplicated().argmax()]
    raise InputError(
        f"Row {row} repeats the `tracks` of an earlier row with the same "
        f"{', '.join(map(repr, identifiers.columns))}, so those columns do not identify one event. "
        "Add columns such as the run number to `group`, or remove duplicate rows."
    )

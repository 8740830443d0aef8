"""Detect rows that are nearly identical, such as several candidates from one event.

A row has near copies if its sorted neighbour distances jump, by more than independent rows would
allow. Distances are measured between ranks, so that no feature's scale or tail matters.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from hepnb.errors import InputError
from hepnb.seeds import stream

MIN_ROW_COUNT = 100
MAX_FEATURE_COUNT = 10
MAX_TIE_PROBABILITY = 0.05
NEIGHBOUR_COUNT = 128
MAX_DISTANCE_RATIO = 1 / 3
MAX_P_VALUE = 1e-3
REGION_COUNT = 4
REGION_ROW_COUNT = 10_000
QUERY_ROW_COUNT = 1000
MIN_NEAR_COPY_FRACTION = 0.05
MAX_GROUPED_ROW_COUNT = 100_000
MAX_GROUP_FRACTION = 0.05


def _select_features(table: pd.DataFrame, rng: Generator) -> list[str]:
    """Return the columns with the fewest ties, since a tie broken at random separates copies."""
    probe = table.iloc[rng.choice(len(table), min(len(table), 2000), replace=False)]
    tie_probability = pd.Series(
        {
            name: (column.value_counts(normalize=True, dropna=False) ** 2).sum()
            for name, column in probe.items()
        }
    )
    ranked = tie_probability.round(2).sort_values(kind="stable")
    continuous = ranked[ranked < MAX_TIE_PROBABILITY]
    return list((continuous if len(continuous) else ranked).index[:MAX_FEATURE_COUNT])


def _compute_ranks(values: np.ndarray, rng: Generator) -> np.ndarray:
    ranks = np.empty(values.shape)
    for index, column in enumerate(values.T):
        shuffled = rng.permutation(len(column))
        order = shuffled[np.argsort(column[shuffled], kind="stable")]
        # The jitter keeps the ranks of a single feature from lying on a lattice.
        ranks[order, index] = np.sort(rng.random(len(column)))
    return ranks


def _iterate_regions(values: np.ndarray, rng: Generator) -> Iterator[np.ndarray]:
    """Yield subsamples that are compact in feature space, and so keep copies together."""
    if len(values) <= REGION_COUNT * REGION_ROW_COUNT:
        yield np.arange(len(values))
        return
    probe = pd.DataFrame(values[rng.choice(len(values), 2000)])
    scale = (probe.quantile(0.9) - probe.quantile(0.1)).fillna(0).to_numpy()
    fill_values = probe.median().fillna(0).to_numpy()
    for centre in rng.choice(len(values), REGION_COUNT):
        distance = np.zeros(len(values), np.float32)
        for index in np.flatnonzero(scale > 0):
            column = np.nan_to_num(values[:, index], nan=fill_values[index])
            distance += np.minimum(np.abs(column - column[centre]) / scale[index], 10) ** 2
        yield np.argpartition(distance, REGION_ROW_COUNT)[:REGION_ROW_COUNT]


def _count_near_copies(distances: np.ndarray, feature_count: int) -> np.ndarray:
    """Return, from each row's sorted neighbour distances, how many neighbours are near copies."""
    distances = np.maximum(distances, 1e-12)
    growth = np.median(np.log(distances[:, -1] / distances[:, distances.shape[1] // 2 - 1]))
    dimension = np.clip(np.log(2) / max(growth, 1e-3), 1, feature_count)
    ratio = distances[:, :-1] / distances[:, 1:]
    # For independent rows, the j-th ratio to the power of j times the dimension is uniform.
    log_p_value = dimension * np.arange(1, distances.shape[1]) * np.log(ratio)
    is_jump = (ratio < MAX_DISTANCE_RATIO) & (log_p_value < np.log(MAX_P_VALUE))
    return np.where(is_jump.any(axis=1), np.where(is_jump, log_p_value, 0).argmin(axis=1) + 1, 0)


def _measure_near_copies(
    values: np.ndarray, query_count: int | None, rng: Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return the count of near copies, and the distance to the last, for a subsample of rows.

    The first `query_count` rows are compared with the rest; if None, all rows with each other.
    """
    counts = [np.empty(0, int)]
    radii = [np.empty(0)]
    for rows in _iterate_regions(values, rng):
        ranks = _compute_ranks(values[rows], rng)
        query = ranks if query_count is None else ranks[rows < query_count]
        reference = ranks if query_count is None else ranks[rows >= query_count]
        if len(reference) < MIN_ROW_COUNT or not len(query):
            continue
        query = query[rng.permutation(len(query))[:QUERY_ROW_COUNT]]
        neighbour_count = min(NEIGHBOUR_COUNT, len(reference) // 8)
        distances = np.concatenate(
            [
                np.partition(cdist(batch, reference), neighbour_count)[:, : neighbour_count + 1]
                for batch in np.array_split(query, 10)
            ]
        )
        distances = np.sort(distances)[:, int(query_count is None) :]
        counts.append(_count_near_copies(distances, values.shape[1]))
        radii.append(distances[np.arange(len(query)), counts[-1] - 1])
    return np.concatenate(counts), np.concatenate(radii)


def compute_near_copy_fraction(query: pd.DataFrame, reference: pd.DataFrame, seed: int) -> float:
    """Estimate the fraction of `query` rows that have a near copy in `reference`.

    Independent rows give about 0.01 or less. Pass whole samples: thinning removes the copies.

    Parameters
    ----------
    query, reference : pandas.DataFrame
        The same features of two samples, such as the test and the training rows.
    seed : int

    Returns
    -------
    float
        0 if `reference` has fewer than 100 rows.
    """
    if query.empty or len(reference) < MIN_ROW_COUNT:
        return 0.0
    rng = stream(seed, "near copies")
    names = _select_features(reference, rng)
    values = np.concatenate([table[names].to_numpy(np.float32) for table in (query, reference)])
    counts, _ = _measure_near_copies(values, len(query), rng)
    return float(np.mean(counts > 0)) if len(counts) else 0.0


def _link_near_copies(ranks: np.ndarray, copy_count: int, radius: float) -> np.ndarray:
    neighbour_count = min(2 * copy_count + 4, NEIGHBOUR_COUNT)
    distances, neighbours = KDTree(ranks).query(ranks, neighbour_count, distance_upper_bound=radius)
    rows, columns = np.nonzero(np.isfinite(distances))
    edges = (np.ones(len(rows), bool), (rows, neighbours[rows, columns]))
    return connected_components(coo_array(edges, (len(ranks), len(ranks))), directed=False)[1]


def group_near_copies(
    features: pd.DataFrame, rows: np.ndarray, seed: int
) -> tuple[np.ndarray | None, float]:
    """Give nearly identical rows the same number.

    Parameters
    ----------
    features : pandas.DataFrame
    rows : numpy.ndarray
        The positions of the rows to compare: one of each set of exact copies.
    seed : int

    Returns
    -------
    group : numpy.ndarray or None
        A number for each of `rows`; None if near copies are no more frequent than by chance.
    fraction : float
        The estimated fraction of `rows` that have a near copy.

    Raises
    ------
    InputError
        If there are near copies, and they cannot be grouped reliably.
    """
    if features.empty or len(rows) < MIN_ROW_COUNT:
        return None, 0.0
    rng = stream(seed, "near copies")
    values = features[_select_features(features, rng)].to_numpy(np.float32)[rows]
    counts, radii = _measure_near_copies(values, None, rng)
    fraction = float(np.mean(counts > 0))
    if fraction < MIN_NEAR_COPY_FRACTION + 2 / len(counts):
        return None, fraction
    if len(rows) <= MAX_GROUPED_ROW_COUNT:
        # Merging two events is harmless and splitting one is not, so the radius is generous.
        radius = 1.5 * np.quantile(radii[counts > 0], 0.95)
        copy_count = int(np.quantile(counts[counts > 0], 0.95))
        group = _link_near_copies(_compute_ranks(values, rng), copy_count, radius)
        if np.bincount(group).max() <= MAX_GROUP_FRACTION * len(rows):
            return group, fraction
    raise InputError(
        f"At least {fraction:.0%} of the rows are nearly identical to other rows, as candidates "
        "from one event are, and a random split would put them into both the training and the "
        "test sample. Name the columns that identify an event with `group`."
    )

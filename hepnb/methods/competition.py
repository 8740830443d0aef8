"""Rules by which V0 candidates compete. A row is a pair of tracks, with a column per hypothesis.

`pulls` are distances from each hypothesis' mass, in widths of its peak. `tracks` has two columns
that number the daughters, with no number used in two events.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd

from hepnb.ties import compute_midpoint_threshold, find_best_index

CLAIM_WITHIN = 3


@dataclass(frozen=True)
class FeatureCut:
    """A limit on one column. A row with a missing value passes only if `passes_missing`."""

    column: str
    threshold: float
    is_upper_limit: bool
    passes_missing: bool = False

    def get_mask(self, table: pd.DataFrame) -> np.ndarray:
        """Whether each row passes.

        Parameters
        ----------
        table : DataFrame
            Must hold `column`.
        """
        values = table[self.column].to_numpy(float)
        passes = values <= self.threshold if self.is_upper_limit else values >= self.threshold
        return passes | (np.isnan(values) & self.passes_missing)

    def __str__(self) -> str:
        text = f"{self.column} {'<=' if self.is_upper_limit else '>='} {self.threshold:.6g}"
        return f"{text} or missing" if self.passes_missing else text


def _find_lower_limit(
    values: np.ndarray, weight: np.ndarray, required_weight: float
) -> float | None:
    """The tightest lower limit that passes `required_weight`; None if the rows weigh less."""
    is_finite = np.isfinite(values)
    levels, level_index = np.unique(-values[is_finite], return_inverse=True)
    is_enough = np.bincount(level_index, weight[is_finite]).cumsum() >= required_weight
    if not is_enough.any():
        return None
    index = int(is_enough.argmax())
    return compute_midpoint_threshold(-levels[index], -np.append(levels, np.inf)[index + 1])


def choose_pointing_cut(
    features: pd.DataFrame,
    is_signal: np.ndarray,
    is_ghost: np.ndarray,
    weight: np.ndarray,
    efficiency: float = 0.98,
) -> FeatureCut | None:
    """The one-feature cut that rejects most ghosts at a signal efficiency of at least `efficiency`.

    Parameters
    ----------
    features : DataFrame
        Topological columns of the training rows.
    is_signal, is_ghost : ndarray of bool
        Rows that are neither are ignored.
    weight : ndarray
        Signed row weights.
    efficiency : float
        Weighted share of the signal rows that must pass.

    Returns
    -------
    FeatureCut or None
        The first in column order among equally good cuts; None if no cut rejects a ghost.
    """
    signal_weight = weight[is_signal]
    required_weight = efficiency * signal_weight.sum() * (1 - 1e-9)
    cuts = []
    for column in features:
        values = features[column].to_numpy(float)[is_signal]
        missing_weight = signal_weight[np.isnan(values)].sum()
        for sign, passes_missing in product((-1, 1), (False, True)):
            remaining_weight = required_weight - passes_missing * missing_weight
            limit = _find_lower_limit(sign * values, signal_weight, remaining_weight)
            if limit is not None:
                cuts.append(FeatureCut(column, sign * limit, sign < 0, passes_missing))
    rejected_weights = [weight[is_ghost & ~cut.get_mask(features)].sum() for cut in cuts]
    if max(rejected_weights, default=0) <= 0:
        return None
    return cuts[find_best_index(rejected_weights)]


def track_numbers(ids: pd.DataFrame, event: np.ndarray) -> np.ndarray:
    """From each row's two track ids, which need be unique only within an event."""
    both = pd.DataFrame({"event": np.repeat(event, 2), "id": ids.to_numpy().ravel()})
    return both.groupby(["event", "id"], sort=False).ngroup().to_numpy().reshape(-1, 2)


def closest(pulls: np.ndarray) -> np.ndarray:
    """The hypothesis with the smallest pull; the later one on a tie."""
    return np.eye(pulls.shape[1], dtype=bool)[::-1][np.abs(pulls[:, ::-1]).argmin(axis=1)]


def existing_rule(pulls: np.ndarray, points: np.ndarray, tracks: np.ndarray | None) -> np.ndarray:
    """Which candidates survive the KF Particle Finder's competition.

    Of the pairs that point to the primary vertex, one with a pull below 3 keeps only its closest
    hypothesis and claims its tracks. The last claim holds; other users of the track are removed.
    """
    wins = points & (np.abs(pulls).min(axis=1) < CLAIM_WITHIN)
    alive = points.copy()
    if tracks is not None:
        owner, rows = np.full(tracks.max() + 1, -1), np.arange(len(pulls))[:, None]
        np.maximum.at(owner, tracks[wins], rows[wins])
        alive &= ((owner[tracks] < 0) | (owner[tracks] == rows)).all(axis=1)
    return alive[:, None] & (closest(pulls) | ~wins[:, None])


def without_shared_daughters(merit: np.ndarray, tracks: np.ndarray) -> np.ndarray:
    """Take pairs from the best down, skipping any whose track is taken. Row order plays no part.

    Pairs of exactly equal merit do not remove each other.
    """
    kept, is_open = np.zeros(len(merit), bool), np.isfinite(merit)
    while is_open.any():
        best = np.full(tracks.max() + 1, -np.inf)
        np.maximum.at(best, tracks[is_open], merit[is_open, None])
        kept |= is_open & (best[tracks] == merit[:, None]).all(axis=1)
        is_open &= ~np.isin(tracks, tracks[kept]).any(axis=1)
    return kept

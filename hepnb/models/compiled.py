"""XGBoost's trees, evaluated for many rows at once.

Following one row down a tree is a chain of jumps that the processor cannot foresee. Here the
inputs become one-byte bin numbers, and each split is applied to a whole block of rows, 32 or 64 to
an instruction. A row's place in a tree is a byte too, its *slot*: at a split, the rows that go left
keep theirs and the others get a new one. Below a tree's 255 busiest splits, rows walk one by one.
"""

from dataclasses import dataclass, replace

import numba
import numpy as np

from hepnb.models.conditional import ConditionalScorer
from hepnb.models.scorers import Blend, Scorer, Trees
from hepnb.models.tree_table import TreeTable

BLOCK = 1024
SLOTS = 256
GAP = 255
"""A gap's bin, which is right of every cut. Adding one wraps it round to the far left."""


@numba.njit(cache=True)
def _plan(
    starts: np.ndarray, left: np.ndarray, right: np.ndarray, cover: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each tree: its busiest splits with their slots, each slot's last node, and the count."""
    splits = np.zeros((len(starts) - 1, SLOTS, 2), np.int32)
    ends, counts = np.zeros((len(splits), SLOTS), np.int32), np.zeros(len(splits), np.int32)
    for tree, start in enumerate(starts[:-1]):
        ends[tree, 0], urgency = start, np.full(SLOTS, -1.0)
        urgency[0] = cover[start] if left[start] >= 0 else -1
        while counts[tree] < SLOTS - 1 and urgency.max() >= 0:
            slot, new = urgency.argmax(), counts[tree] + 1
            node = ends[tree, slot]
            splits[tree, new], counts[tree] = (node, np.int32(slot)), new
            for place, child in ((slot, start + left[node]), (new, start + right[node])):
                ends[tree, place], urgency[place] = child, cover[child] if left[child] >= 0 else -1
    return splits, ends, counts


@numba.njit(inline="always")
def _bin(values: np.ndarray, cuts: np.ndarray, high: np.ndarray, low: np.ndarray) -> None:
    """The number of cuts at or below each value; `low` has that plus one, and so gaps at zero."""
    for row in range(len(values)):
        value, place = values[row], np.uint32(0)
        for step in (128, 64, 32, 16, 8, 4, 2, 1):
            place += np.uint32(step) * np.uint32(cuts[np.uint32(place + step - 1)] <= value)
        high[row] = GAP if np.isnan(value) else place
        low[row] = high[row] + 1


@numba.njit(cache=True, nogil=True)
def _sums(x: np.ndarray, cuts: np.ndarray, nodes: tuple, plan: tuple, trees: tuple) -> np.ndarray:
    """`x` is features by rows, and the result classes by rows."""
    (left, right, view, cut, value), (splits, ends, counts) = nodes, plan
    starts, output, base, is_shallow = trees
    sums = np.empty((len(base), x.shape[1]), np.float32)
    bins, slots = np.zeros((2 * len(x), BLOCK), np.uint8), np.zeros(BLOCK, np.uint8)
    totals, leaves = np.zeros((len(base), BLOCK), np.float32), np.zeros(SLOTS, np.float32)
    for first in range(0, x.shape[1], BLOCK):
        n = min(BLOCK, x.shape[1] - first)
        for f in range(len(x)):
            if not np.isnan(cuts[f, 0]):
                _bin(x[f, first : first + n], cuts[f], bins[2 * f], bins[2 * f + 1])
        totals[:] = base.reshape(-1, 1)
        for tree in range(len(counts)):
            slots[:] = 0
            for k in range(1, counts[tree] + 1):
                node, old, new = splits[tree, k, 0], np.uint8(splits[tree, k, 1]), np.uint8(k)
                column, least = view[node], cut[node]
                for row in range(BLOCK):
                    moves = (slots[row] == old) & (bins[column, row] >= least)
                    slots[row] = max(slots[row], new if moves else np.uint8(0))
            total = totals[output[tree]]
            if is_shallow[tree]:
                for k in range(counts[tree] + 1):
                    leaves[k] = value[ends[tree, k]]
                for row in range(BLOCK):
                    total[row] += leaves[slots[row]]
                continue
            for row in range(n):
                at = np.uint32(ends[tree, slots[row]])
                while left[at] >= 0:
                    child = right[at] if bins[view[at], row] >= cut[at] else left[at]
                    at = np.uint32(starts[tree] + child)
                total[row] += value[at]
        sums[:, first : first + n] = totals[:, :n]
    return sums


@dataclass
class CompiledTrees(Trees):
    arrays: tuple = ()

    @classmethod
    def of(cls, trees: Trees) -> Trees:
        """`trees` themselves if a feature has more cuts than a byte can number."""
        t = TreeTable.of(trees.booster)
        cuts = np.full((len(trees.inputs), SLOTS), np.nan, np.float32)
        least = np.zeros(len(t.left), np.uint8)
        for feature in np.unique(t.feature[t.left >= 0]):
            own = (t.left >= 0) & (t.feature == feature)
            values, rank = np.unique(t.value[own], return_inverse=True)
            if len(values) >= GAP:
                return trees
            cuts[feature, : len(values)], least[own] = values, rank + 1 + t.gap_goes_left[own]
        view = (2 * t.feature + t.gap_goes_left).astype(np.uint32)
        nodes = t.left.astype(np.int32), t.right.astype(np.int32), view, least, t.value
        plan = _plan(t.starts, t.left, t.right, t.cover.astype(float).clip(min=0))
        by_tree = t.starts, t.output, t.base.astype(np.float32), plan[2] < SLOTS - 1
        return cls(trees.booster, trees.inputs, trees.is_forest, (cuts, nodes, plan, by_tree))

    def _sums(self, x: np.ndarray) -> np.ndarray:
        sums = _sums(np.require(x.T, requirements=["C", "W"]), *self.arrays)
        return sums[0] if len(sums) == 1 else sums.T


def compiled(scorer: Scorer) -> Scorer:
    """The same scorer, with its trees compiled."""
    if isinstance(scorer, Blend):
        return replace(scorer, members=list(map(compiled, scorer.members)))
    if isinstance(scorer, ConditionalScorer):
        return replace(scorer, member=compiled(scorer.member))
    return CompiledTrees.of(scorer) if isinstance(scorer, Trees) else scorer

"""Exact sums over all pairs of points: Gaussian kernels at many widths, and nearest neighbours.

No sum is approximated by a tree or a grid, which is where libraries go wrong for narrow kernels
in many dimensions. The work grows as queries times training rows, and the memory as their sum.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
from joblib import cpu_count
from numba import njit
from numpy.typing import ArrayLike
from scipy.spatial import KDTree
from scipy.special import gammaln

from hepnb.errors import InputError

MOST_ROWS = 500_000
# A tile of training points stays in the processor's cache while a block of queries passes over it.
TILE, BLOCK = 768, 128
# Smaller numbers would square to subnormals, which are a hundred times slower.
TINY = np.float32(1e-12)
LOWEST_EXPONENT = np.float32(-79)
TOLERANCE = 2e-4
# Up to here a k-d tree, which is exact too, finds neighbours sooner than a pass over all pairs.
TREE_DIMENSIONS = 5
FAST = {"reassoc", "contract", "nnan", "ninf", "nsz"}


@njit(cache=True, fastmath=FAST, inline="always")
def _squared_distances(tile: np.ndarray, point: np.ndarray, out: np.ndarray) -> None:
    out[:] = 0
    whole = len(point) - len(point) % 4
    for k in range(0, whole, 4):
        a, b, c, d = point[k], point[k + 1], point[k + 2], point[k + 3]
        for j in range(len(out)):
            da, db = tile[k, j] - a, tile[k + 1, j] - b
            dc, dd = tile[k + 2, j] - c, tile[k + 3, j] - d
            out[j] += da * da + db * db + dc * dc + dd * dd
    for k in range(whole, len(point)):
        a = point[k]
        for j in range(len(out)):
            out[j] += (tile[k, j] - a) * (tile[k, j] - a)


@njit(cache=True, fastmath={"contract", "nnan", "ninf"}, inline="always")
def _exp2(x: np.float32) -> np.float32:
    """2**x for x <= 0 to 3e-7, in plain arithmetic that compiles to vector instructions."""
    f32 = np.float32
    x = x if x > LOWEST_EXPONENT else LOWEST_EXPONENT
    whole = np.floor(x + f32(0.5))
    r = x - whole
    series = f32(0.00967554) + r * f32(0.00132765)
    series = f32(0.6931470) + r * (f32(0.2402212) + r * (f32(0.05550713) + r * series))
    return (f32(1) + r * series) * np.int32((np.int32(whole) + 127) << 23).view(np.float32)


@njit(cache=True, nogil=True, fastmath=FAST)
def _kernel_sums(
    tiles: np.ndarray,
    weights: np.ndarray,
    queries: np.ndarray,
    skip: np.ndarray,
    rates: np.ndarray,
    doubles: np.ndarray,
    far: float,
    integer: Any,
) -> tuple[np.ndarray, np.ndarray]:
    """Each query's least squared distance m, and the sums of weight * 2**(-rate * (d² - m))."""
    nearest = np.full(len(queries), far, tiles.dtype)
    sums = np.zeros((len(queries), len(rates)))
    buffer, terms = np.empty(TILE + 1, tiles.dtype), np.empty(TILE, np.float32)
    bits = buffer.view(integer)
    for t in range(len(tiles)):
        weight = weights[t * TILE : (t + 1) * TILE]
        size = len(weight)
        distance = buffer[:size]
        for i in range(len(queries)):
            _squared_distances(tiles[t], queries[i], distance)
            distance[max(skip[i, 0] - t * TILE, 0) : max(skip[i, 1] - t * TILE, 0)] = far
            # Positive floats sort as their bits do, and a minimum of integers is vectorised.
            lowest = bits[0]
            for j in range(size):
                lowest = min(lowest, bits[j])
            bits[TILE] = lowest
            least = min(buffer[TILE], nearest[i])
            if least < nearest[i]:
                for h in range(len(rates)):
                    sums[i, h] *= 2.0 ** (float(rates[h]) * (float(least) - float(nearest[i])))
                nearest[i] = least
            for h in range(len(rates)):
                total = np.float32(0)
                if doubles[h]:  # A kernel narrower by √2 is the square of the last.
                    for j in range(size):
                        term = terms[j] if terms[j] > TINY else TINY
                        terms[j] = term * term
                        total += terms[j] * weight[j]
                else:
                    rate = rates[h]
                    for j in range(size):
                        terms[j] = _exp2(np.float32(rate * (least - distance[j])))
                        total += terms[j] * weight[j]
                sums[i, h] += total
    return nearest, sums


@njit(cache=True, nogil=True, fastmath=FAST)
def _nearest(
    tiles: np.ndarray, rows: int, queries: np.ndarray, skip: np.ndarray, k: int
) -> tuple[np.ndarray, np.ndarray]:
    found, index = np.full((len(queries), k), 1e300), np.full((len(queries), k), -1)
    buffer = np.empty(TILE)
    for t in range(len(tiles)):
        distance = buffer[: min(TILE, rows - t * TILE)]
        for i in range(len(queries)):
            _squared_distances(tiles[t], queries[i], distance)
            furthest = found[i, k - 1]
            for j in range(len(distance)):
                if distance[j] < furthest and not skip[i, 0] <= t * TILE + j < skip[i, 1]:
                    place = k - 1
                    while place > 0 and found[i, place - 1] > distance[j]:
                        found[i, place], index[i, place] = found[i, place - 1], index[i, place - 1]
                        place -= 1
                    found[i, place], index[i, place] = distance[j], t * TILE + j
                    furthest = found[i, k - 1]
    return found, index


def _in_blocks(work: Callable[[slice], tuple[np.ndarray, ...]], rows: int) -> list[np.ndarray]:
    blocks = [slice(start, start + BLOCK) for start in range(0, max(rows, 1), BLOCK)]
    with ThreadPoolExecutor(min(cpu_count(), len(blocks))) as pool:
        return [np.concatenate(parts) for parts in zip(*pool.map(work, blocks), strict=True)]


def _tiles(points: np.ndarray, dtype: Any) -> np.ndarray:
    padded = np.zeros((-(-len(points) // TILE) * TILE, points.shape[1]), dtype)
    padded[: len(points)] = points
    return np.ascontiguousarray(padded.reshape(-1, TILE, points.shape[1]).transpose(0, 2, 1))


def check_rows(rows: int) -> None:
    if rows > MOST_ROWS:
        raise InputError(
            f"Exact kernel methods take at most {MOST_ROWS:,} training rows, and there are "
            f"{rows:,}. Train on a random part, or use a tree or a network."
        )


@dataclass
class Cloud:
    """Training points with positive weights, in the order of their group numbers.

    A query that names a group is answered as if the points of that group were not there.
    """

    points: np.ndarray
    weight: np.ndarray
    group: np.ndarray

    def _left_out(self, rows: int, group: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        """Each query's range of points to skip, and the weight of all the others."""
        skip = np.zeros((rows, 2), np.int64)
        if group is not None:
            skip = np.column_stack(
                [np.searchsorted(self.group, group, s) for s in ("left", "right")]
            )
        before = np.concatenate([[0], self.weight.cumsum()])
        after = np.concatenate([self.weight[::-1].cumsum()[::-1], [0]])
        return skip, before[skip[:, 0]] + after[skip[:, 1]]

    def parzen(
        self, queries: np.ndarray, widths: np.ndarray, group: np.ndarray | None = None
    ) -> np.ndarray:
        """Log density, queries by widths. Single precision serves where it is enough."""
        order, unit = np.argsort(-widths), widths.min()
        rates = 0.5 * np.log2(np.e) * (unit / widths[order]) ** 2
        doubles = np.concatenate([[False], np.abs(rates[1:] / rates[:-1] - 2) < 1e-6])
        doubles[::8] = False  # Each squaring doubles the rounding error.
        centre = np.median(self.points[:: len(self.points) // 200 + 1], axis=0)
        points, queries = (self.points - centre) / unit, (queries - centre) / unit
        weight = np.maximum(self.weight / self.weight.max(), TINY).astype(np.float32)
        skip, remaining = self._left_out(len(queries), group)

        def sums(rows: np.ndarray, dtype: Any, far: float) -> list[np.ndarray]:
            tiles, asked, ranges = _tiles(points, dtype), queries[rows].astype(dtype), skip[rows]
            rest = (rates.astype(dtype), doubles, far, np.dtype(f"i{tiles.itemsize}"))
            return _in_blocks(
                lambda b: _kernel_sums(tiles, weight, asked[b], ranges[b], *rest), len(asked)
            )

        nearest, total = np.zeros(len(queries)), np.zeros((len(queries), len(widths)))
        size = np.linalg.norm(queries, axis=1)
        rounding = np.finfo(np.float32).eps / 2
        single = (3 * rounding * size < TOLERANCE) & (np.abs(points).max() < 1e12)
        if single.any():
            nearest[single], total[single] = sums(single, np.float32, 1e30)
            reach = np.sqrt(nearest + 10)
            single &= rounding * reach * (size + 2 * reach) < TOLERANCE
        if not single.all():
            nearest[~single], total[~single] = sums(~single, np.float64, 1e300)
        with np.errstate(divide="ignore"):
            mass = np.where(remaining > 0, self.weight.max() / remaining, 0)
            logs = np.log(total * mass[:, None]) - np.log(2) * nearest[:, None] * rates
        logs -= points.shape[1] * np.log(np.sqrt(2 * np.pi) * widths[order])
        return logs[:, np.argsort(order)]

    def neighbours(
        self, queries: np.ndarray, k: int, group: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Distances and row numbers of the `k` nearest points; -1 where there are fewer."""
        skip = self._left_out(len(queries), group)[0]
        queries, spare = np.ascontiguousarray(queries, float), np.diff(skip).max(initial=0)
        if self.points.shape[1] <= TREE_DIMENSIONS and spare <= k <= len(self.points) - spare:
            ranks = range(1, k + spare + 1)
            distance, index = KDTree(self.points).query(queries, ranks, workers=cpu_count())
            kept = np.argsort((skip[:, :1] <= index) & (index < skip[:, 1:]), stable=True)[:, :k]
            return np.take_along_axis(distance, kept, 1), np.take_along_axis(index, kept, 1)
        tiles = _tiles(self.points, float)
        squared, index = _in_blocks(
            lambda b: _nearest(tiles, len(self.points), queries[b], skip[b], k), len(queries)
        )
        return np.sqrt(squared), index

    def knn(
        self, queries: np.ndarray, ks: np.ndarray, group: np.ndarray | None = None
    ) -> np.ndarray:
        """Log density, queries by k: the mass inside the ball out to the k-th neighbour, over
        its volume. That neighbour itself is left out, which removes the bias."""
        radius, index = self.neighbours(queries, max(min(ks.max(), len(self.points)), 2), group)
        last = np.minimum(ks, np.maximum((index >= 0).sum(axis=1, keepdims=True), 2)) - 1
        inside = np.take_along_axis((self.weight[index] * (index >= 0)).cumsum(axis=1), last - 1, 1)
        radius = np.take_along_axis(radius, last, 1).clip(min=1e-12)
        d = self.points.shape[1]
        log_volume = d * np.log(np.sqrt(np.pi) * radius) - gammaln(d / 2 + 1)
        remaining = self._left_out(len(queries), group)[1].clip(min=1e-300)
        with np.errstate(divide="ignore"):
            return np.log(inside / remaining[:, None]) - log_volume


def _points(values: ArrayLike, name: str) -> np.ndarray:
    points = np.asarray(values, float)
    points = points[:, None] if points.ndim == 1 else points
    if points.ndim != 2 or not np.isfinite(points).all():
        raise InputError(f"`{name}` must be a table of finite numbers, a row per point.")
    return points


def parzen_log_density(
    train: ArrayLike, query: ArrayLike, bandwidths: ArrayLike, weights: ArrayLike | None = None
) -> np.ndarray:
    """Log of the mean of isotropic Gaussians on `train`, as an array of queries by bandwidths.

    It is right to 1e-3, however narrow the kernel or far the query. Bandwidths in ratio √2 cost
    little more than one. `weights` may not be negative, and `train` may have 500,000 rows.
    """
    points, queries = _points(train, "train"), _points(query, "query")
    check_rows(len(points))
    widths = np.atleast_1d(np.asarray(bandwidths, float))
    weight = np.ones(len(points)) if weights is None else np.asarray(weights, float)
    if points.shape[1] != queries.shape[1]:
        raise InputError(f"`train` has {points.shape[1]} columns and `query` {queries.shape[1]}.")
    if widths.ndim != 1 or not len(widths) or not (np.isfinite(widths) & (widths > 0)).all():
        raise InputError(f"`bandwidths` must be positive numbers, not {bandwidths!r}.")
    if weight.shape != (len(points),) or not (np.isfinite(weight) & (weight >= 0)).all():
        raise InputError("`weights` must hold one finite number, not negative, per training row.")
    if not weight.any():
        raise InputError("`train` has no rows with a weight.")
    used = weight > 0
    return Cloud(points[used], weight[used], np.arange(used.sum())).parzen(queries, widths)

"""The AMS-02 RICH. Lengths in cm; z is the height above the PMT plane.

The sizes and indices are published. The PMTs are put on one square grid, and the tiles too.
"""

from typing import NamedTuple

import numpy as np

N_PMTS, PMT_PITCH, GUIDE_WIDTH = 680, 3.7, 3.4
GRID = 39
HOLE_CELLS = 8
NAF_HALF_WIDTH, NAF_TILE, AEROGEL_TILE = 17.0, 8.5, 11.5
RADIATOR_RADIUS = 58.0
# By radiator: aerogel, then NaF.
INDEX = np.array([1.0529, 1.33])
THICKNESS = np.array([2.5, 0.5])
HIT_RESOLUTION = np.array([2.5e-3, 7.5e-3])


class Layout(NamedTuple):
    """What compiled functions need, as an argument: numba's cache would miss a changed constant."""

    height: float
    top_radius: float
    bottom_radius: float
    pitch: float
    guide: float
    pmt_at: np.ndarray


def _grid() -> tuple[np.ndarray, np.ndarray]:
    """The 680 cells nearest the axis outside the calorimeter's hole: numbers, and centres."""
    i, j = np.mgrid[:GRID, :GRID].reshape(2, -1) - GRID // 2
    distance = np.where(np.maximum(abs(i), abs(j)) > HOLE_CELLS, np.hypot(i, j), np.inf)
    cells = np.sort(np.argsort(distance, kind="stable")[:N_PMTS])
    numbers = np.full(GRID * GRID, -1)
    numbers[cells] = np.arange(N_PMTS)
    return numbers.reshape(GRID, GRID), PMT_PITCH * np.column_stack([i, j])[cells]


_PMT_AT, PMT_CENTRES = _grid()
LAYOUT = Layout(46.32, 60.1, 67.0, PMT_PITCH, GUIDE_WIDTH, _PMT_AT)
# Pixel 16 * pmt + 4 * column + row.
_OFFSETS = (np.mgrid[:4, :4].reshape(2, -1).T - 1.5) * GUIDE_WIDTH / 4
PIXEL_CENTRES = (PMT_CENTRES[:, None] + _OFFSETS).reshape(-1, 2)


def tiles(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The radiator (1 for NaF), the tile's number and the distance to its edge."""
    is_naf = np.maximum(abs(x), abs(y)) < NAF_HALF_WIDTH
    size, shift = np.where(is_naf, NAF_TILE, AEROGEL_TILE), np.where(is_naf, 2, 5.5)
    cell, within = np.divmod(np.array([x, y]) / size + shift, 1)
    number = np.where(is_naf, 121 + 4 * cell[0] + cell[1], 11 * cell[0] + cell[1])
    return is_naf.astype(int), number.astype(int), size * np.minimum(within, 1 - within).min(axis=0)


# Aerogel tiles differ a little in index. The differences are known, as after a calibration.
TILE_INDEX_SHIFT = np.where(np.arange(137) < 121, np.random.default_rng(0).normal(0, 5e-4, 137), 0)

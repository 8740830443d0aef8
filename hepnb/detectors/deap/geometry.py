"""The DEAP-3600 vessel, its PMTs and its flow guides. Lengths in mm, z upwards from the centre.

The vessel radius, the number of PMTs and the 30 cm of gas are published. The rest are assumptions.
"""

from functools import cache

import numpy as np

VESSEL_RADIUS = 850.0
LIQUID_LEVEL = 551.0
NECK_RADIUS = 127.5
NECK_BOTTOM = float(np.sqrt(VESSEL_RADIUS**2 - NECK_RADIUS**2))
N_PMTS = 255
LIGHT_GUIDE_RADIUS = 95.0

GUIDE_LENGTH = 600.0
# Inner guide's inner and outer surface, outer guide's inner surface: the radius of the surface,
# then the inner and outer radius of the channel that it faces.
GUIDE_SURFACES = {
    "IFG-IS": (55.0, 0.0, 55.0),
    "IFG-OS": (65.0, 65.0, 115.0),
    "OFG-IS": (115.0, 65.0, 115.0),
}


def _spiral_below_the_neck() -> np.ndarray:
    step = np.arange(N_PMTS) + 0.5
    top = np.cos(np.arcsin(NECK_RADIUS / VESSEL_RADIUS) + 0.04)
    z = top - (top + 1) * step / N_PMTS
    azimuth = np.pi * (3 - np.sqrt(5)) * step
    radius = np.sqrt(1 - z**2)
    return VESSEL_RADIUS * np.column_stack([radius * np.cos(azimuth), radius * np.sin(azimuth), z])


# Where each light guide meets the vessel, numbered from the top down.
PMT_POSITIONS = _spiral_below_the_neck()
# The PMTs numbered below this count as gas-side. Calibrated on the 49% acceptance of the paper's
# early-pulse cut; the 57 whose light guides touch the gas would give 62%.
N_GAS_PMTS = 88


@cache
def pmt_map() -> np.ndarray:
    """The PMT behind each equal-area (cos θ, φ) cell of the wall; -1 between light guides."""
    from scipy.spatial import KDTree

    z, azimuth = np.meshgrid(
        (np.arange(512) + 0.5) / 256 - 1,
        ((np.arange(512) + 0.5) / 256 - 1) * np.pi,
        indexing="ij",
    )
    radius = np.sqrt(1 - z**2)
    wall = VESSEL_RADIUS * np.stack([radius * np.cos(azimuth), radius * np.sin(azimuth), z], -1)
    distance, nearest = KDTree(PMT_POSITIONS).query(wall)
    return np.where(distance < LIGHT_GUIDE_RADIUS, nearest, -1).astype(np.int16)

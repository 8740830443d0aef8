"""Random streams that are independent of each other and of the user's own."""

import zlib

import numpy as np


def stream(seed: int, purpose: str) -> np.random.Generator:
    """A plain `default_rng(seed)` may be the very stream that made a column of the data, and a
    split drawn from it would then be a cut on that column."""
    return np.random.default_rng([seed, zlib.crc32(purpose.encode())])

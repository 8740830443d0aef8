"""Simulate in numbered batches on all cores, with a result that does not depend on their number."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pandas as pd
from joblib import cpu_count

LARGE = 40_000_000


def until_enough(batch: Callable[[int], pd.DataFrame], n: int) -> pd.DataFrame:
    """The first `n` rows of batches 0, 1, 2 and so on."""
    joined: list[pd.DataFrame] = []
    batches: list[pd.DataFrame] = []
    workers = cpu_count()
    with ThreadPoolExecutor(workers) as pool:
        for first in count(0, workers):
            batches += pool.map(batch, range(first, first + workers))
            # The allocator returns a large freed table to the system, but keeps small ones.
            if sum(part.size for part in batches) > LARGE:
                joined, batches = [*joined, pd.concat(batches)], []
            found = sum(map(len, joined + batches))
            if found >= n:
                break
            if found == 0:
                raise ValueError("No simulated event passes the selection.")
    return pd.concat(joined + batches, ignore_index=True).iloc[:n]

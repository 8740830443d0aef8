"""Which columns are missing together, and the usual ways to work around them."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from sklearn.linear_model import LinearRegression

from hepnb.models.encoding import Standardised

COMPLETE = "complete"


def missing_blocks(table: pd.DataFrame) -> list[list[int]]:
    """Column numbers, grouped by where they are missing. The first group is never missing."""
    groups: dict[bytes, list[int]] = {np.packbits(np.zeros(len(table), bool)).tobytes(): []}
    for column, (_, values) in enumerate(table.items()):
        groups.setdefault(np.packbits(values.isna()).tobytes(), []).append(column)
    return list(groups.values())


def pattern_namer(table: pd.DataFrame) -> Callable[[pd.DataFrame], np.ndarray]:
    """A function that names each row's missing pattern by the first column of each absent block."""
    leaders = table.columns[[block[0] for block in missing_blocks(table)[1:]]]

    def patterns(rows: pd.DataFrame) -> np.ndarray:
        if leaders.empty:
            return np.full(len(rows), COMPLETE, object)
        gaps = rows[leaders].isna()
        hashes = pd.util.hash_pandas_object(gaps, index=False)
        _, first, kind = np.unique(hashes, return_index=True, return_inverse=True)
        absent = [leaders[row] for row in gaps.to_numpy()[first]]
        return np.array([f"no {', '.join(a)}" if len(a) else COMPLETE for a in absent], object)[
            kind
        ]

    return patterns


def regression_imputer(table: pd.DataFrame) -> Callable[[pd.DataFrame], pd.DataFrame]:
    """A function that fills each gap with a linear prediction from the columns without gaps."""
    has_gaps = table.isna().any()
    known = table.loc[:, ~has_gaps] if not has_gaps.all() else table
    scaled = Standardised.fit(known, np.ones(len(table)))
    lines = {
        name: LinearRegression().fit(scaled(table[there]), table.loc[there, name])
        for name in table.columns[has_gaps]
        if (there := table[name].notna()).any()
    }

    def filled(rows: pd.DataFrame) -> pd.DataFrame:
        guesses = {name: line.predict(scaled(rows)) for name, line in lines.items()}
        return rows[table.columns].astype(float).fillna(pd.DataFrame(guesses, rows.index))

    return filled

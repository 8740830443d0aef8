"""Estimate a quantity from the training rows nearest in the Mahalanobis metric."""

import numpy as np
import pandas as pd

from hepnb.methods.kernels import Cloud
from hepnb.methods.metric import whitening
from hepnb.models.encoding import Standardised


class NeighbourRegression:
    """Weights must be positive. Without `table`, methods answer leave-one-out for its rows."""

    def __init__(
        self, table: pd.DataFrame, target: np.ndarray, weight: np.ndarray, group: np.ndarray
    ) -> None:
        self._scaled = Standardised.fit(table, weight)
        self._map = whitening(self._scaled(table), weight)
        self._own, self._group = self._scaled(table) @ self._map, group
        order = np.argsort(group, kind="stable")
        self._cloud, self._target = (
            Cloud(self._own[order], weight[order], group[order]),
            target[order],
        )

    def _around(self, table: pd.DataFrame | None, k: int) -> tuple[np.ndarray, ...]:
        queries = self._own if table is None else self._scaled(table) @ self._map
        distance, rows = self._cloud.neighbours(queries, k, self._group if table is None else None)
        return queries, rows, (rows >= 0) * self._cloud.weight[rows] / (distance + 1e-3)

    def means(self, ks: list[int], table: pd.DataFrame | None = None) -> np.ndarray:
        """Means weighted by inverse distance, rows by k."""
        _, rows, weight = self._around(table, max(ks))
        running = (weight * self._target[rows]).cumsum(axis=1) / weight.cumsum(axis=1)
        return running[:, np.array(ks) - 1]

    def planes(self, k: int, table: pd.DataFrame | None = None) -> np.ndarray:
        """The value at each row of a plane through its neighbours, which a mean's pull towards
        the bulk of the sample does not affect."""
        queries, rows, weight = self._around(table, k)
        ridge = np.diag([0] + [1e-3] * queries.shape[1])
        estimates = np.empty(len(queries))
        for start in range(0, len(queries), 2000):
            part = slice(start, start + 2000)
            offsets = self._cloud.points[rows[part]] - queries[part, None]
            design = np.concatenate([np.ones_like(offsets[..., :1]), offsets], axis=2)
            shares = weight[part] / weight[part].sum(axis=1, keepdims=True)
            weighted = (design * shares[..., None]).transpose(0, 2, 1)
            targets = weighted @ self._target[rows[part], None]
            estimates[part] = np.linalg.solve(weighted @ design + ridge, targets)[:, 0, 0]
        return estimates

"""A model whose inputs are their quantiles among background of the same mass."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from hepnb.models.scorers import Scorer, Store


@dataclass(frozen=True)
class ConditionalQuantiles:
    """Replaces each feature by a value whose background distribution is the same at every mass.

    Attributes
    ----------
    column : str
        The mass.
    fill_value : float
        The mass to assume where it is missing.
    knots : list of float
        Rising masses. Quantiles are linear between them, and constant beyond them.
    outputs : list of float
        The value that each quantile is mapped to. The map is linear between and beyond them.
    quantiles : dict of str to list
        For each feature, its strictly rising quantiles at each knot.
    """

    column: str
    fill_value: float
    knots: list[float]
    outputs: list[float]
    quantiles: dict[str, list[list[float]]]

    def transform(self, table: pd.DataFrame) -> pd.DataFrame:
        """Return `table` with the features of `quantiles` replaced. NaN stays NaN."""
        mass = np.nan_to_num(table[self.column].to_numpy(np.float64), nan=self.fill_value)
        position = np.interp(mass, self.knots, np.arange(len(self.knots)))
        knot = np.minimum(position.astype(int), len(self.knots) - 2)
        fraction = (position - knot)[:, None]
        outputs = np.array(self.outputs)
        row = np.arange(len(table))
        transformed = {}
        for name, quantiles in self.quantiles.items():
            at_knots = np.array(quantiles)
            edges = at_knots[knot] + fraction * np.diff(at_knots, axis=0)[knot]
            values = table[name].to_numpy(np.float64)
            level = np.sum(values[:, None] >= edges[:, 1:-1], axis=1)
            low = edges[row, level]
            slope = np.diff(outputs)[level] / (edges[row, level + 1] - low)
            transformed[name] = (outputs[level] + (values - low) * slope).clip(-1e6, 1e6)
        return table.assign(**{k: v.astype(np.float32) for k, v in transformed.items()})


@dataclass
class ConditionalScorer:
    """Applies `member` to features that `quantile_map` has made independent of the mass."""

    quantile_map: ConditionalQuantiles
    member: Scorer

    @property
    def inputs(self) -> list[str]:
        return [*self.member.inputs, self.quantile_map.column]

    def log_odds(self, table: pd.DataFrame) -> np.ndarray:
        return self.member.log_odds(self.quantile_map.transform(table[self.inputs]))

    def describe(self, store: Store) -> dict[str, Any]:
        return {
            "kind": "conditional quantiles",
            "column": self.quantile_map.column,
            "fill_value": self.quantile_map.fill_value,
            "knots": self.quantile_map.knots,
            "outputs": self.quantile_map.outputs,
            "quantiles": self.quantile_map.quantiles,
            "member": self.member.describe(store),
        }

    @classmethod
    def restore(cls, description: dict[str, Any], member: Scorer) -> Self:
        """Rebuild the scorer from the output of `describe` and its restored `member`."""
        keys = ("column", "fill_value", "knots", "outputs", "quantiles")
        return cls(ConditionalQuantiles(*(description[key] for key in keys)), member)

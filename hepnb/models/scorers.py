"""What a trained model is: a map from named columns to log-odds.

That is one number a row, for signal against background, or else one for each class.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import pandas as pd
import xgboost as xgb
from scipy.special import logit, logsumexp

Store = Callable[[str, bytes], str]
"""Takes a file ending and the file's content, and returns the name under which it is kept."""


class Scorer(Protocol):
    @property
    def inputs(self) -> list[str]: ...

    def log_odds(self, table: pd.DataFrame) -> np.ndarray: ...

    def describe(self, store: Store) -> dict[str, Any]:
        """JSON from which `models.store` rebuilds the scorer."""


@dataclass
class Trees:
    """XGBoost trees: boosted ones add up to log-odds, a forest's to a probability."""

    booster: xgb.Booster
    inputs: list[str]
    is_forest: bool = False

    def _sums(self, x: np.ndarray) -> np.ndarray:
        return self.booster.inplace_predict(np.ascontiguousarray(x), predict_type="margin")

    def log_odds(self, table: pd.DataFrame) -> np.ndarray:
        return self.log_odds_of(table[self.inputs].to_numpy(np.float32))

    def log_odds_of(self, x: np.ndarray) -> np.ndarray:
        total = self._sums(x).astype(np.float64)
        return logit(np.clip(total, 1e-4, 1 - 1e-4)) if self.is_forest else total

    def describe(self, store: Store) -> dict[str, Any]:
        file = store("ubj", bytes(self.booster.save_raw("ubj")))
        return {"kind": "trees", "file": file, "inputs": self.inputs, "is_forest": self.is_forest}


@dataclass
class Blend:
    """A weighted sum of log-odds: the average over folds, or a logistic stack."""

    members: list[Scorer]
    weights: list[float]
    offset: float | list[float] = 0.0

    @property
    def inputs(self) -> list[str]:
        return list(dict.fromkeys(name for member in self.members for name in member.inputs))

    def log_odds(self, table: pd.DataFrame) -> np.ndarray:
        each = np.stack([member.log_odds(table) for member in self.members], axis=-1)
        return each @ self.weights + self.offset

    def describe(self, store: Store) -> dict[str, Any]:
        members = [member.describe(store) for member in self.members]
        return {"kind": "blend", "members": members, "weights": self.weights, "offset": self.offset}


@dataclass
class Offset:
    """A piecewise-linear function of one column, added to the log-odds that `direction` picks."""

    column: str
    knots: list[float]
    heights: list[float]
    direction: float | list[float]

    @property
    def inputs(self) -> list[str]:
        return [self.column]

    def log_odds(self, table: pd.DataFrame) -> np.ndarray:
        heights = np.nan_to_num(np.interp(table[self.column], self.knots, self.heights))
        return np.multiply.outer(heights, self.direction)

    def describe(self, store: Store) -> dict[str, Any]:
        return {"kind": "offset", "settings": vars(self)}


def compute_margin(log_odds: np.ndarray, class_index: int) -> np.ndarray:
    """Return the log-odds of one class against all the others.

    Parameters
    ----------
    log_odds : numpy.ndarray
        One score of signal for each row, or rows by classes.
    class_index : int

    Returns
    -------
    numpy.ndarray
    """
    if log_odds.ndim == 1:
        return log_odds if class_index else -log_odds
    return log_odds[:, class_index] - logsumexp(np.delete(log_odds, class_index, axis=1), axis=1)

"""Train networks on rows with gaps; and the attention network as a scikit-learn estimator."""

from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin

from hepnb.errors import unknown_name
from hepnb.methods import descent
from hepnb.methods.estimators import fit_inputs, predict_inputs
from hepnb.methods.gaps import missing_blocks
from hepnb.models.attention import Attention, GapNetwork, Plain
from hepnb.models.encoding import Standardised
from hepnb.models.logarithms import fit_views
from hepnb.seeds import stream

RATES = {"blocks": 8e-3, "features": 2e-3, "plain": 8e-3}
Kind = Literal["blocks", "features", "plain"]


def fit_gap_network(
    table: pd.DataFrame,
    y: np.ndarray,
    weight: np.ndarray,
    fold: tuple[np.ndarray, np.ndarray],
    kind: Kind = "blocks",
    epochs: int | None = None,
    dropout: float | None = None,
    seed: int = 0,
    classes: int | None = None,
) -> GapNetwork:
    """`features` is the paper's attention network, `blocks` ours, and `plain` has no attention."""
    fit = fold[0][:: len(fold[0]) // 200_000 + 1]
    scaling = Standardised.fit(table.iloc[fit], weight[fit])
    settings: dict[str, Any] = {
        "features": table.shape[1],
        "classes": classes or int(y.max()) + 1,
        "dropout": (0.0 if kind == "blocks" else 0.1) if dropout is None else dropout,
    }
    if kind == "blocks":
        zeros = -np.divide(scaling.mean, scaling.spread)
        views = fit_views(scaling.with_gaps(table.iloc[fit]), zeros)
        settings |= {"blocks": missing_blocks(table), "views": views}
    epochs = epochs or int(np.clip(5000 / np.sqrt(len(fold[0])), 6, 40))
    batch = int(np.clip(len(fold[0]) / 250, 64, 512))
    with descent.seeded(seed):
        network = GapNetwork(
            scaling, settings, (Plain if kind == "plain" else Attention)(**settings)
        )
        descent.train(
            network.module, network.tensor(table), y, weight, fold, epochs, RATES[kind], batch=batch
        )
    return network


class AttentionClassifier(ClassifierMixin, BaseEstimator):
    """An attention network for tables with gaps (NaN), which it skips and does not fill.

    Parameters
    ----------
    tokens : `"blocks"` makes a token of each set of columns that are missing together, which is
        fast where a few detectors each give a few columns. `"features"` makes one of each column,
        as in "Particle identification with machine learning from incomplete data in the ALICE
        experiment" (2024).
    epochs : by default 40 for small samples, falling to 6 for large ones.
    dropout : by default 0 for blocks and 0.1 for features.
    random_state : seeds the start and the batches.
    """

    def __init__(
        self,
        tokens: Literal["blocks", "features"] = "blocks",
        epochs: int | None = None,
        dropout: float | None = None,
        random_state: int = 0,
    ) -> None:
        self.tokens = tokens
        self.epochs = epochs
        self.dropout = dropout
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """From 500 rows on, a tenth of them picks the best epoch."""
        if self.tokens not in ("blocks", "features"):
            raise unknown_name("kind of token", self.tokens, ["blocks", "features"])
        table, codes, weight = fit_inputs(self, X, y, sample_weight)
        rows = stream(self.random_state, "epochs").permutation(np.flatnonzero(weight))
        valid, fit = np.split(rows, [len(rows) // 10 * (len(rows) >= 500)])
        settings = self.tokens, self.epochs, self.dropout, self.random_state, len(self.classes_)
        self.network_ = fit_gap_network(table, codes, weight, (fit, valid), *settings)
        return self

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        table = predict_inputs(self, X)
        return softmax(self.network_.log_odds(table), axis=1)

    def predict(self, X: ArrayLike) -> np.ndarray:
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

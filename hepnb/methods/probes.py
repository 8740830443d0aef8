"""Small BDTs that answer questions about the inputs: which matter, and how two samples differ."""

from itertools import combinations

import numpy as np
import pandas as pd
import xgboost as xgb

from hepnb.methods.training import Training, training_weights
from hepnb.seeds import stream

SEEDS = 3
SETTINGS = {"objective": "binary:logistic", "max_depth": 4, "eta": 0.2, "max_bin": 64}


def shap_importance(training: Training) -> tuple[pd.DataFrame, float]:
    """Mean |SHAP value| by feature and seed, and the lowest correlation of two seeds' values.

    Each seed trains on its own random 60% of the rows.
    """
    explained, values = xgb.DMatrix(training.x[:: len(training.y) // 500 + 1]), []
    for seed in range(SEEDS):
        rows = stream(training.seed, f"importance {seed}").random(len(training.y)) < 0.6
        matrix = xgb.DMatrix(training.x[rows], training.y[rows], weight=training.w[rows])
        values.append(
            xgb.train(SETTINGS, matrix, 40).predict(explained, pred_contribs=True)[:, :-1]
        )
    sizes = pd.DataFrame({seed: np.abs(v).mean(axis=0) for seed, v in enumerate(values)})
    norms = [max(float(np.linalg.norm(v)), 1e-12) for v in values]
    units = [v / norm for v, norm in zip(values, norms, strict=True)]
    agreement = min(float(np.sum(a * b)) for a, b in combinations(units, 2))
    return sizes.set_axis(training.features), agreement


def reweighting_factors(
    own: np.ndarray, weight: np.ndarray, other: np.ndarray, seed: int
) -> np.ndarray:
    """The density of `other` over that of `own`, at each row of `own`, by cross-fitted BDTs."""
    x, y = np.vstack([own, other]), np.repeat([0, 1], [len(own), len(other)])
    w = training_weights(x, y, np.concatenate([weight, np.ones(len(other))]))
    half, log_ratio = stream(seed, "reweighting").random(len(y)) < 0.5, np.zeros(len(y))
    for rows in (half, ~half):
        matrix = xgb.DMatrix(x[rows], y[rows], weight=w[rows])
        trees = xgb.train(SETTINGS | {"min_child_weight": 20, "max_depth": 3}, matrix, 40)
        log_ratio[~rows] = trees.inplace_predict(x[~rows], predict_type="margin")
    return np.exp(log_ratio[: len(own)])

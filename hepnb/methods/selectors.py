"""Feature selectors for two classes. Each takes gap-free rows, classes and positive weights."""

import numpy as np
import xgboost as xgb

from hepnb.data.splits import Folds
from hepnb.methods.training import log_loss
from hepnb.ties import FLOAT32_TOLERANCE, find_best_index, rank_descending

# Duplicated columns share a coefficient only to about 1e-16 over the ridge of 1e-9.
COEFFICIENT_TOLERANCE = 1e-4


def correlations(x: np.ndarray, y: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Pearson's |r| with the class. The F value of `SelectKBest` is a rising function of it."""
    share = weight / weight.sum(dtype=float)
    centred, target = x - share @ x, y - share @ y
    spread = np.sqrt((share @ centred**2) * (share @ target**2))
    varies = np.ptp(x, axis=0) > 0
    return np.divide(abs((share * target) @ centred), spread, np.zeros(x.shape[1]), where=varies)


def top(merit: np.ndarray, count: int) -> np.ndarray:
    return np.sort(rank_descending(merit, FLOAT32_TOLERANCE)[: max(count, 1)])


def _total_gain(booster: xgb.Booster, features: int) -> np.ndarray:
    gains = booster.get_score(importance_type="total_gain")
    return np.array([gains.get(f"f{j}", 0.0) for j in range(features)])


def forest_importance(
    x: np.ndarray, y: np.ndarray, weight: np.ndarray, seed: int = 0, trees: int = 100
) -> np.ndarray:
    """Each feature's share of the fall in Gini impurity in a random forest.

    XGBoost grows it on binned features; on a 0/1 target its squared error is the Gini impurity.
    """
    settings = {
        "num_parallel_tree": trees,
        "max_depth": 12,
        "max_bin": 32,
        "subsample": 0.63,
        "colsample_bynode": 1 / np.sqrt(x.shape[1]),
        "reg_lambda": 0,
        "min_child_weight": max(1, len(y) / 1000),
        "seed": seed,
    }
    rows = xgb.QuantileDMatrix(x, y, weight=weight / weight.mean(), max_bin=32)
    gains = _total_gain(xgb.train(settings, rows, 1), x.shape[1])
    return gains / (gains.sum() or 1)


def _linear_path(moments: np.ndarray) -> np.ndarray:
    """Least-squares coefficients as the smallest is dropped again and again; a row for each size.

    `moments` is the covariance of the features and, last, the target. Dropping a feature changes
    the inverse by one outer product, so nothing is fitted twice.
    """
    d = len(moments) - 1
    spread = np.sqrt(np.diag(moments)[:d])
    unit = np.where(spread > 1e-12 * spread.max(), spread, np.inf)
    inverse = np.linalg.inv(moments[:d, :d] / np.outer(unit, unit) + 1e-9 * np.eye(d))
    coefficients = inverse @ (moments[:d, d] / unit)
    path, alive = np.zeros((d, d)), np.ones(d, bool)
    for size in range(d, 0, -1):
        path[size - 1, alive] = coefficients[alive] / unit[alive]
        # Reversed, so that the later of two equivalent columns is dropped.
        magnitudes = np.where(alive, np.abs(path[size - 1]), np.inf)[::-1]
        worst = d - 1 - find_best_index(-magnitudes, COEFFICIENT_TOLERANCE)
        step = inverse[:, worst] / inverse[worst, worst]
        coefficients, inverse = (
            coefficients - step * coefficients[worst],
            inverse - np.outer(step, inverse[worst]),
        )
        alive[worst] = False
    return path


def linear_rfecv(x: np.ndarray, y: np.ndarray, weight: np.ndarray, folds: Folds) -> np.ndarray:
    """What `RFECV(LinearRegression(), cv=folds)` selects, from sums that are taken once."""
    rows = np.column_stack([x - x.mean(axis=0, dtype=float), y, np.ones(len(y))])

    def sums(part: np.ndarray | slice) -> np.ndarray:
        return (rows[part].T * weight[part]) @ rows[part]

    def moments(total: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        mean = total[-1, :-1] / total[-1, -1]
        covariance = total[:-1, :-1] / total[-1, -1] - np.outer(mean, mean)
        np.fill_diagonal(covariance, np.diag(covariance).clip(min=0))
        return mean, covariance

    everything, unexplained = sums(slice(None)), np.zeros(x.shape[1])
    for _, valid in folds:
        held_out = sums(valid)
        mean, covariance = moments(everything - held_out)
        path = _linear_path(covariance)
        residual = np.column_stack([-path, np.ones(len(path)), path @ mean[:-1] - mean[-1]])
        squares = np.sum(residual @ held_out * residual, axis=1) / held_out[-1, -1]
        unexplained += squares / moments(held_out)[1][-1, -1]
    best_row = find_best_index(-unexplained, FLOAT32_TOLERANCE)
    chosen = np.flatnonzero(_linear_path(moments(everything)[1])[best_row])
    return chosen if len(chosen) else np.arange(1)


def set_sizes(features: int) -> list[int]:
    """From all down to one: in big steps at first, and one by one from twelve."""
    sizes = [features]
    while sizes[-1] > 1:
        sizes.append(max(int(sizes[-1] * 0.7), 12) if sizes[-1] > 12 else sizes[-1] - 1)
    return sizes


def eliminate(
    x: np.ndarray, y: np.ndarray, weight: np.ndarray, fit: np.ndarray, valid: np.ndarray
) -> dict[int, tuple[np.ndarray, float]]:
    """Train a BDT, drop its least used features, and repeat. Gaps are allowed.

    By size: the features kept, and the loss on the `valid` rows, which choose nothing.
    """
    settings = {"objective": "binary:logistic", "max_depth": 4, "eta": 0.25, "max_bin": 64}
    # A split must earn more than noise does, or noise would collect gain.
    settings |= {"gamma": 4, "reg_lambda": 5}
    kept, merit, results = np.arange(x.shape[1]), np.zeros(x.shape[1]), {}
    for size in set_sizes(x.shape[1]):
        kept = kept[top(merit, size)]
        rows = xgb.QuantileDMatrix(x[np.ix_(fit, kept)], y[fit], weight=weight[fit], max_bin=64)
        booster = xgb.train(settings, rows, 60)
        merit, loss = _total_gain(booster, size), np.nan
        if len(valid):
            score = booster.inplace_predict(x[np.ix_(valid, kept)], predict_type="margin")
            loss = log_loss(y[valid], score, weight[valid])
        results[size] = kept, loss
    return results

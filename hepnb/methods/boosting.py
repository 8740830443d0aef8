"""Tune and train tree ensembles with XGBoost: the paper's staged grid, and a faster search."""

from collections.abc import Iterator
from itertools import starmap
from typing import Any

import numpy as np
import pandas as pd
import xgboost as xgb
from joblib import parallel_config
from scipy.stats import qmc
from sklearn.model_selection import GridSearchCV

from hepnb.methods.training import Fitted, Training, log_loss
from hepnb.models.scorers import Blend, Scorer, Trees
from hepnb.ties import FLOAT32_TOLERANCE, find_best_index, rank_descending

# From "Boosted decision trees approach to neck alpha events discrimination in DEAP-3600
# experiment", Phys. Scr. 95 (2020) 074007.
PAPER_STAGES: list[dict[str, list[float]]] = [
    {"max_depth": [2, 4, 6, 8, 10, 12, 14], "min_child_weight": [1, 2, 3, 4, 5, 6]},
    {"subsample": [0.5, 0.6, 0.7, 0.8, 0.9, 1], "colsample_bytree": [0.5, 0.6, 0.7, 0.8, 0.9, 1]},
    {"gamma": [0, 0.1, 0.2, 0.3, 0.4, 0.5]},
]
SEARCH_RATE = 0.3


def staged_grid_search(
    model: xgb.XGBClassifier, stages: list[dict[str, list[float]]], training: Training
) -> tuple[dict[str, Any], list[pd.DataFrame]]:
    """Run `GridSearchCV` on each stage in turn; return the winners and each stage's AUCs.

    It validates on at most three folds. Weights enter both the fits and the scores.
    """
    best: dict[str, Any] = {}
    tables = []
    for grid in stages:
        search = GridSearchCV(
            xgb.XGBClassifier(**model.get_params() | best | {"n_jobs": 1}),
            grid,
            scoring="roc_auc",
            cv=training.folds[:3],
            refit=False,
            error_score="raise",
            n_jobs=-1,
        )
        # A fit per core is faster than all cores on one fit, and threads share the rows.
        with parallel_config(backend="threading"):
            search.fit(training.x, training.y, sample_weight=training.w)
        scores = search.cv_results_["mean_test_score"]
        best |= search.cv_results_["params"][find_best_index(scores)]
        tables.append(pd.DataFrame(search.cv_results_["params"]).assign(auc=scores))
    return best, tables


def _binned_folds(training: Training) -> Iterator[tuple[xgb.DMatrix, xgb.DMatrix]]:
    """With gaps, a binned fold is three times its rows' size; `starmap` holds one at a time."""

    def binned(rows: np.ndarray, weight: np.ndarray, like: Any = None) -> xgb.DMatrix:
        x = training.sample.matrix(training.features, rows)
        return xgb.QuantileDMatrix(x, training.y[rows], weight=weight, ref=like, max_bin=128)

    def pair(fit: np.ndarray, w: np.ndarray, valid: np.ndarray) -> tuple[xgb.DMatrix, xgb.DMatrix]:
        first = binned(fit, w)
        return first, binned(valid, training.w[valid], first)

    return starmap(pair, training.weighted_folds())


def _settings(training: Training, **settings: Any) -> dict[str, Any]:
    return {"objective": "binary:logistic", "max_bin": 128, "seed": training.seed} | settings


def _candidates(count: int, seed: int) -> list[dict[str, Any]]:
    return [
        {
            "max_depth": int(3 + 8 * depth),
            "min_child_weight": round(0.5 * 40**child, 2),
            "subsample": round(0.6 + 0.4 * rows, 2),
            "colsample_bynode": round(0.3 + 0.6 * columns, 2),
            "reg_lambda": round(0.5 * 40**penalty, 2),
        }
        for depth, child, rows, columns, penalty in qmc.Sobol(5, rng=seed).random(count).tolist()
    ]


class _Grower:
    """A booster that can be grown further, and remembers its best validation loss."""

    def __init__(self, settings: dict[str, Any], fit: xgb.DMatrix, valid: xgb.DMatrix) -> None:
        self.booster = xgb.Booster(settings, [fit, valid])
        self.fit, self.valid = fit, valid
        self.y, self.w = valid.get_label(), valid.get_weight()
        self.trees = self.best_trees = 0
        self.loss = np.inf

    def grow(self, trees: int, patience: int) -> None:
        """Up to `trees`, stopping after `patience` of them without a new best."""
        while self.trees < trees and self.trees - self.best_trees < patience:
            for _ in range(5):
                self.booster.update(self.fit, self.trees)
                self.trees += 1
            loss = log_loss(self.y, self.booster.predict(self.valid, output_margin=True), self.w)
            if loss < self.loss * (1 - FLOAT32_TOLERANCE):
                self.loss, self.best_trees = loss, self.trees


def halving_search(training: Training, candidates: int = 16) -> tuple[dict[str, Any], pd.DataFrame]:
    """Race settings spread evenly over five parameters; return the winner and the record.

    The features are binned once. After each lap the worse half of the field is dropped and the
    rest go on from the trees they have. At most 30,000 rows take part.
    """
    part = training.at_most(30_000)
    fit, valid = next(_binned_folds(part))
    settings = _candidates(candidates, training.seed)
    growers = [_Grower(_settings(part, eta=SEARCH_RATE, **s), fit, valid) for s in settings]
    field, trees = growers, 20
    while len(field) > 1:
        for grower in field:
            grower.grow(trees, patience=15)
        ranking = rank_descending([-grower.loss for grower in field], FLOAT32_TOLERANCE)
        field = [field[index] for index in sorted(ranking[: len(field) // 2])]
        trees *= 2
    record = pd.DataFrame(settings).assign(
        trees=[grower.trees for grower in growers], loss=[grower.loss for grower in growers]
    )
    record = record.iloc[rank_descending(-record["loss"], FLOAT32_TOLERANCE)]
    return settings[growers.index(field[0])], record.reset_index(drop=True)


def _averaged(members: list[Trees], training: Training) -> Fitted:
    held_out = [
        member.log_odds_of(training.sample.matrix(training.features, valid))
        for member, (_, valid) in zip(members, training.folds, strict=True)
    ]
    scorers: list[Scorer] = [*members]
    return Fitted(Blend(scorers, [1 / len(members)] * len(members)), np.concatenate(held_out))


def _boosted(training: Training, settings: dict[str, Any], trees: int, patience: int) -> Fitted:
    def grown(fit: xgb.DMatrix, valid: xgb.DMatrix) -> Trees:
        grower = _Grower(settings, fit, valid)
        grower.grow(trees, patience)
        return Trees(grower.booster[: grower.best_trees], training.features)

    return _averaged(list(starmap(grown, _binned_folds(training))), training)


def fit_boosted(training: Training, settings: dict[str, Any]) -> Fitted:
    """Boost slowly on each fold until its validation loss stops falling; average the folds."""
    rate = 0.04 if len(training.y) < 20_000 else 0.08
    return _boosted(training, _settings(training, eta=rate, **settings), 3000, patience=25)


def fit_multiclass(training: Training, rate: float = 0.2) -> Fitted:
    """`fit_boosted` with a score for each class, on settings that suit most tables."""
    classes = {"objective": "multi:softprob", "num_class": int(training.y.max()) + 1}
    settings = _settings(training, eta=rate, max_depth=6, reg_lambda=5, max_delta_step=2) | classes
    return _boosted(training, settings, 1000, patience=10)


def fit_forest(training: Training, trees: int = 120) -> Fitted:
    """A random forest, grown by XGBoost so that it takes gaps and is saved without a pickle."""
    settings = _settings(
        training,
        objective="reg:squarederror",
        num_parallel_tree=max(trees // len(training.folds), 1),
        eta=1,
        max_depth=14,
        min_child_weight=max(2, len(training.y) / 20_000),
        subsample=0.63,
        colsample_bynode=min(1.0, 1.2 / np.sqrt(len(training.features))),
        reg_lambda=0,
    )
    boosters = [xgb.train(settings, fit, 1) for fit, _ in _binned_folds(training)]
    return _averaged([Trees(b, training.features, is_forest=True) for b in boosters], training)

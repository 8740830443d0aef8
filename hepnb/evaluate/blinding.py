"""Find and test what a model learns of columns that it must not use."""

import numpy as np
import pandas as pd

from hepnb.errors import InputError
from hepnb.evaluate.comparison import Comparison
from hepnb.evaluate.verdicts import Check, check_agreement


def compute_blind_correlations(
    features: pd.DataFrame, blind: pd.DataFrame, y: np.ndarray
) -> pd.DataFrame:
    """Rank correlation of each feature with each blind column, in the class where it is larger.

    Within a class, because any two variables that separate the classes correlate in the mixture.
    """
    by_class = []
    for c in (0, 1):
        ranks = features[y == c].rank(pct=True).fillna(0.5)
        with np.errstate(invalid="ignore", divide="ignore"):
            by_class.append(blind[y == c].rank().apply(ranks.corrwith).fillna(0))
    return by_class[0].where(by_class[0].abs() > by_class[1].abs(), by_class[1])


def drop_correlated_features(correlation: pd.Series, limit: float) -> list[str]:
    """The features whose correlation with the blind columns is at most `limit`."""
    if (correlation > limit).all():
        raise InputError(f"Every feature has a rank correlation above {limit} with `blind`.")
    return list(correlation.index[correlation <= limit])


def compute_matching_weights(blind: pd.DataFrame, y: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Weights that give both classes the same distribution of the blind columns.

    Each class is scaled down, cell by cell, to the part that the two have in common.
    """
    bins = max(2, min(10, int((len(y) / 50) ** (1 / blind.shape[1]))))
    slices = np.ceil(blind.rank(pct=True) * bins).fillna(0)
    cell = slices.groupby(list(slices.columns)).ngroup().to_numpy()
    shares = np.array([np.bincount(cell, weight * (y == c)) / weight[y == c].sum() for c in (0, 1)])
    common = shares.min(axis=0).clip(min=0)
    return weight * np.divide(common, shares, out=np.zeros_like(shares), where=shares > 0)[y, cell]


def check_blinding(comparison: Comparison, name: str, matched: np.ndarray) -> Check:
    """Warns if, under the `matched` weights, the misranked share 1 - AUC grows by over a fifth."""
    y = comparison.y
    if min(matched[y == 0].sum(), matched[y == 1].sum()) <= 0:
        return Check.from_reason("the classes do not overlap in the blind columns")
    after = Comparison(y, matched, comparison.group, seed=0)
    after.add(name, comparison.scores[name])
    before = comparison.metrics[name]["auc"]
    meaning = "change in AUC once both classes have the same distribution of the blind columns"
    misranked = 1 - before.value
    max_sensitivity = max(2 * misranked, 0.02)
    auc = after.metrics[name]["auc"]
    return check_agreement(auc, before, 0.2 * misranked, max_sensitivity, meaning)

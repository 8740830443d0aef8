"""Compare methods by their scores on the same cross-validation folds."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import stats

from hepnb.ties import TOLERANCE, find_best_index


def paired_t(differences: np.ndarray, corrected: bool) -> float:
    """The t statistic of a difference over k folds, with k - 1 degrees of freedom.

    The folds share most of their training rows, so their scores are not independent. The correction
    of "Inference for the generalization error", Machine Learning 52 (2003) 239, allows for that.
    """
    k = len(differences)
    variance = np.var(differences, ddof=1) * (1 / k + corrected / (k - 1))
    return float(np.mean(differences) / np.sqrt(max(variance, 1e-30)))


def _subtract_scores(first: pd.Series, second: pd.Series) -> np.ndarray:
    """Differences at the level of rounding are zero, or their t statistic would be arbitrary."""
    return np.where(np.isclose(first, second, rtol=TOLERANCE, atol=0), 0.0, first - second)


def p_values(scores: pd.DataFrame, corrected: bool) -> pd.DataFrame:
    """Two-sided, for each pair of columns; the rows of `scores` are folds."""
    t = [
        [paired_t(_subtract_scores(scores[a], scores[b]), corrected) for b in scores]
        for a in scores
    ]
    return pd.DataFrame(2 * stats.t.sf(np.abs(t), len(scores) - 1), scores.columns, scores.columns)


def smallest_as_good(losses: pd.DataFrame) -> int:
    """The least size whose loss is not above that of all features, nor that of the best size.

    Columns are sizes and rows folds. The test is one-sided and corrected, at 5%.
    """
    critical = stats.t.isf(0.05, len(losses) - 1)
    rivals = losses.columns.max(), losses.columns[find_best_index(-losses.mean())]
    good = [
        size
        for size in losses
        if all(
            paired_t(_subtract_scores(losses[size], losses[rival]), True) < critical
            for rival in rivals
        )
    ]
    return min(good)


def stability(selections: Sequence[np.ndarray], features: int) -> float:
    """1 if every fold selects the same features and 0 if they select at random.

    From "On the stability of feature selection algorithms", J. Mach. Learn. Res. 18 (2018) 174.
    """
    chosen = np.array([np.isin(np.arange(features), each) for each in selections])
    by_chance = chosen.mean() * (1 - chosen.mean())
    return float(1 - chosen.var(axis=0, ddof=1).mean() / by_chance) if by_chance else 1.0

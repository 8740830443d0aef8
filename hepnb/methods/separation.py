"""Rank variables, pairs and subsets by how well they separate classes, without a classifier.

With more than two classes a statistic is taken for each pair of classes, and then averaged.
"""

from itertools import combinations

import numpy as np
import pandas as pd

from hepnb.evaluate.intervals import effective_size
from hepnb.evaluate.roc import Curve
from hepnb.evaluate.two_sample import compute_ks_test
from hepnb.models.encoding import Standardised
from hepnb.ties import find_best_index, rank_descending

# The ridge on the covariances is 1e-6, so duplicated columns amplify rounding errors.
COVARIANCE_TOLERANCE = 1e-6


def two_sample_statistics(
    a: np.ndarray, b: np.ndarray, weight_a: np.ndarray, weight_b: np.ndarray
) -> dict[str, float]:
    """Welch's t, √n times the Kolmogorov-Smirnov distance, and the Mann-Whitney z, unsigned."""
    n_a, n_b = effective_size(weight_a), effective_size(weight_b)
    error = np.sqrt(np.cov(a, aweights=weight_a) / n_a + np.cov(b, aweights=weight_b) / n_b)
    shift = np.average(a, weights=weight_a) - np.average(b, weights=weight_b)
    from_a = np.repeat([1, 0], [len(a), len(b)])
    auc = Curve.of(from_a, np.concatenate([a, b]), np.concatenate([weight_a, weight_b])).auc()
    distance = compute_ks_test(a, b, weight_a, weight_b).distance
    return {
        "Student": abs(shift) / max(error, 1e-12),
        "Kolmogorov-Smirnov": distance * np.sqrt(n_a * n_b / (n_a + n_b)),
        "Mann-Whitney": float(abs(auc - 0.5) / np.sqrt((n_a + n_b + 1) / (12 * n_a * n_b))),
    }


class Separation:
    """Weights must be positive. Gaps are filled with the column's mean."""

    def __init__(self, table: pd.DataFrame, y: np.ndarray, weight: np.ndarray) -> None:
        self.names = list(table.columns)
        x = Standardised.fit(table, weight)(table)
        self._classes = [(x[y == c], weight[y == c].astype(float)) for c in np.unique(y)]
        self._means = np.array([np.average(rows, 0, w) for rows, w in self._classes])
        ridge = 1e-6 * np.eye(len(self.names))
        self._covariances = np.array(
            [np.cov(rows.T, aweights=w) + ridge for rows, w in self._classes]
        )
        self._pairs = list(combinations(range(len(self._classes)), 2))

    def single(self) -> pd.DataFrame:
        """The three statistics of each variable, the best Kolmogorov-Smirnov first."""
        rows = [
            {"variable": name} | two_sample_statistics(a[:, i], b[:, i], weight_a, weight_b)
            for (a, weight_a), (b, weight_b) in combinations(self._classes, 2)
            for i, name in enumerate(self.names)
        ]
        means = pd.DataFrame(rows).groupby("variable", sort=False).mean()
        return means.iloc[rank_descending(means["Kolmogorov-Smirnov"])]

    def _correlations(self) -> np.ndarray:
        widths = np.sqrt(np.einsum("cii->ci", self._covariances))
        return self._covariances / widths[:, :, None] / widths[:, None, :]

    def correlation(self) -> pd.DataFrame:
        """Within a class, averaged over the classes."""
        return pd.DataFrame(self._correlations().mean(axis=0), self.names, self.names)

    def fisher(self) -> pd.DataFrame:
        """By how many standard errors the correlation of two variables differs between classes."""
        z = np.arctanh(self._correlations().clip(-1 + 1e-9, 1 - 1e-9))
        variance = [1 / max(effective_size(w) - 3, 1) for _, w in self._classes]
        each = [abs(z[a] - z[b]) / np.sqrt(variance[a] + variance[b]) for a, b in self._pairs]
        return pd.DataFrame(np.mean(each, axis=0), self.names, self.names)

    def best_pair_order(self, strength: pd.Series) -> list[str]:
        """The pair of largest Fisher statistic, then strong variables unlike those so far."""
        if len(self.names) < 3:
            return self.names
        # The upper triangle only: the matrix is symmetric up to rounding.
        first, second = np.triu_indices(len(self.names), k=1)
        best = find_best_index(self.fisher().to_numpy()[first, second], COVARIANCE_TOLERANCE)
        chosen = [self.names[first[best]], self.names[second[best]]]
        similarity = self.correlation().abs()
        while rest := [name for name in self.names if name not in chosen]:
            merit = strength[rest] * (1 - similarity.loc[rest, chosen].max(axis=1))
            chosen.append(rest[find_best_index(merit, COVARIANCE_TOLERANCE)])
        return chosen

    def bhattacharyya(self, subset: list[str]) -> float:
        """For Gaussians with the classes' moments. The overlap exp(-B) is what is averaged."""
        used = [self.names.index(name) for name in subset]
        means, covariances = self._means[:, used], self._covariances[:, used][:, :, used]
        a, b = np.transpose(self._pairs)
        pooled, shift = (covariances[a] + covariances[b]) / 2, means[a] - means[b]
        log_dets = np.linalg.slogdet(covariances).logabsdet
        by_means = np.sum(shift * np.linalg.solve(pooled, shift[..., None])[..., 0], axis=1) / 8
        by_shapes = (np.linalg.slogdet(pooled).logabsdet - (log_dets[a] + log_dets[b]) / 2) / 2
        return float(np.log(len(a)) - np.logaddexp.reduce(-by_means - by_shapes))

    def backward_elimination(self) -> pd.Series:
        """Variables, best first, each with the distance that the list down to it has."""
        kept, distances = list(self.names), {}
        while len(kept) > 1:
            # Reversed, so that the later of two equivalent columns is dropped.
            candidates = kept[::-1]
            without = [self.bhattacharyya([k for k in kept if k != name]) for name in candidates]
            worst = candidates[find_best_index(without, COVARIANCE_TOLERANCE)]
            distances[worst] = self.bhattacharyya(kept)
            kept.remove(worst)
        return pd.Series(distances | {kept[0]: self.bhattacharyya(kept)})[::-1]

"""Adapt a network trained on simulation to an experiment, from the experiment's unlabelled rows."""

from copy import deepcopy

import numpy as np
import pandas as pd
import torch
from scipy.stats import chi2
from sklearn.linear_model import Ridge
from sklearn.preprocessing import SplineTransformer
from torch import Tensor

from hepnb.methods import descent
from hepnb.models.attention import GapNetwork, perceptron

EPOCHS, RATE = 3, 1e-3
STRENGTH = 2.0
"""The default in the ALICE authors' code."""
LEVELS = np.linspace(0.04, 0.96, 16)
FEWEST_IN_BIN = 200


def reverse_gradient(x: Tensor, strength: float) -> Tensor:
    """`x` itself, whose gradient is multiplied by `-strength` on the way back."""
    return (1 + strength) * x.detach() - strength * x


def fine_tuned(
    network: GapNetwork,
    table: pd.DataFrame,
    y: np.ndarray,
    weight: np.ndarray,
    seed: int,
    target: pd.DataFrame | None = None,
    strength: float = STRENGTH,
) -> GapNetwork:
    """A copy that has trained a little more. With a `target`, this is a DANN.

    A critic then learns to tell the two domains apart by the network's inner representation, and
    the network gets the critic's gradient reversed, with a strength that rises to `strength`.
    """
    tuned, device = deepcopy(network), descent.best_device()
    module, x = tuned.module, tuned.tensor(table).to(device)
    other = x if target is None else tuned.tensor(target).to(device)
    labels = torch.tensor(y, device=device)
    weights = torch.tensor(weight / weight.mean(), dtype=torch.float32, device=device)

    def loss_of(rows: Tensor, done: float) -> Tensor:
        if target is None:
            return descent.cross_entropy(module(x[rows]), labels[rows], weights[rows])
        inner = module.represent(torch.cat([x[rows], other[torch.randint(len(other), rows.shape)]]))
        guess = critic(reverse_gradient(inner, strength * min(1.0, 3 * done)))[:, 0]
        is_target = torch.arange(len(inner), device=device) >= len(rows)
        both = torch.cat([weights[rows], torch.ones_like(weights[rows])])
        species = descent.cross_entropy(
            module.head(inner[: len(rows)]), labels[rows], weights[rows]
        )
        return species + descent.cross_entropy(guess, is_target, both)

    with descent.seeded(seed):
        critic = perceptron(module.represent(x[:1].cpu()).shape[1], 64, 64, 1)
        together = torch.nn.ModuleList([module, critic]).to(device)
        descent.descend(together, loss_of, np.arange(len(x)), EPOCHS, RATE)
    module.cpu()
    return tuned


def shifted_to_means(
    source: pd.DataFrame, weight: np.ndarray, target: pd.DataFrame
) -> pd.DataFrame:
    """Move each continuous column of the simulation by the difference of the two means."""
    means = source.mul(weight, axis=0).sum() / source.notna().mul(weight, axis=0).sum()
    return source + (target.mean() - means).where(_is_continuous(source), 0).fillna(0)


def _is_continuous(table: pd.DataFrame) -> pd.Series:
    return table.iloc[:20_000].nunique() > 100


def _quantile_pairs(
    own: np.ndarray, weight: np.ndarray, other: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Quantiles of `own`, how far those of `other` lie from them, and the variance of that."""
    levels = LEVELS + np.array([[-0.02], [0], [0.02]])
    below, middle, above = np.quantile(own, levels, weights=weight, method="inverted_cdf")
    theirs = np.quantile(other, levels)
    slope = np.maximum(above - below, theirs[2] - theirs[0]) / 0.04
    rows = 1 / (np.sum(weight**2) / weight.sum() ** 2 + 1 / len(other))
    return middle, theirs[1] - middle, LEVELS * (1 - LEVELS) / rows * slope**2


def _correction(
    own: np.ndarray, weight: np.ndarray, other: np.ndarray, bins: list[np.ndarray]
) -> np.ndarray:
    """What to add to `own`: a smooth function of it, or zero if the domains agree."""
    pairs = []
    for b in np.unique(bins[0]):
        here, there = (bins[0] == b) & np.isfinite(own), (bins[1] == b) & np.isfinite(other)
        if min(here.sum(), there.sum()) >= FEWEST_IN_BIN:
            pairs.append(_quantile_pairs(own[here], weight[here], other[there]))
    if not pairs:
        return np.zeros(len(own))
    value, distance, variance = np.transpose(pairs, (1, 0, 2))
    precision = 1 / np.where(variance > 0, variance, np.inf)
    # A bin's quantiles move together, so their mean squared pull varies at most as one χ² does.
    if (distance**2 * precision).mean(axis=1).sum() < chi2.isf(0.01, len(pairs)):
        return np.zeros(len(own))
    splines = SplineTransformer(4, 1, knots="quantile", extrapolation="linear")
    fit = Ridge(1e-3).fit(
        splines.fit_transform(value.reshape(-1, 1)),
        distance.ravel(),
        (precision / precision.mean()).ravel(),
    )
    return fit.predict(splines.transform(np.nan_to_num(own, nan=value.mean())[:, None]))


def morphed(
    source: pd.DataFrame, weight: np.ndarray, target: pd.DataFrame, momentum: str | None
) -> pd.DataFrame:
    """Bend each continuous column of the simulation until its quantiles lie on the experiment's.

    Quantiles are compared in bins of `momentum`, and count by their precision. That is highest in
    the peaks, which stay in place when a species becomes more common, as a mean does not.
    """
    count = int(np.clip(min(len(source), len(target)) // 2000, 1, 20))
    bins = [np.zeros(len(table)) for table in (source, target)]
    if momentum:
        edges = source[momentum].quantile(np.arange(1, count) / count)
        bins = [np.digitize(table[momentum], edges) for table in (source, target)]
    moved = source.copy()
    for name in source.columns[_is_continuous(source)].drop(momentum, errors="ignore"):
        own = source[name].to_numpy(float)
        moved[name] = own + _correction(own, weight, target[name].to_numpy(float), bins)
    return moved

"""What "near" means for a kernel classifier: linear maps under which distance is Euclidean."""

from copy import deepcopy

import numpy as np

from hepnb.data.splits import shuffled_positions
from hepnb.seeds import stream

MOST_DIMENSIONS = 48
QUERIES, REFERENCES, RATE = 256, 4000, 0.03


def whitening(x: np.ndarray, weight: np.ndarray, ridge: float = 1e-6) -> np.ndarray:
    """The Mahalanobis map of standardised columns: `x @ map` has unit covariance."""
    covariance = np.atleast_2d(np.cov(x.T, aweights=weight, bias=True))
    # With fewer points than dimensions, the empty directions must not become infinitely long.
    ridge = max(ridge, (x.shape[1] / len(x)) ** 2 / 10)
    variances, axes = np.linalg.eigh(covariance)
    return axes / np.sqrt(variances.clip(min=0) + ridge) @ axes.T


def _most_separating(x: np.ndarray, y: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """The columns whose mean or width differs most between the classes."""
    moments = [np.average([x[y == c], x[y == c] ** 2], 1, weight[y == c]) for c in np.unique(y)]
    return np.sort(np.argsort(-np.var(moments, axis=0).T @ [1, 0.5])[:MOST_DIMENSIONS])


def fit_metric(
    x: np.ndarray, y: np.ndarray, weight: np.ndarray, group: np.ndarray, seed: int
) -> tuple[np.ndarray, np.ndarray, float, np.ndarray]:
    """Fit a map per class on the leave-one-out log loss of unit Gaussian kernels.

    Each step classifies some rows from a few thousand of the others, so the cost does not grow
    with the sample. A fifth of the rows is kept out, to stop the fit before it learns noise.
    Returns the maps, an offset per class, a factor on the log densities, and the rows kept out.
    """
    import torch  # It takes seconds to import, and nothing else here needs it.

    classes, columns = y.max() + 1, _most_separating(x, y, weight)
    start = np.eye(x.shape[1])[:, columns] @ whitening(x[:, columns], weight, ridge=0.01)
    kept_out = shuffled_positions(y, group, seed, "metric") < 0.2
    fitting, checking = np.flatnonzero(~kept_out), np.flatnonzero(kept_out)
    rng = stream(seed, "batches")
    points, labels = torch.tensor(x @ start, dtype=torch.float32), torch.tensor(y, dtype=torch.long)
    weights = torch.tensor(weight / np.bincount(y, weight)[y], dtype=torch.float32)
    groups = torch.tensor(group)
    width = 0.4 + 0.2 * np.sqrt(len(columns))
    maps = (torch.eye(len(columns)) / width).repeat(classes, 1, 1).requires_grad_()
    bias, log_sharpness = (
        torch.zeros(classes, requires_grad=True),
        torch.zeros(1, requires_grad=True),
    )
    members = [fitting[y[fitting] == c] for c in range(classes)]

    def some(rows: np.ndarray, most: int) -> np.ndarray:
        return rng.choice(rows, min(most, len(rows)), replace=False)

    def loss(queries: np.ndarray, references: list[np.ndarray]) -> torch.Tensor:
        densities = []
        for matrix, rows in zip(maps, references, strict=True):
            here, there = points[queries] @ matrix, points[rows] @ matrix
            mass = (weights[rows] / weights[rows].sum()).log()
            exponents = torch.addmm(mass - 0.5 * there.square().sum(1), here, there.T)
            exponents.masked_fill_(groups[queries, None] == groups[rows], -1e4)
            densities.append(exponents.logsumexp(1) - 0.5 * here.square().sum(1))
        logits = torch.stack(densities, 1) + maps.slogdet().logabsdet + bias
        each = torch.nn.functional.cross_entropy(
            log_sharpness.exp() * logits, labels[queries], reduction="none"
        )
        return (each * weights[queries]).sum() / weights[queries].sum()

    enough = len(checking) >= 10 and min(map(len, members)) >= 5
    steps = int(np.clip(len(x) / 25, 40, 300)) if enough else 0
    optimiser = torch.optim.Adam([maps, bias, log_sharpness], RATE)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, max(steps, 1))
    check = some(checking, 3000), [some(rows, REFERENCES // classes) for rows in members]
    best_loss, best = np.inf, deepcopy((maps, bias, log_sharpness))
    for step in range(steps):
        if step in (0, 5, 10) or (steps - 1 - step) % 25 == 0:
            with torch.no_grad():
                if (checked := float(loss(*check))) < best_loss:
                    best_loss, best = checked, deepcopy((maps, bias, log_sharpness))
        optimiser.zero_grad()
        loss(some(fitting, QUERIES), [some(r, REFERENCES // classes) for r in members]).backward()
        optimiser.step()
        schedule.step()
    fitted, offsets, sharpness = (part.detach().double().numpy() for part in best)
    offsets = offsets + np.linalg.slogdet(fitted).logabsdet
    return start @ fitted, offsets, float(np.exp(sharpness[0])), kept_out

"""Train a feed-forward network on each validation fold."""

import numpy as np
import torch
from torch import nn

from hepnb.methods import descent
from hepnb.methods.training import Fitted, Training
from hepnb.models.encoding import Curves, Encoder, SphericalMoments, encode
from hepnb.models.network import Networks, forward, layers

HIDDEN = [128, 128]
RATE = 5e-3


def _whiten(x: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Decorrelate `x` in place, as `(x - mean) @ matrix`, and return those two.

    Gradient descent is slow to find the small differences between correlated inputs. Among many
    inputs the weak directions are mostly noise, so those are then raised less.
    """
    mean = x.mean(dim=0)
    covariance = torch.cov(x[:: len(x) // 50_000 + 1].T.double()).reshape(len(mean), -1)
    variances, axes = torch.linalg.eigh(covariance)
    matrix = (axes / (variances + (len(mean) / 200) ** 2).sqrt() @ axes.T).float()
    for chunk in x.split(8192):
        chunk.copy_((chunk - mean) @ matrix)
    return mean, matrix


def fit_network(
    training: Training, pattern: SphericalMoments | None = None, effort: float = 1.0
) -> Fitted:
    """A multilayer perceptron on the features and, if given, on a sensor pattern.

    `effort` scales the number of epochs: 40 for small samples, falling to 10 for large ones.
    """
    encoders: list[Encoder] = [Curves.fit(training.table, training.features)]
    encoders += [pattern] if pattern else []
    x = torch.from_numpy(encode(encoders, training.table))
    mean, matrix = _whiten(x)
    widths = [x.shape[1], *HIDDEN]
    epochs = max(2, round(effort * np.clip(4500 / np.sqrt(len(x)), 10, 40)))
    with descent.seeded(training.seed):
        members, held_out = nn.ModuleList(layers(widths) for _ in training.folds), []
        for member, fold in zip(members, training.folds, strict=True):
            descent.train(member, x, training.y, training.w, fold, epochs, RATE)
            held_out.append(forward(member, x[fold[1]]).double().numpy())
    with torch.no_grad():
        for member in members:  # The whitening becomes part of the first layer.
            weight, bias = list(member.parameters())[:2]
            weight.copy_(weight @ matrix.T)
            bias.sub_(weight @ mean)
    return Fitted(Networks(encoders, widths, members), np.concatenate(held_out))

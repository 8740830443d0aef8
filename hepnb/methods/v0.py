"""Train a network that chooses among the hypotheses for a V0, or rejects them all."""

from collections.abc import Sequence

import torch

from hepnb.methods import descent
from hepnb.methods.training import Training
from hepnb.models.logarithms import fit_views
from hepnb.models.v0 import V0Module, V0Network

RATE = 1e-2


def fit_v0_network(
    training: Training,
    kinematic: list[str],
    widths: dict[str, float],
    hidden: Sequence[int],
    veto: float | None,
    epochs: int | None = None,
) -> V0Network:
    """On `training`'s features, with its classes in the order of `widths` and then the rest."""
    settings = {"kinematic": len(kinematic), "widths": widths, "hidden": list(hidden), "veto": veto}
    inputs = kinematic + training.features
    x = torch.from_numpy(training.sample.matrix(inputs).copy())
    seen, _ = V0Module(views=[], **settings).derived(x.T)  # type: ignore[arg-type]
    settings["views"] = fit_views(seen.T.numpy())
    epochs = epochs or max(8, min(60, 800_000 // len(x)))
    with descent.seeded(training.seed):
        module = V0Module(**settings)  # type: ignore[arg-type]
        tamed, fold = module.logarithms(seen).T.contiguous(), training.folds[0]
        descent.train(module.layers, tamed, training.y, training.w, fold, epochs, RATE, decay=0.02)
    return V0Network(inputs, settings, module)

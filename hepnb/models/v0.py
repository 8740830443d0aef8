"""A V0 selector that judges each hypothesis on everything but its own mass."""

from copy import deepcopy
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from hepnb.data import v0
from hepnb.models.logarithms import Logarithms, View
from hepnb.models.network import forward, load_weights, weights_file
from hepnb.models.scorers import Store

VETO_WIDTH = 1.3
"""In widths of the peak, whose tails are longer than a Gaussian's."""


def after_vetoes(blind: Tensor, pulls: Tensor, strength: float) -> Tensor:
    """Lower each hypothesis' probability by how well its rivals' masses fit.

    `blind` has a row for each hypothesis in `pulls` and then one for anything else, which gets all
    that the others lose.
    """
    own = blind[:-1]
    fits = own * (pulls * pulls * (-0.5 / VETO_WIDTH**2)).clamp(min=-30).exp()
    kept = own / (strength * (1 - torch.eye(int(pulls.shape[0]))) @ fits + 1)
    return torch.cat([kept, blind[-1:] + (own - kept).sum(0, keepdim=True)])


class V0Module(nn.Module):
    """Takes `kinematic` columns as `v0.armenteros` does, followed by the topological ones.

    With a `veto` strength its layers see only the momentum and the topology. Without, they also see
    α, qT and every mass.
    """

    def __init__(
        self,
        kinematic: int,
        widths: dict[str, float],
        views: list[View],
        hidden: list[int],
        veto: float | None,
    ) -> None:
        super().__init__()
        self.kinematic, self.widths, self.veto = kinematic, widths, veto
        self.logarithms = Logarithms(views) if views else nn.Identity()
        sizes = pairwise([max(len(views), 1), *hidden, len(widths) + 1])
        self.layers = nn.Sequential(*[p for s in sizes for p in (nn.Linear(*s), nn.ReLU())][:-1])

    def derived(self, columns: Tensor) -> tuple[Tensor, Tensor]:
        """What the layers see, and the pull of each hypothesis."""
        alpha, qt, p = v0.armenteros(*columns[: self.kinematic].split(1))
        masses = dict(zip(v0.HYPOTHESES, v0.masses(alpha, qt, p), strict=True))
        each = [(masses[name] - v0.HYPOTHESES[name].mass) / w for name, w in self.widths.items()]
        pulls = torch.cat(each)
        pulls = torch.where(pulls.isnan(), 1e3, pulls)
        seen = [p, columns[self.kinematic :]]
        if self.veto is None:
            seen += [alpha, qt, pulls, pulls.abs()]
        return torch.cat(seen), pulls

    def probabilities(self, x: Tensor) -> Tensor:
        # Candidates run along the last axis here, where ONNX Runtime can vectorise over them.
        seen, pulls = self.derived(x.T)
        hidden = self.logarithms(seen)
        for layer in self.layers:
            if isinstance(layer, nn.Linear):
                hidden = layer.weight @ hidden + layer.bias[:, None]
            else:
                hidden = layer(hidden)
        odds = (hidden - hidden.amax(0, keepdim=True)).exp()
        guess = odds / odds.sum(0, keepdim=True)
        return (guess if self.veto is None else after_vetoes(guess, pulls, self.veto)).T

    def forward(self, x: Tensor) -> Tensor:
        return (self.probabilities(x) + 1e-30).log()


@dataclass
class V0Network:
    """`settings` are the arguments of its module."""

    inputs: list[str]
    settings: dict[str, Any]
    module: V0Module

    def with_veto(self, strength: float) -> V0Network:
        module = deepcopy(self.module)
        module.veto = strength
        return V0Network(self.inputs, self.settings | {"veto": strength}, module)

    def tensor(self, table: pd.DataFrame) -> Tensor:
        return torch.tensor(table[self.inputs].to_numpy(np.float32))

    def log_odds(self, table: pd.DataFrame) -> np.ndarray:
        return forward(self.module, self.tensor(table), 16384).double().numpy()

    def describe(self, store: Store) -> dict[str, Any]:
        file = store("npz", weights_file(self.module))
        return {
            "kind": "V0 network",
            "file": file,
            "inputs": self.inputs,
            "settings": self.settings,
        }

    @classmethod
    def restore(cls, description: dict[str, Any], content: bytes) -> Self:
        module = V0Module(**description["settings"])
        load_weights(module, content)
        return cls(description["inputs"], description["settings"], module)

"""Feed-forward networks on encoded columns."""

import io
from dataclasses import asdict, dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from torch import nn

from hepnb.models.encoding import ENCODERS, Encoder, encode
from hepnb.models.scorers import Store

STEP = 32_768
"""Rows encoded at a time: their encoding is several times their size."""


def layers(widths: list[int]) -> nn.Sequential:
    """Fully connected layers of the given widths, from the inputs to one logit."""
    hidden = [part for pair in pairwise(widths) for part in (nn.Linear(*pair), nn.SiLU())]
    return nn.Sequential(*hidden, nn.Linear(widths[-1], 1), nn.Flatten(0))


@torch.no_grad()
def forward(module: nn.Module, encoded: torch.Tensor, rows: int = 2048) -> torch.Tensor:
    return torch.cat([module(chunk) for chunk in encoded.split(rows)])


def weights_file(module: nn.Module) -> bytes:
    """Plain arrays, where `torch.save` would write a pickle."""
    buffer = io.BytesIO()
    np.savez(buffer, **{key: value.numpy() for key, value in module.state_dict().items()})
    return buffer.getvalue()


def load_weights(module: nn.Module, content: bytes) -> None:
    arrays = np.load(io.BytesIO(content), allow_pickle=False)
    module.load_state_dict({key: torch.tensor(arrays[key]) for key in arrays})


@dataclass
class Networks:
    """The mean log-odds of networks of one shape that share their inputs."""

    encoders: list[Encoder]
    widths: list[int]
    members: nn.ModuleList

    @property
    def inputs(self) -> list[str]:
        return [name for encoder in self.encoders for name in encoder.inputs]

    def log_odds(self, table: pd.DataFrame) -> np.ndarray:
        parts = []
        for start in range(0, max(len(table), 1), STEP):
            encoded = torch.from_numpy(encode(self.encoders, table.iloc[start : start + STEP]))
            parts.append([forward(member, encoded).double().numpy() for member in self.members])
        return np.concatenate(parts, axis=1).mean(axis=0)

    def describe(self, store: Store) -> dict[str, Any]:
        return {
            "kind": "networks",
            "file": store("npz", weights_file(self.members)),
            "widths": self.widths,
            "members": len(self.members),
            "encoders": {type(encoder).__name__: asdict(encoder) for encoder in self.encoders},
        }

    @classmethod
    def restore(cls, description: dict[str, Any], content: bytes) -> Self:
        encoders = [ENCODERS[name](**state) for name, state in description["encoders"].items()]
        widths = description["widths"]
        members = nn.ModuleList(layers(widths) for _ in range(description["members"]))
        load_weights(members, content)
        return cls(encoders, widths, members)

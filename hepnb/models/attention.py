"""Networks for rows with gaps: embed what was measured, let the parts attend to each other, pool.

They take standardised columns with NaN for a gap, and use only operations of ONNX opset 14.
"""

from dataclasses import asdict, dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from hepnb.models.encoding import Standardised
from hepnb.models.logarithms import Logarithms, View
from hepnb.models.network import forward, load_weights, weights_file
from hepnb.models.scorers import Store

LARGEST_INPUT = 1e6
HIDDEN = 64
HIDDEN_OUT = -1e4
"""Added to the attention of absent tokens. Unlike -inf, it gives no NaN when all are absent."""


class Dropout(nn.Dropout):
    """Four decisions from each random number: on a CPU, drawing them is most of dropout's cost."""

    def forward(self, x: Tensor) -> Tensor:
        if not self.training or not self.p:
            return x
        words = torch.empty(-(-x.numel() // 4), dtype=torch.int64, device=x.device)
        draws = words.random_(-(2**63), None).view(torch.int16)[: x.numel()].view(x.shape)
        return x * (draws >= round(2**16 * (self.p - 0.5))).to(x.dtype).mul_(1 / (1 - self.p))


def perceptron(*widths: int, dropout: float = 0.0) -> nn.Sequential:
    layers = [
        part
        for pair in pairwise(widths)
        for part in (nn.Linear(*pair), nn.ReLU(), Dropout(dropout))
    ]
    return nn.Sequential(*layers[:-2])


class FeatureTokens(nn.Module):
    """The paper's embedding: a token for each feature, from its one-hot index and its value."""

    def __init__(self, features: int, width: int) -> None:
        super().__init__()
        self.first, self.second = nn.Linear(features + 1, 128), nn.Linear(128, width)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """The tokens, and which of them are present."""
        by_index, by_value, gaps = self.first.weight.T[:-1], self.first.weight.T[-1], x.isnan()
        hidden = by_index + self.first.bias + x.masked_fill(gaps, 0)[..., None] * by_value
        return self.second(hidden.relu()), 1 - gaps.float()


class BlockTokens(nn.Module):
    """A token for each block of columns that go missing together, such as one detector's.

    Every token also sees the columns of the first block, which are always there.
    """

    members: Tensor
    sees: Tensor

    def __init__(self, blocks: list[list[int]], views: list[View], width: int) -> None:
        super().__init__()
        self.logarithms = Logarithms(views)
        members = torch.zeros(sum(map(len, blocks)), len(blocks))
        for token, columns in enumerate(blocks):
            members[columns, token] = 1
        sees = (members + members[:, :1]).clamp(max=1)[self.logarithms.columns]
        self.register_buffer("members", members, persistent=False)
        self.register_buffer("sees", sees.repeat_interleave(HIDDEN, dim=1), persistent=False)
        self.first = nn.Linear(len(views), len(blocks) * HIDDEN)
        self.rest = nn.Sequential(
            nn.SiLU(), nn.Linear(HIDDEN, HIDDEN), nn.SiLU(), nn.Linear(HIDDEN, width)
        )

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        hidden = self.logarithms(x.T).T @ (self.first.weight.T * self.sees) + self.first.bias
        measured = (1 - x.isnan().float()) @ self.members[:, 1:]
        present = torch.cat([torch.ones_like(x[:, :1]), measured.clamp(max=1)], dim=1)
        return self.rest(hidden.reshape(-1, self.members.shape[1], HIDDEN)), present


class EncoderBlock(nn.Module):
    """PyTorch's `TransformerEncoderLayer`, written out to export it and to see its attention."""

    def __init__(self, width: int, inner: int, dropout: float, heads: int = 2) -> None:
        super().__init__()
        self.heads, self.size = heads, width // heads
        self.project, self.merge = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.feed, self.drop = perceptron(width, inner, width, dropout=dropout), Dropout(dropout)
        self.first_norm, self.second_norm = nn.LayerNorm(width), nn.LayerNorm(width)

    def forward(self, tokens: Tensor, hidden: Tensor) -> tuple[Tensor, Tensor]:
        parts = self.project(tokens).reshape(-1, tokens.shape[1], 3, self.heads, self.size)
        query, key, value = parts.permute(2, 0, 3, 1, 4).unbind(0)
        attention = (query @ key.transpose(2, 3) / self.size**0.5 + hidden[:, None, None]).softmax(
            3
        )
        mixed = self.merge((attention @ value).transpose(1, 2).flatten(2))
        tokens = self.first_norm(tokens + self.drop(mixed))
        return self.second_norm(tokens + self.drop(self.feed(tokens))), attention


class Attention(nn.Module):
    """Without `blocks`, the paper's network; with them, one encoder block on a few tokens."""

    def __init__(
        self,
        features: int,
        classes: int,
        dropout: float,
        blocks: list[list[int]] | None = None,
        views: list[View] | None = None,
    ) -> None:
        super().__init__()
        width, sizes = (16, [32]) if blocks else (32, [128, 128])
        self.embed = (
            BlockTokens(blocks, views, width)
            if blocks and views
            else FeatureTokens(features, width)
        )
        self.encoder = nn.ModuleList(EncoderBlock(width, inner, dropout) for inner in sizes)
        self.drop, self.pool = Dropout(dropout), perceptron(width, 2 * width, width)
        self.head = perceptron(width, 64, classes, dropout=dropout)

    def attend(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """The pooled vector, and the first block's attention: rows, heads, from and to tokens."""
        tokens, present = self.embed(x)
        tokens, hidden, maps = self.drop(tokens), HIDDEN_OUT * (1 - present), []
        for block in self.encoder:
            tokens, attention = block(tokens, hidden)
            maps.append(attention)
        return ((self.pool(tokens) + hidden[..., None]).softmax(1) * tokens).sum(1), maps[0]

    def represent(self, x: Tensor) -> Tensor:
        return self.attend(x)[0]

    def forward(self, x: Tensor) -> Tensor:
        return self.head(self.represent(x))


class Plain(nn.Module):
    """The paper's plain classifier. A gap gets the mean, which is zero."""

    def __init__(self, features: int, classes: int, dropout: float) -> None:
        super().__init__()
        self.body, self.head = (
            perceptron(features, 64, 32, dropout=dropout),
            perceptron(32, 16, classes, dropout=dropout),
        )
        self.body.extend([nn.ReLU(), Dropout(dropout)])

    def represent(self, x: Tensor) -> Tensor:
        return self.body(x.nan_to_num())

    def forward(self, x: Tensor) -> Tensor:
        return self.head(self.represent(x))


@dataclass
class GapNetwork:
    """A network with its scaling. `settings` are the arguments of its class."""

    scaling: Standardised
    settings: dict[str, Any]
    module: Attention | Plain

    @property
    def inputs(self) -> list[str]:
        return self.scaling.inputs

    def tensor(self, table: pd.DataFrame) -> Tensor:
        return torch.tensor(
            self.scaling.with_gaps(table).clip(-LARGEST_INPUT, LARGEST_INPUT), dtype=torch.float32
        )

    def log_odds(self, table: pd.DataFrame) -> np.ndarray:
        return forward(self.module.eval(), self.tensor(table)).double().numpy()

    def attention_map(self, table: pd.DataFrame) -> pd.DataFrame:
        """For the paper's network: the first block's mean attention among the measured columns."""
        assert isinstance(self.module, Attention)
        x = self.tensor(table)
        with torch.no_grad():
            attention = self.module.eval().attend(x)[1].mean(dim=1) * ~x.isnan()[..., None]
        return pd.DataFrame(attention.mean(dim=0).numpy(), self.inputs, self.inputs)

    def dropout_probabilities(self, table: pd.DataFrame, passes: int, seed: int = 0) -> np.ndarray:
        """Passes by rows by classes, with dropout left on."""
        x = self.tensor(table)
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(seed)
            each = [forward(self.module.train(), x).softmax(1) for _ in range(passes)]
        self.module.eval()
        return torch.stack(each).double().numpy()

    def describe(self, store: Store) -> dict[str, Any]:
        return {
            "kind": "gap network",
            "file": store("npz", weights_file(self.module)),
            "network": type(self.module).__name__,
            "settings": self.settings,
            "scaling": asdict(self.scaling),
        }

    @classmethod
    def restore(cls, description: dict[str, Any], content: bytes) -> Self:
        kind = Attention if description["network"] == "Attention" else Plain
        module = kind(**description["settings"])
        load_weights(module, content)
        return cls(Standardised(**description["scaling"]), description["settings"], module)

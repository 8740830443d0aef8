"""A trained Parzen or k-nearest-neighbour classifier: its training points, and how to use them."""

import io
from dataclasses import asdict, dataclass
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from hepnb.methods.kernels import Cloud
from hepnb.models.encoding import ENCODERS, Encoder, encode
from hepnb.models.scorers import Store


def middle_mean(log_densities: np.ndarray, middle: int) -> np.ndarray:
    """Sort the estimates along the last axis and average the `middle` ones; 1 is the median."""
    count = log_densities.shape[-1]
    dropped = max(count - middle, 0) // 2
    kept = np.sort(log_densities, axis=-1)[..., dropped : count - dropped]
    return logsumexp(kept, axis=-1) - np.log(kept.shape[-1])


@dataclass
class Densities:
    """Each class has a linear map of the encoded columns, and its points in that space."""

    encoder: Encoder
    maps: np.ndarray
    clouds: list[Cloud]
    kernel: Literal["parzen", "knn"]
    ladder: list[float]
    middle: int
    offsets: list[float]
    log_priors: list[float]
    sharpness: float = 1.0

    @property
    def inputs(self) -> list[str]:
        return self.encoder.inputs

    def ladder_log_densities(
        self, table: pd.DataFrame, group: np.ndarray | None = None
    ) -> np.ndarray:
        """Rows by classes by widths (or k). A row's `group` is left out of the training points."""
        x, ladder = encode([self.encoder], table, np.float64), np.array(self.ladder)
        each = [
            getattr(cloud, self.kernel)(x @ matrix, ladder, group) + offset
            for cloud, matrix, offset in zip(self.clouds, self.maps, self.offsets, strict=True)
        ]
        return np.stack(each, axis=1).clip(min=-1e300)

    def combined(self, ladder_log_densities: np.ndarray) -> np.ndarray:
        """Log of prior times density, rows by classes."""
        return self.sharpness * middle_mean(ladder_log_densities, self.middle) + self.log_priors

    def log_odds(self, table: pd.DataFrame) -> np.ndarray:
        return self.combined(self.ladder_log_densities(table))

    def describe(self, store: Store) -> dict[str, Any]:
        buffer = io.BytesIO()
        arrays = {
            f"{k}_{c}": v for c, cloud in enumerate(self.clouds) for k, v in vars(cloud).items()
        }
        np.savez(buffer, maps=self.maps, **arrays)
        plain = {k: v for k, v in vars(self).items() if k not in ("encoder", "maps", "clouds")}
        return {
            "kind": "densities",
            "file": store("npz", buffer.getvalue()),
            "encoder": [type(self.encoder).__name__, asdict(self.encoder)],
            "settings": plain,
        }

    @classmethod
    def restore(cls, description: dict[str, Any], content: bytes) -> Self:
        arrays = np.load(io.BytesIO(content), allow_pickle=False)
        clouds = [
            Cloud(*(arrays[f"{part}_{c}"] for part in ("points", "weight", "group")))
            for c in range(len(arrays["maps"]))
        ]
        name, state = description["encoder"]
        return cls(ENCODERS[name](**state), arrays["maps"], clouds, **description["settings"])

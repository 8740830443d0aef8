"""How many rows a model scores in a second on one core."""

import timeit
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import torch

from hepnb.models.runtime import ArrowModel

BATCHES = (512, 2048, 8192, 32768)


def _best_rate(score: Callable[[int], object], rows: int) -> float:
    seconds = [min(timeit.repeat(lambda b=b: score(b), number=1, repeat=3)) for b in BATCHES]  # type: ignore[misc]
    return rows / min(seconds)


def eager_rate(module: torch.nn.Module, x: torch.Tensor) -> float:
    """In PyTorch, at its best batch size, on inputs that are ready in a matrix."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with torch.inference_mode():
            return _best_rate(lambda b: [module(rows).softmax(1) for rows in x.split(b)], len(x))
    finally:
        torch.set_num_threads(threads)


def exported_rate(content: bytes, columns: dict[str, np.ndarray]) -> float:
    """In ONNX Runtime, at its best batch size, from the raw columns."""
    model, table = ArrowModel(content, threads=1), pa.table(columns)
    return _best_rate(lambda batch: model.predict_proba(table, batch), len(table))

"""The one training loop of the book's networks."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import deepcopy

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.optim import lr_scheduler

from hepnb.models.network import forward

BatchLoss = Callable[[Tensor, float], Tensor]
"""Takes the batch's row numbers and the share of the training that is done."""


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """PyTorch's global generator, put back afterwards as the user had it."""
    with torch.random.fork_rng(devices=range(torch.cuda.device_count())):
        torch.manual_seed(seed)
        yield


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def cross_entropy(logits: Tensor, y: Tensor, weight: Tensor) -> Tensor:
    """For one logit a row or for one a class. `weight` should have a mean of one."""
    if logits.ndim == 1:
        return functional.binary_cross_entropy_with_logits(logits, y.float(), weight)
    return (functional.cross_entropy(logits, y.long(), reduction="none") * weight).mean()


def descend(
    module: nn.Module,
    loss_of: BatchLoss,
    rows: np.ndarray,
    epochs: int,
    rate: float,
    decay: float = 0.1,
    after_epoch: Callable[[], None] = lambda: None,
    batch: int | None = None,
    steady: bool = False,
) -> None:
    """AdamW with a learning rate that, unless `steady`, rises and then falls to nothing."""
    batch = batch or int(np.clip(len(rows) / 40, 32, 512))
    steps = epochs * int(np.ceil(len(rows) / batch))
    optimiser = torch.optim.AdamW(module.parameters(), rate, weight_decay=decay, fused=True)
    schedule = (
        lr_scheduler.ConstantLR(optimiser, 1.0)
        if steady
        else lr_scheduler.OneCycleLR(optimiser, rate, steps + 10, pct_start=0.15)
    )
    for _ in range(epochs):
        module.train()
        for chosen in torch.from_numpy(rows)[torch.randperm(len(rows))].split(batch):
            optimiser.zero_grad()
            loss_of(chosen, schedule.last_epoch / steps).backward()
            optimiser.step()
            schedule.step()
        module.eval()
        after_epoch()


def train(
    module: nn.Module,
    x: Tensor,
    y: np.ndarray,
    weight: np.ndarray,
    fold: tuple[np.ndarray, np.ndarray],
    epochs: int,
    rate: float,
    decay: float = 0.1,
    batch: int | None = None,
) -> list[float]:
    """Fit on the fold's first rows and end at the epoch that is best on its second.

    Returns the validation loss of each epoch. A GPU is used if there is one.
    """
    (fit, valid), device = fold, best_device()
    x, labels = x.to(device), torch.tensor(y, device=device)
    weights = torch.tensor(weight / weight[fit].mean(), dtype=torch.float32, device=device)
    history: list[float] = []
    best = deepcopy(module.to(device).state_dict())

    def remember() -> None:
        nonlocal best
        history.append(
            float(cross_entropy(forward(module, x[valid]), labels[valid], weights[valid]))
        )
        if history[-1] <= min(history):
            best = deepcopy(module.state_dict())

    def loss_of(rows: Tensor, _done: float) -> Tensor:
        return cross_entropy(module(x[rows]), labels[rows], weights[rows])

    descend(
        module, loss_of, fit, epochs, rate, decay, remember if len(valid) else lambda: None, batch
    )
    if len(valid):
        module.load_state_dict(best)
    module.cpu()
    return history

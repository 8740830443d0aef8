"""A smooth, cheap way to tame a column's tails, inside a network so that it exports with it."""

import numpy as np
import torch
from scipy.stats import norm, rankdata
from torch import Tensor, nn

View = tuple[int, float, float, bool, float, float]
"""A column's number; the origin and unit of its logarithm; whether the sign is kept; and the mean
and spread of the result."""


def _signed_log(x: np.ndarray, origin: float, unit: float, signed: bool) -> np.ndarray:
    return np.log1p(np.abs(x - origin) / unit) * (np.sign(x - origin) if signed else 1)


def fit_views(x: np.ndarray, zeros: np.ndarray | None = None) -> list[View]:
    """For each column, the logarithm that makes it most like a normal distribution.

    With `zeros`, where each column's own zero lies, it also gets the logarithm of its size, which
    makes ratios of columns linear.
    """
    views = []
    for i, column in enumerate(x[:: len(x) // 5000 + 1].T.astype(float)):
        values = column[~np.isnan(column)]
        if len(np.unique(values)) < 3:
            middle, spread = (values.mean(), values.std()) if len(values) else (0, 0)
            views.append((i, float(middle), float(spread or 1), True, 0.0, 1.0))
            continue

        def unit(origin: float, level: float, values: np.ndarray = values) -> float:
            return float(np.quantile(np.abs(values - origin)[values != origin], level))

        origins = np.quantile(values, [0.001, 0.5, 0.999]).tolist()
        options = [(o, unit(o, level), True) for o in origins for level in (0.02, 0.3, 0.9)]
        normal = norm.ppf(rankdata(values) / (len(values) + 1))
        chosen = [max(options, key=lambda o: np.corrcoef(_signed_log(values, *o), normal)[0, 1])]
        if zeros is not None:
            chosen.append((float(zeros[i]), unit(zeros[i], 0.02), False))
        for option in chosen:
            logs = _signed_log(values, *option)
            views.append((i, *option, float(logs.mean()), float(logs.std() or 1)))
    return views


class Logarithms(nn.Module):
    """Each view of the columns, standardised; a gap becomes zero."""

    constants: Tensor

    def __init__(self, views: list[View]) -> None:
        super().__init__()
        self.columns, self.all_signed = [view[0] for view in views], all(view[3] for view in views)
        self.register_buffer(
            "constants", torch.tensor(views).float().T[1:].clone(), persistent=False
        )

    def forward(self, columns: Tensor) -> Tensor:
        """The first axis runs over columns, and the second over rows."""
        origin, unit, signed, mean, spread = self.constants[..., None].unbind(0)
        is_whole = self.columns == list(range(len(self.columns)))
        x = ((columns if is_whole else columns[self.columns]) - origin) * (1 / unit)
        sign = x.sign() if self.all_signed else x.sign() * signed + (1 - signed)
        logs = ((x.abs() + 1).log() * sign - mean) * (1 / spread)
        return logs.masked_fill(x.isnan(), 0)

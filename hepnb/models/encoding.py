"""Turn table columns into a model's inputs: of order one, and without gaps."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self, get_args

import numpy as np
import pandas as pd
from scipy.special import ndtri, sph_harm_y

from hepnb.errors import InputError

# A beam down the axis has fine structure in polar angle and little in azimuth.
AXIAL = [(degree, 0) for degree in range(15)]
AZIMUTHAL = [(degree, order) for degree in range(1, 5) for order in range(1, degree + 1)]
TIME_SCALES = (0.2, 0.5, 1.0)


@dataclass
class Standardised:
    """Zero mean and unit variance; a gap is filled with the mean."""

    inputs: list[str]
    mean: list[float]
    spread: list[float]

    @classmethod
    def fit(cls, table: pd.DataFrame, weight: np.ndarray, scale: bool = True) -> Self:
        values: Any = np.ma.masked_invalid(table.to_numpy(np.float64))
        mean: Any = np.ma.average(values, axis=0, weights=weight)
        spread = np.sqrt(np.ma.filled(np.ma.average((values - mean) ** 2, 0, weight), 0))
        varies = (values.max(axis=0) > values.min(axis=0)).filled(False)
        return cls(
            list(table), mean.filled(0).tolist(), np.where(varies & scale, spread, 1).tolist()
        )

    def with_gaps(self, table: pd.DataFrame) -> np.ndarray:
        return (table[self.inputs].to_numpy(np.float64) - self.mean) / self.spread

    def __call__(self, table: pd.DataFrame) -> np.ndarray:
        return np.nan_to_num(self.with_gaps(table))


def normal_scores(values: np.ndarray) -> tuple[list[float], list[float]]:
    """Knots and heights of the rising curve that makes `values` a standard normal."""
    levels = (np.arange(200) + 0.5) / 200
    measured = values[~np.isnan(values)]
    quantiles = np.quantile(measured, levels) if len(measured) else np.zeros_like(levels)
    tied = pd.Series(ndtri(levels)).groupby(quantiles).mean()
    return tied.index.tolist(), tied.tolist()


@dataclass
class Curves:
    """Shows each column to a network in up to three ways, each a piecewise-linear curve.

    The normal score tames any shape. The logarithm, continued through zero as asinh, makes ratios
    of columns linear. A column with both signs also gives the normal score of its size. Gaps get
    a flag.
    """

    curves: list[tuple[str, list[float], list[float]]]
    with_gaps: list[str]

    @classmethod
    def fit(cls, table: pd.DataFrame, features: list[str], expand: bool = True) -> Self:
        """Without `expand` there is only the normal score, and a gap scores zero."""
        curves = []
        for name in features:
            values = table[name].to_numpy(np.float64)
            knots, scores = normal_scores(values)
            curves.append((name, knots, scores))
            if len(knots) < 3 or not expand:
                continue
            sizes = np.abs(knots)
            logs = np.arcsinh(np.divide(knots, np.quantile(sizes[sizes > 0], 0.1)))
            curves.append((name, knots, ((logs - logs.mean()) / logs.std()).tolist()))
            if knots[0] < 0 < knots[-1]:
                curves.append((name, knots, np.interp(sizes, *normal_scores(abs(values))).tolist()))
        return cls(curves, [name for name in features if expand and table[name].hasnans])

    @property
    def inputs(self) -> list[str]:
        return list(dict.fromkeys(name for name, _, _ in self.curves))

    def __call__(self, table: pd.DataFrame) -> np.ndarray:
        encoded = np.empty((len(self.curves) + len(self.with_gaps), len(table)), np.float32)
        for i, (name, knots, heights) in enumerate(self.curves):
            encoded[i] = np.interp(table[name], knots, heights)
        encoded[len(self.curves) :] = table[self.with_gaps].isna().to_numpy().T
        return np.nan_to_num(encoded, copy=False).T


@dataclass
class SphericalMoments:
    """A pattern of charges and times on sensors around the origin, as spherical harmonics.

    Charges count as shares of the event's total and times as delays after its earliest, weighted
    with a few decaying exponentials. Each event is first turned about z until its charge centroid
    lies at azimuth zero, so a network need not learn that symmetry from examples.
    """

    charges: list[str]
    times: list[str]
    positions: list[list[float]]
    time_unit: float = 1.0
    mean: list[float] = field(default_factory=list)
    spread: list[float] = field(default_factory=list)

    @classmethod
    def fit(
        cls, table: pd.DataFrame, charges: list[str], times: list[str], positions: np.ndarray
    ) -> Self:
        if len(charges) != len(positions) or len(times) not in (0, len(positions)):
            raise InputError(
                f"`sensors` has {len(positions)} rows, but `charges` names {len(charges)} columns "
                f"and `times` {len(times)}. Each sensor needs a charge and, if any has, a time."
            )
        moments = cls(charges, times, positions.tolist())
        examples = table.iloc[:: len(table) // 20_000 + 1]
        if times:
            delays = moments._delays(examples)
            later = delays[np.isfinite(delays) & (delays > 0)]
            moments.time_unit = float(np.median(later)) if len(later) else 1.0
        raw = moments._raw(examples)
        moments.mean, moments.spread = raw.mean(axis=0).tolist(), (raw.std(axis=0) + 0.05).tolist()
        return moments

    @property
    def inputs(self) -> list[str]:
        return self.charges + self.times

    @cached_property
    def basis(self) -> np.ndarray:
        """Sensors by harmonics, with real and imaginary parts interleaved."""
        x, y, z = np.transpose(self.positions)
        angles = np.arctan2(np.hypot(x, y), z), np.arctan2(y, x)
        harmonics = [sph_harm_y(degree, order, *angles) for degree, order in AZIMUTHAL + AXIAL]
        return np.column_stack(harmonics).astype(np.complex64).view(np.float32)

    def _delays(self, table: pd.DataFrame) -> np.ndarray:
        """A sensor that saw nothing is infinitely late."""
        times = table[self.times].to_numpy(np.float32)
        delays = times - np.fmin.reduce(times, axis=1, keepdims=True)
        return np.fmin(delays, np.float32(np.inf))

    def _raw(self, table: pd.DataFrame) -> np.ndarray:
        charge = np.fmax(table[self.charges].to_numpy(np.float32), np.float32(0))
        maps = [charge / np.maximum(charge.mean(axis=1, keepdims=True), 1e-30)]
        if self.times:
            delays = self._delays(table)
            maps += [np.exp(delays * (-1 / (scale * self.time_unit))) for scale in TIME_SCALES]
            maps.append(np.isfinite(delays).astype(np.float32))
        moments = [(weights @ self.basis).view(np.complex64) for weights in maps]
        # The first harmonic is l = m = 1, whose phase is the centroid's azimuth.
        orders = np.array([order for _, order in AZIMUTHAL], np.float32)
        turn = np.exp(-1j * np.angle(moments[0][:, :1]) * orders)
        turned = [(each[:, : len(orders)] * turn).view(np.float32) for each in moments]
        return np.hstack(turned + [each[:, len(orders) :].real for each in moments])

    def __call__(self, table: pd.DataFrame) -> np.ndarray:
        return ((self._raw(table) - self.mean) / self.spread).astype(np.float32)


Encoder = Standardised | Curves | SphericalMoments
ENCODERS = {encoder.__name__: encoder for encoder in get_args(Encoder)}


def encode(encoders: list[Encoder], table: pd.DataFrame, dtype: Any = np.float32) -> np.ndarray:
    """All encoders side by side, in chunks of rows that fit the processor's cache."""
    width = sum(encoder(table.iloc[:1]).shape[1] for encoder in encoders)
    encoded = np.empty((len(table), width), dtype)
    for start in range(0, len(table), 8192):
        rows = slice(start, start + 8192)
        encoded[rows] = np.hstack([encoder(table.iloc[rows]) for encoder in encoders])
    return encoded

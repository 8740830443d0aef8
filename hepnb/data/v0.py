"""Kinematics of a neutral particle that decays to two charged ones, in GeV.

The functions take NumPy arrays and PyTorch tensors alike, so an exported model runs the same code.
"""

from typing import Any, NamedTuple

import numpy as np

from hepnb.errors import InputError

PION, PROTON, ELECTRON = 0.13957, 0.9382721, 0.000511


class Hypothesis(NamedTuple):
    code: int
    mass: float
    positive: float
    negative: float
    width: float
    """Of the peak in CBM."""


HYPOTHESES = {
    "K0s": Hypothesis(310, 0.497614, PION, PION, 0.0037),
    "Lambda": Hypothesis(3122, 1.115683, PROTON, PION, 0.0015),
    "anti-Lambda": Hypothesis(-3122, 1.115683, PION, PROTON, 0.0015),
    "photon": Hypothesis(22, 0.0, ELECTRON, ELECTRON, 0.006),
}
WANTED = ["K0s", "Lambda"]


def armenteros(*columns: Any) -> tuple[Any, Any, Any]:
    """The daughters' momentum asymmetry α along the mother, their momentum qT across it, and hers.

    From (α, qT, p), from (α, qT, pT, η), or from px, py, pz of the positive and the negative one.
    """
    if len(columns) == 3:
        return columns
    if len(columns) == 4:
        alpha, qt, pt, eta = columns
        return alpha, qt, pt * (np.e**eta + np.e**-eta) / 2
    a, b = columns[:3], columns[3:]
    square = sum((a[i] + b[i]) * (a[i] + b[i]) for i in range(3))
    cross = [a[i] * b[i - 1] - a[i - 1] * b[i] for i in range(3)]
    alpha = sum((a[i] + b[i]) * (a[i] - b[i]) for i in range(3)) / square
    return alpha, _root(sum(c * c for c in cross) / square), _root(square)


def _root(x: Any) -> Any:
    return x.sqrt() if hasattr(x, "sqrt") else np.sqrt(x)


def masses(alpha: Any, qt: Any, p: Any) -> list[Any]:
    """Under each hypothesis, as (E + p)(E - p), which loses no digits at high momentum."""
    cones, across = {}, qt * qt
    for side, along in enumerate([p * (1 + alpha) / 2, p * (1 - alpha) / 2]):
        for mass in (PION, PROTON, ELECTRON):
            transverse = across + mass**2
            plus = _root(transverse + along * along) + along
            cones[side, mass] = plus, transverse / (plus + 1e-30)
    pairs = [(cones[0, h.positive], cones[1, h.negative]) for h in HYPOTHESES.values()]
    return [_root((a[0] + b[0]) * (a[1] + b[1])) for a, b in pairs]


def pulls(kinematic: np.ndarray, widths: dict[str, float]) -> np.ndarray:
    """Rows by hypotheses: the distance from the nominal mass, in widths. Huge where unknown."""
    with np.errstate(invalid="ignore", divide="ignore"):
        each = np.column_stack(masses(*armenteros(*kinematic.astype(float).T)))
    nominal, width = np.transpose([(h.mass, widths[name]) for name, h in HYPOTHESES.items()])
    return np.nan_to_num((each - nominal) / width, nan=1e3)


def measured_widths(pulls: np.ndarray, y: np.ndarray, widths: dict[str, float]) -> dict[str, float]:
    """Of the true K0s and Λ. A peak far from its place means that the columns are not as named."""
    found = {}
    for i, name in enumerate(WANTED):
        low, middle, high = np.quantile(pulls[y == i, i], [0.16, 0.5, 0.84]) * widths[name]
        if max(abs(middle), (high - low) / 2) > 0.04:
            raise InputError(
                f"The true {name} have a mass of {HYPOTHESES[name].mass + middle:.4g} ± "
                f"{(high - low) / 2:.2g}, not {HYPOTHESES[name].mass:.4g}. Check that `momenta` or "
                "`armenteros` are in GeV and in order, and the `codes`."
            )
        found[name] = float(high - low) / 2
    return found

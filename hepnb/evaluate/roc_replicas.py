"""Bootstrap replicas of a ROC curve, on a grid of a few hundred thresholds."""

import numpy as np

from hepnb.evaluate.intervals import effective_size
from hepnb.evaluate.resampling import Replicas, Resampler
from hepnb.evaluate.roc import Curve

GEOMETRIC_RANK_COUNT = 60
LINEAR_RANK_COUNT = 40


def select_grid_steps(row_steps: list[np.ndarray], last_step: int) -> np.ndarray:
    """The sorted steps of an exact cumulative curve at which its replicas are evaluated.

    Parameters
    ----------
    row_steps : list of ndarray
        For each class, the step at which each row enters, sorted. The grid is finest at the start.
    last_step : int
        The step that includes every row.
    """
    steps = [np.array([0, last_step])]
    for ordered in row_steps:
        geometric = np.geomspace(1, len(ordered), GEOMETRIC_RANK_COUNT)
        linear = np.linspace(1, len(ordered), LINEAR_RANK_COUNT)
        selected = ordered[np.concatenate([geometric, linear]).round().astype(int) - 1]
        # The preceding step gives each selected value a bin of its own, so ties are not smoothed.
        steps += [selected, selected - 1]
    return np.unique(np.concatenate(steps))


def interpolate_crossing(
    x: np.ndarray, y: np.ndarray, target: np.ndarray, is_mixed: np.ndarray, take_next: bool
) -> np.ndarray:
    """For each replica, `y` where the cumulative sum `x` first exceeds `target`.

    Parameters
    ----------
    x, y : ndarray
        Replicas by grid steps. `y` may be a broadcast view.
    target : ndarray
        One value for each replica. Beyond the range of `x`, the result is an end of `y`.
    is_mixed : ndarray of bool
        For each step, whether its bin holds several distinct values, and is interpolated.
    take_next : bool
        In any other bin, whether to take `y` after the crossing or before it.
    """
    replica = np.arange(len(x))
    exceeds = x > target[:, None]
    exceeds[:, -1] = True
    after = exceeds.argmax(axis=1)
    before = np.maximum(after - 1, 0)
    rise = x[replica, after] - x[replica, before]
    fraction = (target - x[replica, before]) / np.where(rise > 0, rise, np.inf)
    fraction = np.where(is_mixed[after], fraction.clip(0, 1), float(take_next))
    fraction[x[replica, after] <= target] = 1
    return y[replica, before] + fraction * (y[replica, after] - y[replica, before])


class Bootstrap(Resampler):
    """A resampler of two-class rows, which all methods' ROC curves share."""

    def __init__(self, y: np.ndarray, weight: np.ndarray, group: np.ndarray, seed: int) -> None:
        super().__init__(y, weight, group, seed)
        self.background_size = effective_size(np.bincount(self.members, weight * (y == 0)))


class CurveReplicas:
    """The replicas of one method's ROC curve.

    A pessimistic replica has a background pseudo-event above every score and a signal one below;
    an optimistic replica has the reverse. Results are shifted by the difference between the exact
    curve and the gridded one, so the grid does not bias them.

    Parameters
    ----------
    score : ndarray
        For each row of `resampler`.
    curve : Curve
        The exact curve of `score`.
    resampler : Resampler
        Its classes are background (0) and signal (1).
    """

    def __init__(self, score: np.ndarray, curve: Curve, resampler: Resampler) -> None:
        self.score = score
        self.curve = curve
        self._resampler = resampler
        y = resampler.y
        row_step = self._find_row_steps()
        ordered = [np.sort(row_step[y == 0]), np.sort(row_step[y == 1])[::-1]]
        steps = select_grid_steps(ordered, len(curve.thresholds) - 1)
        self._is_mixed = np.diff(steps, prepend=0) > 1
        self._gridded = Curve(curve.thresholds[steps], curve.signal[steps], curve.background[steps])
        cell = y * len(steps) + np.searchsorted(steps, row_step)
        totals = resampler.totals(cell, 2 * len(steps))[1].T.reshape(2, len(steps), -1)
        self._background, self._signal = (part.T for part in totals.cumsum(axis=1, out=totals))

    def _find_row_steps(self) -> np.ndarray:
        return np.unique(-self.score, return_inverse=True)[1] + 1

    def _draw_pseudo_events(self, step: int, is_optimistic: bool) -> tuple[np.ndarray, np.ndarray]:
        """Background and signal weights, sized by the groups' decisions at the exact `step`."""
        y = self._resampler.y
        is_correct = (self.score >= self.curve.thresholds[step]) == y
        background, signal = (
            self._resampler.draw_pseudo_event(y == c, is_correct == is_optimistic, c)
            for c in (0, 1)
        )
        return background, signal

    def compute_auc_replicas(self) -> np.ndarray:
        """Without pseudo-events."""
        signal = self._signal.T
        background = self._background.T
        area = np.einsum("sr,sr->r", np.diff(background, axis=0), signal[1:] + signal[:-1]) / 2
        return area / (signal[-1] * background[-1]) + self.curve.auc() - self._gridded.auc()

    def compute_auc(self) -> Replicas:
        replicas = self.compute_auc_replicas()
        equal_error_step = int(np.argmax(self.curve.acceptance + self.curve.leakage >= 1))
        # The errors of the step before it are the signal's; use the step with fewer in all.
        candidates = np.array([equal_error_step - 1, equal_error_step])
        step = candidates[np.argmax((self.curve.acceptance - self.curve.leakage)[candidates])]
        observed_shares = []
        for is_optimistic in (False, True):
            background, signal = self._draw_pseudo_events(step, is_optimistic)
            dilution = (1 + background / self._background[:, -1]) * (
                1 + signal / self._signal[:, -1]
            )
            observed_shares.append(1 / dilution)
        low = replicas * observed_shares[0]
        high = 1 - (1 - replicas) * observed_shares[1]
        return Replicas(self.curve.auc(), low.clip(0, 1), high.clip(0, 1))

    def compute_placements(self) -> np.ndarray:
        """For each row, the share of the other class that it is correctly ordered against."""
        step = self._find_row_steps()
        acceptance, leakage = (
            (rate[step] + rate[step - 1]) / 2
            for rate in (self.curve.acceptance, self.curve.leakage)
        )
        return np.where(self._resampler.y == 1, 1 - leakage, acceptance)

    def _evaluate(
        self, target: np.ndarray | float, step: int, is_optimistic: bool, on_signal: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """Acceptance and leakage where one of them (acceptance if `on_signal`) is `target`."""
        pseudo_background, pseudo_signal = self._draw_pseudo_events(step, is_optimistic)
        # For each class: cumulative sums, pseudo-weight above all scores, and total weight.
        signal = (self._signal, pseudo_signal * is_optimistic, self._signal[:, -1] + pseudo_signal)
        background = (
            self._background,
            pseudo_background * (not is_optimistic),
            self._background[:, -1] + pseudo_background,
        )
        x, offset, total = signal if on_signal else background
        # The margin exceeds float32 rounding, and makes equality count as reaching the target.
        margin = 1 - 1e-6 if on_signal else 1 + 1e-6
        crossing = target * margin * total - offset
        if on_signal:
            crossing += (
                (-1 if is_optimistic else 1) * self._compute_tie_margin(target, step) * total
            )
        rates = []
        for sums, above, whole in (signal, background):
            passed = interpolate_crossing(x, sums, crossing, self._is_mixed, on_signal) + above
            # The cut can also lie beyond a pseudo-event.
            rate = np.where(crossing < 0, 0.0, passed / whole)
            rates.append(np.where(crossing >= x[:, -1], 1.0, rate) if on_signal else rate)
        return rates[0], rates[1]

    def _compute_tie_margin(self, target: np.ndarray | float, step: int) -> float:
        """One standard error of the acceptance if tied scores make a large `step`, else zero.

        Where `target` is near such a step, replicas fall on both sides of it, and too few on
        either side for a percentile. The margin moves them to the adverse side.
        """
        grid_index = self._gridded.step_at_threshold(self.curve.thresholds[step])
        error = float(np.std(self._signal[:, grid_index] / self._signal[:, -1] - target))
        height = (self.curve.signal[step] - self.curve.signal[step - 1]) / self.curve.signal[-1]
        tied_count = np.count_nonzero(self.score == self.curve.thresholds[step])
        return error if tied_count > 1 and height > 2 * error else 0.0

    def _interpolate_gridded(self, target: float, on_signal: bool) -> tuple[float, float]:
        """What `_evaluate` gives for the sample itself, without pseudo-events."""
        rates = (self._gridded.acceptance[None], self._gridded.leakage[None])
        x = rates[0] if on_signal else rates[1]
        crossing = np.array([target * (1 - 1e-9 if on_signal else 1 + 1e-9)])
        acceptance, leakage = (
            float(interpolate_crossing(x, rate, crossing, self._is_mixed, on_signal)[0])
            for rate in rates
        )
        return acceptance, leakage

    def compute_rates_at_rejection(self, rejection: float) -> tuple[Replicas, np.ndarray]:
        """The acceptance at `rejection`, and the leakage at the cut of its `low` replicas."""
        step = int(self.curve.step_at_rejection(rejection))
        value = self.curve.acceptance[step]
        shift = value - self._interpolate_gridded(1 - rejection, on_signal=False)[0]
        low, leakage = self._evaluate(1 - rejection, step, is_optimistic=False, on_signal=False)
        high, _ = self._evaluate(1 - rejection, step, is_optimistic=True, on_signal=False)
        return Replicas(value, (low + shift).clip(0, 1), (high + shift).clip(0, 1)), leakage

    def compute_leakage(self, acceptance: Replicas) -> Replicas:
        """The leakage at an acceptance, which may vary between replicas."""
        target = min(float(acceptance.value), 1.0)
        step = int(self.curve.step_at_acceptance(target))
        value = self.curve.leakage[step]
        shift = value - self._interpolate_gridded(target, on_signal=True)[1]
        _, low = self._evaluate(acceptance.low, step, is_optimistic=True, on_signal=True)
        _, high = self._evaluate(acceptance.high, step, is_optimistic=False, on_signal=True)
        return Replicas(value, (low + shift).clip(0, 1), (high + shift).clip(0, 1))

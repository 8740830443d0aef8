"""One small feed-forward network, trained by back-propagation or by random search."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from hepnb.methods.training import log_loss


@dataclass
class SmallNetwork:
    """A layer of tanh nodes and one output, written out so that both searches share it.

    `x` should be standardised, `y` is 0 or 1, and all coefficients stand in one vector.
    """

    x: np.ndarray
    y: np.ndarray
    weight: np.ndarray
    hidden: int = 8

    def start(self, rng: np.random.Generator) -> np.ndarray:
        return rng.normal(0, 0.3, (self.x.shape[1] + 2) * self.hidden + 1)

    def _layers(self, coefficients: np.ndarray, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rows = coefficients[:-1].reshape(-1, self.hidden).astype(x.dtype)
        nodes = np.tanh(x @ rows[:-2] + rows[-2])
        return nodes, nodes @ rows[-1] + coefficients[-1]

    def log_odds(self, coefficients: np.ndarray, x: np.ndarray) -> np.ndarray:
        return self._layers(coefficients, x)[1]

    def loss(self, coefficients: np.ndarray) -> float:
        return log_loss(self.y, self.log_odds(coefficients, self.x), self.weight)

    def gradient(self, coefficients: np.ndarray) -> np.ndarray:
        nodes, output = self._layers(coefficients, self.x)
        error = (expit(output) - self.y) * self.weight / self.weight.sum()
        back = np.outer(error, coefficients[-1 - self.hidden : -1]) * (1 - nodes**2)
        return np.concatenate(
            [(self.x.T @ back).ravel(), back.sum(0), error @ nodes, [error.sum()]]
        )

    def back_propagation(self, rng: np.random.Generator, passes: int) -> np.ndarray:
        """Gradient descent with momentum. A step goes through the rows twice: forth and back."""
        coefficients = self.start(rng)
        velocity = np.zeros_like(coefficients)
        for _ in range(passes // 2):
            velocity = 0.9 * velocity - 0.2 * self.gradient(coefficients)
            coefficients += velocity
        return coefficients

    def random_search(self, rng: np.random.Generator, passes: int) -> np.ndarray:
        """Try a random step and keep it if the loss falls; aim for one success in five."""
        coefficients, step = self.start(rng), 0.1
        loss = self.loss(coefficients)
        for _ in range(passes):
            trial = coefficients + step * rng.normal(size=len(coefficients))
            if is_better := (trial_loss := self.loss(trial)) < loss:
                coefficients, loss = trial, trial_loss
            step *= 1.1 if is_better else 1.1**-0.25
        return coefficients

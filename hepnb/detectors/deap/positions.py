"""Two maximum-likelihood position fits, one from charge and one from time.

Both assume a point source in a sphere full of liquid. Light from the neck is neither, which is
why the two fits disagree about it.
"""

import numpy as np
from numba import njit

# Effective constants of the fit models, set so that Ar-40 recoils reconstruct without radial bias.
DIRECT_SHARE = 0.47
EFFECTIVE_SPEED = 87.0
RISE_TIME, DECAY_TIME = 2.0, 14.0


@njit(cache=True, fastmath=True, error_model="numpy")
def _advance(point: np.ndarray, matrix: np.ndarray, gradient: np.ndarray, reach: float) -> float:
    """Take a Newton step of at most 150 mm, staying within `reach`; return its length.

    Eliminates in place on the lower triangle: LAPACK's call overhead would double the fit time.
    """
    size = len(gradient)
    for pivot in range(size):
        for row in range(pivot + 1, size):
            factor = matrix[row, pivot] / matrix[pivot, pivot]
            gradient[row] -= factor * gradient[pivot]
            for column in range(pivot + 1, row + 1):
                matrix[row, column] -= factor * matrix[column, pivot]
    for row in range(size - 1, -1, -1):
        for later in range(row + 1, size):
            gradient[row] -= matrix[later, row] * gradient[later]
        gradient[row] /= matrix[row, row]
    length = np.sqrt(gradient[0] ** 2 + gradient[1] ** 2 + gradient[2] ** 2)
    for axis in range(size):
        point[axis] += gradient[axis] * 150.0 / max(length, 150.0)
    radius = np.sqrt(point[0] ** 2 + point[1] ** 2 + point[2] ** 2)
    for axis in range(3):
        point[axis] *= reach / max(radius, reach)
    return length


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def fit_charge(start: np.ndarray, pmt: np.ndarray, walls: np.ndarray) -> np.ndarray:
    """Per event: x, y, z and the log-likelihood per pulse, relative to uniform light.

    A PMT's share of the light is a diffuse constant plus a part that follows its solid angle.
    """
    radius = np.sqrt(np.sum(walls[0] ** 2))
    fits = np.zeros((len(start) - 1, 4))
    gradient, matrix, slope = np.empty(3), np.empty((3, 3)), np.empty(3)
    for event in range(len(fits)):
        point, pulses = fits[event], pmt[start[event] : start[event + 1]]
        for _ in range(12):
            gradient[:], matrix[:] = 0.0, 0.0
            likelihood = 1.0
            for k in pulses:
                facing, distance2 = radius**2, 0.0
                for a in range(3):
                    facing -= point[a] * walls[k, a]
                    distance2 += (walls[k, a] - point[a]) ** 2
                direct = DIRECT_SHARE * radius * facing / (distance2 * np.sqrt(distance2))
                share = 1 - DIRECT_SHARE + direct
                likelihood *= share
                for a in range(3):
                    change = 3 * (walls[k, a] - point[a]) / distance2 - walls[k, a] / facing
                    slope[a] = direct / share * change
                    gradient[a] += slope[a]
                    for b in range(a + 1):
                        matrix[a, b] += slope[a] * slope[b]
            for a in range(3):
                matrix[a, a] += 1e-6
            point[3] = np.log(likelihood) / max(len(pulses), 1)
            if _advance(point, matrix, gradient, radius - 50) < 3:
                break
    return fits


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def fit_time(
    start: np.ndarray, pmt: np.ndarray, time: np.ndarray, walls: np.ndarray, seeds: np.ndarray
) -> np.ndarray:
    """Per event: x, y, z and the decay time, from the first 40 ns of light.

    The time left after the flight follows a logistic rise times an exponential decay.
    """
    radius = np.sqrt(np.sum(walls[0] ** 2))
    fits = np.zeros((len(start) - 1, 4))
    gradient, matrix, slope = np.empty(4), np.empty((4, 4)), np.ones(4)
    steepness = 1 / RISE_TIME + 1 / DECAY_TIME
    for event in range(len(fits)):
        first, last = start[event], start[event + 1]
        # The third pulse marks the start, because the first may be dark noise.
        onset = time[first + 2]
        point = fits[event]
        point[:3] = seeds[event, :3]
        point[3] = onset - (radius - 0.7 * np.sqrt(np.sum(point[:3] ** 2))) / EFFECTIVE_SPEED
        for _ in range(15):
            gradient[:], matrix[:] = 0.0, 0.0
            for i in range(first, last):
                if time[i] > onset + 40:
                    break
                distance2 = 0.0
                for a in range(3):
                    slope[a] = point[a] - walls[pmt[i], a]
                    distance2 += slope[a] ** 2
                distance = np.sqrt(distance2)
                residual = time[i] - point[3] - distance / EFFECTIVE_SPEED
                early = 1 / (1 + np.exp(min(residual / RISE_TIME, 30.0)))
                # The floor damps the step when few pulses lie on the rising edge.
                curvature = steepness * early * (1 - early) / RISE_TIME + 0.004
                for a in range(3):
                    slope[a] /= distance * EFFECTIVE_SPEED
                for a in range(4):
                    gradient[a] += (1 / DECAY_TIME - steepness * early) * slope[a]
                    for b in range(a + 1):
                        matrix[a, b] += curvature * slope[a] * slope[b]
            for a in range(3):
                matrix[a, a] += 1e-7
            if _advance(point, matrix, gradient, radius - 10) < 3:
                break
    return fits

"""Plain Numba: loops under `njit(fastmath=True)`, with NumPy's fastest generator."""

import numba
import numpy as np

compiled = numba.njit(fastmath=True)


@compiled
def gains(size, replications, setting, step, rng):
    theta = np.full((size, replications), 2.0)
    total, tracked = np.zeros_like(theta), np.zeros_like(theta)
    for t, eta in enumerate(step):
        x = rng.normal(setting[0], 1, replications)
        for k in range(size):
            gain = setting[1 + t * size + k]
            for r, now in enumerate(theta[k]):
                tracked[k, r] += gain * (x[r] - tracked[k, r])
                total[k, r] += now
                theta[k, r] = now - eta * (now + np.tanh(now) - tracked[k, r])
    return total[0]


@compiled
def linear(size, replications, beta, step, rng):
    totals, x = np.zeros((replications, size)), np.empty(size)
    for total in totals:
        theta = np.zeros(size)
        for eta in step:
            residual = -rng.standard_normal()
            for k in range(size):
                x[k] = rng.standard_normal()
                residual += x[k] * (theta[k] - beta[k])
            for k in range(size):
                total[k] += theta[k]
                theta[k] -= eta * residual * x[k]
    return totals[:, 0]

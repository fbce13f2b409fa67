"""Plain Numba: loops under `njit(fastmath=True)`, with NumPy's fastest generator."""

import numba
import numpy as np

from numpy_baselines import upper_end

compiled = numba.njit(fastmath=True)
_inlined = numba.njit(fastmath=True, inline="always")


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


@_inlined
def _predict(x, theta, beta, rng):
    fit = truth = 0.0
    for k in range(len(x)):
        x[k] = rng.standard_normal()
        fit += x[k] * theta[k]
        truth += x[k] * beta[k]
    return fit, truth


@_inlined
def _descend(total, theta, x, move):
    for k in range(len(x)):
        total[k] += theta[k]
        theta[k] -= move * x[k]


def _regression(error, with_scaling=False):
    @compiled
    def run(size, replications, beta, step, rng):
        out, x, n = np.empty(replications), np.empty(size), float(len(step))
        for r in range(replications):
            theta, total, squares, weighted = [np.zeros(size) for _ in range(4)]
            for t, eta in enumerate(step):
                fit, truth = _predict(x, theta, beta, rng)
                _descend(total, theta, x, eta * error(fit, truth, rng))
                for k in range(size * with_scaling):
                    squares[k] += total[k] * total[k]
                    weighted[k] += (t + 1) * total[k]
            out[r] = _upper_end(total[0], squares[0], weighted[0], n) if with_scaling else total[0]
        return out

    return run


_upper_end = compiled(upper_end)


@_regression
@_inlined
def linear(fit, truth, rng):
    return fit - truth - rng.standard_normal()


@_regression
@_inlined
def logistic(fit, truth, rng):
    return 1 / (1 + np.exp(-fit)) - (rng.random() * (1 + np.exp(-truth)) < 1)


@_inlined
def _check(fit, truth, rng):
    return (truth + rng.standard_normal() < fit) - 0.5


quantile = _regression(_check, with_scaling=True)


@compiled
def td(size, replications, setting, step, rng):
    keep, alias, reward = setting[:100], setting[100:200].astype(np.int64), setting[200:210]
    features, totals = setting[210:].reshape(-1, 10).T.copy(), np.zeros((replications, size))
    for total in totals:
        theta, state = np.zeros(size), 0
        for eta in step:
            u = 10 * rng.random()
            column = int(u)
            at, error = 10 * state + column, -reward[state]
            after = column if u - column < keep[at] else alias[at]
            for k in range(size):
                error += (features[state, k] - 0.9 * features[after, k]) * theta[k]
            for k in range(size):
                total[k] += theta[k]
                theta[k] -= eta * error * features[state, k]
            state = after
    return totals[:, 0]


@compiled
def adam(size, replications, corrections, step, rng):
    theta, total, first, second = [np.full(replications, start) for start in (2.0, 0.0, 0.0, 0.0)]
    for t, eta in enumerate(step):
        one, two = corrections[2 * t], corrections[2 * t + 1]
        for r, now in enumerate(theta):
            g = now - rng.standard_normal() - 3 * np.sin(2 * now)
            first[r] += 0.1 * (g - first[r])
            second[r] += 0.001 * (g * g - second[r])
            total[r] += now
            theta[r] = now - eta * one * first[r] / (np.sqrt(second[r] * two) + 1e-8)
    return total


@compiled
def clipped(size, replications, setting, step, rng):
    (df, threshold), theta, total = setting, np.zeros(replications), np.zeros(replications)
    for eta in step:
        for r, now in enumerate(theta):
            total[r] += now
            theta[r] = now - eta * min(max(now - rng.standard_t(df), -threshold), threshold)
    return total

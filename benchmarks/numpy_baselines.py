"""NumPy, vectorised over replications, with its fastest generator and no large temporaries."""

import numpy as np


def generator():
    return np.random.Generator(np.random.SFC64(1))


def gains(size, replications, setting, step):
    rng, centre, schedule = generator(), setting[0], setting[1:].reshape(-1, size, 1)
    theta, total, tracked, scratch = np.zeros((4, size, replications))
    theta += 2
    x = np.empty(replications)
    for eta, gain in zip(step, schedule, strict=True):
        rng.standard_normal(out=x)
        if centre:
            x += centre
        tracked += np.multiply(np.subtract(x, tracked, out=scratch), gain, out=scratch)
        total += theta
        np.add(np.tanh(theta, out=scratch), theta, out=scratch)
        theta -= np.multiply(np.subtract(scratch, tracked, out=scratch), eta, out=scratch)
    return total[0]


def _regression(size, replications, step, error):
    """Gives the running sum after each step. `error` is the gradient's factor of x."""
    rng, (x, theta, total) = generator(), np.zeros((3, size, replications))
    for eta in step:
        rng.standard_normal(out=x)
        total += theta
        theta -= np.multiply(x, eta * error(rng, x, np.einsum("kr,kr->r", x, theta)), out=x)
        yield total


def _residual(beta):
    return lambda rng, x, fit: fit - beta @ x - rng.standard_normal(len(fit))


def linear(size, replications, beta, step):
    *_, total = _regression(size, replications, step, _residual(beta))
    return total[0]


def logistic(size, replications, beta, step):
    def error(rng, x, fit):
        return 1 / (1 + np.exp(-fit)) - (rng.random(len(fit)) * (1 + np.exp(-beta @ x)) < 1)

    *_, total = _regression(size, replications, step, error)
    return total[0]


def upper_end(total, squares, weighted, n):
    """n times that of the random-scaling interval, from the sums of S_t^2 and of t S_t."""
    mean = total / n
    spread = squares - 2 * mean * weighted + mean**2 * (n * (n + 1) * (2 * n + 1) / 6)
    return total + 6.747 * (spread / n) ** 0.5


def _with_intervals(sums, shape, batch_size):
    squares, weighted, mark, batches, scratch = np.zeros((5, *shape))
    for t, total in enumerate(sums, 1):
        squares += np.square(total, out=scratch)
        weighted += np.multiply(total, t, out=scratch)
        if batch_size and t % batch_size == 0:
            batches += (total - mark) ** 2
            mark[:] = total
    return upper_end(total, squares, weighted, t)[0]


def quantile(size, replications, beta, step):
    residual = _residual(beta)
    sums = _regression(size, replications, step, lambda *now: (residual(*now) > 0) - 0.5)
    return _with_intervals(sums, (size, replications), None)


def linear_with_intervals(size, replications, beta, step):
    sums = _regression(size, replications, step, _residual(beta))
    return _with_intervals(sums, (size, replications), int(len(step) ** 0.75))


def td_tables(setting):
    return (
        setting[:100],
        setting[100:200].astype(int),
        setting[200:210],
        setting[210:].reshape(-1, 10),
    )


def td(size, replications, setting, step):
    rng, (keep, alias, reward, features) = generator(), td_tables(setting)
    state, (theta, total) = np.zeros(replications, dtype=int), np.zeros((2, size, replications))
    here = features.take(state, axis=1)
    for eta in step:
        u, target = 10 * rng.random(replications), reward.take(state)
        at = 10 * state + (column := u.astype(int))
        state = np.where(u - column < keep.take(at), column, alias.take(at))
        there = features.take(state, axis=1)
        error = np.einsum("kr,kr->r", here - 0.9 * there, theta) - target
        total += theta
        theta -= np.multiply(here, eta * error, out=here)
        here = there
    return total[0]


def adam(size, replications, corrections, step):
    rng, (theta, total, first, second) = generator(), np.zeros((4, replications))
    theta += 2
    for eta, (one, two) in zip(step, corrections.reshape(-1, 2), strict=True):
        g = theta - rng.standard_normal(replications) - 3 * np.sin(2 * theta)
        first += 0.1 * (g - first)
        second += 0.001 * (g * g - second)
        total += theta
        theta -= eta * one * first / (np.sqrt(second * two) + 1e-8)
    return total


def clipped(size, replications, setting, step):
    rng, (df, threshold), (theta, total) = generator(), setting, np.zeros((2, replications))
    for eta in step:
        total += theta
        theta -= eta * (theta - rng.standard_t(df, replications)).clip(-threshold, threshold)
    return total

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


def linear(size, replications, beta, step):
    rng, noise = generator(), np.empty((size + 1, replications))
    x, (theta, total) = noise[:size], np.zeros((2, size, replications))
    for eta in step:
        rng.standard_normal(out=noise)
        total += theta
        residual = np.einsum("kr,kr->r", x, theta) - beta @ x - noise[size]
        theta -= np.multiply(x, eta * residual, out=x)
    return total[0]

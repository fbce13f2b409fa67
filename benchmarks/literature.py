"""Five studies that the kernel was not designed for, each as a spec and as a NumPy loop.

A loop is given the generator, the replications and the steps, and yields theta before each update.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

import ruppert
from numpy_baselines import generator
from ruppert.spec.text import parse_yaml

STUDIES = {}


@dataclass(frozen=True)
class Study:
    spec: str
    loop: Callable

    def load(self, replications, steps):
        size = {"replications": replications, "horizons": [steps]}
        return ruppert.load(parse_yaml(self.spec), optimum="none", **size)

    def with_numpy(self, replications, steps):
        def run():
            iterates = self.loop(generator(), replications, range(1, steps + 1))
            total = next(iterates).copy()
            for theta in iterates:
                total += theta
            return total.reshape(-1, replications)[0] / steps

        return run


def study(spec):
    return lambda loop: STUDIES.setdefault(loop.__name__.replace("_", "-"), Study(spec, loop))


@study("""
parameters: {d: 10}
samples:
  x: normal(0, 1 / sqrt(linspace(1, d, d)))
start: ones(d) / sqrt(d)
step: 0.5 * t^-0.6
methods:
  oja:
    update:
      - moved = theta + step * (x @ theta) * x
      - theta = moved / norm(moved)
""")
def streaming_pca(rng, count, times):
    theta, x = np.full((10, count), 10**-0.5), np.empty((10, count))
    scales = np.arange(1.0, 11)[:, None] ** -0.5
    for t in times:
        yield theta
        np.multiply(rng.standard_normal(out=x), scales, out=x)
        theta += np.multiply(x, 0.5 * t**-0.6 * np.einsum("kr,kr->r", x, theta), out=x)
        theta *= 1 / np.sqrt(np.einsum("kr,kr->r", theta, theta))


@study("""
parameters:
  B: toeplitz(0.5^linspace(0, 7, 8))
samples:
  noise: normal(0, 1, size=[4, 8])
start: ones(8)
step: 0.3 * t^-0.6
methods:
  extragradient:
    state: {y: ones(8)}
    update:
      - x_half = theta - step * (B @ y + noise[0])
      - y_half = y + step * (theta @ B + noise[1])
      - theta -= step * (B @ y_half + noise[2])
      - y += step * (x_half @ B + noise[3])
""")
def bilinear_game(rng, count, times):
    matrix = 0.5 ** abs(np.subtract.outer(np.arange(8), np.arange(8)))
    (x, y), noise = np.ones((2, 8, count)), np.empty((4, 8, count))
    for t in times:
        yield x
        eta = 0.3 * t**-0.6
        rng.standard_normal(out=noise)
        x_half, y_half = x - eta * (matrix @ y + noise[0]), y + eta * (matrix.T @ x + noise[1])
        x -= eta * (matrix @ y_half + noise[2])
        y += eta * (matrix.T @ x_half + noise[3])


@study("""
samples:
  shortfall: exp(normal(0, 0.5))
start: 0
step: t^-0.6
methods:
  cvar:
    state: {var: 1}
    update:
      - theta -= step * (theta - var - maximum(shortfall - var, 0) / 0.05)
      - var -= 0.1 * step * (1 - (shortfall >= var) / 0.05)
""")
def value_at_risk(rng, count, times):
    theta, var = np.zeros(count), np.ones(count)
    for t in times:
        yield theta
        eta, excess = t**-0.6, np.exp(0.5 * rng.standard_normal(count)) - var
        theta -= eta * (theta - var - 20 * np.maximum(excess, 0))
        var -= np.where(excess >= 0, -1.9 * eta, 0.1 * eta)


@study("""
parameters: {d: 12}
samples:
  returns: uniform(0.5, linspace(1.6, 1.4, d))
loss: -log(returns @ theta)
start: ones(d) / d
step: t^-0.5
methods:
  mirror:
    update:
      - weights = theta * exp(-step * grad(theta))
      - theta = weights / sum(weights)
""")
def portfolio(rng, count, times):
    theta, returns = np.full((12, count), 1 / 12), np.empty((12, count))
    widths = np.linspace(1.1, 0.9, 12)[:, None]
    for t in times:
        yield theta
        np.multiply(rng.random(out=returns), widths, out=returns)
        returns += 0.5
        returns *= t**-0.5 / np.einsum("kr,kr->r", returns, theta)
        theta *= np.exp(returns, out=returns)
        theta *= 1 / theta.sum(0)


@study("""
parameters: {clients: 4, d: 5, period: 10}
samples:
  x: normal(0, 1, size=[clients, d])
  y: x @ ones(d) + normal(linspace(-1, 1, clients), 1)
start: zeros(d)
step: 0.1 * t^-0.55
methods:
  local_sgd:
    state:
      local: zeros([clients, d])
    update:
      - local -= step * (sum(x * local, axis=1) - y)[:, None] * x
      - theta = sum(local, axis=0) / clients
      - local = where(t == period * floor(t / period), theta, local)
""")
def federated(rng, count, times):
    local, x = np.zeros((2, 4, 5, count))
    theta, offsets = np.zeros((5, count)), np.linspace(-1, 1, 4)[:, None]
    for t in times:
        yield theta
        y = rng.standard_normal(out=x).sum(1) + offsets + rng.standard_normal((4, count))
        residual = np.einsum("ckr,ckr->cr", x, local) - y
        local -= np.multiply(x, 0.1 * t**-0.55 * residual[:, None], out=x)
        theta = local.mean(0)
        if t % 10 == 0:
            local[:] = theta

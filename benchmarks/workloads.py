"""The studies that are timed: each as a spec, and as the arrays that its baselines take."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

import ruppert
from ruppert.ir.precomputed import alias_tables


@dataclass(frozen=True)
class Workload:
    spec: str | dict | ruppert.Spec
    family: str
    """The name of its baseline in each engine."""
    size: int
    setting: Callable
    """From the steps t, the baseline's numbers."""
    step: Callable
    record: str = "average"
    """What its baselines give the first coordinate of."""

    def load(self, replications, steps):
        return ruppert.load(self.spec, replications=replications, horizons=[steps])


def gains(spec, schedules, mean=0):
    def setting(t):
        return np.append(mean, np.column_stack([schedule(t) for schedule in schedules]))

    return Workload(spec, "gains", len(schedules), setting, lambda t: 0.5 * t**-0.65)


def regression(family, d, scale, record="average", **changes):
    spec = {
        "parameters": {"d": d, "beta": "linspace(1 / d, 1, d)", "scale": scale},
        "samples": {"x": "normal(0, 1, size=d)", "y": "x @ beta + normal(0, 1)"},
        "loss": "0.5 * (x @ theta - y)^2",
        "start": "zeros(d)",
        "step": "scale * t^-0.51",
        "optimum": "beta",
    }
    return Workload(
        spec | changes,
        family,
        d,
        lambda t: np.linspace(1 / d, 1, d),
        lambda t: scale * t**-0.51,
        record,
    )


def linear(d, **changes):
    return regression("linear", d, 0.5 / d, **changes)


def temporal_difference():
    rng = np.random.default_rng(0)
    moves, reward, features = (
        rng.dirichlet(np.ones(10), 10),
        rng.normal(size=10),
        rng.random((10, 4)),
    )
    spec = {
        "parameters": {"P": moves, "reward": reward, "features": features},
        "samples": {"s": {"start": 0, "next": "categorical(P[s])"}, "x": "features[previous(s)]"},
        "gradient": "((x - 0.9 * features[s]) @ theta - reward[previous(s)]) * x",
        "start": "zeros(4)",
        "step": "0.5 * t^-0.6",
    }
    setting = np.concatenate([*alias_tables(moves).reshape(-1, 2).T, reward, *features.T])
    return Workload(spec, "td", 4, lambda t: setting, lambda t: 0.5 * t**-0.6)


def scalar(family, sample, loss, start, method, setting):
    spec = {"samples": {"x": sample}, "loss": loss, "start": start, "methods": {"m": method}}
    spec |= {"step": "0.5 * t^-0.6", "optimum": "none"}
    return Workload(spec, family, 1, setting, lambda t: 0.5 * t**-0.6)


def over_t(a):
    return lambda t: a / t


SCALING = {"use": "random_scaling", "joint": False}
WORKLOADS = {
    "pr-histograms": gains("pr-histograms", [np.ones_like, over_t(1)]),
    "gain-sweep": gains("gain-sweep", [over_t(a) for a in (0.6, 0.75, 1, 1.25, 1.5, 2, 3, 5, 8)]),
    "attainment": gains("attainment", [over_t(1), over_t(8), lambda t: t**-0.6]),
    "linear-5": linear(5),
    "linear-20": linear(20),
    "logistic-20": regression(
        "logistic",
        20,
        0.5,
        samples={"x": "normal(0, 1, size=d)", "y": "bernoulli(sigmoid(x @ beta))"},
        loss="softplus(x @ theta) - y * (x @ theta)",
    ),
    "quantile-5": regression(
        "quantile",
        5,
        0.5,
        "scaling_upper",
        loss="(y - x @ theta) * (0.5 - (y < x @ theta))",
        intervals={"scaling": SCALING},
    ),
    "td0": temporal_difference(),
    "adam": scalar(
        "adam",
        "normal(0, 1)",
        "0.5 * (theta - x)^2 + 1.5 * cos(2 * theta)",
        2,
        {"use": "adam"},
        lambda t: (1 / (1 - np.array([0.9, 0.999]) ** t[:, None])).ravel(),
    ),
    "clipped-t": scalar(
        "clipped",
        "student_t(2.5)",
        "0.5 * (theta - x)^2",
        0,
        {"use": "clipped_sgd", "threshold": 2},
        lambda t: np.array([2.5, 2]),
    ),
    "mean-3": gains(ruppert.load("pr-histograms", mean=3), [np.ones_like, over_t(1)], mean=3),
}
WITH_INTERVALS = regression(
    "linear_with_intervals",
    20,
    0.025,
    "scaling_upper",
    intervals={"scaling": SCALING, "batches": {"use": "batch_means", "size": "n^0.75"}},
)

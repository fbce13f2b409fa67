"""The studies that are timed: each as a spec, and as the arrays that its baselines take."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

import ruppert


@dataclass(frozen=True)
class Workload:
    spec: str | dict
    family: str
    """The name of its baseline in each engine."""
    size: int
    setting: Callable
    """From the steps t, the baseline's numbers."""
    step: Callable

    def load(self, replications, steps):
        return ruppert.load(self.spec, replications=replications, horizons=[steps])


def gains(spec, schedules, mean=0):
    def setting(t):
        return np.append(mean, np.column_stack([schedule(t) for schedule in schedules]))

    return Workload(spec, "gains", len(schedules), setting, lambda t: 0.5 * t**-0.65)


def regression(family, d, scale, **changes):
    spec = {
        "parameters": {"d": d, "beta": "linspace(1 / d, 1, d)", "scale": scale},
        "samples": {"x": "normal(0, 1, size=d)", "y": "x @ beta + normal(0, 1)"},
        "loss": "0.5 * (x @ theta - y)^2",
        "start": "zeros(d)",
        "step": "scale * t^-0.51",
        "optimum": "beta",
    }
    return Workload(
        spec | changes, family, d, lambda t: np.linspace(1 / d, 1, d), lambda t: scale * t**-0.51
    )


def linear(d, **changes):
    return regression("linear", d, 0.5 / d, **changes)


def over_t(a):
    return lambda t: a / t


WORKLOADS = {
    "pr-histograms": gains("pr-histograms", [np.ones_like, over_t(1)]),
    "gain-sweep": gains("gain-sweep", [over_t(a) for a in (0.6, 0.75, 1, 1.25, 1.5, 2, 3, 5, 8)]),
    "attainment": gains("attainment", [over_t(1), over_t(8), lambda t: t**-0.6]),
    "linear-5": linear(5),
    "linear-20": linear(20),
}

"""Whole studies that combine features at random, against a plain NumPy loop on the same samples."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st
from scipy import stats

from support import run

REPLICATIONS, START, OPTIMUM = 3, np.array([1.0, -2.0]), np.array([0.25, -0.5])
SAMPLES = OPTIMUM + np.random.default_rng(0).normal(size=(REPLICATIONS, 40, 2))

# Each table maps the spec's text to the same thing in Python. {c} is the parameter, {x} the
# sample, and {v} the state of the method that has its own update.
BURN_INS = {
    "0": lambda T: 0,
    "3": lambda T: 3,
    "T / 2": lambda T: T // 2,
    "T - 7": lambda T: T - 7,
    "sqrt(T)": math.isqrt,
}
STEPS = {
    "0.2 * {c}": lambda c, t, T: 0.2 * c,
    "0.5 * t^-{c}": lambda c, t, T: 0.5 * t**-c,
    "{c} / sqrt(T)": lambda c, t, T: c / T**0.5,
    "0.3 * {c} * (1 - t / (T + 1))": lambda c, t, T: 0.3 * c * (1 - t / (T + 1)),
}
MOMENTA = {
    "0.5": lambda t, T: 0.5,
    "t / (t + 9)": lambda t, T: t / (t + 9),
    "0.8 * (t < T / 2)": lambda t, T: 0.8 * (t < T / 2),
}
RECORDS = {
    "theta - {c} * {x}": lambda p: p.last - p.c * p.x[-1],
    "average(theta)^2": lambda p: p.theta.mean(0) ** 2,
    "average(theta * {x})": lambda p: (p.theta * p.x).mean(0),
    "n + 1 / T": lambda p: p.n + 1 / p.T,
    "sqrt(n) * (average(theta) - optimum)": lambda p: p.n**0.5 * (p.theta.mean(0) - OPTIMUM),
    "average(theta^2 * t / T)": lambda p: (p.theta**2 * p.t[:, None, None] / p.T).mean(0),
}
INTERVALS = {
    "scaling": {"use": "random_scaling"},
    "equal": {"use": "batch_means", "size": "sqrt(n)"},
    "growing": {"use": "batch_means", "starts": "k^2"},
}
AWKWARD_NAMES = ["sum_1", "sum_2", "mean_1", "first", "velocity", "lambda", "gamma", "count"]
AWKWARD_METHODS = ["m", "m.twin", "m.theta", "m.sum_1", "1.5"]


class Names(NamedTuple):
    c: str = "rate"
    x: str = "noise"
    v: str = "memory"
    record: str = "outcome"
    methods: tuple[str, ...] = ("plain", "own", "built_in")


@dataclass(frozen=True)
class Study:
    names: Names
    burn_in: str
    average: str
    step: str
    momentum: str
    built_in: str
    records: list[str]
    intervals: list[str]
    values: list[float]
    """Of the parameter, which is swept if there are several."""
    horizons: list[int]

    @property
    def record_names(self):
        return [self.names.record, *(f"extra_{k}" for k in range(1, len(self.records)))]

    def spec(self):
        def named(text):
            return text.format(**self.names._asdict())

        update = [f"{{v}} = {self.momentum} * {{v}} + grad(theta)", "theta -= step * {v}"]
        own = {"state": {self.names.v: 0}, "update": [named(line) for line in update]}
        return {
            "parameters": {self.names.c: self.values[0]} if len(self.values) == 1 else {},
            "sweep": {self.names.c: self.values} if len(self.values) > 1 else {},
            "samples": {self.names.x: SAMPLES},
            "gradient": named("theta - {x}"),
            "start": START.tolist(),
            "optimum": OPTIMUM.tolist(),
            "step": named(self.step),
            "burn_in": self.burn_in,
            "average": self.average,
            "methods": dict(
                zip(self.names.methods, [{}, own, {"use": self.built_in}], strict=True)
            ),
            "record": dict(zip(self.record_names, map(named, self.records), strict=True)),
            "intervals": {name: INTERVALS[name] for name in self.intervals},
            "replications": REPLICATIONS,
            "horizons": self.horizons,
        }


def some(options, least, most):
    return st.lists(st.sampled_from(list(options)), min_size=least, max_size=most, unique=True)


STUDIES = st.builds(
    Study,
    names=st.builds(
        lambda names, methods: Names(*names, tuple(methods)),
        some(AWKWARD_NAMES, 4, 4),
        some(AWKWARD_METHODS, 3, 3),
    ),
    burn_in=st.sampled_from(list(BURN_INS)),
    average=st.sampled_from(["pre", "post"]),
    step=st.sampled_from(list(STEPS)),
    momentum=st.sampled_from(list(MOMENTA)),
    built_in=st.sampled_from(["heavy_ball", "adam"]),
    records=some(RECORDS, 1, 3),
    intervals=some(INTERVALS, 0, 2),
    values=some([0.6, 0.75, 1.0], 1, 2).map(sorted),
    horizons=some(range(12, 41), 1, 2).map(sorted),
)
EVERYTHING = Study(
    names=Names("first", "lambda", "sum_1", "mean_1", ("m", "m.twin", "m.sum_1")),
    burn_in="T / 2",
    average="post",
    step="{c} / sqrt(T)",
    momentum="0.8 * (t < T / 2)",
    built_in="adam",
    records=list(RECORDS),
    intervals=list(INTERVALS),
    values=[0.6, 1.0],
    horizons=[17, 40],
)


class Path(NamedTuple):
    """One cell at one horizon. `t`, `theta` and `x` cover the steps that the average keeps."""

    c: float
    T: int
    n: int
    t: np.ndarray
    theta: np.ndarray
    x: np.ndarray
    last: np.ndarray


def numpy_path(study, kind, c, T):
    theta, first, second = np.tile(START, (REPLICATIONS, 1)), 0, 0
    iterates, samples = [theta], SAMPLES.swapaxes(0, 1)
    for t in range(1, T + 1):
        gradient = theta - samples[t - 1]
        if kind == "adam":
            first, second = 0.9 * first + 0.1 * gradient, 0.999 * second + 0.001 * gradient**2
            direction = first / (1 - 0.9**t) / (np.sqrt(second / (1 - 0.999**t)) + 1e-8)
        else:
            momentum = {"plain": 0, "heavy_ball": 0.9, "own": MOMENTA[study.momentum](t, T)}[kind]
            direction = first = momentum * first + gradient
        theta = theta - STEPS[study.step](c, t, T) * direction
        iterates.append(theta)
    b = BURN_INS[study.burn_in](T)
    kept = np.array(iterates[1:] if study.average == "post" else iterates)[b:T]
    return Path(c, T, T - b, np.arange(b + 1, T + 1), kept, samples[b:T], theta)


def assert_interval(draws, name, path):
    centred, n = path.theta - path.theta.mean(0), path.n
    if name == "scaling":
        variance = (centred.cumsum(0) ** 2).sum(0) / n**2
        critical, tolerance = 6.747, 1e-4  # The published value has four digits.
    else:
        root = math.isqrt(n)
        cuts = range(root, n, root) if name == "equal" else [k * k - 1 for k in range(2, root + 1)]
        variance = sum(batch.sum(0) ** 2 for batch in np.split(centred, list(cuts))) / n
        critical, tolerance = stats.norm.ppf(0.975), 1e-8
    lower, upper = draws[f"{name}_lower"].values, draws[f"{name}_upper"].values
    reach = critical * np.sqrt(variance / n)
    np.testing.assert_allclose((upper - lower) / 2, reach, rtol=tolerance, err_msg=name)
    np.testing.assert_allclose((upper + lower) / 2, path.theta.mean(0), atol=1e-12, err_msg=name)


def assert_cell(draws, study, path):
    expected = {
        "last": path.last,
        "average": path.theta.mean(0),
        "scaled_average": path.n**0.5 * (path.theta.mean(0) - OPTIMUM),
        "diverged": 0,
    }
    for name, text in zip(study.record_names, study.records, strict=True):
        expected[name] = RECORDS[text](path)
    for name, values in expected.items():
        found = draws[name].values.astype(float)
        np.testing.assert_allclose(found, values, rtol=1e-12, atol=1e-12, err_msg=name)
    for name in study.intervals:
        assert_interval(draws, name, path)


# Each example compiles a kernel, so shrinking a failure would take many minutes.
@settings(max_examples=6, phases=[Phase.explicit, Phase.generate])
@given(STUDIES)
@example(EVERYTHING)
def test_a_study_is_the_numpy_loop_whatever_its_names(study):
    draws = run(study.spec()).draws.load()
    for method, kind in zip(study.names.methods, ["plain", "own", study.built_in], strict=True):
        for c in study.values:
            point = {study.names.c: c} if len(study.values) > 1 else {}
            for T in study.horizons:
                cell = draws.sel({"method": method, "horizon": T} | point)
                assert_cell(cell, study, numpy_path(study, kind, c, T))

    renamed = run(replace(study, names=Names()).spec()).draws
    renamed = renamed.rename({Names().record: study.names.record})
    assert set(renamed.data_vars) == set(draws.data_vars)
    for name, variable in draws.data_vars.items():
        assert variable.values.tobytes() == renamed[name].values.tobytes(), name

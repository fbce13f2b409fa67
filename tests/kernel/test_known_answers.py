"""Kernel version 1, pinned. Results depend on these bits: a change needs a new version."""

import hashlib

import numpy as np
import pytest

from ruppert.ir.elementwise import ELEMENTWISE
from ruppert_workers.compiler.numerics.operations import TRANSCENDENTAL
from ruppert_workers.compiler.numerics.ufuncs import PORTABLE
from ruppert_workers.compiler.version import KERNEL_VERSION
from support import regression_spec, scalar_spec, simulate

FUNCTIONS = {
    "exp": "35c48ea165cbc670",
    "expm1": "a2f91555d2ffe769",
    "log": "402ba1b0cfed6125",
    "log1p": "c21c94a67c42ba23",
    "power": "3b9f082df4ce77ed",
    "tanh": "80d8c5b252f1c988",
    "cosh": "6dc7de80e70a5494",
    "sinh": "f8325e1141ce8c33",
    "sigmoid": "97cd9f8318b89ad0",
    "softplus": "50e00922e51d437f",
    "sin": "113f9dc685967b4e",
    "cos": "8c352d24fc8eea43",
}
DISTRIBUTIONS = {
    "normal(1, 2)": "4bf088ee6bf24173",
    "uniform(-1, 3)": "d7736c21ba79d307",
    "exponential(2)": "a29c3c90496f5d48",
    "laplace(1, 3)": "ebbee47328850a97",
    "student_t(2.5)": "75f136abd09b00d1",
    "pareto(2.5)": "07455cc9c41e325d",
    "lognormal(1, 0.5)": "06d29ddefd461571",
    "bernoulli(0.3)": "ded1cc3aa12d1eca",
    "rademacher(size=3)": "a85792e52ed812a8",
    "categorical([0.2, 0.5, 0.3])": "6ee603c2b13a9839",
    "multivariate_normal([0, 1], [[4, 2], [2, 2]])": "0aa9552bc336d04e",
}
STUDIES = {"scalar": "6b8478b4906bfff9", "vector": "72b30de61cef62b4"}


def fingerprint(values):
    plain = np.where(np.isnan(values), np.nan, values)
    return hashlib.sha256(plain.astype("<f8").tobytes()).hexdigest()[:16]


def of_function(name):
    steps = np.arange(-3000, 3001)
    x = np.concatenate([steps / 97, np.ldexp(steps / 1021, steps // 3)])
    return fingerprint(PORTABLE[ELEMENTWISE[name]](*[x, x[::-1] / 7][: 1 + (name == "power")]))


def of_distribution(call):
    spec = scalar_spec(samples={"x": call}, loss=None, optimum="none", horizons=list(range(1, 400)))
    return fingerprint(
        simulate(spec | {"methods": {"m": {"update": "theta = sum(x)"}}})["m", "last"]
    )


def of_study(name):
    scalar, vector = scalar_spec(optimum=0), regression_spec(optimum="beta")
    spec = {"scalar": scalar, "vector": vector | {"methods": {"m": {"use": "adam"}}}}[name]
    return fingerprint(np.concatenate([values.ravel() for values in simulate(spec).values()]))


def test_these_are_the_answers_for_this_version():
    assert KERNEL_VERSION == 1
    assert FUNCTIONS.keys() == {op.kind for op in TRANSCENDENTAL}


@pytest.mark.parametrize(
    ("compute", "answers"),
    [(of_function, FUNCTIONS), (of_distribution, DISTRIBUTIONS), (of_study, STUDIES)],
)
def test_no_bit_has_changed(compute, answers):
    assert {name: compute(name) for name in answers} == answers

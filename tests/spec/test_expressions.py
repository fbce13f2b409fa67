"""The language means what NumPy means, and its derivatives are right."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import toeplitz

from ruppert import SpecError
from ruppert.frontend.scope import Context, Scope
from ruppert.ir import derivative
from ruppert.ir.evaluate import Evaluator
from ruppert.ir.leaves import Parameter, variable
from ruppert.ir.node import make
from ruppert.ir.precomputed import Count

RNG = np.random.default_rng(0)
v, w, A, B = (
    RNG.normal(size=3),
    RNG.normal(size=3),
    RNG.normal(size=(3, 3)),
    RNG.normal(size=(2, 3, 4)),
)
VALUES = {"v": v, "w": w, "A": A, "B": B, "lambda": 2.0, "E": 3.0, "I": 4.0, "gamma": 5.0}
LEAVES = {name: make(Parameter(name, np.shape(x), False)) for name, x in VALUES.items()}
GIVEN = {LEAVES[name]: np.array([x]) for name, x in VALUES.items()}


def graph(text, **names):
    return Scope(Context(lambda node: float(Evaluator(GIVEN).single(node))), LEAVES | names).read(
        "f", text
    )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("-2^2", -4),
        ("2^-1 * 4", 2),
        ("2^3^2", 512),
        ("2 ** 3 + 1", 9),
        ("8 / 4 / 2 - 1 - 1", -1),
        ("1 + 1 < 3", 1),
        ("50_000 + 1e3 + .5", 51000.5),
        ("3 \N{MINUS SIGN} 2 \N{MULTIPLICATION SIGN} 2", -1),
        ("lambda * E * I * I + gamma", 101),
        ("v @ A @ w", v @ A @ w),
        ("A @ transpose(A)", A @ A.T),
        ("outer(v, w[1:])", np.outer(v, w[1:])),
        ("A[-1, ::2]", A[-1, ::2]),
        ("A[:, 1] * v[::-1]", A[:, 1] * v[::-1]),
        ("B[1, [2, 0]]", B[1, [2, 0]]),
        ("B[:, [2, 0], 1]", B[:, [2, 0], 1]),
        ("v[:, None] - w", v[:, None] - w),
        ("sum(B, axis=1)", B.sum(1)),
        ("max(A, 0) + max(B)", A.max(0) + B.max()),
        ("argmax(B)", B.argmax()),
        ("argmax(A, axis=0)", A.argmax(0)),
        ("norm(A) + norm(A, axis=1)", np.linalg.norm(A) + np.linalg.norm(A, axis=1)),
        ("solve(A, v)", np.linalg.solve(A, v)),
        ("toeplitz(v) + eye(3)", toeplitz(v) + np.eye(3)),
        ("linspace(1, 2, 5)", np.linspace(1, 2, 5)),
        ("ones((2, 3)) + zeros(3)", np.ones((2, 3))),
        ("[v, 2 * w]", [v, 2 * w]),
        ("where(v > 0, clip(w, -0.1, 0.1), v^3)", np.where(v > 0, w.clip(-0.1, 0.1), v**3)),
    ],
)
def test_meaning(text, expected):
    value = Evaluator(GIVEN).single(graph(text))
    assert value.shape == np.shape(expected)
    np.testing.assert_allclose(value, expected, rtol=1e-12)


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("1e6^0.5", 1000),
        ("1e6^(1/3)", 100),
        ("0.29 * 100", 29),
        ("floor(0.1 * 30)", 3),
        ("7 / 2", 3),
    ],
)
def test_counts_are_exact(text, count):
    assert Evaluator({}).single(make(Count(), graph(text))) == count


@pytest.mark.parametrize(
    "loss",
    [
        "0.5 * (v @ theta - 1)^2",
        "log(1 + exp(-(v @ theta))) + softplus(theta[0])",
        "-log(sigmoid(v @ theta)) - log(1 - sigmoid(w @ theta))",
        "(v @ theta) * (0.3 - (v @ theta < 0))",
        "sum(where(abs(theta) < 0.5, theta^2, abs(theta) - 0.25))",
        "log(sum(exp(A @ theta))) + log(exp(theta[0]) + 2 * exp(-theta[1]))",
        "norm(A @ theta - v) + norm(theta)^2 + max(theta) + sum(maximum(theta, w))",
        "sum((theta[1:] - theta[:-1]^2)^2) + sum(theta[[0, 0, 2]]^3)",
        "v @ solve(outer(theta, theta) + eye(3), theta)",
        "sum(sin(theta) * cos(theta) / cosh(theta) + sinh(theta) * tanh(theta))",
        "sum((2 + theta^2)^lambda + 2^theta + log1p(theta^2) + sqrt(1 + theta^2))",
        "sum([theta[0] * theta[1], theta[2]]^2) + sum(theta[:, None] * A)",
    ],
)
def test_gradient_matches_differences(loss):
    theta = variable("theta", (3,))
    node, at = graph(loss, theta=theta), np.array([0.3, -0.8, 1.1])
    values = Evaluator(GIVEN | {theta: at + 1e-6 * np.vstack([np.eye(3), -np.eye(3)])})(node)
    found = Evaluator(GIVEN | {theta: at[None]}).single(derivative.gradient(node, theta))
    np.testing.assert_allclose(found, (values[:3] - values[3:]) / 2e-6, rtol=1e-6, atol=1e-8)


def test_log_cosh_differentiates_to_tanh_itself():
    theta = variable("theta")
    found = derivative.gradient(graph("log(cosh(theta))", theta=theta), theta)
    assert found is graph("tanh(theta)", theta=theta)


@pytest.mark.parametrize(
    ("loss", "at", "slope"),
    [
        ("log(2 * cosh(theta))", 1000, 1),
        ("log(cosh(theta)^2)", -1000, -2),
        ("log(1 + exp(theta))", 1000, 1),
        ("log1p(exp(-theta))", -1000, -1),
        ("log(exp(theta) + exp(-theta))", 1000, 1),
        ("-log(sigmoid(theta))", -1000, -1),
        ("abs(theta)", 0, 0),
        ("norm(theta * v)^2", 0, 0),
    ],
)
def test_gradient_where_the_loss_overflows_or_kinks(loss, at, slope):
    theta = variable("theta")
    node = derivative.gradient(graph(loss, theta=theta), theta)
    assert Evaluator(GIVEN | {theta: np.array([at], dtype=float)}).single(node) == slope


PIECES = [
    *"vwAB12()[]+-*/^@,:<=. ",
    "sum(",
    "eye(",
    "axis=",
    "None",
    "1e999",
    "normal(",
    "'",
    "_",
    "solve(",
]


@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_any_text_is_a_graph_or_a_placed_error(text):
    try:
        node = graph(text)
    except SpecError as error:
        assert error.field == "f"
        assert 0 <= error.place.start <= len(text)
    else:
        assert node.is_constant

"""Gradients of random losses, against differences of NumPy's values and at the losses' kinks."""

import itertools

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy import special

from support import simulate


def solve_or_nan(matrix, vector):
    try:
        return np.linalg.solve(matrix, vector)
    except np.linalg.LinAlgError:
        return np.full(3, np.nan)


A = np.array([[2, 0.5, 0], [0.5, 1, -0.3], [0, -0.3, 1.5]])
NUMPY = {
    name: getattr(np, name)
    for name in [
        *("exp", "log", "log1p", "sqrt", "abs", "sin", "cos", "tanh", "cosh", "sinh"),
        *("minimum", "maximum", "clip", "where", "sum", "max", "outer", "eye"),
    ]
} | {
    "sigmoid": special.expit,
    "softplus": lambda u: np.logaddexp(0, u),
    "norm": np.linalg.norm,
    "solve": solve_or_nan,
    "A": A,
}

# Each form is both Python and a spec's expression. It makes a vector of three from two others,
# and its value is finite everywhere.
SMOOTH = [
    "{u} + {v}",
    "{u} * {v}",
    "{u} / (1 + {v}**2)",
    "sin({u}) - cos({v})",
    "exp(tanh({u}))",
    "sinh(sigmoid({u}))",
    "softplus({u})",
    "log(cosh(3 * sin({u})))",
    "log1p({u}**2)",
    "sqrt(1 + {u}**2)",
    "(2 + sin({u}))**tanh({v})",
    "log(sum(exp(2 * sin({u})))) * {v}",
    "A @ {u}",
    "{u}[0] * {v} + {u}[-1]",
    "sum({u}[1:]) * {v}",
    "solve(A, {u})",
    "solve(3 * eye(3) + outer(tanh({u}), A[1]), {v})",
]
KINKED = [
    "abs({u})",
    "abs({u})**1.5",
    "maximum({u}, {v})",
    "minimum({u}, 0)",
    "clip({u}, -1, 0.5)",
    "max({u}) * {v}",
    "max(outer({u}, {v}), axis=0)",
    "where({u} > 0.3, {v}, 2 * {u})",
]
ROOTS_OF_ZERO = [
    "norm({u}) + {v}",
    "norm({u})**1.5 * {v}",
    "norm(A * {u}, axis=1)",
    "sqrt({u} @ A @ {u}) - {v}",
    "sum(abs({u})**3)**(1 / 3) + {v}",
    "sqrt(abs({u}))",
    "sqrt(maximum({u}, 0))",
]
UNDEFINED_WHERE_NOT_TAKEN = [
    "where({u} > 0.3, sqrt({u}), {v})",
    "where({u} < 0.3, {v}, log({u}))",
    "where(abs({u}) > 0.3, {v} / {u}, {v})",
    "minimum(exp(1000 + {u}**2), {v})",
    "maximum(log(abs({u})), -1)",
    "[log({u}), {v}][1]",
    "where(abs({u}[0]) > 0.3, solve({u}[0] * A, {v}), {u})",
]
FORMS = SMOOTH + KINKED + ROOTS_OF_ZERO + UNDEFINED_WHERE_NOT_TAKEN
LEAVES = ["theta", "(theta - 1)", "(0.5 - A[0] * theta)", "(theta - theta[1])"]


@st.composite
def vectors(draw, depth):
    if depth == 0:
        return draw(st.sampled_from(LEAVES))
    form = draw(st.sampled_from(FORMS))
    u, v = (draw(vectors(draw(st.integers(0, depth - 1)))) for _ in "uv")
    return f"({form.format(u=u, v=v)})"


LOSSES = st.builds("A[1] @ {} + sum({})".format, vectors(3), vectors(2))
ANYWHERE = np.random.default_rng(0).normal(size=(8, 3))
KINKS = np.array([*itertools.product([-1, 0, 1], repeat=3), [0.5, 0.5, 0.5], [0.25, 1, 0]])


def numpy_values(loss, points):
    code = compile(loss, "loss", "eval")
    with np.errstate(all="ignore"):
        return np.array([eval(code, NUMPY | {"theta": point}) for point in points])


def gradients(loss, points):
    spec = {
        "parameters": {"A": A.tolist()},
        "samples": {"point": points[:, None]},
        "loss": loss,
        "start": "zeros(3)",
        "optimum": "none",
        "methods": {"m": {"update": "theta = grad(point)"}},
        "replications": len(points),
        "horizons": [1],
    }
    return simulate(spec)["m", "last"][0]


def central_differences(loss, points, h):
    rises = [
        numpy_values(loss, points + shift) - numpy_values(loss, points - shift)
        for shift in h * np.eye(3)
    ]
    return np.transpose(rises) / (2 * h)


def check(loss):
    """Gives the number of points at which differences could be compared."""
    found = gradients(loss, np.concatenate([ANYWHERE, KINKS]))
    anywhere, at_kinks = np.split(found, [len(ANYWHERE)])

    # Differences of two widths disagree near a kink, where neither can be trusted.
    narrow, wide = (central_differences(loss, ANYWHERE, h) for h in (1e-5, 1e-4))
    is_smooth = np.isclose(narrow, wide, rtol=1e-5, atol=1e-7).all(axis=1)
    np.testing.assert_allclose(anywhere[is_smooth], narrow[is_smooth], rtol=1e-6, atol=1e-6)

    assert np.isfinite(numpy_values(loss, KINKS)).all()
    assert np.isfinite(at_kinks).all(), KINKS[~np.isfinite(at_kinks).all(axis=1)]
    return is_smooth.sum()


@settings(max_examples=25)
@given(LOSSES)
def test_a_gradient_matches_differences_and_is_finite_at_kinks(loss):
    assume(check(loss) >= len(ANYWHERE) / 2)


@pytest.mark.parametrize(
    "forms",
    [SMOOTH, KINKED, ROOTS_OF_ZERO, UNDEFINED_WHERE_NOT_TAKEN],
    ids=["smooth", "kinked", "roots of zero", "undefined where not taken"],
)
def test_every_form_once(forms):
    terms = [form.format(u="theta", v="(theta - theta[1])") for form in forms]
    assert check(" + ".join(f"A[1] @ ({term})" for term in terms)) >= len(ANYWHERE) / 2

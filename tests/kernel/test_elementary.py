"""The kernel's elementary functions, against mpmath and against NumPy's special values."""

import itertools

import mpmath
import numpy as np
import pytest

from ruppert.ir import elementwise
from ruppert_workers.compiler.numerics import ufuncs
from support import simulate

ELEMENTWISE = {kind: op.numpy for kind, op in elementwise.ELEMENTWISE.items()}
PORTABLE = {op.kind: function for op, function in ufuncs.PORTABLE.items()}
EXACT = {
    **{name: getattr(mpmath, name, None) for name in PORTABLE},
    "softplus": lambda x: mpmath.log1p(mpmath.exp(x)),
}
UNARY = sorted(set(PORTABLE) - {"power"})
SPECIAL = [
    0.0,
    -0.0,
    np.inf,
    -np.inf,
    np.nan,
    1,
    -1,
    0.5,
    -0.5,
    2,
    -2,
    3,
    -3,
    1e308,
    -1e308,
    5e-324,
]


def arguments(name, count=1500):
    rng = np.random.default_rng(0)
    every_size = np.ldexp(rng.uniform(1, 2, count), rng.integers(-1074, 1024, count))
    edges = np.outer(
        [0.25, 0.3466, 0.7071, 1, 1.4142, 20, 40, 709.78, 710.47, 745], 1 + rng.normal(0, 1e-3, 60)
    )
    x = np.concatenate(
        [every_size, edges.ravel(), *(rng.uniform(0, top, count) for top in (1, 4, 50, 760))]
    )
    if name in ("sin", "cos"):
        near_zeros = np.pi / 2 * rng.integers(1, 2 ** rng.integers(1, 50, count))
        x = np.concatenate([x, near_zeros, [np.ldexp(6381956970095103.0, 797)]])
    elif not name.startswith("log"):
        x = x[x < 1e4]
    x = np.concatenate([x, 1 + x[x < 1e-3], -x])
    return x[x > {"log": 0, "log1p": -1}.get(name, -np.inf)]


def worst_ulp(found, exact):
    worst = 0
    for value, true in zip(found, exact, strict=True):
        if abs(true) > np.finfo(float).max:
            assert value == np.inf * mpmath.sign(true)
        else:
            worst = max(worst, abs(mpmath.mpf(value) - true) / np.spacing(abs(float(true))))
    return worst


@pytest.mark.parametrize("name", UNARY)
def test_within_four_ulp(name):
    x = arguments(name)
    with mpmath.workprec(120):
        assert worst_ulp(PORTABLE[name](x), [EXACT[name](mpmath.mpf(v)) for v in x]) <= 4


def test_power_within_four_ulp():
    rng, x = np.random.default_rng(1), arguments("log")
    x = x[x != 1]
    y = np.where(
        rng.random(len(x)) < 0.5,
        rng.uniform(-750, 720, len(x)) / np.log(x),
        rng.normal(size=len(x)),
    )
    with mpmath.workprec(160):
        exact = [mpmath.mpf(a) ** mpmath.mpf(b) for a, b in zip(x, y, strict=True)]
        assert worst_ulp(PORTABLE["power"](x, y), exact) <= 4


@pytest.mark.parametrize("name", sorted(PORTABLE))
def test_special_values_are_numpys(name):
    operands = np.array(list(itertools.product(SPECIAL, repeat=1 + (name == "power")))).T
    with np.errstate(all="ignore"):
        expected = ELEMENTWISE[name](*operands)
    found = PORTABLE[name](*operands)
    np.testing.assert_allclose(found, expected, rtol=1e-15, atol=5e-324 * (name != "log1p"))
    zeros = (expected == 0) & (found == 0)
    np.testing.assert_array_equal(np.signbit(found[zeros]), np.signbit(expected[zeros]))


@pytest.mark.parametrize("name", sorted(set(UNARY) - {"expm1"}))
def test_a_lane_is_not_affected_by_its_neighbours(name):
    x = np.random.default_rng(2).permutation(arguments(name, 100))
    spec = {
        "samples": {"x": x[:, None]},
        "methods": {"m": {"update": [f"theta = {name}(x)"]}},
        "start": 0,
        "optimum": "none",
        "replications": len(x),
        "horizons": 1,
    }
    np.testing.assert_array_equal(simulate(spec)["m", "last"][0], PORTABLE[name](x))

"""Every primitive and every distribution has all its rules, and the rules agree with each other."""

import dataclasses
import inspect
import itertools
import math
import re

import numpy as np
import pytest
from scipy import integrate, stats

from ruppert.frontend.functions import FUNCTIONS
from ruppert.frontend.printing import Printer
from ruppert.ir import derivative
from ruppert.ir import elementwise as ew
from ruppert.ir.distributions import DISTRIBUTIONS
from ruppert.ir.draws import LAWS, Call, ContinuousLaw, Draw, FiniteLaw
from ruppert.ir.evaluate import Evaluator
from ruppert.ir.leaves import Counter, Leaf, variable
from ruppert.ir.node import Dialect, Lifetime, Role, Smoothness, make
from ruppert.ir.primitives import ELEMENTWISE, WITH_ATTRIBUTES
from ruppert_workers.compiler.cpu.emitter import RULES
from ruppert_workers.compiler.cpu.kernel import LEAF_RULES
from ruppert_workers.compiler.numerics.operations import OPERATIONS
from support import ROOT, scalar_spec, simulate

# For each law, the call that draws it as it is, and its parameter there.
STANDARD = {
    "normal": ("normal()", None),
    "uniform": ("uniform()", None),
    "exponential": ("exponential()", None),
    "laplace": ("laplace()", None),
    "student_t": ("student_t(9)", 9),
    "pareto": ("pareto(9)", 9),
    "lognormal": ("lognormal(0, 0.7)", 0.7),
    "bernoulli": ("bernoulli(0.3)", 0.3),
    "categorical": ("categorical([0.2, 0.5, 0.3])", [0.2, 0.5, 0.3]),
}


def missing_rules():
    missing = []
    for kind, op in ELEMENTWISE.items():
        if len(op.linearity) != len(op.derivatives):
            missing.append(f"{kind}: a role and a derivative for each operand")
        if op.smoothness is Smoothness.KINK and op.boundary is None:
            missing.append(f"{kind}: the place of its kink")
        if (Dialect.KERNEL in op.dialects) != (op in OPERATIONS):
            missing.append(f"{kind}: its code")
    with_code = {*RULES, *LEAF_RULES, Counter}  # A loop binds its own counter.
    for kind, cls in WITH_ATTRIBUTES.items():
        missing += [f"{kind}: {rule}" for rule in sorted(cls.__abstractmethods__)]
        missing += [f"{kind}: {n}" for n in ("dialects", "smoothness") if not hasattr(cls, n)]
        if not dataclasses.is_dataclass(cls):
            missing.append(f"{kind}: typed attributes")
        if (Dialect.KERNEL in getattr(cls, "dialects", Dialect.NONE)) != (cls in with_code):
            missing.append(f"{kind}: its code")
    for name, law in LAWS.items():
        if not isinstance(law, ContinuousLaw | FiniteLaw):
            missing.append(f"{name}: moments or probabilities")
        if name not in DISTRIBUTIONS or name not in STANDARD:
            missing.append(f"{name}: a call")
    return missing


def test_no_rule_is_missing():
    assert missing_rules() == []


def test_a_missing_rule_is_found(monkeypatch):
    class Unfinished(Leaf):
        kind, dialects = "unfinished", Dialect.ALL

    monkeypatch.delitem(OPERATIONS, ew.TANH)
    monkeypatch.setitem(WITH_ATTRIBUTES, "unfinished", Unfinished)
    monkeypatch.delitem(DISTRIBUTIONS, "laplace")
    assert missing_rules() == [
        "tanh: its code",
        "unfinished: label",
        "unfinished: typed attributes",
        "unfinished: its code",
        "laplace: a call",
    ]


@pytest.mark.parametrize("left_out", sorted(ContinuousLaw.__abstractmethods__))
def test_a_law_without_one_of_its_rules_cannot_be_made(left_out):
    rules = {name: lambda *_: 0 for name in ContinuousLaw.__abstractmethods__ - {left_out}}
    with pytest.raises(TypeError, match=left_out):
        type("Unfinished", (ContinuousLaw,), {"name": "unfinished", **rules})()
    assert "unfinished" not in LAWS


def test_the_manual_lists_every_function_and_distribution():
    words = set(re.findall(r"\w+", (ROOT / "docs/spec.md").read_text()))
    assert {*FUNCTIONS, *DISTRIBUTIONS} <= words


def applied(op):
    """The primitive on variables, and a function that evaluates a node at their values."""
    operands = [variable(f"x{k}") for k in range(len(op.derivatives))]

    def at(node, values):
        return Evaluator(dict(zip(operands, np.array(values, dtype=float), strict=True)))(node)

    return make(op, *operands), at


POINTS = np.random.default_rng(0).uniform(0.1, 0.9, size=(3, 50))
EACH = pytest.mark.parametrize("op", ELEMENTWISE.values(), ids=list(ELEMENTWISE))


@EACH
def test_derivatives_match_differences(op):
    node, at = applied(op)
    points = POINTS[: len(node.args)]
    for operand, nudge in zip(node.args, 1e-6 * np.eye(len(points))[..., None], strict=True):
        expected = (at(node, points + nudge) - at(node, points - nudge)) / 2e-6
        found = at(derivative.gradient(node, operand), points)
        np.testing.assert_allclose(
            found + 0 * expected, expected * (op is not ew.FROZEN), atol=1e-7
        )


@EACH
def test_a_linear_role_is_linear(op):
    node, at = applied(op)
    points = POINTS[: len(node.args)]
    for k, role in enumerate(op.linearity):
        nudge = np.eye(len(points))[k, :, None]
        low, middle, high = (at(node, points + share * nudge) for share in (0, 1, 2))
        if role is not Role.NONLINEAR:
            np.testing.assert_allclose(high - middle, middle - low, atol=1e-12)
        if role is Role.UNUSED:
            np.testing.assert_array_equal(high, low)


@EACH
def test_smoothness_and_finiteness_are_as_declared(op):
    node, at = applied(op)
    grid = np.array(list(itertools.product([-800, -1, 0, 0.5, 800], repeat=len(node.args)))).T
    assert np.isfinite(at(node, grid)).all() == op.is_finite
    if op.is_finite and len(node.args) < 3:
        line = np.linspace(-2, 2, 40_001)
        values = at(node, [line, np.full_like(line, line[25_000])][: len(node.args)])
        has_jump, has_kink = (
            abs(np.diff(values, n)).max() > size for n, size in [(1, 0.1), (2, 1e-5)]
        )
        found = Smoothness.JUMP if has_jump else Smoothness.KINK if has_kink else Smoothness.SMOOTH
        assert found is op.smoothness


@pytest.mark.parametrize("name", [kind for kind, op in ELEMENTWISE.items() if op.is_public])
def test_a_function_prints_as_it_is_called_and_compiles_to_numpys_values(name):
    op = ELEMENTWISE[name]
    node, _ = applied(op)
    text, points = Printer([node], {})(node), POINTS[: len(node.args)]
    assert len(inspect.signature(FUNCTIONS[name]).parameters) == len(points)
    spec = scalar_spec(
        samples={f"x{k}": values[:, None] for k, values in enumerate(points)},
        loss=None,
        optimum="none",
        methods={"m": {"update": f"theta = {text}"}},
        horizons=[1],
    )
    np.testing.assert_allclose(simulate(spec)["m", "last"][0], op.numpy(*points), rtol=1e-14)


def at_scores(name, scores):
    return np.asarray(LAWS[name].at_score(np.asarray(scores), np.array(STANDARD[name][1] or 0.0)))


@pytest.mark.parametrize("name", LAWS)
def test_a_sampler_follows_its_law_and_stays_in_its_support(name):
    law, (call, parameter) = LAWS[name], STANDARD[name]
    spec = scalar_spec(samples={"x": call}, loss=None, optimum="none", replications=20_000)
    drawn = simulate(spec | {"methods": {"m": {"update": "theta = x"}}})["m", "last"].ravel()
    expected = at_scores(name, stats.norm.ppf((np.arange(200_000) + 0.5) / 200_000))
    assert stats.ks_2samp(drawn, expected).pvalue > 1e-3
    assert stats.ks_2samp(1.1 * drawn + 0.05, expected).pvalue < 1e-6
    operands = [] if parameter is None else [variable("p", np.shape(parameter))]
    support = law.support(make(Draw(law, Call("x", 0, Lifetime.STEP), ()), *operands))
    assert support.low <= drawn.min() and drawn.max() <= support.high
    assert support.is_whole == (drawn % 1 == 0).all()
    if isinstance(law, FiniteLaw):
        shares = np.bincount(expected.astype(int)) / len(expected)
        np.testing.assert_allclose(law.probabilities(np.array(parameter)), shares, atol=1e-5)


@pytest.mark.parametrize("name", [n for n, law in LAWS.items() if isinstance(law, ContinuousLaw)])
def test_moments_and_tails_are_those_of_the_law(name):
    law, parameter = LAWS[name], STANDARD[name][1] or 0
    for order in range(5):
        found, _ = integrate.quad(
            lambda z, k=order: at_scores(name, z) ** k * stats.norm.pdf(z), -20, 20, points=[0]
        )
        assert law.moment(order, parameter) == pytest.approx(found, rel=1e-7, abs=1e-9)
    # Far out, log P(X > x) falls as -index * log(x), or ever faster if every moment is finite.
    scores = np.array([19.0, 20.0, 29.0, 30.0])
    with np.errstate(divide="ignore"):
        rises = np.diff(np.log(at_scores(name, scores)))[::2]
        near, far = -np.diff(stats.norm.logsf(scores))[::2] / rises
    if math.isfinite(law.tail_index(parameter)):
        assert far == pytest.approx(law.tail_index(parameter), rel=1e-6)
    else:
        assert far >= 1.4 * near

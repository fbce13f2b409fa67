"""The table of distributions. Each is a standard law, and the call that shifts and scales it.

A function marked `@distribution` is one of the spec's language, with the same signature after
`site`. SciPy is imported where it is used, since studies with normal noise never need it.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from ruppert.aliases import Array, Shape
from ruppert.errors import Place
from ruppert.ir import arrays
from ruppert.ir import elementwise as ew
from ruppert.ir.draws import Call, ContinuousLaw, Draw, FiniteLaw, Law, Support
from ruppert.ir.leaves import number
from ruppert.ir.node import GraphError, Node, is_a, make
from ruppert.ir.precomputed import Alias, Factor
from ruppert.ir.structural import Take

Function = TypeVar("Function", bound=Callable[..., Node])
DISTRIBUTIONS: dict[str, Callable[..., Node]] = {}

_ZERO, _ONE = number(0), number(1)
_REAL_LINE, _HALF_LINE = Support(-math.inf, math.inf), Support(0, math.inf)
# How far from one NumPy lets probabilities sum, when they are float32 and when float64.
_FLOAT32_SUM, _FLOAT64_SUM = math.sqrt(np.finfo(np.float32).eps), 1e-8


def distribution(function: Function) -> Function:
    DISTRIBUTIONS[function.__name__] = function
    return function


@dataclass(frozen=True)
class Site:
    """Where a distribution is called: whose stream it takes, and whom to blame."""

    call: Call
    place: Place

    def draw(self, law: Law, shape: Shape, parameter: Node | None = None) -> Node:
        if parameter is None:
            return make(Draw(law, self.call, shape))
        if parameter.shape and not law.parameter_axes:
            parameter = arrays.broadcast(parameter, shape)
        return make(Draw(law, self.call, shape), parameter)

    def unless(self, is_wrong: Node, value: Node, problem: str) -> Node:
        return arrays.checked(value, is_wrong, self.place, problem)

    def not_negative(self, name: str, value: Node) -> Node:
        if value.literal is not None and value.literal >= 0:
            return value
        return self.unless(value < 0, value, f"{name} is negative. It must be 0 or more.")

    def positive(self, name: str, value: Node) -> Node:
        return self.unless(value <= 0, value, f"{name} is not positive. It must be above 0.")


def _shape(size: Shape | None, *arguments: Node) -> Shape:
    shape = arrays.common_shape(*(argument.shape for argument in arguments))
    if size is not None and arrays.common_shape(shape, size) != size:
        raise GraphError(f"arguments of shape {shape} do not fit size {size}.")
    return shape if size is None else size


def _special() -> Any:
    from scipy import special

    return special


class _Normal(ContinuousLaw):
    name, parameter_axes = "normal", None

    def sample(self, draw: Node[Draw]) -> Node:
        return draw.op.noise("normal")

    def at_score(self, score: Array, parameter: Array) -> ArrayLike:
        return score

    def moment(self, order: int, parameter: float) -> float:
        return 0 if order % 2 else math.prod(range(1, order, 2))

    def support(self, draw: Node[Draw]) -> Support:
        return _REAL_LINE

    def tail_index(self, parameter: float) -> float:
        return math.inf


NORMAL = _Normal()


@distribution
def normal(site: Site, mean: Node = _ZERO, sd: Node = _ONE, size: Shape | None = None) -> Node:
    return mean + site.not_negative("sd", sd) * site.draw(NORMAL, _shape(size, mean, sd))


@distribution
def multivariate_normal(site: Site, mean: Node, cov: Node, size: Shape | None = None) -> Node:
    if cov.ndim != 2 or cov.shape[0] != cov.shape[1] or mean.shape not in ((), cov.shape[:1]):
        raise GraphError(
            f"shapes {mean.shape} and {cov.shape} do not match. "
            "The mean has length d, and the covariance is d by d."
        )
    if not cov.is_constant:
        raise GraphError("the covariance must be constant. Scale a standard draw instead.")
    factor: Node = make(Factor(), cov)
    problem = "the covariance is not symmetric positive semidefinite. Check its entries."
    factor = site.unless(ew.NOT_EQUAL(factor, factor), factor, problem)
    standard = site.draw(NORMAL, (*(size or ()), cov.shape[0]))
    return mean + arrays.sum(factor * arrays.insert_axis(standard, standard.ndim - 1), -1)


class _Uniform(ContinuousLaw):
    name, parameter_axes = "uniform", None

    def sample(self, draw: Node[Draw]) -> Node:
        return draw.op.noise()

    def at_score(self, score: Array, parameter: Array) -> ArrayLike:
        return np.asarray(_special().ndtr(score))

    def moment(self, order: int, parameter: float) -> float:
        return 1 / (order + 1)

    def support(self, draw: Node[Draw]) -> Support:
        return Support(0, 1)

    def tail_index(self, parameter: float) -> float:
        return math.inf


UNIFORM = _Uniform()


@distribution
def uniform(site: Site, low: Node = _ZERO, high: Node = _ONE, size: Shape | None = None) -> Node:
    width = site.not_negative("high - low", high - low)
    return low + width * site.draw(UNIFORM, _shape(size, low, high))


class _Exponential(ContinuousLaw):
    name, parameter_axes = "exponential", None

    def sample(self, draw: Node[Draw]) -> Node:
        return ew.MINUS_LOG(draw.op.noise())

    def at_score(self, score: Array, parameter: Array) -> ArrayLike:
        return np.asarray(-_special().log_ndtr(-score))

    def moment(self, order: int, parameter: float) -> float:
        return math.factorial(order)

    def support(self, draw: Node[Draw]) -> Support:
        return _HALF_LINE

    def tail_index(self, parameter: float) -> float:
        return math.inf


EXPONENTIAL = _Exponential()


@distribution
def exponential(site: Site, scale: Node = _ONE, size: Shape | None = None) -> Node:
    return site.not_negative("scale", scale) * site.draw(EXPONENTIAL, _shape(size, scale))


class _Laplace(ContinuousLaw):
    name, parameter_axes = "laplace", None

    def sample(self, draw: Node[Draw]) -> Node:
        centred = draw.op.noise() - 0.5
        return ew.SIGN(centred) * ew.MINUS_LOG(2 * abs(centred))

    def at_score(self, score: Array, parameter: Array) -> ArrayLike:
        return np.asarray(-np.sign(score) * np.log(2 * _special().ndtr(-np.abs(score))))

    def moment(self, order: int, parameter: float) -> float:
        return 0 if order % 2 else math.factorial(order)

    def support(self, draw: Node[Draw]) -> Support:
        return _REAL_LINE

    def tail_index(self, parameter: float) -> float:
        return math.inf


LAPLACE = _Laplace()


@distribution
def laplace(site: Site, mean: Node = _ZERO, scale: Node = _ONE, size: Shape | None = None) -> Node:
    return mean + site.not_negative("scale", scale) * site.draw(LAPLACE, _shape(size, mean, scale))


class _StudentT(ContinuousLaw):
    """Its parameter is the degrees of freedom."""

    name, parameter_axes = "student_t", 0

    def sample(self, draw: Node[Draw]) -> Node:
        """Bailey (1994), in its trigonometric form."""
        (df,), pair = draw.args, draw.op.noise(shape=(2, *draw.shape))
        u, v = arrays.take(pair, number(0)), arrays.take(pair, number(1))
        radius = ew.SQRT(df * ew.EXPM1(2 / df * ew.MINUS_LOG(u)))
        return radius * ew.CENTRAL_SIN(math.pi * (v - 0.5))

    def at_score(self, score: Array, parameter: Array) -> ArrayLike:
        tail = _special().ndtr(-np.abs(score))
        return np.asarray(-np.sign(score) * _special().stdtrit(parameter, tail))

    def moment(self, order: int, parameter: float) -> float:
        if order % 2:
            return 0
        return math.prod(parameter * (j - 1) / (parameter - j) for j in range(2, order + 1, 2))

    def support(self, draw: Node[Draw]) -> Support:
        return _REAL_LINE

    def tail_index(self, parameter: float) -> float:
        return parameter


STUDENT_T = _StudentT()


@distribution
def student_t(site: Site, df: Node, size: Shape | None = None) -> Node:
    return site.draw(STUDENT_T, _shape(size, df), site.positive("df", df))


class _Pareto(ContinuousLaw):
    """NumPy's, with P(X > x) = (1 + x)^-a. Its parameter is a."""

    name, parameter_axes = "pareto", 0

    def sample(self, draw: Node[Draw]) -> Node:
        return ew.EXPM1(ew.MINUS_LOG(draw.op.noise()) / draw.args[0])

    def at_score(self, score: Array, parameter: Array) -> ArrayLike:
        return np.asarray(np.expm1(-_special().log_ndtr(-score) / parameter))

    def moment(self, order: int, parameter: float) -> float:
        return math.prod(j / (parameter - j) for j in range(1, order + 1))

    def support(self, draw: Node[Draw]) -> Support:
        return _HALF_LINE

    def tail_index(self, parameter: float) -> float:
        return parameter


PARETO = _Pareto()


@distribution
def pareto(site: Site, shape: Node, size: Shape | None = None) -> Node:
    return site.draw(PARETO, _shape(size, shape), site.positive("shape", shape))


class _Lognormal(ContinuousLaw):
    """exp(sigma Z), for a standard normal Z. Its parameter is sigma."""

    name, parameter_axes = "lognormal", 0

    def sample(self, draw: Node[Draw]) -> Node:
        return ew.EXP(draw.args[0] * draw.op.noise("normal"))

    def at_score(self, score: Array, parameter: Array) -> ArrayLike:
        return np.exp(parameter * score)

    def moment(self, order: int, parameter: float) -> float:
        return math.exp((order * parameter) ** 2 / 2)

    def support(self, draw: Node[Draw]) -> Support:
        return _HALF_LINE

    def tail_index(self, parameter: float) -> float:
        return math.inf


LOGNORMAL = _Lognormal()


@distribution
def lognormal(
    site: Site, mean: Node = _ZERO, sigma: Node = _ONE, size: Shape | None = None
) -> Node:
    shape, sigma = _shape(size, mean, sigma), site.not_negative("sigma", sigma)
    return ew.EXP(mean) * site.draw(LOGNORMAL, shape, sigma)


class _Bernoulli(FiniteLaw):
    name, parameter_axes = "bernoulli", 0

    def sample(self, draw: Node[Draw]) -> Node:
        return draw.op.noise() < draw.args[0]

    def at_score(self, score: Array, parameter: Array) -> ArrayLike:
        return np.asarray(_special().ndtr(score) < parameter)

    def probabilities(self, parameter: Array) -> Array:
        return np.stack([1 - parameter, parameter], axis=-1)

    def support(self, draw: Node[Draw]) -> Support:
        return Support(0, 1, is_whole=True)

    def tail_index(self, parameter: float) -> float:
        return math.inf


BERNOULLI = _Bernoulli()


@distribution
def bernoulli(site: Site, p: Node, size: Shape | None = None) -> Node:
    p = site.unless((p < 0) + (p > 1), p, "p is not a probability. It must be from 0 to 1.")
    return site.draw(BERNOULLI, _shape(size, p), p)


@distribution
def rademacher(site: Site, size: Shape | None = None) -> Node:
    return 2 * site.draw(BERNOULLI, size or (), number(0.5)) - 1


class _Categorical(FiniteLaw):
    """Its parameter is a vector of probabilities, which count as shares of their sum."""

    name, parameter_axes = "categorical", 1

    def sample(self, draw: Node[Draw]) -> Node:
        (p,), count = draw.args, draw.args[0].shape[-1]
        if not _whole_table(p).is_constant:
            # The first of k exponential clocks to ring, each at the rate of its probability.
            return arrays.argmax(p / ew.MINUS_LOG(draw.op.noise(shape=(*draw.shape, count))), -1)
        # Walker's alias method: one look-up, however many categories there are.
        scaled = draw.op.noise() * count
        column = ew.FLOOR(scaled)
        pair = _entry(_alias_rows(p), column)
        keep, other = (arrays.take(pair, number(part), column.ndim) for part in (0, 1))
        return arrays.where(scaled - column < keep, column, other)

    def at_score(self, score: Array, parameter: Array) -> ArrayLike:
        edges = np.cumsum(self.probabilities(parameter), axis=-1)[..., :-1]
        level = _special().ndtr(score)
        if parameter.size == parameter.shape[-1]:
            return np.asarray(np.searchsorted(edges.ravel(), level))
        return np.asarray(np.sum(edges < level[..., None], axis=-1))

    def probabilities(self, parameter: Array) -> Array:
        """Dividing by a sum that is one but for rounding would move a solved optimum's bits."""
        total = parameter.sum(axis=-1, keepdims=True)
        return np.where(abs(total - 1) > _FLOAT64_SUM, parameter / total, parameter)

    def support(self, draw: Node[Draw]) -> Support:
        return Support(0, draw.args[0].shape[-1] - 1, is_whole=True)

    def tail_index(self, parameter: float) -> float:
        return math.inf


CATEGORICAL = _Categorical()


@distribution
def categorical(site: Site, p: Node, size: Shape | None = None) -> Node:
    if not p.shape:
        raise GraphError("categorical takes a vector of probabilities, such as ones(k) / k.")
    shape = p.shape[:-1] if size is None else size
    if arrays.common_shape(shape, p.shape[:-1]) != shape:
        raise GraphError(f"probabilities of shape {p.shape} do not fit size {shape}.")
    return site.draw(CATEGORICAL, shape, _checked_probabilities(site, p))


def _is_row(p: Node) -> bool:
    """Whether `p` picks whole probability vectors out of a table."""
    return is_a(p, Take) and p.args[0].ndim > 1


def _whole_table(p: Node) -> Node:
    return _whole_table(p.args[0]) if _is_row(p) else p


def _checked_probabilities(site: Site, p: Node) -> Node:
    # Checking the whole of a table, not the row in use, happens once and before the run.
    if _is_row(p):
        return arrays.take(_checked_probabilities(site, p.args[0]), p.args[1])
    is_wrong = abs(arrays.sum(p, -1) - 1) > _FLOAT32_SUM
    problem = "the probabilities do not sum to one. Divide them by their sum."
    p = site.unless(arrays.max(is_wrong), p, problem)
    return site.unless(p < 0, p, "a probability is negative. Each must be 0 or more.")


def _alias_rows(p: Node) -> Node:
    if _is_row(p):
        return arrays.take(_alias_rows(p.args[0]), p.args[1])
    return make(Alias(), p)


def _entry(rows: Node, column: Node) -> Node:
    if rows.ndim == 2:
        return arrays.take(rows, column)
    chosen = arrays.equal(arrays.arange(rows.shape[-2]), arrays.insert_axis(column, column.ndim))
    return arrays.sum(arrays.where(arrays.insert_axis(chosen, chosen.ndim), rows, 0), -2)

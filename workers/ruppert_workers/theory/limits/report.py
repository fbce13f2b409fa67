"""One model's optimum, limits and tail indices, at each point of the sweep."""

import contextlib
import itertools
import math
from dataclasses import dataclass, replace

import numpy as np

from ruppert.errors import SpecError
from ruppert.ir.evaluate import Evaluator, unflattened
from ruppert.ir.leaves import Parameter
from ruppert.ir.node import find
from ruppert.lowering.method import LoweredMethod
from ruppert.lowering.study import Model, values_at
from ruppert.model.cells import Cell, Point
from ruppert.model.theory import CellTheory, Limit, ProblemTheory
from ruppert_workers.theory.limits import optimum as optima
from ruppert_workers.theory.limits.mean_field import MeanField
from ruppert_workers.theory.limits.tails import tail_indices
from ruppert_workers.theory.limits.theorems import average_limit, gradient_limits, linearise
from ruppert_workers.theory.unavailable import Unavailable

_CURVE_POINTS, _MOST_CURVES, _LARGEST_CURVE_THETA = 100, 12, 10
_CHEAP = 1e6
"""The most operations for which a problem is analysed afresh at each point of a curve."""


@dataclass(frozen=True)
class _Analysis:
    problem: ProblemTheory
    obstacle: str = ""
    """Why the problem has no linearisation, if it has none."""
    cost: float = 0
    """In operations."""


class ModelTheory:
    """Points that differ only in the methods' parameters share one analysis of the problem."""

    def __init__(self, model: Model, constants: Evaluator) -> None:
        self.model, self.constants = model, constants
        problem = model.problem
        roots = [node for node in (problem.gradient, problem.given_optimum) if node is not None]
        for chain in problem.samples.chains.values():
            roots += [chain.start, chain.next]
        self._problem_parameters = {leaf.op.name for leaf in find(roots, Parameter)}
        self._analyses: dict[Point, _Analysis] = {}

    def problem(self, point: Point) -> ProblemTheory:
        """Raises `SpecError` if the given optimum is wrong, or if none can be solved for."""
        return self._analysis(point).problem

    def cells(self, point: Point) -> dict[Cell, CellTheory]:
        given = values_at(point)
        leaf, optimum = self.model.problem.optimum, self.problem(point).optimum
        if leaf is not None and optimum is not None:
            given |= unflattened(optimum[None], [leaf])
        constants = self.constants.given(given)
        return {
            cell: CellTheory(limits, tail_indices(self.model.methods[cell.method], constants))
            for cell, limits in self._limits(point).items()
        }

    def curves(self, name: str) -> dict[Cell, dict[str, Limit]]:
        """Limits between the values of one swept parameter, for smooth lines in figures."""
        points = self.model.points
        values = sorted({point[name] for point in points})
        one_for_each_curve = {point.without(name): point for point in points}.values()
        is_costly = name in self._problem_parameters and self._analysis(points[0]).cost > _CHEAP
        if (
            is_costly
            or len(values) < 2
            or len(one_for_each_curve) > _MOST_CURVES
            or self.model.problem.theta.size > _LARGEST_CURVE_THETA
        ):
            return {}
        between = max(_CURVE_POINTS // (len(values) - 1), 1) + 1
        dense = np.unique([np.linspace(*ends, between) for ends in itertools.pairwise(values)])
        limits: dict[Cell, dict[str, Limit]] = {}
        for point, value in itertools.product(one_for_each_curve, dense.tolist()):
            with contextlib.suppress(SpecError):  # Such as an index, between two whole numbers.
                limits |= self._limits(point.with_value(name, value))
        return limits

    def _limits(self, point: Point) -> dict[Cell, dict[str, Limit]]:
        analysis, constants = self._analysis(point), self.constants.given(values_at(point))
        return {
            Cell(name, point): _method_limits(method, analysis, constants)
            for name, method in self.model.methods.items()
        }

    def _analysis(self, point: Point) -> _Analysis:
        key = Point({name: point[name] for name in point if name in self._problem_parameters})
        if key not in self._analyses:
            self._analyses[key] = self._analyse(self.constants.given(values_at(point)))
        return self._analyses[key]

    def _analyse(self, constants: Evaluator) -> _Analysis:
        problem = self.model.problem
        if problem.optimum is None:
            return _Analysis(ProblemTheory(None, "none"), "the spec has `optimum: none`")
        if problem.given_optimum is None:
            try:
                field = MeanField(problem, constants)
                optimum, status = optima.solve(field), "solved"
            except Unavailable as reason:
                remedy = "Give it, or write `optimum: none`."
                raise SpecError("optimum", f"cannot be solved for: {reason}. {remedy}") from None
        else:
            optimum, status = constants.single(problem.given_optimum).ravel(), "given, and checked"
            try:
                field = MeanField(problem, constants)
                if all(method.kind == "projected_sgd" for method in self.model.methods.values()):
                    raise Unavailable("a constrained optimum need not be a zero of the gradient")
                optima.check(field, optimum)
            except Unavailable as reason:
                unchecked = ProblemTheory(optimum, f"given, and unchecked: {reason}")
                return _Analysis(unchecked, str(reason))
        try:
            theory = ProblemTheory(optimum, status, linearise(field, optimum))
        except Unavailable as reason:
            return _Analysis(ProblemTheory(optimum, status), str(reason), cost=math.inf)
        return _Analysis(theory, cost=field.integral.cost * field.size)


def _method_limits(
    method: LoweredMethod, analysis: _Analysis, constants: Evaluator
) -> dict[str, Limit]:
    linear = analysis.problem.linearisation
    if linear is None:
        return {"scaled_average": Limit(None, analysis.obstacle)}
    is_markov = linear.noise_is_long_run
    try:
        multiple = average_limit(method, constants, is_markov)
        average = replace(multiple.of(linear.lower_bound), attains_lower_bound=multiple.factor == 1)
    except Unavailable as reason:
        average = Limit(None, str(reason))
    limits = {"scaled_average": average}
    with contextlib.suppress(Unavailable):
        for name, multiple in gradient_limits(method, constants, is_markov).items():
            limits[name] = multiple.of(linear.noise_covariance)
    return limits

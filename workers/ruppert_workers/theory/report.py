"""A study's theory, as `theory.json` holds it."""

import contextlib
import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np

from ruppert.errors import SpecError
from ruppert.language.evaluate import Array, Evaluator, unflattened
from ruppert.language.graph import find
from ruppert.lowering.method import LoweredMethod
from ruppert.lowering.study import Model, Point, describe, values_at
from ruppert_workers.theory import optimum as optima
from ruppert_workers.theory.laws import Unavailable
from ruppert_workers.theory.limits import (
    Limit,
    Linearisation,
    average_limit,
    gradient_limits,
    linearise,
)
from ruppert_workers.theory.mean_field import MeanField
from ruppert_workers.theory.tails import tail_indices

_CURVE_POINTS, _MOST_CURVES = 100, 12
_CHEAP = 1e6


@dataclass(frozen=True)
class _Analysis:
    optimum: Array | None
    status: str
    linear: Linearisation | str
    """Or the reason why there is none."""
    cost: float = 0


class Theory:
    """One model's theory, worked out once for each problem that the sweep poses."""

    def __init__(self, model: Model, constants: Evaluator) -> None:
        self.model, self.constants, problem = model, constants, model.problem
        chains = [node for c in problem.samples.chains.values() for node in (c.start, c.next)]
        roots = [node for node in (problem.gradient, problem.given_optimum) if node] + chains
        self._posing = {leaf.attr for leaf in find(roots, "parameter")}
        self._analyses: dict[object, _Analysis] = {}

    def optimum(self, point: Point) -> Array | None:
        return self._analysis(point).optimum

    def problem(self, point: Point) -> dict[str, Any]:
        analysis = self._analysis(point)
        entry = {"point": point, "optimum": analysis.optimum, "optimum_status": analysis.status}
        if isinstance(linear := analysis.linear, str):
            return entry
        return entry | {
            "hessian": linear.hessian,
            "noise_covariance": linear.noise,
            "noise_is_long_run": linear.is_markov,
            "lower_bound": linear.lower_bound,
            "integration": linear.integration,
            "relative_error": linear.relative_error,
        }

    def cells(self, point: Point) -> list[dict[str, Any]]:
        linear, constants = self._analysis(point).linear, self.constants.given(values_at(point))
        return [
            {"method": name, "point": point, "limits": _limits(method, linear, constants)}
            for name, method in self.model.methods.items()
        ]

    def tails(self, method: str, point: Point) -> dict[str, float]:
        given = values_at(point)
        if (leaf := self.model.problem.optimum) is not None:
            given |= unflattened(np.array([self.optimum(point)]), [leaf])
        return tail_indices(self.model.methods[method], self.constants.given(given))

    def curves(self, name: str) -> list[dict[str, Any]]:
        """Cells between the values of one swept parameter, for smooth lines in figures."""
        points = self.model.points
        values = sorted({point[name] for point in points})
        others = list({describe(point | {name: 0}): point for point in points}.values())
        costly = name in self._posing and self._analysis(points[0]).cost > _CHEAP
        if (
            costly
            or len(values) < 2
            or len(others) > _MOST_CURVES
            or self.model.problem.theta.size > 10
        ):
            return []
        between = max(_CURVE_POINTS // (len(values) - 1), 1) + 1
        dense = np.unique([np.linspace(*ends, between) for ends in itertools.pairwise(values)])
        cells = []
        for point, value in itertools.product(others, dense.tolist()):
            with contextlib.suppress(SpecError):  # Such as an index, between two whole numbers.
                cells += self.cells(point | {name: value})
        return cells

    def _analysis(self, point: Point) -> _Analysis:
        key = tuple(value for name, value in point.items() if name in self._posing)
        if key not in self._analyses:
            self._analyses[key] = self._analyse(self.constants.given(values_at(point)))
        return self._analyses[key]

    def _analyse(self, constants: Evaluator) -> _Analysis:
        problem, given = self.model.problem, self.model.problem.given_optimum
        if problem.optimum is None:
            return _Analysis(None, "none", "the spec has `optimum: none`")
        theta = None if given is None else constants.single(given).ravel()
        try:
            field = MeanField(problem, constants)
            if theta is None:
                theta, status = optima.solve(field), "solved"
            elif all(method.kind == "projected_sgd" for method in self.model.methods.values()):
                raise Unavailable("a constrained optimum need not be a zero of the gradient")
            else:
                optima.check(field, theta)
                status = "given, and checked"
        except Unavailable as reason:
            if theta is not None:
                return _Analysis(theta, f"given, and unchecked: {reason}", str(reason))
            remedy = "Give it, or write `optimum: none`."
            raise SpecError("optimum", f"cannot be solved for: {reason}. {remedy}") from None
        try:
            return _Analysis(
                theta, status, linearise(field, theta), field.integral.cost * field.size
            )
        except Unavailable as reason:
            return _Analysis(theta, status, str(reason), np.inf)


def _limits(
    method: LoweredMethod, linear: Linearisation | str, constants: Evaluator
) -> dict[str, Any]:
    if isinstance(linear, str):
        return {"scaled_average": {"covariance": None, "reason": linear}}

    def entry(limit: Limit, base: Array) -> dict[str, Any]:
        covariance = np.where(base == 0, 0, limit.factor) * base
        return {"covariance": covariance, "reason": limit.reason}

    try:
        limit = average_limit(method, constants, linear.is_markov)
        limits = {
            "scaled_average": entry(limit, linear.lower_bound)
            | {"attains_lower_bound": limit.factor == 1}
        }
    except Unavailable as reason:
        limits = {"scaled_average": {"covariance": None, "reason": str(reason)}}
    with contextlib.suppress(Unavailable):
        for name, limit in gradient_limits(method, constants, linear.is_markov).items():
            limits[name] = entry(limit, linear.noise)
    return limits

"""Check a study and settle its numbers. Whatever is wrong with a spec is found here."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from ruppert import limits
from ruppert.errors import SpecError
from ruppert.language.evaluate import Array
from ruppert.language.graph import HORIZON, Node, find
from ruppert.lowering import linear
from ruppert.lowering.intervals import path, sandwich
from ruppert.lowering.scope import at
from ruppert.lowering.study import Model, Point, describe, lower, values_at
from ruppert.results.files import json_ready
from ruppert.spec.model import Spec
from ruppert_service.planning.variables import check_study
from ruppert_workers.batch import Batch, resolve
from ruppert_workers.compiler.ufuncs import PORTABLE
from ruppert_workers.preflight import check_point
from ruppert_workers.streams import Call
from ruppert_workers.theory.critical import critical_value
from ruppert_workers.theory.report import Theory

THEORY_FORMAT = 1


def point_key(point: Point) -> frozenset[tuple[str, float]]:
    return frozenset(point.items())


class Prepared:
    def __init__(self, spec: Spec) -> None:
        self.spec = spec
        with at("spec"):
            self.models = lower(spec).models
        check_study(spec, self.models)
        self.constants = [model.evaluator(PORTABLE) for model in self.models]
        self.model_of = {point_key(p): k for k, m in enumerate(self.models) for p in m.points}
        theory: dict[str, Any] = {
            "format": THEORY_FORMAT,
            "problems": [],
            "cells": [],
            "curves": {},
        }
        for model, constants in zip(self.models, self.constants, strict=True):
            states = sum(u.state.size for u in model.recursion(list(model.methods)).updates)
            limits.enforce(
                "methods", "state values", states, limits.STATE_VALUES, "Split the study."
            )
            own = Theory(model, constants)
            for point in model.points:
                with _blaming(point):
                    check_point(model, constants.given(values_at(point)), spec.horizons)
                    theory["problems"].append(own.problem(point))
                    for cell in own.cells(point):
                        tails = own.tails(cell["method"], point)
                        theory["cells"].append(cell | {"tail_indices": tails})
            for name in spec.sweep:
                theory["curves"].setdefault(name, []).extend(own.curves(name))
        self.theory: dict[str, Any] = json_ready(theory)
        self._problems = {point_key(entry["point"]): entry for entry in self.theory["problems"]}
        self._cells = {(c["method"], point_key(c["point"])): c for c in self.theory["cells"]}
        if spec.precision:
            self._require_precision()

    def adopt_optima(self, earlier: dict[str, Any]) -> None:
        """Use an earlier job's solved optima, whose last bits depend on the machine."""
        for entry in earlier["problems"]:
            self._problems[point_key(entry["point"])]["optimum"] = entry["optimum"]

    def batch(self, methods: list[str], points: list[Point], horizon: int | None) -> Batch:
        number = self.model_of[point_key(points[0])]
        model = self.models[number]
        shared = self.constants[number].given({HORIZON: np.array([horizon or np.nan], dtype=float)})
        recursion = model.recursion(methods)
        outlines = [outline for name in methods for outline in model.methods[name].outlines]
        leaves = find((root for r in (recursion, *outlines) for root in r.roots), "parameter")
        with at("methods"):
            resolved = resolve(recursion, outlines, shared, [self._at(leaves, p) for p in points])
        return Batch(*resolved, len(points), self.spec.seed, self.numpy_calls(model))

    def _at(self, leaves: list[Node], point: Point) -> dict[Node, Array]:
        """The swept parameters, and those of the leaves that stand for a piece of theory."""
        values, problem = values_at(point), self._problems[point_key(point)]
        for leaf in leaves:
            match leaf.attr:
                case "optimum":
                    value = problem["optimum"]
                case linear.HESSIAN:
                    value = problem.get("hessian") or np.full(leaf.shape, np.nan)
                case path.CRITICAL, law, coordinates:
                    value = critical_value(law, coordinates, self.spec.level)
                case sandwich.LIMIT, method, field:
                    with _blaming(point):
                        value = self._limit(method, point, field)
                case _:
                    continue
            values[leaf] = np.array(value, dtype=float).reshape(1, *leaf.shape)
        return values

    def _limit(self, method: str, point: Point, field: str) -> Array:
        limit = self._cells[method, point_key(point)]["limits"]["scaled_average"]
        if not np.isfinite(covariance := np.array(limit["covariance"], dtype=float)).all():
            raise SpecError(
                field,
                f"oracle needs a finite limit, and {method} has none: {limit['reason']}. "
                "Use random_scaling or batch_means, or list other `methods`.",
            )
        return covariance

    def _require_precision(self) -> None:
        """Refuse a target that could never be said to be met."""
        if self.spec.stream == "numpy":
            raise SpecError(
                "precision", "`stream: numpy` cannot add replications. Use the default."
            )
        if self.spec.optimum == "none":
            raise SpecError(
                "precision", "is about scaled_average, which needs the `optimum`. Give it."
            )
        for cell in self._cells.values():
            if (index := cell["tail_indices"].get("scaled_average", np.inf)) <= 4:
                with _blaming(cell["point"]):
                    raise SpecError(
                        "precision",
                        f"a variance's standard error needs a fourth moment, and {cell['method']} "
                        f"has moments only below order {index:g}. Leave `precision` out.",
                    )

    def numpy_calls(self, model: Model) -> list[Call] | None:
        if self.spec.stream != "numpy":
            return None
        draws = dict.fromkeys(model.notes.draws)
        for draw in draws:
            if draw.attr.law != "normal":
                raise SpecError(
                    "stream",
                    f"`numpy` draws only normals, and {draw.attr.owner} is {draw.attr.law}. "
                    "Use the default stream, or supply the samples in a file.",
                )
        return [Call(d.attr.owner, d.attr.position, d.attr.at_start, d.shape) for d in draws]


@contextmanager
def _blaming(point: Point) -> Iterator[None]:
    try:
        with at("spec"):
            yield
    except SpecError as error:
        where = f"at {describe(point)}: " if point else ""
        raise SpecError(error.place, where + error.problem) from None

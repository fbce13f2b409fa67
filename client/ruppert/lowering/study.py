"""Lower a whole spec: the sweep's points, and one model for each set of shapes among them."""

import graphlib
import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ruppert import limits
from ruppert.errors import Place, SpecError
from ruppert.language.evaluate import ELEMENTWISE, Array, Evaluator, Functions
from ruppert.language.graph import Node, find, parameter, walk
from ruppert.language.syntax import parse
from ruppert.lowering.method import LoweredMethod, lower_method
from ruppert.lowering.names import claim
from ruppert.lowering.problem import Problem, lower_problem
from ruppert.lowering.recursion import Recursion
from ruppert.lowering.scope import Notes, Scope
from ruppert.spec.model import ArrayFile, Spec

Point = dict[str, float]


@dataclass
class Model:
    """The study at those points of the sweep that agree on every shape."""

    problem: Problem
    methods: dict[str, LoweredMethod]
    notes: Notes
    shaping: frozenset[str]
    """The swept parameters that decide a shape."""
    given: dict[Node, Array]
    """The values of the parameters that are not swept."""
    points: list[Point] = field(default_factory=list)

    def recursion(self, names: Sequence[str]) -> Recursion:
        methods = [self.methods[name] for name in names]
        chains = {u.state: u for method in methods for u in method.samples.with_history()}
        stages = (*(stage for method in methods for stage in method.stages), tuple(chains.values()))
        return Recursion(stages, tuple(r for method in methods for r in method.records)).pruned()

    def evaluator(self, functions: Functions = ELEMENTWISE) -> Evaluator:
        """One that has worked out every constant that the sweep leaves alone."""
        evaluator = Evaluator(self.given, functions)
        for node in self.notes.constants:
            if set(find([node], "parameter")) <= self.given.keys():
                evaluator(node)
        return evaluator


@dataclass(frozen=True)
class Study:
    spec: Spec
    models: list[Model]


def values_at(point: Point) -> dict[Node, Array]:
    return {parameter(name): np.array([value], dtype=float) for name, value in point.items()}


def sweep_points(spec: Spec) -> Iterator[Point]:
    for values in itertools.product(*spec.sweep.values()):
        yield dict(zip(spec.sweep, values, strict=True))


def describe(point: Point) -> str:
    return ", ".join(f"{name} = {value:g}" for name, value in point.items())


def lower(spec: Spec) -> Study:
    cells = len(spec.methods) * math.prod(map(len, spec.sweep.values()))
    limits.enforce("sweep", "cells", cells, limits.CELLS, "Split the sweep between studies.")
    models: list[Model] = []
    for point in sweep_points(spec):
        model = next(
            (m for m in models if all(m.points[0][n] == point[n] for n in m.shaping)), None
        )
        if model is None:
            remedy = "Sweep over fewer sizes."
            limits.enforce("sweep", "sets of shapes", len(models) + 1, limits.NAMES, remedy)
            models.append(model := _lower_at(spec, point))
        model.points.append(point)
    return Study(spec, models)


def _lower_at(spec: Spec, point: Point) -> Model:
    given: dict[Node, Array] = {}
    shaping: set[str] = set()

    def value_of(node: Node) -> float:
        shaping.update(leaf.attr for leaf in find([node], "parameter") if leaf.attr in point)
        return float(Evaluator(given | values_at(point)).single(node))

    notes = Notes(value_of)
    names = {name: parameter(name) for name in point}
    for name in point:
        claim("parameter", f"sweep.{name}", name, ())
    for name in _in_dependency_order(spec):
        key, written = f"parameters.{name}", spec.parameters[name]
        claim("parameter", key, name, ())
        if isinstance(written, ArrayFile):
            value = spec.arrays[written.file]
        elif (node := Scope(notes, names).read(key, written)).op in ("number", "array"):
            value = np.array(node.attr)
        else:
            names[name] = node
            continue
        # A leaf, not a literal, so that the compiled code is the same for every value.
        names[name] = parameter(name, value.shape)
        given[names[name]] = value[None]
    problem = lower_problem(spec, Scope(notes, names))
    methods = {name: lower_method(spec, name, problem) for name in spec.methods}
    model = Model(problem, methods, notes, frozenset(shaping), given)
    size = sum(1 for _ in walk(model.recursion(list(methods)).roots))
    limits.enforce("methods", "operations", size, limits.GRAPH_NODES, "Split the study.")
    return model


def _in_dependency_order(spec: Spec) -> Iterable[str]:
    """The parameters that are not swept, each after those it mentions."""
    fixed = {name: value for name, value in spec.parameters.items() if name not in spec.sweep}
    needs = {n: _mentioned(f"parameters.{n}", value) & fixed.keys() for n, value in fixed.items()}
    try:
        return list(
            graphlib.TopologicalSorter({n: sorted(v) for n, v in needs.items()}).static_order()
        )
    except graphlib.CycleError as error:
        cycle = error.args[1]
        problem = f"depends on itself, through {' <- '.join(cycle)}. Give one of these a value."
        raise SpecError(Place(f"parameters.{cycle[0]}"), problem) from None


def _mentioned(field: str, value: Any) -> set[str]:
    if isinstance(value, list):
        return set().union(*(_mentioned(field, item) for item in value))
    trees, names = [parse(field, value)] if isinstance(value, str) else [], set()
    while trees:
        tree = trees.pop()
        trees.extend(tree.children)
        if tree.kind == "name":
            names.add(tree.text)
    return names

"""Lower a whole spec: the sweep's points, and one model for each set of shapes among them."""

import graphlib
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ruppert import limits
from ruppert.errors import Place, SpecError
from ruppert.frontend.scope import Context, Scope
from ruppert.frontend.syntax import parse
from ruppert.ir.evaluate import Evaluator, Functions, Values
from ruppert.ir.leaves import Number, Numbers, Parameter, swept
from ruppert.ir.node import Dialect, Lifetime, Node, find, make, walk
from ruppert.ir.program import Program
from ruppert.ir.verify import verify
from ruppert.lowering.method import LoweredMethod, lower_method
from ruppert.lowering.names import claim
from ruppert.lowering.problem import Problem, lower_problem
from ruppert.lowering.stages import Stage, joined, program_of
from ruppert.model.cells import Point
from ruppert.spec.model import ArrayFile, Spec


@dataclass
class Model:
    """The study at those points of the sweep that agree on every shape."""

    problem: Problem
    methods: dict[str, LoweredMethod]
    context: Context
    shaping: frozenset[str]
    """The swept parameters that decide a shape."""
    given: Values
    """The values of the parameters that are not swept."""
    points: list[Point] = field(default_factory=list)

    def program(self, names: Sequence[str]) -> Program:
        """Of these methods. The Markov samples move last, so each method reads the same ones."""
        methods = [self.methods[name] for name in names]
        chains = {u.state: u for method in methods for u in method.samples.with_history()}
        parts = [*(m.program for m in methods), program_of([Stage(tuple(chains.values()))])]
        return verify(joined(parts).pruned(), Dialect.WRITTEN)

    def evaluator(self, functions: Functions | None = None) -> Evaluator:
        """One that has worked out every constant that the sweep leaves alone."""
        evaluator = Evaluator(self.given, functions)
        for node in self.context.constants:
            if node.lifetime is Lifetime.STUDY:
                evaluator(node)
        return evaluator


def values_at(point: Point) -> Values:
    return {swept(name): np.array([value], dtype=float) for name, value in point.items()}


def lower(spec: Spec) -> list[Model]:
    cells = math.prod(spec.grid.shape)
    limits.enforce("sweep", "cells", cells, limits.CELLS, "Split the sweep between studies.")
    models: list[Model] = []
    for point in spec.grid.points():
        model = next(
            (m for m in models if all(m.points[0][n] == point[n] for n in m.shaping)), None
        )
        if model is None:
            remedy = "Sweep over fewer sizes."
            limits.enforce("sweep", "sets of shapes", len(models) + 1, limits.NAMES, remedy)
            models.append(model := _lower_at(spec, point))
        model.points.append(point)
    return models


def _lower_at(spec: Spec, point: Point) -> Model:
    given: Values = {}
    shaping: set[str] = set()

    def value_of(node: Node) -> float:
        shaping.update(leaf.op.name for leaf in find([node], Parameter) if leaf.op.is_swept)
        return float(Evaluator(given | values_at(point)).single(node))

    context = Context(value_of)
    names = {name: swept(name) for name in point}
    for name in point:
        claim("parameter", f"sweep.{name}", name, ())
    for name in _in_dependency_order(spec):
        key, written = f"parameters.{name}", spec.parameters[name]
        claim("parameter", key, name, ())
        if isinstance(written, ArrayFile):
            value = spec.arrays[written.file]
        else:
            node = Scope(context, names).read(key, written)
            if not isinstance(node.op, Number | Numbers):
                names[name] = node
                continue
            value = np.array(node.op.value)
        # A leaf, not a literal, so that the compiled code is the same for every value.
        names[name] = make(Parameter(name, value.shape, is_swept=False))
        given[names[name]] = value[None]
    problem = lower_problem(spec, Scope(context, names))
    methods = {name: lower_method(spec, name, problem) for name in spec.methods}
    model = Model(problem, methods, context, frozenset(shaping), given)
    size = sum(1 for _ in walk(model.program(list(methods)).roots))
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

"""Check a study and settle its numbers."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from ruppert import limits
from ruppert.aliases import Array
from ruppert.errors import SpecError
from ruppert.frontend.scope import at
from ruppert.ir.distributions import NORMAL
from ruppert.ir.evaluate import Evaluator, Values
from ruppert.ir.leaves import HORIZON, CriticalValue, Hessian, LimitCovariance, Optimum
from ruppert.ir.node import Node, walk
from ruppert.ir.program import roots_of
from ruppert.lowering.study import Model, lower, values_at
from ruppert.model.cells import Cell, Point
from ruppert.model.records import RecordLayout
from ruppert.model.theory import Theory
from ruppert.spec.model import Spec
from ruppert_workers.batch import Batch
from ruppert_workers.compiler import passes
from ruppert_workers.compiler.numerics.ufuncs import PORTABLE
from ruppert_workers.compiler.passes.tables import tabulate
from ruppert_workers.prepare.preflight import check_point
from ruppert_workers.prepare.sizes import check_sizes, layout_of
from ruppert_workers.streams import NormalCall
from ruppert_workers.theory.limits.critical import critical_value
from ruppert_workers.theory.limits.report import ModelTheory

_FROM_THEORY = Optimum | Hessian | CriticalValue | LimitCovariance


class Prepared:
    """A study that can run: lowered, checked, and with its optima and limits."""

    def __init__(self, spec: Spec) -> None:
        self.spec = spec
        with at("spec"):
            self.models = lower(spec)
        check_sizes(spec, self.models)
        self._constants = [model.evaluator(PORTABLE) for model in self.models]
        self._model_of = {p: k for k, model in enumerate(self.models) for p in model.points}
        self.theory = Theory({}, {}, {name: {} for name in spec.sweep})
        for model, constants in zip(self.models, self._constants, strict=True):
            self._check_and_analyse(model, constants)
        if spec.precision:
            self._require_precision()

    def _check_and_analyse(self, model: Model, constants: Evaluator) -> None:
        states = sum(state.size for state in model.program(list(model.methods)).states)
        limits.enforce("methods", "state values", states, limits.STATE_VALUES, "Split the study.")
        own = ModelTheory(model, constants)
        for point in model.points:
            with _blaming(point):
                check_point(model, constants.given(values_at(point)), self.spec.horizons)
                self.theory.problems[point] = own.problem(point)
                self.theory.cells.update(own.cells(point))
        for name, curve in self.theory.curves.items():
            curve.update(own.curves(name))

    def adopt_optima(self, earlier: Theory) -> None:
        self.theory = self.theory.with_optima_of(earlier)

    def layout(self, methods: Sequence[str], points: Sequence[Point]) -> RecordLayout:
        return layout_of(self.models[self._model_of[points[0]]], methods, points)

    def batch(self, methods: Sequence[str], points: Sequence[Point], horizon: int | None) -> Batch:
        """The points share their shapes. `horizon` is for methods that mention T."""
        number = self._model_of[points[0]]
        model = self.models[number]
        study = self._constants[number].given({HORIZON: np.array([horizon or np.nan], dtype=float)})
        outlines = [outline for name in methods for outline in model.methods[name].outlines]
        with at("methods"):
            program = passes.rewritten(model.program(methods))
            roots = roots_of(program, outlines)
            leaves = [node for node in walk(roots) if isinstance(node.op, _FROM_THEORY)]
            instances = [study.given(self._inputs(leaves, point)) for point in points]
            tabled = tabulate(program, outlines, study, instances)
        return Batch(*tabled, len(points), self.spec.seed, self._numpy_calls(model))

    def _inputs(self, leaves: list[Node], point: Point) -> Values:
        """The swept parameters, and the leaves that stand for a piece of theory."""
        values = values_at(point)
        for leaf in leaves:
            values[leaf] = np.reshape(self._from_theory(leaf, point), (1, *leaf.shape))
        return values

    def _from_theory(self, leaf: Node, point: Point) -> Array | float:
        problem = self.theory.problems[point]
        match leaf.op:
            case Optimum() if problem.optimum is not None:
                return problem.optimum
            case Hessian():
                linear = problem.linearisation
                return linear.hessian if linear else np.full(leaf.shape, np.nan)
            case CriticalValue(statistic, coordinates):
                return critical_value(statistic, coordinates, self.spec.level)
            case LimitCovariance(method, needed_by):
                with _blaming(point):
                    return self._limit(Cell(method, point), needed_by)
        raise LookupError(f"the theory has no value for {leaf}")

    def _limit(self, cell: Cell, field: str) -> Array:
        limit = self.theory.cells[cell].limits["scaled_average"]
        if limit.covariance is None or not np.isfinite(limit.covariance).all():
            raise SpecError(
                field,
                f"oracle needs a finite limit, and {cell.method} has none: {limit.reason}. "
                "Use random_scaling or batch_means, or list other `methods`.",
            )
        return limit.covariance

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
        for cell, theory in self.theory.cells.items():
            if (index := theory.tail_index("scaled_average")) <= 4:
                with _blaming(cell.point):
                    raise SpecError(
                        "precision",
                        f"a variance's standard error needs a fourth moment, and {cell.method} "
                        f"has moments only below order {index:g}. Leave `precision` out.",
                    )

    def _numpy_calls(self, model: Model) -> list[NormalCall] | None:
        if self.spec.stream != "numpy":
            return None
        draws = dict.fromkeys(model.context.draws)
        for draw in draws:
            if draw.op.law is not NORMAL:
                raise SpecError(
                    "stream",
                    f"`numpy` draws only normals, and {draw.op.call.owner} is {draw.op.law}. "
                    "Use the default stream, or supply the samples in a file.",
                )
        return [NormalCall(draw.op.call, draw.shape) for draw in draws]


@contextmanager
def _blaming(point: Point) -> Iterator[None]:
    try:
        with at("spec"):
            yield
    except SpecError as error:
        where = f"at {point}: " if point else ""
        raise SpecError(error.place, where + error.problem) from None

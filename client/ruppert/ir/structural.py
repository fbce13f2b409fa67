"""The primitives that move, pick and combine an array's elements, and those that only label."""

import string
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from ruppert.aliases import Shape
from ruppert.errors import Place, SpecError
from ruppert.ir import arrays, elementwise, notation
from ruppert.ir.leaves import Range
from ruppert.ir.node import (
    CHEAP,
    Dialect,
    GraphError,
    Lifetime,
    Node,
    Primitive,
    Role,
    Smoothness,
    Source,
    TextOf,
    is_a,
    make,
)
from ruppert.ir.notation import Text

if TYPE_CHECKING:
    from ruppert.ir.adjoint import Adjoint
    from ruppert.ir.batching import Stacks
    from ruppert.ir.evaluate import Evaluator


def require(is_met: bool, op: Primitive, operands: tuple[Node, ...]) -> None:
    """For shape rules."""
    if not is_met:
        raise GraphError(f"{op.kind} cannot take shapes {[o.shape for o in operands]}.")


@dataclass(frozen=True)
class View(Primitive):
    """Its operand in another shape. Operand axis k runs along `axes[k]`, or stays at 0 for None.

    This one primitive broadcasts and transposes. Two axes along the same one give a diagonal.
    """

    shape: Shape
    axes: tuple[int | None, ...]
    kind, dialects, smoothness = "view", Dialect.ALL, Smoothness.SMOOTH

    @property
    def used_axes(self) -> list[int]:
        return [axis for axis in self.axes if axis is not None]

    def result_shape(self, *operands: Node) -> Shape:
        require(len(operands) == 1 and operands[0].ndim == len(self.axes), self, operands)
        lengths = tuple(1 if axis is None else self.shape[axis] for axis in self.axes)
        require(operands[0].shape == lengths, self, operands)
        return self.shape

    def literal(self, node: Node) -> float | None:
        return node.args[0].literal

    def evaluate(self, node: Node, values: "Evaluator") -> ArrayLike:
        value, used = values(node.args[0]), self.used_axes
        kept = value[(slice(None), *(0 if axis is None else slice(None) for axis in self.axes))]
        letters = [string.ascii_letters[axis] for axis in used]
        ordered = np.einsum(f"...{''.join(letters)}->...{''.join(sorted(set(letters)))}", kept)
        expanded = np.expand_dims(ordered, [1 + k for k in range(node.ndim) if k not in used])
        return np.broadcast_to(expanded, (len(value), *self.shape))

    def pull(self, node: Node, k: int, adjoint: "Adjoint") -> "Adjoint":
        total, operand = adjoint.value, node.args[0]
        for axis in reversed(range(node.ndim)):
            if axis not in self.axes:
                total = arrays.sum(total, axis)
        kept = sorted(set(self.used_axes))
        laid = arrays.view(total, operand.shape, map(self.axes.index, kept))
        for position, target in enumerate(self.axes):
            first = self.axes.index(target)
            if target is not None and first != position:  # Only a diagonal was read.
                every = arrays.arange(operand.shape[position])
                rows, columns = (arrays.along(every, j, operand.shape) for j in (first, position))
                laid = arrays.where(arrays.equal(rows, columns), laid, 0)
        return adjoint.moved(laid)

    def batch(self, node: Node, stacks: "Stacks") -> Node:
        axes = (None if axis is None else axis + 1 for axis in self.axes)
        return arrays.view(stacks.of(node.args[0]), (stacks.count, *self.shape), (0, *axes))

    def roles(self, node: Node) -> tuple[Role, ...]:
        return (Role.LINEAR,)

    def nanoseconds(self, node: Node) -> float:
        return 0

    def format(self, node: Node, text_of: TextOf) -> Text:
        inner, used = text_of(node.args[0]), self.used_axes
        if used == list(range(node.ndim - len(used), node.ndim)):  # NumPy would broadcast it so.
            return inner
        text = inner.within(notation.ATOM) if used == sorted(used) else f"transpose({inner.text})"
        if len(used) < node.ndim:
            text += f"[{', '.join(':' if k in used else 'None' for k in range(node.ndim))}]"
        return Text(text)


@dataclass(frozen=True)
class Take(Primitive):
    """`array[position]`, along the first axis. Positions outside it read its nearest end."""

    kind, dialects, smoothness = "take", Dialect.ALL, Smoothness.SMOOTH

    def result_shape(self, *operands: Node) -> Shape:
        require(len(operands) == 2 and operands[0].ndim > 0, self, operands)
        array, position = operands
        return position.shape + array.shape[1:]

    def evaluate(self, node: Node, values: "Evaluator") -> ArrayLike:
        array, position = map(values, node.args)
        inside = np.nan_to_num(position).clip(0, array.shape[1] - 1).astype(np.intp)
        points = np.arange(len(array)).reshape(-1, *[1] * node.args[1].ndim)
        return np.asarray(array[points, inside])

    def pull(self, node: Node, k: int, adjoint: "Adjoint") -> "Adjoint | None":
        if k == 1:
            return None
        length, position = node.args[0].shape[0], node.args[1]
        if is_a(position, Range) or not position.shape:
            has_landed, laid = arrays.spread(adjoint.value, position, 0, length)
            return adjoint.masked(arrays.where(has_landed, laid, 0))
        laid = arrays.insert_axis(adjoint.value, position.ndim, length)
        every = arrays.along(arrays.arange(length), position.ndim, laid.shape)
        total = arrays.where(arrays.equal(every, arrays.along(position, 0, laid.shape)), laid, 0)
        for _ in position.shape:
            total = arrays.sum(total, 0)
        return adjoint.masked(total)

    def batch(self, node: Node, stacks: "Stacks") -> Node:
        array, position = node.args
        if array not in stacks:
            return arrays.take(array, stacks.of(position))
        if position not in stacks:
            return arrays.take(stacks.of(array), position, 1)
        return arrays.take_each(stacks.of(array), stacks.of(position))

    def roles(self, node: Node) -> tuple[Role, ...]:
        return Role.LINEAR, Role.NONLINEAR

    def nanoseconds(self, node: Node) -> float:
        return 0.3 * node.size

    def format(self, node: Node, text_of: TextOf) -> Text:
        array, position = node.args
        if position.op is elementwise.WHERE and is_a(position.args[2], Check):
            position = position.args[2]  # Without the wrap-around for negative values.
        return Text(f"{text_of(array).within(notation.ATOM)}[{text_of(position).text}]")


class Reduction(Primitive):
    """Over the last axis, in order."""

    dialects = Dialect.ALL

    def result_shape(self, *operands: Node) -> Shape:
        require(len(operands) == 1 and operands[0].ndim > 0, self, operands)
        return operands[0].shape[:-1]

    def batch(self, node: Node, stacks: "Stacks") -> Node:
        return make(self, *map(stacks.of, node.args))

    def nanoseconds(self, node: Node) -> float:
        return CHEAP * node.args[0].size

    def format(self, node: Node, text_of: TextOf) -> Text:
        axis = [Text("axis=-1")] if node.shape else []
        return notation.call(self.kind, [*map(text_of, node.args), *axis])


@dataclass(frozen=True)
class Sum(Reduction):
    kind, smoothness = "sum", Smoothness.SMOOTH

    def skips_operands(self, node: Node) -> bool:
        """A sum of products never holds the products, which can be far larger than it."""
        return node.args[0].op in elementwise.PRODUCTS

    def evaluate(self, node: Node, values: "Evaluator") -> ArrayLike:
        (terms,) = node.args
        if not self.skips_operands(node):
            return np.asarray(np.sum(values(terms), axis=-1))
        total = np.einsum("...i,...i->...", *np.broadcast_arrays(*values.aligned(terms)))
        if terms.op is elementwise.GUARDED_MULTIPLY and np.isnan(total).any():
            return np.asarray(np.sum(values(terms), axis=-1))
        return np.asarray(total)

    def pull(self, node: Node, k: int, adjoint: "Adjoint") -> "Adjoint":
        return adjoint.moved(arrays.along(adjoint.value, 0, node.args[0].shape))

    def roles(self, node: Node) -> tuple[Role, ...]:
        return (Role.LINEAR,)

    def format(self, node: Node, text_of: TextOf) -> Text:
        (terms,) = node.args
        if terms.op in elementwise.PRODUCTS and all(factor.ndim == 1 for factor in terms.args):
            left, right = (text_of(factor).within(notation.UNARY) for factor in terms.args)
            return Text(f"{left} @ {right}", notation.PRODUCT)
        return super().format(node, text_of)


@dataclass(frozen=True)
class Max(Reduction):
    kind, smoothness = "max", Smoothness.KINK

    def evaluate(self, node: Node, values: "Evaluator") -> ArrayLike:
        return np.asarray(np.max(values(node.args[0]), axis=-1))

    def pull(self, node: Node, k: int, adjoint: "Adjoint") -> "Adjoint":
        (operand,) = node.args
        best = arrays.along(arrays.argmax(operand, -1), 0, operand.shape)
        is_best = arrays.equal(arrays.arange(operand.shape[-1]), best)
        laid = arrays.along(adjoint.value, 0, operand.shape)
        return adjoint.masked(arrays.where(is_best, laid, 0))

    def roles(self, node: Node) -> tuple[Role, ...]:
        return (Role.NONLINEAR,)


@dataclass(frozen=True)
class Argmax(Reduction):
    kind, smoothness = "argmax", Smoothness.JUMP

    def evaluate(self, node: Node, values: "Evaluator") -> ArrayLike:
        return np.asarray(np.argmax(values(node.args[0]), axis=-1))

    def pull(self, node: Node, k: int, adjoint: "Adjoint") -> None:
        return None

    def roles(self, node: Node) -> tuple[Role, ...]:
        return (Role.NONLINEAR,)


@dataclass(frozen=True)
class Dot(Reduction):
    """A sum of products, with one rounding for each term.

    Two more operands, if it has them, say where each sum starts and stops.
    """

    kind, dialects, smoothness = "dot", Dialect.AFTER_EXPANSION, Smoothness.SMOOTH

    def result_shape(self, *operands: Node) -> Shape:
        require(len(operands) in (2, 4), self, operands)
        a, b, *bounds = operands
        fits = a.ndim > 0 and a.shape == b.shape and all(n.shape == a.shape[:-1] for n in bounds)
        require(fits, self, operands)
        return a.shape[:-1]

    def evaluate(self, node: Node, values: "Evaluator") -> ArrayLike:
        """The terms outside the bounds are zero."""
        return np.asarray(np.sum(values(node.args[0]) * values(node.args[1]), axis=-1))

    def pull(self, node: Node, k: int, adjoint: "Adjoint") -> NoReturn:
        raise GraphError("a compiled program has no derivative.")

    def roles(self, node: Node) -> tuple[Role, ...]:
        return (Role.FACTOR, Role.FACTOR, Role.UNUSED, Role.UNUSED)[: len(node.args)]


@dataclass(frozen=True)
class Solve(Primitive):
    """X with A X = B, for a square A and a matrix B."""

    kind, dialects, smoothness = "solve", Dialect.ALL, Smoothness.SMOOTH

    def result_shape(self, *operands: Node) -> Shape:
        require(len(operands) == 2 and operands[1].ndim == 2, self, operands)
        matrix, right = operands
        require(matrix.shape == (right.shape[0],) * 2, self, operands)
        return right.shape

    def evaluate(self, node: Node, values: "Evaluator") -> ArrayLike:
        try:
            return np.linalg.solve(*map(values, node.args))
        except np.linalg.LinAlgError:
            return np.full((1, *node.shape), np.nan)

    def pull(self, node: Node, k: int, adjoint: "Adjoint") -> "Adjoint":
        right, result = arrays.solve(arrays.transpose(node.args[0]), adjoint.value), node
        if adjoint.is_masked:  # The matrix of a branch that is not taken may be singular.
            size = arrays.sum(adjoint.value * adjoint.value)
            right, result = elementwise.TAME(right, size), elementwise.TAME(node, size)
        return adjoint.moved(right if k else -arrays.matmul(right, arrays.transpose(result)))

    def batch(self, node: Node, stacks: "Stacks") -> Node:
        matrix, right = node.args
        if matrix in stacks:
            raise GraphError("`solve` cannot take a different matrix for each copy.")
        inverse = arrays.solve(matrix, arrays.identity(matrix.shape[0]))
        product = arrays.matmul(arrays.move_axis(stacks.of(right), 1, 2), arrays.transpose(inverse))
        return arrays.move_axis(product, 2, 1)

    def roles(self, node: Node) -> tuple[Role, ...]:
        return Role.NONLINEAR, Role.LINEAR

    def nanoseconds(self, node: Node) -> float:
        return CHEAP * node.size * node.shape[0] ** 2

    def format(self, node: Node, text_of: TextOf) -> Text:
        return notation.call(self.kind, map(text_of, node.args))


@dataclass(frozen=True)
class Check(Primitive):
    """Its first operand, in a study that stops with `problem` if the second is ever true."""

    place: Place
    problem: str
    kind, dialects, smoothness = "check", Dialect.ALL, Smoothness.SMOOTH

    def failure(self, when: str = "") -> SpecError:
        return SpecError(self.place, when + self.problem)

    def result_shape(self, *operands: Node) -> Shape:
        require(len(operands) == 2 and operands[1].shape in ((), operands[0].shape), self, operands)
        return operands[0].shape

    def evaluate(self, node: Node, values: "Evaluator") -> ArrayLike:
        value, is_wrong = map(values, node.args)
        if np.any(is_wrong > 0):
            raise self.failure()
        return value

    def pull(self, node: Node, k: int, adjoint: "Adjoint") -> "Adjoint | None":
        return adjoint if k == 0 else None

    def batch(self, node: Node, stacks: "Stacks") -> Node:
        value, is_wrong = map(stacks.of, node.args)
        return make(self, value, arrays.along(is_wrong, 0, value.shape))

    def roles(self, node: Node) -> tuple[Role, ...]:
        return Role.LINEAR, Role.UNUSED

    def nanoseconds(self, node: Node) -> float:
        return CHEAP * node.size

    def format(self, node: Node, text_of: TextOf) -> Text:
        return text_of(node.args[0])

    def attributes(self) -> list[Any]:
        return [*self.place, self.problem]

    @classmethod
    def restore(cls, *attributes: Any) -> "Check":
        *place, problem = attributes
        return cls(Place(*place), problem)


@dataclass(frozen=True)
class Sample(Primitive):
    """Its operand, under a sample's name. A gain tracks what depends on these."""

    name: str
    kind, dialects, smoothness = "sample", Dialect.BEFORE_EXPANSION, Smoothness.SMOOTH

    def origin(self) -> tuple[Source, Lifetime]:
        return Source.SAMPLE, Lifetime.STUDY

    def result_shape(self, *operands: Node) -> Shape:
        require(len(operands) == 1, self, operands)
        return operands[0].shape

    def evaluate(self, node: Node, values: "Evaluator") -> ArrayLike:
        return values(node.args[0])

    def pull(self, node: Node, k: int, adjoint: "Adjoint") -> "Adjoint":
        return adjoint

    def batch(self, node: Node, stacks: "Stacks") -> Node:
        return make(self, stacks.of(node.args[0]))

    def roles(self, node: Node) -> tuple[Role, ...]:
        return (Role.LINEAR,)

    def nanoseconds(self, node: Node) -> float:
        return 0

    def format(self, node: Node, text_of: TextOf) -> Text:
        return Text(self.name)

"""A batch: cells that run together on shared noise, with every constant already a number.

A job stores its batches, so workers, restarts and extensions all use the same numbers, whatever
LAPACK would say on their machines.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ruppert.language import arrays
from ruppert.language.evaluate import Array, Evaluator
from ruppert.language.graph import Node, apply, find, make, rewrite, view, walk
from ruppert.lowering.recursion import Recursion
from ruppert_workers import sampling
from ruppert_workers.compiler.ranges import without_idle_checks
from ruppert_workers.streams import Call

KERNEL_VERSION = 1
"""Changes whenever the same spec would give other bits."""


@dataclass(frozen=True)
class Batch:
    recursion: Recursion
    """In `constant`, `noise`, `supplied`, `state` and `time` leaves."""
    outlines: list[Recursion]
    """For the finite-horizon theory. They keep their `draw` nodes."""
    constants: list[Array]
    """For each `constant` leaf, its value at every point, or once if they all share it."""
    points: int
    seed: int
    numpy_calls: list[Call] | None
    """With `stream: numpy`, every call that consumes the stream, in order."""

    def description(self) -> dict[str, Any]:
        return {
            "kernel_version": KERNEL_VERSION,
            "recursion": self.recursion.to_data(),
            "outlines": [outline.to_data() for outline in self.outlines],
            "shapes": [constant.shape for constant in self.constants],
            "points": self.points,
            "seed": str(self.seed),
            "numpy_calls": self.numpy_calls,
        }

    def numbers(self) -> Array:
        return np.concatenate([constant.ravel() for constant in self.constants])

    def at(self, point: int, recursion: Recursion) -> Evaluator:
        """One that knows the recursion's constants at a point."""
        return Evaluator(
            {
                leaf: self.constants[leaf.attr[0]][point * leaf.attr[1]][None]
                for leaf in find(recursion.roots, "constant")
            }
        )

    @classmethod
    def restore(cls, description: dict[str, Any], numbers: Array) -> "Batch":
        shapes, calls = description["shapes"], description["numpy_calls"]
        parts = np.split(numbers, np.cumsum([np.prod(shape) for shape in shapes])[:-1])
        return cls(
            Recursion.from_data(description["recursion"]),
            [Recursion.from_data(outline) for outline in description["outlines"]],
            [part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)],
            description["points"],
            int(description["seed"]),
            None if calls is None else [Call(o, p, s, tuple(shape)) for o, p, s, shape in calls],
        )


def resolve(
    recursion: Recursion,
    outlines: Sequence[Recursion],
    shared: Evaluator,
    points: Sequence[dict[Node, Array]],
) -> tuple[Recursion, list[Recursion], list[Array]]:
    """The recursion as the compiler takes it, the outlines, and the tables of their constants.

    Each point gives values to the parameters that `shared` does not know.
    """
    recursion = without_idle_checks(recursion)
    recursion = recursion.mapped(rewrite(recursion.roots, _spell_out))
    recursion = recursion.mapped(rewrite(recursion.roots, _fuse))

    def is_table(node: Node) -> bool:
        return node.is_constant and node.op != "view"

    leaves: dict[Node, Node] = {}
    tables: list[Array] = []
    evaluators = [shared.given(point) for point in points]
    roots = [root for each in (recursion, *outlines) for root in each.roots]
    for node in filter(is_table, walk(roots, stop=is_table)):
        is_shared = points[0].keys().isdisjoint(find([node], "parameter"))
        first, *others = values = [
            _value(node, at) for at in ([shared] if is_shared else evaluators)
        ]
        varies = any(value.tobytes() != first.tobytes() for value in others)
        leaves[node] = make("constant", shape=node.shape, attr=(len(tables), varies))
        tables.append(np.concatenate(values) if varies else first)
    images = rewrite(roots, given=leaves)
    return recursion.mapped(images), [outline.mapped(images) for outline in outlines], tables


def _value(node: Node, point: Evaluator) -> Array:
    for alias in find([node], "alias"):
        if alias not in point.values:
            point.values[alias] = sampling.alias_tables(point.single(alias.args[0]))[None]
    return point(node)


def _spell_out(node: Node) -> Node:
    if node.op == "draw":
        return sampling.expand(node)
    if node.op == "solve" and node.args[0].is_constant and not node.is_constant:
        matrix, right = node.args
        return arrays.matmul(arrays.solve(matrix, arrays.identity(matrix.shape[0])), right)
    return node.args[0] if node.op == "sample" else node


def _fuse(node: Node) -> Node:
    """Round a product and its sum once. Only a node's own form decides, never its other uses,
    so that a method's bits do not depend on which methods run beside it."""

    def is_product(operand: Node) -> bool:
        return operand.op == "multiply" and not operand.is_constant

    if node.op == "sum" and is_product(node.args[0]):
        factors = node.args[0].args
        whole = (view(f, node.args[0].shape, ()) if not f.shape else f for f in factors)
        return make("dot", [*whole, *_band(node, factors)], node.shape)
    if node.op in ("add", "subtract"):
        a, b = node.args
        if is_product(a):
            return apply("fma", *a.args, b if node.op == "add" else -b)
        if is_product(b):
            return apply("fma", b.args[0] if node.op == "add" else -b.args[0], b.args[1], a)
    return node


def _band(total: Node, factors: Sequence[Node]) -> list[Node]:
    """Where each row of a constant matrix starts and stops being non-zero, so that a triangular
    factor costs half and a diagonal one is linear in d."""
    for factor in factors:
        matrix, axes = (factor.args[0], factor.attr) if factor.op == "view" else (factor, (0, 1))
        if factor.is_constant and matrix.ndim == 2 and total.ndim in axes and None not in axes:
            column_axis = axes.index(total.ndim)
            used = apply("not_equal", arrays.move_axis(matrix, column_axis, 1), 0)
            stop = arrays.reduce("max", used * (arrays.arange(used.shape[1]) + 1), -1)
            bounds = (arrays.argmax(used, -1), stop)
            return [arrays.along(bound, axes[1 - column_axis], total.shape) for bound in bounds]
    return []

"""Evaluate graphs with NumPy, for constants and for the theory's integrals.

Every value has one leading axis more than its node: a batch of points, or length 1 for all.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from ruppert.aliases import Array
from ruppert.ir.node import Node, Primitive, walk

Functions: TypeAlias = Mapping[Primitive, Callable[..., Any]]
"""To use for some elementwise primitives, in the place of NumPy's."""
Values: TypeAlias = dict[Node, Array]


class Evaluator:
    """Remembers what it has computed from the values it was given."""

    def __init__(
        self, given: Mapping[Node[Any], Array], functions: Functions | None = None
    ) -> None:
        self.values: Values = dict(given)
        self.functions = functions or {}

    def given(self, more: Mapping[Node[Any], Array]) -> "Evaluator":
        """A new evaluator that also knows `more`, which nothing computed so far depends on."""
        return Evaluator({**self.values, **more}, self.functions)

    def __call__(self, root: Node) -> Array:
        def is_ready(node: Node) -> bool:
            return node in self.values or node.op.skips_operands(node)

        if root not in self.values:
            with np.errstate(all="ignore"):
                for node in walk([root], stop=is_ready):
                    if node not in self.values:
                        self.values[node] = np.asarray(node.op.evaluate(node, self), dtype=float)
        return self.values[root]

    def single(self, root: Node) -> Array:
        return np.asarray(self(root)[0])

    def flat(self, roots: Sequence[Node], rows: int = 1) -> Array:
        """The values side by side, with axes (point, element)."""
        columns = [self(root).reshape(-1, root.size) for root in roots]
        return np.hstack([np.broadcast_to(part, (rows, part.shape[1])) for part in columns])

    def aligned(self, node: Node) -> list[Array]:
        """An elementwise node's operands, with axes added to the scalars among them."""
        return [self(arg)[(..., *[None] * (node.ndim - arg.ndim))] for arg in node.args]


def unflattened(rows: Array, leaves: Sequence[Node]) -> Values:
    """The inverse of `Evaluator.flat`."""
    parts = np.split(rows, np.cumsum([leaf.size for leaf in leaves], dtype=int), axis=1)
    return {leaf: p.reshape(-1, *leaf.shape) for leaf, p in zip(leaves, parts, strict=False)}

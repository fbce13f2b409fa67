"""Run a graph on many inputs at once, by giving its values one more axis in front."""

from collections.abc import Iterable, Mapping
from typing import Any

from ruppert.ir import arrays
from ruppert.ir.node import Node, make, walk


class Stacks:
    """The stacked form of each node that depends on the inputs. Batching rules read it."""

    def __init__(self, inputs: Mapping[Node[Any], Node]) -> None:
        self.known = dict(inputs)
        self.count = next(iter(inputs.values())).shape[0]

    def __contains__(self, node: Node) -> bool:
        return node in self.known

    def of(self, node: Node) -> Node:
        """A node that does not depend on the inputs is repeated."""
        return self.known[node] if node in self else arrays.insert_axis(node, 0, self.count)

    def elementwise(self, node: Node) -> Node:
        shape = (self.count, *node.shape)
        operands = [
            arrays.along(self.of(arg), 0, shape) if arg.shape or arg in self else arg
            for arg in node.args
        ]
        return make(node.op, *operands)


def batched(roots: Iterable[Node], inputs: Mapping[Node[Any], Node]) -> list[Node]:
    """The roots, where each input has been replaced by a stack of them."""
    roots, stacks = list(roots), Stacks(inputs)
    for node in walk(roots, stop=inputs.__contains__):
        if node not in inputs and any(arg in stacks for arg in node.args):
            stacks.known[node] = node.op.batch(node, stacks)
    return [stacks.of(root) for root in roots]

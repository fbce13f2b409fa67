"""Run a graph on many inputs at once, by giving its values one more axis in front."""

from collections.abc import Iterable, Mapping

from ruppert.language import arrays
from ruppert.language.graph import REDUCTIONS, GraphError, Node, make, view, walk


def batched(roots: Iterable[Node], inputs: Mapping[Node, Node]) -> list[Node]:
    """The roots, where each input has been replaced by a stack of them."""
    roots, stacks = list(roots), dict(inputs)
    count = next(iter(inputs.values())).shape[0]

    def stack(node: Node) -> Node:
        return stacks[node] if node in stacks else arrays.insert_axis(node, 0, count)

    for node in walk(roots, stop=inputs.__contains__):
        if node in inputs or stacks.keys().isdisjoint(node.args):
            continue
        shape, first, last = (count, *node.shape), node.args[0], node.args[-1]
        if node.op == "view":
            axes = (None if axis is None else axis + 1 for axis in node.attr)
            stacks[node] = view(stack(first), shape, (0, *axes))
        elif node.op in REDUCTIONS:
            stacks[node] = make(node.op, [stack(first)], shape)
        elif node.op == "take" and first not in stacks:
            stacks[node] = arrays.take(first, stack(last))
        elif node.op == "take" and last not in stacks:
            stacks[node] = arrays.take(stack(first), last, 1)
        elif node.op == "take":
            stacks[node] = arrays.take_each(stack(first), stack(last))
        elif node.op == "solve":
            if first in stacks:
                raise GraphError("`solve` cannot take a different matrix for each copy.")
            inverse = arrays.solve(first, arrays.identity(first.shape[0]))
            product = arrays.matmul(arrays.move_axis(stack(last), 1, 2), arrays.transpose(inverse))
            stacks[node] = arrays.move_axis(product, 2, 1)
        else:
            operands = (
                arrays.along(stack(arg), 0, shape) if arg.shape or arg in stacks else arg
                for arg in node.args
            )
            stacks[node] = make(node.op, operands, shape, node.attr)
    return [stack(root) for root in roots]

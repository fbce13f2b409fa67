"""Round a product and its sum once.

Only a node's own form decides, never its other uses, so a method's bits do not depend on which
methods run beside it.
"""

from ruppert.ir import arrays
from ruppert.ir import elementwise as ew
from ruppert.ir.node import Node, is_a, make
from ruppert.ir.structural import Dot, Sum, View


def fuse(node: Node) -> Node:
    if is_a(node, Sum) and _is_product(node.args[0]):
        (product,) = node.args
        factors = [arrays.broadcast(factor, product.shape) for factor in product.args]
        return make(Dot(), *factors, *_band(node, product))
    if node.op is ew.ADD or node.op is ew.SUBTRACT:
        a, b = node.args
        is_sum = node.op is ew.ADD
        if _is_product(a):
            return ew.FMA(*a.args, b if is_sum else -b)
        if _is_product(b):
            return ew.FMA(b.args[0] if is_sum else -b.args[0], b.args[1], a)
    return node


def _is_product(node: Node) -> bool:
    return node.op is ew.MULTIPLY and not node.is_constant


def _band(total: Node, product: Node) -> list[Node]:
    """Where each row of a constant matrix starts and stops being non-zero, so that a triangular
    factor costs half and a diagonal one is linear in d."""
    summed_axis = total.ndim
    for factor in product.args:
        matrix, axes = factor, [0, 1]
        if is_a(factor, View):
            matrix, axes = factor.args[0], factor.op.used_axes
        if factor.is_constant and matrix.ndim == len(axes) == 2 and summed_axis in axes:
            column_axis = axes.index(summed_axis)
            is_used = ew.NOT_EQUAL(arrays.move_axis(matrix, column_axis, 1), 0)
            start = arrays.argmax(is_used, -1)
            stop = arrays.max(is_used * (arrays.arange(is_used.shape[1]) + 1), -1)
            return [arrays.along(end, axes[1 - column_axis], total.shape) for end in (start, stop)]
    return []

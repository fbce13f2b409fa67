"""Write out draws, guarded products and fixed linear systems in plain arithmetic."""

from ruppert.ir import arrays
from ruppert.ir import elementwise as ew
from ruppert.ir.draws import Draw
from ruppert.ir.node import Node, is_a
from ruppert.ir.structural import Sample, Solve


def expand(node: Node) -> Node:
    if is_a(node, Draw):
        return node.op.law.sample(node)
    if is_a(node, Sample):
        return node.args[0]
    if is_a(node, Solve) and node.args[0].is_constant and not node.is_constant:
        matrix, right = node.args
        return arrays.matmul(arrays.solve(matrix, arrays.identity(matrix.shape[0])), right)
    # A guarded product stays a product, so that it is fused and rounded as a plain one would be.
    if node.op is ew.GUARDED_MULTIPLY:
        a, b = node.args
        return ew.TAME(a, b) * ew.TAME(b, a)
    if node.op is ew.GUARDED_DIVIDE:
        a, b = node.args
        return ew.TAME(a / b, a)
    return node

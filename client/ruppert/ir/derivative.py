"""Reverse-mode differentiation of graphs, into forms that stay finite where the loss overflows."""

from ruppert.ir import arrays
from ruppert.ir import elementwise as ew
from ruppert.ir.adjoint import Adjoint, Hazards
from ruppert.ir.leaves import number
from ruppert.ir.node import Node, Smoothness, Source, is_a, rewrite, walk
from ruppert.ir.structural import Sum


def gradient(scalar: Node, variable: Node) -> Node:
    """The derivative of a scalar with respect to a `Variable`, in that variable's shape.

    At a kink it is a subgradient: that of abs(x) or norm(x) at 0 is 0.
    """
    return _reverse_sweep(scalar, variable, is_strict=False)


def strict_gradient(scalar: Node, variable: Node) -> Node:
    """For theory, which must not linearise at a point such as the tip of a norm. There it is not
    finite, where `gradient` would give a subgradient."""
    return _reverse_sweep(rewrite([scalar], _unguarded)[scalar], variable, is_strict=True)


def _reverse_sweep(scalar: Node, variable: Node, *, is_strict: bool) -> Node:
    def is_flat(node: Node) -> bool:
        return node.op.smoothness is Smoothness.JUMP

    scalar = rewrite([scalar], _stabilise)[scalar]
    adjoints = {scalar: Adjoint(number(1), Hazards(), is_strict)}
    for node in reversed(list(walk([scalar], stop=is_flat))):
        if node not in adjoints or is_flat(node):
            continue
        for k, operand in enumerate(node.args):
            if not operand.reads(Source.VARIABLE):
                continue
            share = node.op.pull(node, k, adjoints[node])
            if share is None:
                continue
            if not operand.shape:  # A scalar that met an array has a share from each element.
                share = share.moved(arrays.sum(share.value))
            adjoints[operand] = share + adjoints[operand] if operand in adjoints else share
    if variable not in adjoints:
        return arrays.full(variable.shape, 0)
    result = adjoints[variable].value
    return rewrite([result], _restore)[result]


def _unguarded(node: Node) -> Node:
    if node.op is ew.GUARDED_MULTIPLY:
        return ew.MULTIPLY(*node.args)
    if node.op is ew.GUARDED_DIVIDE:
        return ew.DIVIDE(*node.args)
    return arrays.broadcast(node.args[0], node.shape) if node.op is ew.TAME else node


def _stabilise(node: Node) -> Node:
    """The same function, in a form whose derivative does not overflow."""
    if not node.reads(Source.VARIABLE) or not node.args:
        return node
    first = node.args[0]
    if node.op is ew.LOG1P and first.op is ew.EXP:
        return ew.SOFTPLUS(*first.args)
    if node.op is ew.LOG and (simpler := _logarithm(first)) is not None:
        return arrays.broadcast(simpler, node.shape)
    if node.op is ew.MULTIPLY and first is node.args[1] and first.op is ew.SQRT:
        return first.args[0]  # A squared norm is smooth at zero.
    return node


def _logarithm(a: Node) -> Node | None:
    """The log of a value that is known to be positive, in a form whose derivative is bounded."""
    if a.literal is not None:
        return ew.LOG(a) if a.literal > 0 else None
    if a.op is ew.EXP:
        return a.args[0]
    if a.op is ew.COSH:
        return ew.LOG_COSH(a.args[0])
    if a.op is ew.SIGMOID:
        return -ew.SOFTPLUS(-a.args[0])
    if a.op is ew.SUBTRACT and a.args[0].literal == 1 and a.args[1].op is ew.SIGMOID:
        return -ew.SOFTPLUS(*a.args[1].args)
    if is_a(a, Sum) and a.args[0].op is ew.EXP:
        (exponents,) = a.args[0].args
        top = ew.FROZEN(arrays.max(exponents, -1))
        shifted = ew.EXP(exponents - arrays.along(top, 0, exponents.shape))
        return top + ew.LOG(arrays.sum(shifted, -1))
    if a.op in (ew.ADD, ew.MULTIPLY, ew.DIVIDE):
        return _logarithm_of_pair(a)
    return None


def _logarithm_of_pair(a: Node) -> Node | None:
    x, y = a.args
    if (u := _logarithm(x)) is None or (v := _logarithm(y)) is None:
        return None
    if a.op is not ew.ADD:
        return u + v if a.op is ew.MULTIPLY else u - v
    # log(e^u + e^v) = u + softplus(v - u), with u the constant if there is one.
    if y.literal:
        u, v = v, u
    if 1 in (x.literal, y.literal):
        u = number(0)
    return u + ew.SOFTPLUS(v - u)


def _restore(node: Node) -> Node:
    """Without the primitives that only `_stabilise` writes."""
    if node.op is ew.LOG_COSH:
        size = abs(node.args[0])
        return size + ew.SOFTPLUS(-2 * size) - ew.LOG(2)
    return node.args[0] if node.op is ew.FROZEN else node

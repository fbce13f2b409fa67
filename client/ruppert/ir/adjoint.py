"""The chain rule's products, in which a zero must not meet an infinity or a NaN.

That happens where the loss itself is finite in two ways. A branch that is not taken has a zero
adjoint, and may have any slope. And a root is infinitely steep at zero, where what is under it
may be flat. So such products are guarded: zero times anything is zero. A guard changes no bit of
a product that would be finite without it, and is left out where the graph shows no need for it.
"""

from dataclasses import dataclass, field, replace

from ruppert.ir import elementwise as ew
from ruppert.ir.node import Node, Source, is_a, walk
from ruppert.ir.structural import Max, Sample, Solve, Sum, Take, View

_NEVER_NEGATIVE = (ew.ABS, ew.EXP, ew.SQRT, ew.COSH, ew.SIGMOID, ew.SOFTPLUS)
_KEEP_THE_SIGN = (ew.ADD, ew.MULTIPLY, ew.DIVIDE, ew.MINIMUM)


@dataclass
class Hazards:
    """Which of a graph's values may fail to be finite."""

    in_any_branch: dict[Node, bool] = field(default_factory=dict)
    """For any reason, as in a branch that is never meant to be taken."""
    from_variables: dict[Node, bool] = field(default_factory=dict)
    """Because of where the variables are."""

    def may_fail(self, root: Node, *, is_masked: bool) -> bool:
        for node in walk([root], stop=self.in_any_branch.__contains__):
            if node not in self.in_any_branch:
                self._learn(node)
        return (self.in_any_branch if is_masked else self.from_variables)[root]

    def _learn(self, node: Node) -> None:
        is_partial = is_a(node, Solve) or (is_a(node, ew.Elementwise) and not node.op.is_finite)
        causes = node.args[1:] if node.op in ew.QUOTIENTS else node.args
        is_partial = is_partial and any(cause.literal is None for cause in causes)
        may_overflow = node.op in ew.PRODUCTS and all(a.reads(Source.VARIABLE) for a in node.args)
        self.in_any_branch[node] = (
            is_partial or may_overflow or any(self.in_any_branch[arg] for arg in node.args)
        )
        is_moved = is_partial and any(cause.reads(Source.VARIABLE) for cause in causes)
        self.from_variables[node] = is_moved or any(self.from_variables[arg] for arg in node.args)


@dataclass(frozen=True)
class Adjoint:
    """The derivative of the loss with respect to one node. Derivative rules are written in it."""

    value: Node
    hazards: Hazards
    is_strict: bool
    """Guard only against branches that are not taken, so that a steep point stays infinite."""
    is_masked: bool = False
    """It may be zero because a branch is not taken."""
    is_steep: bool = False
    """It may be infinite where the loss is finite."""

    def moved(self, value: Node) -> "Adjoint":
        return replace(self, value=value)

    def masked(self, value: Node | None = None) -> "Adjoint":
        return replace(self, value=value or self.value, is_masked=True)

    def __neg__(self) -> "Adjoint":
        return self.moved(-self.value)

    def __add__(self, other: "Adjoint") -> "Adjoint":
        return replace(
            self,
            value=self.value + other.value,
            is_masked=self.is_masked or other.is_masked,
            is_steep=self.is_steep or other.is_steep,
        )

    def doubled(self) -> "Adjoint":
        return self.moved(2 * self.value)

    def times(self, slope: Node) -> "Adjoint":
        # A number other than zero can neither hide a failure nor be one.
        needs_guard = not (self.value.literal or slope.literal) and (
            self.is_steep or self._may_hide(slope)
        )
        return self.moved((ew.GUARDED_MULTIPLY if needs_guard else ew.MULTIPLY)(self.value, slope))

    def times_share(self, share: Node) -> "Adjoint":
        """Times a slope that is zero where an operand does not count."""
        return self.times(share).masked()

    def times_steep(self, slope: Node, base: Node) -> "Adjoint":
        """Times the slope of a power of `base`, which may be infinite where that is zero."""
        if self.is_strict:
            return self.times(slope)
        if is_never_negative(base):
            # Its zero is then a minimum, where 0 is a subgradient.
            return self.times(ew.TAME(slope, base))
        return replace(self.times(slope), is_steep=True)

    def over(self, divisor: Node) -> "Adjoint":
        needs_guard = not self.value.literal and self._may_hide(1 / divisor)
        return self.moved((ew.GUARDED_DIVIDE if needs_guard else ew.DIVIDE)(self.value, divisor))

    def _may_hide(self, slope: Node) -> bool:
        """Whether this may be zero where the slope is not finite."""
        if self.is_strict and not self.is_masked:
            return False
        return self.hazards.may_fail(slope, is_masked=self.is_masked)


def is_never_negative(root: Node) -> bool:
    """False where the graph does not show it."""
    known: dict[Node, bool] = {}
    for node in walk([root]):
        operands = [known[arg] for arg in node.args]
        if node.literal is not None:
            known[node] = node.literal >= 0
        elif node.op in _NEVER_NEGATIVE or (node.op is ew.MULTIPLY and len(set(node.args)) == 1):
            known[node] = True
        elif node.op is ew.MAXIMUM:
            known[node] = any(operands)
        elif node.op is ew.WHERE:
            known[node] = all(operands[1:])
        elif node.op is ew.POWER or isinstance(node.op, View | Take | Sum | Max | Sample):
            known[node] = operands[0]
        else:
            known[node] = node.op in _KEEP_THE_SIGN and all(operands)
    return known[root]

"""Array operations with NumPy's meaning, built from the few structural primitives."""

import builtins
import math
from collections.abc import Iterable, Sequence

from ruppert import limits
from ruppert.aliases import Shape
from ruppert.errors import Place
from ruppert.ir import elementwise, structural
from ruppert.ir.leaves import Number, Numbers, Range, number
from ruppert.ir.node import GraphError, Node, Operand, is_a, make

Subscript = Node | slice | None


def view(a: Node, shape: Shape, axes: Iterable[int | None]) -> Node:
    """`a` seen in another shape, as `View` describes. A view of a view is one view."""
    axes = tuple(axes)
    if is_a(a, structural.View):
        axes = tuple(None if axis is None else axes[axis] for axis in a.op.axes)
        a = a.args[0]
    if shape == a.shape and axes == tuple(range(a.ndim)):
        return a
    if math.prod(shape) > 100 * limits.ARRAY_VALUES:
        raise GraphError(f"a value of shape {shape} is too large. Use smaller arrays.")
    return make(structural.View(shape, axes), a)


def broadcast(a: Node, shape: Shape) -> Node:
    if common_shape(a.shape, shape) != shape:
        raise GraphError(f"shape {a.shape} does not fit into shape {shape}.")
    first = len(shape) - a.ndim
    axes = [k if shape[k] == length else None for k, length in enumerate(a.shape, first)]
    return view(a, shape, axes)


def common_shape(*shapes: Shape) -> Shape:
    common: Shape = ()
    for shape in shapes:
        ndim = builtins.max(len(common), len(shape))
        padded = ((1,) * (ndim - len(each)) + each for each in (common, shape))
        pairs = list(zip(*padded, strict=True))
        if any(m != n and 1 not in (m, n) for m, n in pairs):
            raise GraphError(
                f"shapes {common} and {shape} do not match. "
                "Their last lengths must be equal, or one of them 1."
            )
        common = tuple(n if m == 1 else m for m, n in pairs)
    return common


def where(condition: Node, yes: Operand, no: Operand) -> Node:
    return elementwise.WHERE(condition, yes, no)


def equal(a: Operand, b: Operand) -> Node:
    return elementwise.EQUAL(a, b)


def checked(value: Node, wrong: Node, place: Place, problem: str) -> Node:
    """`value`, in a study that stops with `problem` if `wrong` is ever true."""
    while wrong.ndim > value.ndim or wrong.shape not in ((), value.shape):
        wrong = max(wrong)
    return make(structural.Check(place, problem), value, wrong)


def arange(count: int, start: int = 0, step: int = 1) -> Node:
    return make(Range(start, step, (count,)))


def listed(values: Sequence[float]) -> Node:
    return make(Numbers(tuple(map(float, values)), (len(values),)))


def full(shape: Shape, value: float) -> Node:
    return broadcast(number(value), shape)


def distances(count: int) -> Node:
    every = arange(count)
    return abs(insert_axis(every, 1) - every)


def identity(count: int) -> Node:
    return equal(distances(count), 0)


def diagonal(a: Node) -> Node:
    return view(a, a.shape[:1], (0, 0))


def along(a: Node, axis: int, shape: Shape) -> Node:
    """The axes of `a` laid along those of `shape`, from `axis` on."""
    return view(a, shape, range(axis, axis + a.ndim))


def transpose(a: Node, order: Sequence[int] | None = None) -> Node:
    order = list(reversed(range(a.ndim)) if order is None else order)
    return view(a, tuple(a.shape[k] for k in order), map(order.index, range(a.ndim)))


def move_axis(a: Node, source: int, target: int) -> Node:
    order = [k for k in range(a.ndim) if k != source]
    order.insert(target, source)
    return transpose(a, order)


def insert_axis(a: Node, axis: int, length: int = 1) -> Node:
    shape = (*a.shape[:axis], length, *a.shape[axis:])
    return view(a, shape, (k + (k >= axis) for k in range(a.ndim)))


def _reduce(op: "structural.Reduction", a: Node, axis: int | None) -> Node:
    if axis is None:
        while a.ndim:
            a = _reduce(op, a, -1)
        return a
    if not -a.ndim <= axis < a.ndim:
        raise GraphError(f"there is no axis {axis} in shape {a.shape}. Axes count from 0.")
    a = move_axis(a, axis % a.ndim, a.ndim - 1)
    return make(op, a)


def sum(x: Node, axis: int | None = None) -> Node:
    return _reduce(structural.Sum(), x, axis)


def max(x: Node, axis: int | None = None) -> Node:
    return _reduce(structural.Max(), x, axis)


def argmax(a: Node, axis: int | None = None) -> Node:
    if axis is not None or a.ndim == 1:
        return _reduce(structural.Argmax(), a, axis or 0)
    if not a.ndim:
        return number(0)
    first = argmax(max(a, -1))
    return first * a.shape[-1] + _take_flat(argmax(a, -1), first)


def _take_flat(a: Node, position: Node) -> Node:
    while a.ndim > 1:
        stride = a.size // a.shape[0]
        row = elementwise.FLOOR(position / stride)
        a, position = take(a, row), position - row * stride
    return take(a, position)


def matmul(a: Node, b: Node) -> Node:
    if not (a.ndim and 1 <= b.ndim <= 2 and a.shape[-1] == b.shape[0]):
        raise GraphError(
            f"shapes {a.shape} and {b.shape} do not match for @. The left's last length must "
            "equal the right's first, and a scalar multiplies with *."
        )
    if b.ndim == 2:
        a, b = insert_axis(a, a.ndim - 1), transpose(b)
    return sum(a * b, -1)


def outer(a: Node, b: Node) -> Node:
    if a.ndim != 1 or b.ndim != 1:
        raise GraphError(f"outer takes two vectors, not shapes {a.shape} and {b.shape}.")
    return insert_axis(a, 1) * b


def solve(a: Node, b: Node) -> Node:
    if a.ndim != 2 or not 1 <= b.ndim <= 2 or a.shape != (b.shape[0],) * 2:
        raise GraphError(
            f"shapes {a.shape} and {b.shape} do not match for solve. "
            "It takes a square matrix, and a vector or matrix with as many rows."
        )
    if b.ndim == 2:
        return make(structural.Solve(), a, b)
    return view(solve(a, insert_axis(b, 1)), b.shape, (0, None))


def stack(items: Sequence[Node]) -> Node:
    if not items:
        raise GraphError("the list is empty. Give at least one value.")
    if other := next((item for item in items if item.shape != items[0].shape), None):
        raise GraphError(f"a list mixes shapes {items[0].shape} and {other.shape}. Use one shape.")
    shape = (len(items), *items[0].shape)
    written = [item.op.value for item in items if isinstance(item.op, Number | Numbers)]
    if len(written) == len(items):
        return make(Numbers(tuple(written), shape))
    row = along(arange(len(items)), 0, shape)

    def pick(low: int, high: int) -> Node:
        if high - low == 1:
            return broadcast(items[low], shape)
        middle = (low + high) // 2
        return where(row < middle, pick(low, middle), pick(middle, high))

    return pick(0, len(items))


def take(a: Node, position: Node, axis: int = 0) -> Node:
    """`a` at positions along one axis. Positions outside it read its nearest end."""
    moved = move_axis(a, axis, 0)
    taken = make(structural.Take(), moved, position)
    order = list(range(position.ndim, taken.ndim))
    order[axis:axis] = range(position.ndim)
    return transpose(taken, order)


def take_each(a: Node, position: Node) -> Node:
    """`a[i, position[i]]` for each i along the first axis of both."""
    taken = take(a, position, 1)
    return view(taken, taken.shape[1:], (0, *range(taken.ndim - 1)))


def flatten(a: Node, start: int = 0) -> Node:
    """The axes from `start` on as one, in row-major order. A scalar gains an axis of length 1."""
    if a.ndim == start:
        return insert_axis(a, start)
    while a.ndim > start + 1:
        columns = a.shape[-1]
        every = arange(a.shape[-2] * columns)
        row = elementwise.FLOOR(every / columns)
        rows = move_axis(move_axis(take(a, row, a.ndim - 2), a.ndim - 2, 0), a.ndim - 1, 1)
        a = move_axis(take_each(rows, every - row * columns), 0, a.ndim - 2)
    return a


def unit_arrays(shape: Shape) -> Node:
    """For each position in row-major order, the array with a 1 there."""
    position = number(0)
    for axis, length in enumerate(shape):
        position = position * length + along(arange(length), axis, shape)
    count = position.size
    return equal(along(arange(count), 0, (count, *shape)), position)


def spread(a: Node, position: Node, axis: int, length: int) -> tuple[Node, Node]:
    """Undo `take` for a scalar or a range: where the values land, and the values laid out."""
    every = arange(length)
    if is_a(position, Range):
        origin = (every - position.op.start) / position.op.step
        landed = equal(elementwise.FLOOR(origin), origin) * (origin >= 0) * (origin < position.size)
        laid = take(a, elementwise.FLOOR(origin), axis)
    else:
        landed, laid = equal(every, position), insert_axis(a, axis, length)
    return along(landed, axis, laid.shape), laid


def _position(subscript: Node | slice, length: int, place: Place) -> Node:
    if isinstance(subscript, slice):
        if subscript.step == 0 or not (picked := range(*subscript.indices(length))):
            raise GraphError(f"the slice picks nothing from a length of {length}. Widen it.")
        return arange(len(picked), picked.start, picked.step)
    if (
        is_a(subscript, Number)
        and -length <= subscript.op.value < length
        and subscript.op.value % 1 == 0
    ):
        return number(subscript.op.value % length)
    # The index of a diverged path is not finite. That is reported as divergence, not as an error.
    wrong = (
        (subscript < -length) + (subscript >= length) + (elementwise.FLOOR(subscript) < subscript)
    )
    if not subscript.is_constant:
        wrong = wrong * equal(subscript - subscript, 0)
    problem = f"the index is out of range. It must be a whole number from 0 to {length - 1}."
    subscript = checked(subscript, wrong, place, problem)
    return where(subscript < 0, subscript + length, subscript)


def index(a: Node, subscripts: Sequence[Subscript], place: Place) -> Node:
    count = len([subscript for subscript in subscripts if subscript is not None])
    if count > a.ndim:
        raise GraphError(f"{count} indices are too many for shape {a.shape}.")
    nodes = [k for k, subscript in enumerate(subscripts) if isinstance(subscript, Node)]
    vectors = [s for s in subscripts if isinstance(s, Node) and s.shape]
    if len(vectors) > 1 or (vectors and nodes[-1] - nodes[0] >= len(nodes)):
        raise GraphError("this mix of array indices is not supported. Index in two steps.")
    axis = 0
    for subscript in subscripts:
        if subscript is None:
            a, axis = insert_axis(a, axis), axis + 1
        elif subscript == slice(None):
            axis += 1
        else:
            position = _position(subscript, a.shape[axis], place)
            a, axis = take(a, position, axis), axis + position.ndim
    return a


def assign(a: Node, subscripts: Sequence[Subscript], value: Node, place: Place) -> Node:
    """A copy of `a` with `value` at `subscripts`."""
    value = broadcast(value, index(a, subscripts, place).shape)
    landed = number(1)
    for axis, subscript in enumerate(subscripts):
        if subscript is None or (isinstance(subscript, Node) and subscript.shape):
            raise GraphError("assign to single positions or slices.")
        position = _position(subscript, a.shape[axis], place)
        mask, value = spread(value, position, axis, a.shape[axis])
        landed = landed * along(
            mask.args[0] if is_a(mask, structural.View) else mask, axis, a.shape
        )
    return where(landed, value, a)

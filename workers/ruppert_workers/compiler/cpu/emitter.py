"""Write the instructions that evaluate graph nodes, for one vector of replications."""

import math
from collections import ChainMap
from collections.abc import (
    Callable,
    Container,
    Hashable,
    Iterable,
    Iterator,
    MutableMapping,
    Sequence,
)
from contextlib import ExitStack, contextmanager
from typing import Any

from ruppert.aliases import Shape
from ruppert.ir.elementwise import Elementwise
from ruppert.ir.leaves import State, Time
from ruppert.ir.node import Node, Primitive, Source, is_a, walk
from ruppert.ir.structural import Argmax, Check, Dot, Max, Solve, Sum, Take, View
from ruppert_workers.compiler.cpu.elimination import eliminate
from ruppert_workers.compiler.cpu.memory import Frame, Index, Rows, as_real, as_whole
from ruppert_workers.compiler.cpu.storage import is_table_row
from ruppert_workers.compiler.lanes import F64, I32, I64, Lanes, Register, fma, select
from ruppert_workers.compiler.numerics.elementary import at_most
from ruppert_workers.compiler.numerics.operations import OPERATIONS, maximum

_LANES_COPIED = 8


class Emitter:
    """It computes each value once, and uses it again for as long as that is valid."""

    def __init__(self, frame: Frame, stored: Container[Node]) -> None:
        self.frame, self.code, self.stored = frame, frame.code, stored
        self._values: ChainMap[Node, dict[Hashable, Lanes]] = ChainMap()
        """Each node's elements by their index, and its subscripts by their bound too."""
        self._memory: ChainMap[Node, Rows | Lanes] = ChainMap()
        self._states_read: dict[Node, frozenset[Node]] = {}
        self._mask: Lanes | None = None
        """The lanes that are running, unless all are."""

    @contextmanager
    def loop(self, start: Lanes | int, stop: Lanes) -> Iterator[Lanes]:
        with self.code.loop(start, stop) as index, self._inside():
            yield index

    @contextmanager
    def where(self, condition: Lanes) -> Iterator[None]:
        """Only these lanes write and fail checks. The code is skipped if there are none."""
        outer, active = self._mask, self.among_active(condition)
        with self.code.when(active.any()), self._inside():
            self._mask = active if active.width > 1 else None
            yield
            self._mask = outer

    def among_active(self, condition: Lanes) -> Lanes:
        return condition if self._mask is None else self._mask & condition

    @contextmanager
    def _inside(self) -> Iterator[None]:
        """What is computed inside cannot be used after."""
        outside = self._values, self._memory
        self._values, self._memory = self._values.new_child(), self._memory.new_child()
        yield
        self._values, self._memory = outside

    def bind(self, counter: Node, value: Lanes) -> None:
        self._memory[counter] = value

    def forget(self, changed: set[Node[Any]]) -> None:
        """Drop what was computed from states that have just been written."""
        caches: list[MutableMapping[Node, Any]] = [*self._values.maps, *self._memory.maps]
        for cache in caches:
            for node in [node for node in cache if node.reads(Source.STATE)]:
                if not changed.isdisjoint(self._states_under(node)):
                    del cache[node]

    def _states_under(self, root: Node) -> frozenset[Node]:
        known = self._states_read
        for node in walk([root], stop=known.__contains__):
            if node not in known:
                own = frozenset([node] if is_a(node, State) else [])
                known[node] = own.union(*(known[arg] for arg in node.args))
        return known[root]

    def prepare(self, roots: Iterable[Node], only: Callable[[Node], bool] = lambda _: True) -> None:
        """Compute the scalars, addresses and stored arrays under `roots`, ahead of any loop."""
        for node in filter(only, walk(roots)):
            if is_a(node, Take) and not node.args[1].shape:
                self._place_taken(node, ())
            if not node.shape and (node.args or is_a(node, State)):
                self.value(node, ())
            elif node in self._memory:
                continue
            elif node in self.stored:
                self._memory[node] = self._store(node)
            elif not node.args and not is_a(node, Time):
                self._memory[node] = self.frame.leaf(node)

    def write(self, pairs: Sequence[tuple[Rows, Node]]) -> None:
        """Write values to memory all at once: each is computed from what was there before."""
        self.prepare(value for _, value in pairs)
        for shape in dict.fromkeys(value.shape for _, value in pairs):
            with self._each(shape) as index:
                ready = [(rows, self.value(v, index)) for rows, v in pairs if v.shape == shape]
                position = self._position(shape, index)
                for rows, lanes in ready:
                    rows.write(position, lanes, self._mask)

    def write_at(self, rows: Rows, shape: Shape, index: Sequence[Node], value: Node) -> None:
        """Write one part of an array. The value is copied first, as it may read that array."""
        self.prepare([*index, value])
        place = [self._clamped(part, n, ()) for part, n in zip(index, shape, strict=False)]
        copy = self._copy(value)
        with self._each(value.shape) as inner:
            element = copy.read(self._position(value.shape, inner))
            rows.write(self._position(shape, (*place, *inner)), element, self._mask)

    def scalar(self, node: Node) -> Lanes:
        self.prepare([node])
        return self.value(node, ())

    def value(self, node: Node, index: Index) -> Lanes:
        index = index if node.shape else ()
        return self._remembered(node, index, lambda: self._compute(node, index))

    def _remembered(self, node: Node, key: Hashable, compute: Callable[[], Lanes]) -> Lanes:
        for scope in self._values.maps:
            if key in scope.get(node, ()):
                return scope[node][key]
        value = compute()
        self._values.maps[0].setdefault(node, {})[key] = value
        return value

    @contextmanager
    def _each(self, shape: Shape) -> Iterator[Index]:
        with ExitStack() as loops:
            yield tuple(loops.enter_context(self.loop(0, self.frame.length(n))) for n in shape)

    def _position(self, shape: Shape, index: Index) -> Lanes:
        position = index[0] if index else self.code.constant(0)
        for length, subscript in zip(shape[1:], index[1:], strict=True):
            parts = (position, self.frame.length(length), subscript)
            is_shared = position.width == subscript.width == 1
            position = position * parts[1] + subscript if is_shared else fma(*map(as_real, parts))
        return position

    def _copy_row(self, node: Node) -> Rows:
        """Two elements at a time, so it may read and write one past the end."""
        table, index = node, tuple(self.code.constant(0) for _ in node.shape)
        while table.args:
            table, index = table.args[0], (self._place_taken(table, ()), *index)
        source, rows = self._memory[table], self.frame.scratch(node.size + 1)
        assert isinstance(source, Rows)
        starts = as_real(self._position(table.shape, index)).widen(rows.width).cast("fptosi", I32)
        for first in range(0, rows.width, _LANES_COPIED):
            lanes = (starts.lane(self.code.constant(first + k)) for k in range(_LANES_COPIED))
            offsets = [lane.cast("zext", I64) for lane in lanes]
            with self.code.loop(0, self.frame.length(node.size), 2) as j:
                for k, values in enumerate((source.address + j).pairs(offsets)):
                    (rows.address + ((j + k) * rows.width + first)).store(values)
        return rows

    def _store(self, node: Node) -> Rows:
        if is_a(node, Solve):
            n, m = map(self.frame.length, node.shape)
            matrix, result = map(self._copy, node.args)
            eliminate(matrix, result, n, m)
            return result
        return self._copy_row(node) if is_table_row(node) else self._copy(node)

    def _copy(self, node: Node) -> Rows:
        rows = self.frame.scratch(node.size)
        with self._each(node.shape) as index:
            rows.write(self._position(node.shape, index), self.value(node, index))
        return rows

    def _compute(self, node: Node, index: Index) -> Lanes:
        if node.args and node not in self._memory:
            return RULES[type(node.op)](self, node, index)
        source = self._memory[node] if node in self._memory else self.frame.leaf(node)
        if isinstance(source, Lanes):
            return source
        return source.read(self._position(node.shape, index))

    def _elementwise(self, node: Node, index: Index) -> Lanes:
        return OPERATIONS[node.op](*(self.value(arg, index) for arg in node.args))

    def _view(self, node: Node[View], index: Index) -> Lanes:
        inner = tuple(self.code.constant(0) if k is None else index[k] for k in node.op.axes)
        return self.value(node.args[0], inner)

    def _take(self, node: Node, index: Index) -> Lanes:
        array, used = node.args[0], node.args[1].ndim
        return self.value(array, (self._place_taken(node, index[:used]), *index[used:]))

    def _place_taken(self, take: Node, index: Index) -> Lanes:
        array, position = take.args
        return self._clamped(position, array.shape[0], index)

    def _clamped(self, position: Node, length: int, index: Index) -> Lanes:
        """So that no value, NaN included, can make an access leave its array."""

        def compute() -> Lanes:
            wanted, last = self.value(position, index), as_real(self.frame.length(length) - 1)
            inside = at_most(select(wanted > 0, wanted, 0), last)
            return as_whole(inside) if inside.width == 1 else inside

        return self._remembered(position, (length, index), compute)

    def _check(self, node: Node[Check], index: Index) -> Lanes:
        value, is_wrong = (self.value(arg, index) for arg in node.args)
        with self.code.when(self.among_active(is_wrong > 0).any()):
            self.frame.fail(node)
        return value

    def _solved(self, node: Node, index: Index) -> Lanes:
        self.prepare([node])  # A solution is always stored.
        return self._compute(node, index)

    def _sum(self, node: Node, index: Index) -> Lanes:
        total = self._register(0)
        with self._along(node, index) as inner:
            total.set(total.get() + self.value(node.args[0], inner))
        return total.get()

    def _dot(self, node: Node, index: Index) -> Lanes:
        total = self._register(0)
        with self._along(node, index) as inner:
            a, b = (self.value(factor, inner) for factor in node.args[:2])
            total.set(fma(a, b, total.get()))
        return total.get()

    def _max(self, node: Node, index: Index) -> Lanes:
        largest = self._register(-math.inf)
        with self._along(node, index) as inner:
            largest.set(maximum(largest.get(), self.value(node.args[0], inner)))
        return largest.get()

    def _argmax(self, node: Node, index: Index) -> Lanes:
        """As in NumPy, the first NaN wins."""
        largest, best = self._register(-math.inf), self._register(0)
        with self._along(node, index) as inner:
            term, before = self.value(node.args[0], inner), largest.get()
            largest.set(maximum(before, term))
            leads = before.equals(before) & ~(term <= before)
            best.set(select(leads, as_real(inner[-1]), best.get()))
        return best.get()

    def _register(self, start: float) -> Register:
        return self.code.variable(self.code.constant(start, F64, self.frame.width))

    @contextmanager
    def _along(self, reduction: Node, index: Index) -> Iterator[Index]:
        """Each index of the operand that one element of a reduction covers."""
        band = [as_whole(self.value(bound, index)) for bound in reduction.args[2:]]
        start, stop = band or (
            self.code.constant(0),
            self.frame.length(reduction.args[0].shape[-1]),
        )
        with self.loop(start, stop) as k:
            yield (*index, k)


RULES: dict[type[Primitive], Callable[[Emitter, Node[Any], Index], Lanes]] = {
    Elementwise: Emitter._elementwise,
    View: Emitter._view,
    Take: Emitter._take,
    Check: Emitter._check,
    Solve: Emitter._solved,
    Sum: Emitter._sum,
    Dot: Emitter._dot,
    Max: Emitter._max,
    Argmax: Emitter._argmax,
}

"""Write the instructions that evaluate graph nodes, for one vector of replications."""

import math
from collections import ChainMap
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Protocol, TypeAlias

from ruppert.language.graph import Node, Shape, make, walk
from ruppert_workers.compiler.elementary import at_most
from ruppert_workers.compiler.fusion import LOOPING, guard_of, is_table_row
from ruppert_workers.compiler.lanes import F64, I32, I64, Address, Code, Lanes, fma, select
from ruppert_workers.compiler.operations import OPERATIONS, maximum

Index: TypeAlias = tuple[Lanes, ...]
"""A subscript is an integer if all lanes share it. Otherwise it is a whole float, since few CPUs
can multiply vectors of long integers."""


_LANES_COPIED = 8


@dataclass(frozen=True)
class Rows:
    """Elements in memory, each a row of `width` lanes. Constants have width 1."""

    address: Address
    width: int

    def read(self, position: Lanes) -> Lanes:
        if position.width == 1:
            return (self.address + position * self.width).load(self.width)
        if self.width > 1:
            position = fma(position, self.width, _real(position.code.lane_numbers(self.width)))
        return self.address.gather(position.cast("fptosi", I32))

    def write(self, position: Lanes, value: Lanes) -> None:
        (self.address + position * self.width).store(value.widen(self.width))


class Frame(Protocol):
    """What an emitter needs from the function around it."""

    code: Code
    width: int

    def length(self, value: int) -> Lanes:
        """A size, passed as data so that the code is the same for every size."""

    def leaf(self, node: Node) -> Rows | Lanes: ...

    def scratch(self, rows: int) -> Rows: ...

    def fail(self, check: Node) -> None: ...


class Emitter:
    def __init__(self, frame: Frame, stored: Container[Node]) -> None:
        self.frame, self.code, self.stored = frame, frame.code, stored
        self._values: ChainMap[tuple[Node, Index], Lanes] = ChainMap()
        self._memory: ChainMap[Node, Rows | Lanes] = ChainMap()

    @contextmanager
    def loop(self, start: Lanes | int, stop: Lanes) -> Iterator[Lanes]:
        with self.code.loop(start, stop) as index, self._inside():
            yield index

    @contextmanager
    def unless_idle(self, pairs: Sequence[tuple[Node, Node]]) -> Iterator[None]:
        """Skip a guarded stage if no lane needs it."""
        if (condition := guard_of(pairs)) is None:
            yield
            return
        self.prepare([condition])
        with self.code.when(self.value(condition, ()).differs(0).any()), self._inside():
            yield

    @contextmanager
    def _inside(self) -> Iterator[None]:
        """What is computed inside cannot be used after."""
        outside = self._values, self._memory
        self._values, self._memory = self._values.new_child(), self._memory.new_child()
        yield
        self._values, self._memory = outside

    def prepare(self, roots: Iterable[Node], only: Callable[[Node], bool] = lambda _: True) -> None:
        """Compute the scalars, addresses and stored arrays under `roots`, ahead of any loop."""
        for node in filter(only, walk(roots)):
            if node.op == "take" and not node.args[1].shape:
                self._subscript(node, ())
            if not node.shape and (node.args or node.op == "state"):
                self.value(node, ())
            elif node in self._memory:
                continue
            elif node in self.stored:
                self._memory[node] = self._solve(node) if node.op == "solve" else self._store(node)
            elif not node.args and node.op != "time":
                self._memory[node] = self.frame.leaf(node)

    def write(self, pairs: Sequence[tuple[Rows, Node]]) -> None:
        """Write values to memory all at once: each is computed from what was there before."""
        self.prepare(value for _, value in pairs)
        for shape in dict.fromkeys(value.shape for _, value in pairs):
            with self._each(shape) as index:
                ready = [(rows, self.value(v, index)) for rows, v in pairs if v.shape == shape]
                position = self._position(shape, index)
                for rows, lanes in ready:
                    rows.write(position, lanes)

    def value(self, node: Node, index: Index) -> Lanes:
        key = (node, index if node.shape else ())
        if key not in self._values:
            self._values[key] = self._compute(*key)
        return self._values[key]

    @contextmanager
    def _each(self, shape: Shape) -> Iterator[Index]:
        with ExitStack() as loops:
            yield tuple(loops.enter_context(self.loop(0, self.frame.length(n))) for n in shape)

    def _position(self, shape: Shape, index: Index) -> Lanes:
        position = index[0] if index else self.code.constant(0)
        for length, subscript in zip(shape[1:], index[1:], strict=True):
            parts = (position, self.frame.length(length), subscript)
            is_shared = position.width == subscript.width == 1
            position = position * parts[1] + subscript if is_shared else fma(*map(_real, parts))
        return position

    def _copy_row(self, node: Node) -> Rows:
        """Two elements at a time, so it may read and write one past the end."""
        table, index = node, tuple(self.code.constant(0) for _ in node.shape)
        while table.args:
            table, index = table.args[0], (self._subscript(table, ()), *index)
        source, rows = self._memory[table], self.frame.scratch(node.size + 1)
        assert isinstance(source, Rows)
        starts = _real(self._position(table.shape, index)).widen(rows.width).cast("fptosi", I32)
        for first in range(0, rows.width, _LANES_COPIED):
            lanes = (starts.lane(self.code.constant(first + k)) for k in range(_LANES_COPIED))
            offsets = [lane.cast("zext", I64) for lane in lanes]
            with self.code.loop(0, self.frame.length(node.size), 2) as j:
                for k, values in enumerate((source.address + j).pairs(offsets)):
                    (rows.address + ((j + k) * rows.width + first)).store(values)
        return rows

    def _store(self, node: Node) -> Rows:
        if is_table_row(node):
            return self._copy_row(node)
        rows = self.frame.scratch(node.size)
        with self._each(node.shape) as index:
            rows.write(self._position(node.shape, index), self.value(node, index))
        return rows

    def _compute(self, node: Node, index: Index) -> Lanes:
        if node in self._memory or not node.args:
            source = self._memory[node] if node in self._memory else self.frame.leaf(node)
            if isinstance(source, Lanes):
                return source
            return source.read(self._position(node.shape, index))
        if node.op == "view":
            inner = tuple(self.code.constant(0) if k is None else index[k] for k in node.attr)
            return self.value(node.args[0], inner)
        if node.op == "take":
            array, used = node.args[0], node.args[1].ndim
            return self.value(array, (self._subscript(node, index[:used]), *index[used:]))
        if node.op in LOOPING:
            return self._reduce(node, index)
        operands = [self.value(arg, index) for arg in node.args]
        if node.op == "check":
            with self.code.when((operands[1] > 0).any()):
                self.frame.fail(node)
            return operands[0]
        return OPERATIONS[node.op](*operands)

    def _subscript(self, take: Node, index: Index) -> Lanes:
        """Clamped, so that no value, NaN included, can make a read leave its array."""
        length = take.args[0].shape[0]
        key = (make("subscript", take.args[1:], attr=length), index)
        if key not in self._values:
            position, last = self.value(take.args[1], index), _real(self.frame.length(length) - 1)
            inside = at_most(select(position > 0, position, 0), last)
            self._values[key] = _whole(inside) if inside.width == 1 else inside
        return self._values[key]

    def _reduce(self, node: Node, index: Index) -> Lanes:
        def starting_at(number: float) -> Lanes:
            return self.code.constant(number, F64, self.frame.width)

        first = node.args[0]
        total = self.code.variable(starting_at(0 if node.op in ("sum", "dot") else -math.inf))
        best = self.code.variable(starting_at(0))
        band = [_whole(self.value(bound, index)) for bound in node.args[2:]]
        start, stop = band or (self.code.constant(0), self.frame.length(first.shape[-1]))
        with self.loop(start, stop) as k:
            term, before = self.value(first, (*index, k)), total.get()
            if node.op == "dot":
                total.set(fma(term, self.value(node.args[1], (*index, k)), before))
            else:
                total.set(before + term if node.op == "sum" else maximum(before, term))
            if node.op == "argmax":
                leads = before.equals(before) & ~(term <= before)
                best.set(select(leads, _real(k), best.get()))
        return (best if node.op == "argmax" else total).get()

    def _solve(self, node: Node) -> Rows:
        """Gaussian elimination. Lanes pivot differently, so rows are swapped by selection."""
        n, m = map(self.frame.length, node.shape)
        matrix, result = self.frame.scratch(node.args[0].size), self.frame.scratch(node.size)
        for rows, source in zip((matrix, result), node.args, strict=True):
            with self._each(source.shape) as index:
                rows.write(self._position(source.shape, index), self.value(source, index))
        loop = self.code.loop

        def subtract(rows: Rows, columns: Lanes, i: Lanes, k: Lanes, times: Lanes) -> None:
            with loop(k if rows is matrix else 0, columns) as j:
                at = i * columns + j
                rows.write(at, fma(-times, rows.read(k * columns + j), rows.read(at)))

        with loop(0, n) as k:
            with loop(k + 1, n) as i:
                larger = abs(matrix.read(i * n + k)) > abs(matrix.read(k * n + k))
                for rows, columns in ((matrix, n), (result, m)):
                    with self.code.when(larger.any()), loop(0, columns) as j:
                        upper, lower = rows.read(k * columns + j), rows.read(i * columns + j)
                        rows.write(k * columns + j, select(larger, lower, upper))
                        rows.write(i * columns + j, select(larger, upper, lower))
            with loop(k + 1, n) as i:
                times = matrix.read(i * n + k) / matrix.read(k * n + k)
                subtract(matrix, n, i, k, times)
                subtract(result, m, i, k, times)
        with loop(0, n) as back:
            k = n - 1 - back
            with loop(0, m) as j:
                result.write(k * m + j, result.read(k * m + j) / matrix.read(k * n + k))
            with loop(0, k) as i:
                subtract(result, m, i, k, matrix.read(i * n + k))
        return result


def _whole(value: Lanes) -> Lanes:
    return value.cast("fptosi", I64)


def _real(value: Lanes) -> Lanes:
    return value if value.is_float else value.cast("sitofp", F64)

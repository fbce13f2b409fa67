"""Write the LLVM module that runs a recursion.

    advance:  for each segment of steps:    schedule
                for each pack of groups:
                  for each tile of steps:   draw noise
                    for each step, group:   update every state
                  at a horizon:             record

Every size and offset that could vary is read from a table, and every number from `constants`,
so one compiled kernel serves all parameter values, dimensions, seeds and horizons.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from llvmlite import ir

from ruppert.language.graph import Node
from ruppert_workers.compiler import noise
from ruppert_workers.compiler.emitter import Emitter, Rows
from ruppert_workers.compiler.fusion import stored_arrays
from ruppert_workers.compiler.lanes import F64, I64, Address, Code, Lanes, intrinsic
from ruppert_workers.compiler.layout import SCHEDULE_WORDS, Arena, Layout, is_at_start

BUFFERS = (
    *("sizes", "constants", "state", "schedule", "noise", "scratch"),
    *("ziggurat", "sources", "segments", "out", "status"),
)
"""The arrays that `begin` and `advance` take, before the counts of replications and segments.
A segment is three words: the steps done before it, those done after it, and its place in `out`
or -1."""
_SCHEDULE_WIDTH = 8


@dataclass(frozen=True)
class Source:
    text: str
    sizes: list[int]
    scratch_rows: int


def write_kernel(layout: Layout, *, keyed: bool) -> Source:
    module, sizes = ir.Module(), list[int]()
    if keyed:
        for law in sorted({stream.attr.law for stream in layout.streams if stream.op == "noise"}):
            noise.write_filler(module, law, layout.width)
    begin, advance = (_Function(module, n, layout, sizes, keyed) for n in ("begin", "advance"))
    begin.write_begin()
    advance.write_advance()
    return Source(str(module), sizes, max(begin.scratch_rows, advance.scratch_rows))


class _Function:
    """One entry point. Its attributes follow the loops: the current group, point and step."""

    def __init__(
        self, module: object, name: str, layout: Layout, sizes: list[int], keyed: bool
    ) -> None:
        self.code = Code(module, name, "p" * len(BUFFERS) + "ii")
        for argument in self.code.function.args[: len(BUFFERS)]:
            argument.add_attribute("noalias")
        self.buffers = dict(zip(BUFFERS, self.code.addresses, strict=True))
        self.layout, self.sizes, self.keyed, self.width = layout, sizes, keyed, layout.width
        self.replications, self.segments = self.code.numbers
        self.groups = (self.replications + (self.width - 1)) >> (self.width.bit_length() - 1)
        self.scratch_rows = 0
        zero = self.code.constant(0)
        self.group = self.pack_start = self.point = zero
        self.done = self.tile_start = self.segment_start = zero

    def write_begin(self) -> None:
        with self.code.loop(0, self.groups) as self.group:
            self.pack_start = self.group
            self._draw(self.code.constant(1), at_start=True)
            self._write_states([[(u.state, u.start) for u in self.layout.recursion.updates]], False)
        self.code.finish()

    def write_advance(self) -> None:
        code, layout = self.code, self.layout
        stages = [[(u.state, u.next) for u in stage] for stage in layout.recursion.stages]
        with code.loop(0, self.segments) as k:
            words = [(self.buffers["segments"] + (k * 3 + j)).load(1, I64) for j in range(3)]
            self.segment_start, stop, horizon = words
            self._write_schedule(stop)
            pack, tile = self.length(layout.pack), self.length(layout.tile)
            with code.loop(0, self.groups, pack) as self.pack_start:
                last_tile = code.variable(self.segment_start)
                with code.loop(self.segment_start, stop, tile) as self.tile_start:
                    last_tile.set(self.tile_start)
                    tile_stop = intrinsic("smin", self.tile_start + tile, stop)
                    with self._each_group(pack):
                        self._draw(tile_stop - self.tile_start, at_start=False)
                    with code.loop(self.tile_start, tile_stop) as self.done, self._each_group(pack):
                        self._write_states(stages, True)
                self.tile_start, self.done = last_tile.get(), stop - 1
                with code.when(horizon >= 0), self._each_group(pack):
                    self._write_records(horizon)
        code.finish()

    @contextmanager
    def _each_group(self, pack: Lanes) -> Iterator[None]:
        stop = intrinsic("smin", self.pack_start + pack, self.groups)
        with self.code.loop(self.pack_start, stop) as self.group:
            yield

    def _write_schedule(self, stop: Lanes) -> None:
        steps = self.code.lane_numbers(_SCHEDULE_WIDTH)
        with self.code.loop(self.segment_start, stop, _SCHEDULE_WIDTH) as first:
            self.done = first + steps

            def slot(leaf: Node) -> Rows:
                return Rows(self._slot(leaf, first), _SCHEDULE_WIDTH)

            self._write([list(self.layout.schedule.items())], slot, self.layout.per_point, False)

    def _draw(self, steps: Lanes, *, at_start: bool) -> None:
        for k, stream in enumerate(self.layout.streams):
            if is_at_start(stream) != at_start:
                continue
            out, size = self._noise(stream), self._size(stream)
            if self.keyed and stream.op == "noise":
                generator = self._group_state() + k * noise.GENERATOR_ROWS * self.width
                self.code.run(
                    stream.attr.law, generator, out, self.buffers["ziggurat"], steps * size
                )
            else:
                # Lanes beyond the last replication repeat it.
                lanes = self.group * self.width + self.code.lane_numbers(self.width)
                replication = intrinsic("smin", lanes, self.replications - 1)
                step = self.tile_start - self.buffers["segments"].load(1, I64)
                noise.copy_supplied(
                    self.buffers["sources"] + 3 * k, out, replication, step, steps, size
                )

    def _write_states(self, stages: Sequence[Sequence[tuple[Node, Node]]], in_place: bool) -> None:
        self._write(stages, self._state, self.layout.per_point, in_place)

    def _write_records(self, horizon: Lanes) -> None:
        layout = self.layout
        rows = (horizon * self.groups + self.group) * self.length(
            layout.records.total(layout.points)
        )

        def output(node: Node) -> Rows:
            row = rows + self._offset(layout.records, node, per_point=True)
            return Rows(self.buffers["out"] + row * self.width, self.width)

        values = [record.value for record in layout.recursion.records]
        pairs = list(zip(layout.outputs, values, strict=True))
        self._write([[pair] for pair in pairs], output, set(layout.outputs), False)

    def _write(
        self,
        stages: Sequence[Sequence[tuple[Node, Node]]],
        locate: Callable[[Node], Rows],
        per_point: set[Node],
        in_place: bool,
    ) -> None:
        """Write each (target, value), doing once what the sweep's points have in common."""
        own = [[pair for pair in stage if pair[0] in per_point] for stage in stages]
        shared = [[pair for pair in stage if pair[0] not in per_point] for stage in stages]
        writes = [[value for _, value in stage] for stage in own + shared]
        emitter = Emitter(self, stored_arrays(writes, self.layout.per_point, in_place=in_place))

        def write(stages: list[list[tuple[Node, Node]]]) -> None:
            for stage in stages:
                with emitter.unless_idle(stage):
                    emitter.write([(locate(target), value) for target, value in stage])

        if any(own):
            values = [value for stage in own for _, value in stage]
            emitter.prepare(values, only=lambda node: node not in self.layout.per_point)
            with emitter.loop(0, self.length(self.layout.points)) as self.point:
                write(own)
        write(shared)

    def length(self, value: int) -> Lanes:
        self.sizes.append(value)
        with self.code.on_entry():  # So that addresses need not be worked out inside loops.
            return (self.buffers["sizes"] + (len(self.sizes) - 1)).load(1, I64)

    def leaf(self, node: Node) -> Rows | Lanes:
        match node.op:
            case "time":
                return (self.done + 1).cast("sitofp", F64)
            case "state":
                return self._state(node)
            case "scheduled":
                return Rows(self._slot(node, self.done), 1)
            case "constant":
                return Rows(
                    self.buffers["constants"] + self._offset(self.layout.constants, node), 1
                )
        row = (self.done - self.tile_start) * self._size(node)
        return Rows(self._noise(node) + row * self.width, self.width)

    def scratch(self, rows: int) -> Rows:
        start = self.length(self.scratch_rows * self.width)
        self.scratch_rows += rows
        return Rows(self.buffers["scratch"] + start, self.width)

    def fail(self, check: Node) -> None:
        status = self.buffers["status"]
        with self.code.when(status.load(1, I64).equals(0)):
            status.store(self.code.constant(self.layout.checks.index(check) + 1))
            (status + 1).store(self.done + 1)

    def _size(self, node: Node) -> Lanes:
        return self.length(node.size) if node.shape else self.code.constant(1)

    def _offset(self, arena: Arena, node: Node, per_point: bool = False) -> Lanes:
        offset = (self.length if node.shape else self.code.constant)(arena.offsets[node])
        if per_point or node in self.layout.per_point:
            return self.length(arena.shared) + self.point * self.length(arena.each) + offset
        return offset

    def _group_state(self) -> Address:
        rows = self.layout.states.total(self.layout.points)
        return self.buffers["state"] + self.group * self.length(rows * self.width)

    def _state(self, node: Node) -> Rows:
        offset = self._offset(self.layout.states, node)
        return Rows(self._group_state() + offset * self.width, self.width)

    def _slot(self, leaf: Node, done: Lanes) -> Address:
        start = self._offset(self.layout.slots, leaf) * SCHEDULE_WORDS
        return self.buffers["schedule"] + (start + done - self.segment_start)

    def _noise(self, stream: Node) -> Address:
        row = (self.group - self.pack_start) * self.length(self.layout.noise_rows)
        return (
            self.buffers["noise"]
            + (row + self.length(self.layout.noise_offsets[stream])) * self.width
        )

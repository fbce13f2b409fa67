"""Write the LLVM module that runs a program.

    advance:  for each segment of steps:    schedule
                for each pack of groups:
                  for each tile of steps:   draw noise
                    for each step, group:   run the statements
                  at a horizon:             record

Every size and offset that could vary is read from a table, and every number from `constants`,
so one compiled kernel serves all parameter values, dimensions, seeds and horizons.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from llvmlite import ir

from ruppert.ir.draws import Noise
from ruppert.ir.leaves import Constant, Scheduled, State, Supplied, Time
from ruppert.ir.node import Lifetime, Node, Primitive, find, is_a
from ruppert.ir.program import Assign, Block, inputs_of, restricted
from ruppert.ir.structural import Check
from ruppert_workers.compiler.cpu import noise
from ruppert_workers.compiler.cpu.emitter import Emitter
from ruppert_workers.compiler.cpu.layout import SCHEDULE_WORDS, Arena, Layout
from ruppert_workers.compiler.cpu.memory import Rows
from ruppert_workers.compiler.cpu.statements import emit_block, written_together
from ruppert_workers.compiler.cpu.storage import stored_arrays
from ruppert_workers.compiler.lanes import F64, I64, Address, Code, Lanes, intrinsic

BUFFERS = (
    *("sizes", "constants", "state", "schedule", "noise", "scratch"),
    *("ziggurat", "sources", "segments", "out", "status"),
)
"""The arrays that `begin` and `advance` take, before the counts of replications and segments.
A segment is three words: the steps done before it, those done after it, and its place in `out`
or -1."""
_SCHEDULE_WIDTH = 8


@dataclass(frozen=True)
class KernelSource:
    text: str
    sizes: list[int]
    scratch_rows: int


def write_kernel(layout: Layout, *, keyed: bool) -> KernelSource:
    module, sizes = ir.Module(), list[int]()
    if keyed:
        for variate in sorted({stream.op.variate for stream in find(layout.streams, Noise)}):
            noise.write_filler(module, variate, layout.width)
    begin, advance = (_Function(module, n, layout, sizes, keyed) for n in ("begin", "advance"))
    begin.write_begin()
    advance.write_advance()
    return KernelSource(str(module), sizes, max(begin.scratch_rows, advance.scratch_rows))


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
            self._draw(self.code.constant(1), Lifetime.REPLICATION)
            self._write_block((Assign(self.layout.program.starts),), in_place=False)
        self.code.finish()

    def write_advance(self) -> None:
        code, layout = self.code, self.layout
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
                        self._draw(tile_stop - self.tile_start, Lifetime.STEP)
                    with code.loop(self.tile_start, tile_stop) as self.done, self._each_group(pack):
                        self._write_block(layout.program.step, in_place=True)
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
            schedule, per_point = self.layout.schedule, self.layout.per_point
            own = {leaf: value for leaf, value in schedule.items() if leaf in per_point}
            shared = {leaf: value for leaf, value in schedule.items() if leaf not in per_point}
            emitter = self._emitter([own.values(), shared.values()], in_place=False)

            def write(part: dict[Node, Node]) -> None:
                rows = (Rows(self._slot(leaf, first), _SCHEDULE_WIDTH) for leaf in part)
                emitter.write(list(zip(rows, part.values(), strict=True)))

            if own:
                with self._each_point(emitter, own.values()):
                    write(own)
            write(shared)

    def _draw(self, steps: Lanes, lifetime: Lifetime) -> None:
        for k, stream in enumerate(self.layout.streams):
            if stream.lifetime is not lifetime:
                continue
            out, size = self._noise(stream), self._size(stream)
            if self.keyed and is_a(stream, Noise):
                generator = self._group_state() + k * noise.GENERATOR_ROWS * self.width
                self.code.run(
                    stream.op.variate, generator, out, self.buffers["ziggurat"], steps * size
                )
            else:
                # Lanes beyond the last replication repeat it.
                lanes = self.group * self.width + self.code.lane_numbers(self.width)
                replication = intrinsic("smin", lanes, self.replications - 1)
                step = self.tile_start - self.buffers["segments"].load(1, I64)
                noise.copy_supplied(
                    self.buffers["sources"] + 3 * k, out, replication, step, steps, size
                )

    def _write_block(self, block: Block, *, in_place: bool) -> None:
        """Each point's own statements, and then once those that the points have in common."""
        states = set(self.layout.program.states)
        own = restricted(block, states & self.layout.per_point)
        shared = restricted(block, states - self.layout.per_point)
        emitter = self._emitter(written_together(own + shared), in_place=in_place)
        if own:
            certain = tuple(statement for statement in own if isinstance(statement, Assign))
            with self._each_point(emitter, inputs_of(certain)):
                emit_block(emitter, own, self._state)
        emit_block(emitter, shared, self._state)

    def _write_records(self, horizon: Lanes) -> None:
        layout, records = self.layout, self.layout.program.records
        each_point = self.length(layout.record_rows)
        first = (horizon * self.groups + self.group) * self.length(layout.points) * each_point
        emitter = self._emitter(([record.value] for record in records), in_place=False)
        with self._each_point(emitter, [record.value for record in records]):
            for record in records:
                offset = self._fixed_if_scalar(record.value, layout.record_offsets[record])
                row = first + self.point * each_point + offset
                rows = Rows(self.buffers["out"] + row * self.width, self.width)
                emitter.write([(rows, record.value)])

    def _emitter(self, writes: Iterable[Iterable[Node]], *, in_place: bool) -> Emitter:
        together = [list(values) for values in writes]
        return Emitter(self, stored_arrays(together, self.layout.per_point, in_place=in_place))

    @contextmanager
    def _each_point(self, emitter: Emitter, values: Iterable[Node]) -> Iterator[None]:
        """What the values have in common at all points is computed ahead of the loop."""
        emitter.prepare(values, only=lambda node: node not in self.layout.per_point)
        with emitter.loop(0, self.length(self.layout.points)) as self.point:
            yield

    def length(self, value: int) -> Lanes:
        self.sizes.append(value)
        with self.code.on_entry():  # So that addresses need not be worked out inside loops.
            return (self.buffers["sizes"] + (len(self.sizes) - 1)).load(1, I64)

    def leaf(self, node: Node) -> Rows | Lanes:
        return LEAF_RULES[type(node.op)](self, node)

    def scratch(self, rows: int) -> Rows:
        start = self.length(self.scratch_rows * self.width)
        self.scratch_rows += rows
        return Rows(self.buffers["scratch"] + start, self.width)

    def fail(self, check: Node[Check]) -> None:
        status = self.buffers["status"]
        with self.code.when(status.load(1, I64).equals(0)):
            status.store(self.code.constant(self.layout.checks.index(check) + 1))
            (status + 1).store(self.done + 1)

    def _size(self, node: Node) -> Lanes:
        return self.length(node.size) if node.shape else self.code.constant(1)

    def _fixed_if_scalar(self, node: Node, offset: int) -> Lanes:
        """A scalar's offset depends on no size, so it can be a part of the code."""
        return self.length(offset) if node.shape else self.code.constant(offset)

    def _offset(self, arena: Arena, node: Node) -> Lanes:
        offset = self._fixed_if_scalar(node, arena.offsets[node])
        if node in self.layout.per_point:
            return self.length(arena.shared) + self.point * self.length(arena.each) + offset
        return offset

    def _time(self, _: Node) -> Lanes:
        return (self.done + 1).cast("sitofp", F64)

    def _scheduled(self, node: Node) -> Rows:
        return Rows(self._slot(node, self.done), 1)

    def _constant(self, node: Node) -> Rows:
        return Rows(self.buffers["constants"] + self._offset(self.layout.constants, node), 1)

    def _this_steps_noise(self, node: Node) -> Rows:
        row = (self.done - self.tile_start) * self._size(node)
        return Rows(self._noise(node) + row * self.width, self.width)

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


# A loop gives its own counter a value, with `Emitter.bind`.
LEAF_RULES: dict[type[Primitive], Callable[[_Function, Node], Rows | Lanes]] = {
    Time: _Function._time,
    Scheduled: _Function._scheduled,
    Constant: _Function._constant,
    State: _Function._state,
    Noise: _Function._this_steps_noise,
    Supplied: _Function._this_steps_noise,
}

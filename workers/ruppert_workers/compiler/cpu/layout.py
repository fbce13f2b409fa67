"""Where each of a program's values lives in the kernel's memory."""

from collections.abc import Iterable
from dataclasses import dataclass

from ruppert.ir.draws import Noise
from ruppert.ir.leaves import Constant, Supplied
from ruppert.ir.node import Node, find, walk
from ruppert.ir.program import Program, Record
from ruppert.ir.structural import Check
from ruppert_workers.compiler.cpu.noise import GENERATOR_ROWS
from ruppert_workers.compiler.passes.points import per_point
from ruppert_workers.compiler.passes.schedule import extract_schedule

SEGMENT = 256
"""Steps whose schedule (step sizes, gains) is worked out at once, for all replications."""
SCHEDULE_WORDS = SEGMENT + 8  # Not a power of two, so that slots fall in different cache sets.
_CACHE_BYTES = 16 * 1024  # Half an L1 cache: the ziggurat and the constants need room too.
_MOST_GROUPS, _LONGEST_TILE = 4, 16


@dataclass(frozen=True)
class Arena:
    """Values that the sweep's points share, then each point's own. Scalars come first in both,
    so that their offsets do not depend on any size."""

    offsets: dict[Node, int]
    shared: int
    each: int

    @classmethod
    def of(cls, nodes: Iterable[Node], per_point: set[Node], reserved: int = 0) -> "Arena":
        offsets, used = {}, [reserved, 0]
        for node in sorted(nodes, key=lambda node: node.ndim > 0):
            offsets[node] = used[node in per_point]
            used[node in per_point] += node.size
        return cls(offsets, *used)

    def total(self, points: int) -> int:
        return self.shared + points * self.each


class Layout:
    """A group is `width` replications, a pack the groups that fit in the L1 cache together, and
    a tile the steps whose noise is drawn together."""

    def __init__(self, program: Program, points: int, width: int) -> None:
        self.points, self.width = points, width
        self.program, self.schedule = extract_schedule(program)
        roots = [*self.program.roots, *self.schedule.values()]
        self.per_point = per_point(self.program, self.schedule)
        self.streams = [node for node in walk(roots) if isinstance(node.op, Noise | Supplied)]
        self.checks = find(roots, Check)
        generators = GENERATOR_ROWS * len(self.streams)
        self.states = Arena.of(program.states, self.per_point, reserved=generators)
        self.constants = Arena.of(find(roots, Constant), self.per_point)
        self.slots = Arena.of(self.schedule, self.per_point)
        self.record_offsets: dict[Record, int] = {}
        self.record_rows = 0
        """Of one point. Scalars come first, as in an arena."""
        for record in sorted(self.program.records, key=lambda record: record.value.ndim > 0):
            self.record_offsets[record] = self.record_rows
            self.record_rows += record.value.size

        rows, drawn = self.states.total(points), sum(stream.size for stream in self.streams)
        room = _CACHE_BYTES // (8 * width)
        self.pack = min(max(room // (rows + 8 * drawn), 1), _MOST_GROUPS)
        self.tile = min(max((room // self.pack - rows) // max(drawn, 1), 1), _LONGEST_TILE)
        self.noise_offsets: dict[Node, int] = {}
        self.noise_rows = 0
        for stream in self.streams:
            self.noise_offsets[stream] = self.noise_rows
            self.noise_rows += self.tile * stream.size

    def span(self, arena: Arena, node: Node, point: int) -> slice:
        start = arena.offsets[node]
        if node in self.per_point:
            start += arena.shared + point * arena.each
        return slice(start, start + node.size)

"""Where each of a recursion's values lives in the kernel's memory."""

from collections.abc import Iterable
from dataclasses import dataclass

from ruppert.language.graph import Node, find, make, rewrite, walk
from ruppert.lowering.recursion import Recursion
from ruppert_workers.compiler.noise import GENERATOR_ROWS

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

    def __init__(self, recursion: Recursion, points: int, width: int) -> None:
        self.points, self.width = points, width
        self.schedule, self.recursion = _with_schedule(recursion)
        roots = [*self.recursion.roots, *self.schedule.values()]
        self.per_point = _per_point(self.recursion, self.schedule)
        self.streams = find(roots, "noise", "supplied")
        self.checks = find(roots, "check")
        states = [update.state for update in recursion.updates]
        self.states = Arena.of(states, self.per_point, GENERATOR_ROWS * len(self.streams))
        self.constants = Arena.of(find(roots, "constant"), self.per_point)
        self.slots = Arena.of(self.schedule, self.per_point)
        self.outputs = [
            make("output", (), r.value.shape, k) for k, r in enumerate(recursion.records)
        ]
        self.records = Arena.of(self.outputs, set(self.outputs))

        rows, drawn = self.states.total(points), sum(stream.size for stream in self.streams)
        room = _CACHE_BYTES // (8 * width)
        self.pack = min(max(room // (rows + 8 * drawn), 1), _MOST_GROUPS)
        self.tile = min(max((room // self.pack - rows) // max(drawn, 1), 1), _LONGEST_TILE)
        self.noise_offsets, self.noise_rows = {}, 0
        for stream in self.streams:
            self.noise_offsets[stream] = self.noise_rows
            self.noise_rows += self.tile * stream.size

    def span(self, arena: Arena, node: Node, point: int) -> slice:
        start = arena.offsets[node]
        if node in self.per_point or arena is self.records:
            start += arena.shared + point * arena.each
        return slice(start, start + node.size)


def is_at_start(stream: Node) -> bool:
    return stream.op == "noise" and stream.attr.at_start


def _with_schedule(recursion: Recursion) -> tuple[dict[Node, Node], Recursion]:
    """Move the scalars that depend only on t out of the updates, into `scheduled` leaves."""
    steps = [update.next for update in recursion.updates]
    plain: set[Node] = set()
    for node in walk(steps):
        timed = node.sources <= {"time"} and not node.shape and node.op != "check"
        if timed and all(arg in plain for arg in node.args):
            plain.add(node)
    largest = [n for n in walk(steps, stop=plain.__contains__) if n in plain and n.args]
    leaves = {node: make("scheduled", attr=k) for k, node in enumerate(largest)}
    moved = rewrite(steps, given=leaves)
    stages = tuple(
        tuple(type(u)(u.state, u.start, moved[u.next]) for u in stage) for stage in recursion.stages
    )
    return {leaf: node for node, leaf in leaves.items()}, Recursion(stages, recursion.records)


def _per_point(recursion: Recursion, schedule: dict[Node, Node]) -> set[Node]:
    """The nodes whose values differ between the sweep's points."""
    feeds = {u.state: (u.start, u.next) for u in recursion.updates}
    inputs = {**feeds, **{leaf: (node,) for leaf, node in schedule.items()}}
    nodes = list(walk([*schedule.values(), *recursion.roots]))
    found = {node for node in nodes if node.op == "constant" and node.attr[1]}
    before = 0
    while len(found) > before:
        before = len(found)
        for node in nodes:
            if not found.isdisjoint(inputs.get(node, node.args)):
                found.add(node)
    return found

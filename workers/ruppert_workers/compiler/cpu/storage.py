"""Decide which arrays go to memory. The rest are computed inside the loop that reads them.

An array is stored if computing it in place would repeat work, or would read state that the same
loop has already overwritten. The graph is walked from its results, and each node learns how the
loops above it reach its elements.
"""

from collections import defaultdict
from collections.abc import Container, Hashable, Iterable, Sequence
from typing import NamedTuple

from ruppert.ir.leaves import Constant
from ruppert.ir.node import Node, Source, is_a, walk
from ruppert.ir.structural import Reduction, Solve, Take, View

_READERS_KEPT = 2
"""Two decide as well as many, and the paths to a node can be exponential in number."""


class _Reader(NamedTuple):
    """One way that a loop reaches an array's elements."""

    path: Hashable
    """The loop, and the indexing between it and the array. Equal paths share their work."""
    repeats: bool = False
    """It reads an element more than once."""
    overwrites_state: bool = False


def stored_arrays(
    writes: Iterable[Sequence[Node]], per_point: Container[Node], *, in_place: bool
) -> set[Node]:
    """`writes` lists the values that are written together, in one loop for each shape."""
    readers: defaultdict[Node, set[_Reader]] = defaultdict(set)
    for k, values in enumerate(writes):
        for value in values:
            readers[value].add(_Reader((k, value.shape), overwrites_state=in_place))
    nodes = list(walk(readers))
    stored = _rows_to_copy(nodes)
    for node in reversed(nodes):
        own = readers[node]
        if _would_repeat_work(node, own):
            stored.add(node)
        if _would_read_overwritten_state(node, own):
            is_smaller = is_a(node, Take) or node.size < node.args[0].size
            stored.add(node if is_smaller else node.args[0])
        if node in stored or not node.shape:
            own = {_Reader(node)}  # It is computed once, ahead of its readers.
        # Those that overwrite state come first, so that they are never the ones dropped.
        kept = sorted(own, key=lambda reader: not reader.overwrites_state)[:_READERS_KEPT]
        for k, operand in enumerate(node.args):
            repeats = _rereads(node, k) or (node in per_point and operand not in per_point)
            for reader in kept:
                path = (reader.path, node) if _is_indexing(node) else reader.path
                passed = _Reader(path, repeats or reader.repeats, reader.overwrites_state)
                readers[operand].add(passed)
    return {node for node in stored if node.shape}


def is_table_row(node: Node) -> bool:
    """Whether each lane picks its own run of neighbouring constants, as in X[i]."""
    table = node
    while is_a(table, Take) and not table.args[1].shape:
        table = table.args[0]
    differs_by_lane = node.reads(Source.STATE, Source.NOISE, Source.SUPPLIED)
    return is_a(table, Constant) and bool(node.shape) and differs_by_lane


def _rows_to_copy(nodes: list[Node]) -> set[Node]:
    """Copying a table's row beats gathering it, unless each lane then picks just a part."""
    rows: set[Node] = set()
    for node in nodes:
        picks_a_part = is_a(node, Take) and not node.args[1].is_constant
        if not picks_a_part:
            rows.update(filter(is_table_row, node.args))
    return rows


def _is_indexing(node: Node) -> bool:
    return isinstance(node.op, View | Take)


def _would_repeat_work(node: Node, readers: set[_Reader]) -> bool:
    if isinstance(node.op, Reduction | Solve):
        return True
    is_free = not node.args or is_a(node, View) or (is_a(node, Take) and node.args[1].is_constant)
    return not is_free and (len(readers) > 1 or any(reader.repeats for reader in readers))


def _would_read_overwritten_state(node: Node, readers: set[_Reader]) -> bool:
    """A loop that overwrites state may read it only at the position that it is writing."""
    moves_state = _is_indexing(node) and node.args[0].reads(Source.STATE)
    return moves_state and any(reader.overwrites_state for reader in readers)


def _rereads(node: Node, k: int) -> bool:
    """Whether the node reads some element of operand k more than once."""
    if is_a(node, View):
        return node.size > node.args[0].size
    if is_a(node, Take):
        array, position = node.args
        return position.size > array.shape[0] if k == 0 else position.size < node.size
    return False

"""Decide which arrays go to memory. The rest are computed inside the loop that reads them."""

from collections import defaultdict
from collections.abc import Container, Hashable, Iterable, Sequence
from typing import NamedTuple

from ruppert.language.graph import Node, walk

LOOPING = frozenset({"sum", "dot", "max", "argmax", "solve"})


_BY_LANE = {"state", "noise", "supplied"}


class _Reader(NamedTuple):
    """One way that a loop reaches an array's elements."""

    path: Hashable
    repeats: bool = False
    overwrites_state: bool = False


def guard_of(pairs: Sequence[tuple[Node, Node]]) -> Node | None:
    """The scalar condition of a stage that is all `state = where(condition, ..., state)`."""
    conditions = {v.args[0] if v.op == "where" and v.args[2] is s else None for s, v in pairs}
    condition = conditions.pop() if len(conditions) == 1 else None
    return None if condition is None or condition.shape else condition


def is_table_row(node: Node) -> bool:
    """Whether each lane picks its own run of neighbouring constants, as in X[i]."""
    table = node
    while table.op == "take" and not table.args[1].shape:
        table = table.args[0]
    return table.op == "constant" and bool(node.shape and node.sources & _BY_LANE)


def stored_arrays(
    writes: Iterable[Sequence[Node]], per_point: Container[Node], *, in_place: bool
) -> set[Node]:
    """`writes` lists the values that are written together, in one loop for each shape."""
    readers: defaultdict[Node, set[_Reader]] = defaultdict(set)
    for k, values in enumerate(writes):
        for value in values:
            readers[value].add(_Reader((k, value.shape), overwrites_state=in_place))
    nodes = list(walk(readers))
    read_whole = (a for n in nodes if n.op != "take" or n.args[1].is_constant for a in n.args)
    stored = set(filter(is_table_row, read_whole))
    for node in reversed(nodes):
        own = readers[node]
        is_indexing = node.op in ("view", "take")
        spreads = node.op == "view" and node.size > node.args[0].size
        is_free = not node.args or node.op == "view" or (is_indexing and node.args[1].is_constant)
        if node.op in LOOPING or (not is_free and (len(own) > 1 or any(r.repeats for r in own))):
            stored.add(node)
        # A loop that overwrites state may read it only at the position that it is writing.
        if is_indexing and "state" in node.args[0].sources and any(r.overwrites_state for r in own):
            is_smaller = node.op == "take" or node.size < node.args[0].size
            stored.add(node if is_smaller else node.args[0])
        if node in stored or not node.shape:
            own = {_Reader(node)}
        for k, arg in enumerate(node.args):
            repeats = spreads or (node in per_point and arg not in per_point)
            if node.op == "take":
                repeats |= node.args[1].size > arg.shape[0] if k == 0 else arg.size < node.size
            # A few readers decide as well as many, and the paths to a node can be exponential.
            for reader in sorted(own, key=lambda reader: not reader.overwrites_state)[:2]:
                path = (reader.path, node) if is_indexing else reader.path
                readers[arg].add(reader._replace(path=path, repeats=repeats or reader.repeats))
    return {node for node in stored if node.shape}

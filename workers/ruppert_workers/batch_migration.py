"""Read the batches that release 0.1.0 stored. The order of their state and streams stays, so
their checkpoints still fit."""

from typing import Any

from ruppert.ir.node import Lifetime


def from_format_1(old: dict[str, Any]) -> dict[str, Any]:
    """Format 1 had a list of nodes for the recursion and one for each outline."""
    nodes: list[Any] = []
    program = _program(_appended(old["recursion"], nodes), nodes)
    outlines = [_outline(_appended(outline, nodes)) for outline in old["outlines"]]
    calls = old["numpy_calls"] and [
        [owner, position, _lifetime(at_start), shape]
        for owner, position, at_start, shape in old["numpy_calls"]
    ]
    return old | {"nodes": nodes, "program": program, "outlines": outlines, "numpy_calls": calls}


def _lifetime(at_start: bool) -> Lifetime:
    return Lifetime.REPLICATION if at_start else Lifetime.STEP


def _appended(old: dict[str, Any], nodes: list[Any]) -> dict[str, Any]:
    """Its stages and records, once its nodes have joined the list."""
    first = len(nodes)
    for kind, operands, shape, attribute in old["nodes"]:
        nodes.append([kind, [first + k for k in operands], _attributes(kind, shape, attribute)])
    return {
        "stages": [[[first + k for k in update] for update in stage] for stage in old["stages"]],
        "records": [[method, name, first + k] for method, name, k in old["records"]],
    }


def _attributes(kind: str, shape: list[int], attribute: Any) -> list[Any]:
    match kind:
        case "state":
            return [[attribute], shape]
        case "constant":
            return [*attribute, shape]
        case "supplied":
            return [attribute, shape]
        case "draw" | "noise":
            law, owner, position, at_start = attribute
            return [law, owner, position, _lifetime(at_start), shape]
        case "view":
            return [shape, attribute]
        case "check":
            return list(attribute)
        case "sample":
            return [attribute]
    return []


def _program(old: dict[str, Any], nodes: list[Any]) -> dict[str, Any]:
    """An update is its state, its start and its next value."""
    *earlier, last = old["stages"]
    return {
        "starts": [[state, start] for stage in old["stages"] for state, start, _ in stage],
        "step": [*(_guarded(stage, nodes) or _assign(stage) for stage in earlier), _assign(last)],
        "records": old["records"],
    }


def _assign(stage: list[Any]) -> list[Any]:
    return ["assign", [[state, value] for state, _, value in stage]]


def _guarded(stage: list[Any], nodes: list[Any]) -> list[Any] | None:
    """Batch means wrote a condition as `state = where(condition, value, state)` throughout."""
    conditions, body = set(), []
    for state, start, moved in stage:
        kind, operands, _ = nodes[moved]
        if kind != "where" or operands[2] != state:
            return None
        conditions.add(operands[0])
        body.append([state, start, operands[1]])
    return ["when", conditions.pop(), [_assign(body)]] if len(conditions) == 1 else None


def _outline(old: dict[str, Any]) -> dict[str, Any]:
    moves, chains = old["stages"]
    records = [record for record in old["records"] if record[1] != "_near"]
    return {
        "moves": moves,
        "guesses": [value for _, name, value in old["records"] if name == "_near"],
        "chains": chains,
        "records": records,
        "is_twin": records[0][1] == "_twin",
    }

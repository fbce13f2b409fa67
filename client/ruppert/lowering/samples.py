"""Lower `samples`: independent draws, supplied arrays and Markov chains."""

from collections.abc import Container
from dataclasses import dataclass, field
from typing import Any

from ruppert.aliases import Shape
from ruppert.errors import SpecError
from ruppert.frontend.scope import Scope, at, place_of
from ruppert.frontend.syntax import Syntax
from ruppert.ir.leaves import TIME, State, Supplied
from ruppert.ir.node import GraphError, Lifetime, Node, make, substitute
from ruppert.ir.program import Update
from ruppert.ir.structural import Sample
from ruppert.lowering.names import claim
from ruppert.spec.model import ArrayFile, Chain, Spec


@dataclass
class Samples:
    """The samples of step t. A chain's state is its sample of the step before."""

    values: dict[str, Node] = field(default_factory=dict)
    chains: dict[str, Update] = field(default_factory=dict)

    def visible_in(self, scope: Scope) -> Scope:
        return scope.seeing(self.values, previous=self._previous)

    def _previous(self, scope: Scope, argument: Syntax) -> Node:
        if argument.kind != "name" or argument.text not in self.chains:
            raise GraphError(
                "previous() takes the name of a Markov sample. "
                "Write that sample as {start: ..., next: ...}."
            )
        return _named(f"previous({argument.text})", self.chains[argument.text].state)

    def with_history(self) -> list[Update]:
        """The chains, and state that keeps each one's previous sample for records."""
        kept = [Update(_earlier(c.state), c.start, c.state) for c in self.chains.values()]
        return [*self.chains.values(), *kept]

    def after_step(self, node: Node) -> Node:
        """The same value, read once the chains have moved on."""
        moved: dict[Node, Node] = {
            chain.state: _earlier(chain.state) for chain in self.chains.values()
        }
        return substitute(node, moved | {chain.next: chain.state for chain in self.chains.values()})


def lower_samples(
    spec: Spec,
    section: str,
    definitions: dict[str, Any],
    scope: Scope,
    shared: Samples,
    streams_taken: Container[str] = (),
) -> Samples:
    """`streams_taken` are the names under which a built-in method draws samples of its own."""
    samples = Samples(dict(shared.values), dict(shared.chains))
    # Every chain has a previous sample from the outset, so chains may read each other's.
    for name, chain in definitions.items():
        claim("sample", f"{section}.{name}", name, {*scope.names, *shared.values})
        if isinstance(chain, Chain):
            key = f"{section}.{name}"
            starts = {other: update.start for other, update in samples.chains.items()}
            drawing = scope.seeing(starts).drawing(f"{key}.start", Lifetime.REPLICATION)
            start = drawing.read(f"{key}.start", chain.start)
            state = make(State(("chain", key), start.shape))
            samples.chains[name] = Update(state, start, state)
    for name, definition in definitions.items():
        key = f"{section}.{name}"
        owner = f"{key}.own" if name in streams_taken else key
        seen = samples.visible_in(scope).seeing({"t": TIME}).drawing(owner, Lifetime.STEP)
        value: Node
        if isinstance(definition, ArrayFile):
            value = make(Supplied(definition.file, _supplied(spec, key, definition)))
        elif isinstance(definition, Chain):
            state, start = samples.chains[name].state, samples.chains[name].start
            seen = seen.seeing({name: _named(f"previous({name})", state)})
            value = seen.read(f"{key}.next", definition.next)
            if value.shape != state.shape:
                raise SpecError(
                    place_of(f"{key}.next", definition.next),
                    f"has shape {value.shape}, but the start has shape {state.shape}. Match them.",
                )
        else:
            value = seen.read(key, definition)
        with at(key):
            samples.values[name] = _named(name, value)
        if isinstance(definition, Chain):
            samples.chains[name] = Update(state, start, samples.values[name])
    return samples


def _named(name: str, value: Node) -> Node:
    return make(Sample(name), value)


def _earlier(state: Node[State]) -> Node[State]:
    return make(State((*state.op.path, "previous"), state.shape))


def _supplied(spec: Spec, field: str, file: ArrayFile) -> Shape:
    shape = spec.arrays[file.file].shape
    need = (spec.replications, spec.horizons[-1])
    if len(shape) < 2 or shape[0] < need[0] or shape[1] < need[1]:
        raise SpecError(
            field,
            f"the array has shape {shape}, which is too short for {need[0]:,} replications of "
            f"{need[1]:,} steps. Its axes are (replication, step, ...).",
        )
    return shape[2:]

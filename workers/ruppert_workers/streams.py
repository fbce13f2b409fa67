"""Random streams: whose bits go to which replication."""

import hashlib
import json
import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ruppert.language.evaluate import Array
from ruppert.language.graph import Node, Shape

_WORD = 2**64


def generator_states(seed: int, stream: Node, replications: range) -> NDArray[np.uint64]:
    """Four words of xoshiro state for each replication of one distribution call.

    They are Philox4x64-10 at counter replication + 1, under a key hashed from the seed and the
    call. So any replication can start without the others.
    """
    call = json.dumps([str(seed), stream.attr.owner, stream.attr.position, stream.shape])
    key = int.from_bytes(hashlib.sha256(call.encode()).digest()[:16], "little")
    philox = np.random.Philox(key=key, counter=replications.start)
    return philox.random_raw(4 * len(replications)).reshape(-1, 4)


class Call(NamedTuple):
    """A `normal` in the spec."""

    owner: str
    position: int
    at_start: bool
    shape: Shape


class NumpyStream:
    """One `default_rng(seed)`, consumed as a script that is vectorised over replications would."""

    def __init__(self, seed: int, calls: list[Call], replications: int) -> None:
        self._bits = np.random.PCG64(seed)
        self._calls, self._replications = calls, replications

    def draw(self, steps: int, *, at_start: bool) -> dict[tuple[str, int], Array]:
        """Each call's noise, with axes (replication, step, element)."""
        calls = [call for call in self._calls if call.at_start == at_start]
        counts = [self._replications * math.prod(call.shape) for call in calls]
        values = np.random.Generator(self._bits).standard_normal((steps, sum(counts)))
        parts = np.split(values, np.cumsum(counts), axis=1)
        return {
            (call.owner, call.position): part.reshape(steps, self._replications, -1).swapaxes(0, 1)
            for call, part in zip(calls, parts, strict=False)
        }

    @property
    def position(self) -> NDArray[np.uint64]:
        return np.array(divmod(self._bits.state["state"]["state"], _WORD), dtype=np.uint64)

    @position.setter
    def position(self, words: NDArray[np.uint64]) -> None:
        state: Any = self._bits.state
        state["state"]["state"] = int(words[0]) * _WORD + int(words[1])
        self._bits.state = state

"""Random streams: whose bits go to which replication."""

import hashlib
import json
import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ruppert.aliases import Array, Shape
from ruppert.ir.draws import Call, Noise
from ruppert.ir.node import Lifetime

_WORD = 2**64


def generator_states(seed: int, noise: Noise, replications: range) -> NDArray[np.uint64]:
    """Four words of xoshiro state for each replication of one distribution call.

    They are Philox4x64-10 at counter replication + 1, under a key hashed from the seed and the
    call. So any replication can start without the others.
    """
    call = json.dumps([str(seed), noise.call.owner, noise.call.position, noise.shape])
    key = int.from_bytes(hashlib.sha256(call.encode()).digest()[:16], "little")
    philox = np.random.Philox(key=key, counter=replications.start)
    return philox.random_raw(4 * len(replications)).reshape(-1, 4)


class NormalCall(NamedTuple):
    """A `normal` in the spec."""

    call: Call
    shape: Shape


class NumpyStream:
    """One `default_rng(seed)`, consumed as a script that is vectorised over replications would."""

    def __init__(self, seed: int, calls: list[NormalCall], replications: int) -> None:
        self._bits = np.random.PCG64(seed)
        self._calls, self._replications = calls, replications

    def draw(self, steps: int, lifetime: Lifetime) -> dict[Call, Array]:
        """Each call's noise, with axes (replication, step, element)."""
        calls = [normal for normal in self._calls if normal.call.lifetime is lifetime]
        counts = [self._replications * math.prod(shape) for _, shape in calls]
        values = np.random.Generator(self._bits).standard_normal((steps, sum(counts)))
        parts = np.split(values, np.cumsum(counts), axis=1)
        return {
            call: part.reshape(steps, self._replications, -1).swapaxes(0, 1)
            for (call, _), part in zip(calls, parts, strict=False)
        }

    @property
    def position(self) -> NDArray[np.uint64]:
        return np.array(divmod(self._bits.state["state"]["state"], _WORD), dtype=np.uint64)

    @position.setter
    def position(self, words: NDArray[np.uint64]) -> None:
        state: Any = self._bits.state
        state["state"]["state"] = int(words[0]) * _WORD + int(words[1])
        self._bits.state = state

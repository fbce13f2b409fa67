"""The keyed stream in plain Python."""

import hashlib
import json
import math

import numpy as np

from ruppert_workers.compiler.numerics import ziggurat

MASK = 2**64 - 1


def xoshiro(state):
    def rotated(x, k):
        return (x << k | x >> 64 - k) & MASK

    s = list(state)
    while True:
        yield rotated(s[0] + s[3] & MASK, 23) + s[0] & MASK
        shifted = s[1] << 17 & MASK
        s[2] ^= s[0]
        s[3] ^= s[1]
        s[1] ^= s[2]
        s[0] ^= s[3]
        s[2] ^= shifted
        s[3] = rotated(s[3], 45)


def words(seed, owner, shape, replication):
    """The stream as `docs/randomness.md` defines it."""
    digest = hashlib.sha256(json.dumps([str(seed), owner, 0, shape]).encode()).digest()
    philox = np.random.Philox(key=int.from_bytes(digest[:16], "little"), counter=replication)
    return xoshiro(map(int, philox.random_raw(4)))


def uniform(word):
    return ((word >> 12) + 0.5) / 2**52


def splitmix(state):
    while True:
        z = state = state + 0x9E3779B97F4A7C15 & MASK
        z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 & MASK
        z = (z ^ z >> 27) * 0x94D049BB133111EB & MASK
        yield z ^ z >> 31


def normal(word):
    (widths, heights), more = ziggurat.table(), splitmix(word)
    while True:
        layer = word % 1024
        x = (((word >> 13) + 0.5) / 2**50 - 1) * widths[layer]
        if abs(x) < widths[layer + 1]:
            return x
        while layer == 0:
            beyond = -math.log(uniform(next(more))) / widths[1]
            if beyond**2 < -2 * math.log(uniform(next(more))):
                return math.copysign(widths[1] + beyond, x)
        height = heights[layer] + uniform(next(more)) * (heights[layer + 1] - heights[layer])
        if height < math.exp(-x * x / 2):
            return x
        word = next(more)

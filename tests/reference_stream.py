"""The keyed stream in plain Python."""

import hashlib
import json

import numpy as np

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

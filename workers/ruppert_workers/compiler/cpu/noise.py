"""Fill rows of noise: from each lane's own xoshiro256++ generator, or from a supplied array."""

from typing import Any

from ruppert.ir.draws import Variate
from ruppert_workers.compiler import jit
from ruppert_workers.compiler.lanes import I64, Address, Code, Lanes, intrinsic
from ruppert_workers.compiler.numerics import ziggurat

GENERATOR_ROWS = 4


class _Xoshiro:
    """xoshiro256++ 1.0, by Blackman and Vigna, in every lane at once."""

    def __init__(self, rows: Address, width: int, lanes: int) -> None:
        self.rows = [rows + k * width for k in range(GENERATOR_ROWS)]
        self.state = [rows.code.variable(row.load(lanes, I64)) for row in self.rows]

    def next(self) -> Lanes:
        a, b, c, d = (word.get() for word in self.state)
        moved = (a ^ d ^ b, b ^ c ^ a, c ^ a ^ (b << 17), _rotate(d ^ b, 45))
        for word, value in zip(self.state, moved, strict=True):
            word.set(value)
        return _rotate(a + d, 23) + a

    def save(self) -> None:
        for row, word in zip(self.rows, self.state, strict=True):
            row.store(word.get())


def _rotate(word: Lanes, bits: int) -> Lanes:
    return intrinsic("fshl", word, word, bits)


def write_filler(module: Any, variate: Variate, width: int) -> None:
    """Define the function `variate`(generator, out, the ziggurat's table, rows wanted)."""
    code = Code(module, variate, "pppi")
    (rows, out, table), (count,) = code.addresses, code.numbers
    at_once = min(width, jit.best_width() // 2)  # With more, the state would leave the registers.
    with code.loop(0, code.constant(width), at_once) as first:
        generator = _Xoshiro(rows + first, width, at_once)
        with code.loop(0, count) as k:
            word = generator.next()
            (out + (k * width + first)).store(
                ziggurat.uniform(word) if variate == "uniform" else word
            )
        generator.save()
    if variate == "normal":
        ziggurat.to_normals(out, count * width, table)
    code.finish()


def copy_supplied(
    source: Address, out: Address, replication: Lanes, step: Lanes, steps: Lanes, size: Lanes
) -> None:
    """`source` holds an array's address, then its strides between replications and steps."""
    code, width = source.code, replication.width
    own = replication * (source + 1).load(1, I64)
    with code.loop(0, steps) as k, code.loop(0, size) as element:
        values = source.follow() + ((step + k) * (source + 2).load(1, I64) + element)
        (out + (k * size + element) * width).store(values.gather(own))

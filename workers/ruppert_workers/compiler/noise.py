"""Fill rows of noise: from each lane's own xoshiro256++ generator, or from a supplied array."""

from typing import Any

from ruppert_workers.compiler.elementary import minus_log
from ruppert_workers.compiler.lanes import I64, Address, Code, Lanes, fma, intrinsic
from ruppert_workers.compiler.series import polynomial

GENERATOR_ROWS = 5
"""Four words of generator state, and the second normal of a pair that is not yet used."""


class _Xoshiro:
    """xoshiro256++ 1.0, by Blackman and Vigna, in every lane at once."""

    def __init__(self, rows: Address, width: int) -> None:
        self.rows = [rows + k * width for k in range(4)]
        self.state = [rows.code.variable(row.load(width, I64)) for row in self.rows]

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


def _one_to_two(word: Lanes) -> Lanes:
    return ((word & (2**52 - 1)) | (1023 << 52)).from_bits()


def _uniform(word: Lanes) -> Lanes:
    """(k + 1/2) / 2^52, for the word's low 52 bits k: never 0 or 1."""
    return _one_to_two(word) - (1 - 2.0**-53)


def _normal_pair(first: Lanes, second: Lanes) -> tuple[Lanes, Lanes]:
    """Box and Muller's pair, for an angle in one quadrant and two random signs.

    With r within pi/4 of zero, cos r + sin r and cos r - sin r are sqrt(2) times the sine and
    cosine of r + pi/4. So there is no range reduction, no branch and no table.
    """
    radius = intrinsic("sqrt", minus_log(_uniform(first)))
    quarters = _one_to_two(second) - 1.5
    square = quarters * quarters
    odd = (radius * quarters) * polynomial("quarter_sin", square)
    cosine = polynomial("quarter_cos", square)

    def signed(value: Lanes, word: Lanes) -> Lanes:
        return (value.bits() ^ (word & -(2**63))).from_bits()

    return signed(fma(radius, cosine, odd), first), signed(fma(radius, cosine, -odd), second)


def write_filler(module: Any, law: str, width: int) -> None:
    """Define the function `law`(generator, out, rows wanted, rows drawn before).

    It may write one row more than is wanted.
    """
    code = Code(module, law, "ppii")
    (rows, out), (count, drawn) = code.addresses, code.numbers
    generator = _Xoshiro(rows, width)
    if law == "uniform":
        with code.loop(0, count) as k:
            (out + k * width).store(_uniform(generator.next()))
    else:
        spare = rows + 4 * width
        out.store(spare.load(width))
        with code.loop(drawn & 1, count, 2) as k:
            x, y = _normal_pair(generator.next(), generator.next())
            (out + k * width).store(x)
            (out + (k + 1) * width).store(y)
        with code.when(((drawn + count) & 1).equals(1)):
            spare.store((out + count * width).load(width))
    generator.save()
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

"""A batch: cells that run together on shared noise, with every constant already a number.

A job stores its batches, so workers, restarts and extensions all use the same numbers, whatever
LAPACK would say on their machines.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ruppert.aliases import Array
from ruppert.ir.draws import Call
from ruppert.ir.evaluate import Evaluator, Values
from ruppert.ir.leaves import Constant
from ruppert.ir.node import Dialect, Lifetime, find
from ruppert.ir.program import Outline, Program, roots_of
from ruppert.ir.serialisation import Decoder, Encoder
from ruppert.ir.verify import verify
from ruppert_workers.batch_migration import from_format_1
from ruppert_workers.compiler.version import KERNEL_VERSION
from ruppert_workers.streams import NormalCall

FORMAT = 2


@dataclass(frozen=True)
class Batch:
    program: Program
    """In the kernel's dialect."""
    outlines: tuple[Outline, ...]
    tables: list[Array]
    """For each `Constant`, its value at every point, or once if they all share it."""
    points: int
    seed: int
    numpy_calls: list[NormalCall] | None
    """With `stream: numpy`, every call that consumes the stream, in order."""

    def at(self, point: int, outline: Outline) -> Evaluator:
        """One that knows the outline's constants at a point."""
        values: Values = {}
        for leaf in find(outline.roots, Constant):
            row = point if leaf.op.varies else 0
            values[leaf] = self.tables[leaf.op.table][row : row + 1]
        return Evaluator(values)

    def numbers(self) -> Array:
        return np.concatenate([table.ravel() for table in self.tables])

    def with_numbers(self, numbers: Array) -> "Batch":
        return replace(self, tables=split_numbers(numbers, [table.shape for table in self.tables]))

    def description(self) -> dict[str, Any]:
        """With `numbers`, all that the store needs to give the batch back."""
        encoder, calls = Encoder(roots_of(self.program, self.outlines)), None
        if self.numpy_calls is not None:
            calls = [[*call, shape] for call, shape in self.numpy_calls]
        return {
            "format": FORMAT,
            "kernel_version": KERNEL_VERSION,
            "nodes": encoder.nodes(),
            "program": encoder.program(self.program),
            "outlines": [encoder.outline(outline) for outline in self.outlines],
            "shapes": [table.shape for table in self.tables],
            "points": self.points,
            "seed": str(self.seed),
            "numpy_calls": calls,
        }

    @classmethod
    def restore(cls, description: dict[str, Any], numbers: Array) -> "Batch":
        if "format" not in description:
            description = from_format_1(description)
        decoder, calls = Decoder(description["nodes"]), None
        if description["numpy_calls"] is not None:
            calls = [
                NormalCall(Call(owner, position, Lifetime(lifetime)), tuple(shape))
                for owner, position, lifetime, shape in description["numpy_calls"]
            ]
        return cls(
            verify(decoder.program(description["program"]), Dialect.KERNEL),
            tuple(decoder.outline(outline) for outline in description["outlines"]),
            split_numbers(numbers, description["shapes"]),
            description["points"],
            int(description["seed"]),
            calls,
        )


def split_numbers(numbers: Array, shapes: Sequence[Sequence[int]]) -> list[Array]:
    """Arrays that were laid end to end."""
    parts = np.split(numbers, np.cumsum([math.prod(shape) for shape in shapes])[:-1])
    return [part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)]

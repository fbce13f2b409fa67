"""Each distribution as a formula in normal or uniform noise, with no rejection and no branch."""

import math

import numpy as np

from ruppert.language import arrays
from ruppert.language.distributions import is_row
from ruppert.language.evaluate import Array
from ruppert.language.graph import Node, Shape, apply, make, number


def expand(draw: Node) -> Node:
    """A `draw` in terms of `noise` leaves."""

    def noise(law: str = "uniform", shape: Shape = draw.shape) -> Node:
        return make("noise", shape=shape, attr=draw.attr._replace(law=law))

    match draw.attr.law:
        case "normal" | "uniform":
            return noise(draw.attr.law)
        case "exponential":
            return _exponential(noise())
        case "laplace":
            centred = noise() - 0.5
            return apply("sign", centred) * _exponential(2 * apply("abs", centred))
        case "pareto":
            return apply("expm1", _exponential(noise()) / draw.args[0])
        case "student_t":  # Bailey (1994), in its trigonometric form.
            (df,), pair = draw.args, noise(shape=(2, *draw.shape))
            u, v = (arrays.take(pair, number(k)) for k in (0, 1))
            radius = apply("sqrt", df * apply("expm1", 2 / df * _exponential(u)))
            return radius * apply("central_sin", math.pi * (v - 0.5))
        case "bernoulli":
            return noise() < draw.args[0]
    (p,) = draw.args
    if not _table(p).is_constant:
        # The first of k exponential clocks to ring, each at the rate of its probability.
        return arrays.argmax(p / _exponential(noise(shape=(*draw.shape, p.shape[-1]))), -1)
    # Walker's alias method: one look-up, however many categories there are.
    scaled = noise() * p.shape[-1]
    column = apply("floor", scaled)
    pair = _entry(_alias_rows(p), column)
    keep, other = (arrays.take(pair, number(part), column.ndim) for part in (0, 1))
    return arrays.where(scaled - column < keep, column, other)


def _exponential(uniform: Node) -> Node:
    return apply("minus_log", uniform)


def _table(p: Node) -> Node:
    return _table(p.args[0]) if is_row(p) else p


def _alias_rows(p: Node) -> Node:
    if is_row(p):
        return arrays.take(_alias_rows(p.args[0]), p.args[1])
    return make("alias", [p], (*p.shape, 2))


def _entry(rows: Node, column: Node) -> Node:
    if rows.ndim == 2:
        return arrays.take(rows, column)
    chosen = arrays.equal(arrays.arange(rows.shape[-2]), arrays.insert_axis(column, column.ndim))
    return arrays.reduce("sum", arrays.where(arrays.insert_axis(chosen, chosen.ndim), rows, 0), -2)


def alias_tables(p: Array) -> Array:
    """For each column, the chance of keeping it and the category to take otherwise (Vose, 1991)."""
    count = p.shape[-1]
    tables = np.empty((p.size // count, count, 2))
    for k, row in enumerate(p.reshape(-1, count)):
        weights: list[float] = (row * (count / math.fsum(row))).tolist()
        keep, other = [1.0] * count, list(range(count))
        small = [j for j in other if weights[j] < 1]
        large = [j for j in other if weights[j] >= 1]
        while small and large:
            j, donor = small.pop(), large[-1]
            keep[j], other[j] = weights[j], donor
            weights[donor] = (weights[donor] + weights[j]) - 1
            if weights[donor] < 1:
                small.append(large.pop())
        tables[k] = np.column_stack([keep, other])
    return tables.reshape(*p.shape, 2)

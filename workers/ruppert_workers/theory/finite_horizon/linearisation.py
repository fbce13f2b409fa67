"""A recursion near its fixed point, as z' = G z, where z is the state's error and then a 1.

G = sum_a s_a(t) G_a(samples), with scalar schedules s_a. The samples stay random in G_a.
"""

from collections.abc import Sequence

import numpy as np

from ruppert.aliases import Array
from ruppert.ir import arrays, derivative
from ruppert.ir import elementwise as ew
from ruppert.ir.draws import Draw
from ruppert.ir.evaluate import Evaluator, Values, unflattened
from ruppert.ir.leaves import TIME, number, variable
from ruppert.ir.node import GraphError, Node, Source, find, rewrite, substitute
from ruppert_workers.theory.finite_horizon.schedules import STEADY, Separation
from ruppert_workers.theory.integration.population import Population, drawn
from ruppert_workers.theory.unavailable import Unavailable, abstaining_on

_TEST_TIMES, _TEST_DRAWS = (2, 7, 1e3, 1e9), 256


class Expansion:
    """The values of some outputs and their Jacobian in some states, schedule by schedule.

    One reverse sweep gives the gradient of r @ outputs, for a variable r. With r as each unit
    vector in turn, that is each row of the Jacobian.
    """

    def __init__(self, outputs: Sequence[Node], states: Sequence[Node]) -> None:
        self.height = sum(output.size for output in outputs)
        self.size = sum(state.size for state in states)
        self.variables = [variable(f"state {k}", state.shape) for k, state in enumerate(states)]
        self._row = [variable(f"row {k}", output.shape) for k, output in enumerate(outputs)]
        images = rewrite(outputs, given=dict(zip(states, self.variables, strict=True)))
        self.outputs = [images[output] for output in outputs]

        separation = Separation()
        with abstaining_on(GraphError):  # There may be no derivative, or one that is too deep.
            along = number(0)
            for output, row in zip(self.outputs, self._row, strict=True):
                along = along + arrays.sum(output * row)
            self.slopes = [derivative.strict_gradient(along, each) for each in self.variables]
            schedules = [STEADY]
            for part in (*self.outputs, *self.slopes):
                schedules += separation.terms(part)
        self.schedules = list(dict.fromkeys(schedules))
        self.frozen = separation.frozen
        self._value_terms = self._coefficients(self.outputs, separation)
        self._slope_terms = self._coefficients(self.slopes, separation)
        self.roots = [*self._value_terms, *self._slope_terms]
        """All that the G_a are made of. None of it reads t."""

    def _coefficients(self, parts: Sequence[Node], separation: Separation) -> list[Node]:
        """Every part's for the first schedule, then for the second, and so on."""
        return [
            separation.terms(part).get(schedule, arrays.full(part.shape, 0))
            for schedule in self.schedules
            for part in parts
        ]

    def at(self, centre: Array) -> Values:
        return unflattened(centre[None], self.variables)

    def matrices(self, constants: Evaluator, points: Population) -> Array:
        """With axes (point, schedule, output, state). The last column holds the values."""
        count, schedules = len(points), len(self.schedules)
        rows = Population(unflattened(np.eye(self.height), self._row), np.ones(self.height))
        at_each_row = constants.given(points.times(rows).values)
        slopes = at_each_row.flat(self._slope_terms, count * self.height)
        slopes = slopes.reshape(count, self.height, schedules, self.size).swapaxes(1, 2)
        values = constants.given(points.values).flat(self._value_terms, count)
        return np.concatenate([slopes, values.reshape(count, schedules, self.height, 1)], axis=-1)

    def weights(self, constants: Evaluator, times: Array) -> Array:
        """The schedules, with axes (time, schedule)."""
        return constants.given({TIME: times}).flat(self.schedules, len(times))

    def require_separable(self, constants: Evaluator, state: Values) -> None:
        """Refuses if a part that was frozen in t moves with it, at this state and some draws."""
        rng = np.random.default_rng(0)
        point = state | unflattened(np.ones((1, self.height)), self._row)
        for draw in find(self.frozen, Draw):
            if draw.reads(Source.TIME):
                raise _entangled(draw)
            point[draw] = rng.normal(scale=3, size=(_TEST_DRAWS, *draw.shape))
            point[draw] = drawn(draw, constants, point)
        for node in self.frozen:
            at = constants.given(point)
            first, *later = (at(substitute(node, {TIME: number(t)})) for t in _TEST_TIMES)
            if not all(np.allclose(first, value, rtol=1e-9, atol=1e-12) for value in later):
                raise _entangled(node)


def _entangled(node: Node) -> Unavailable:
    op = node.op
    if op in ew.PRODUCTS:  # The user wrote no guard.
        op = ew.MULTIPLY
    elif op in ew.QUOTIENTS:
        op = ew.DIVIDE
    return Unavailable(f"t and the samples meet inside `{op.kind}`, and cannot be taken apart")

"""A recursion near its fixed point, as z' = G z, where z is the state's error and then a 1.

G = sum_a s_a(t) G_a(samples), with scalar schedules s_a. The samples stay random in G_a.
"""

from collections.abc import Sequence

import numpy as np

from ruppert.language import arrays, derivative
from ruppert.language.evaluate import Array, Evaluator, unflattened
from ruppert.language.graph import TIME, Node, make, number, rewrite, substitute
from ruppert.language.schedules import STEADY, Separation
from ruppert_workers.theory.population import Population


class Expansion:
    """The values of some outputs and their Jacobian in some states, schedule by schedule."""

    def __init__(self, outputs: Sequence[Node], states: Sequence[Node]) -> None:
        self.variables = [make("variable", shape=s.shape, attr=k) for k, s in enumerate(states)]
        images = rewrite(outputs, given=dict(zip(states, self.variables, strict=True)))
        self.outputs = [images[output] for output in outputs]
        self._rows = [make("variable", shape=o.shape, attr=-1 - k) for k, o in enumerate(outputs)]
        pairs = zip(self.outputs, self._rows, strict=True)
        along = sum((arrays.reduce("sum", output * row) for output, row in pairs), number(0))
        self.slopes = [derivative.gradient(along, variable) for variable in self.variables]
        parts = [*self.outputs, *self.slopes]
        separation = Separation(parts)
        terms = [separation.terms[part] for part in parts]
        self.frozen = separation.frozen
        self.schedules = list(dict.fromkeys([STEADY, *(s for own in terms for s in own)]))
        self._values, self._slopes = (
            [own.get(s, arrays.full(p.shape, 0)) for s in self.schedules for p, own in group]
            for group in (
                list(zip(parts, terms, strict=True))[chosen]
                for chosen in (slice(len(outputs)), slice(len(outputs), None))
            )
        )
        self.roots = [*self._values, *self._slopes]
        self.height, self.size = (sum(n.size for n in nodes) for nodes in (outputs, states))
        self.shape = (len(self.schedules), self.height, self.size + 1)

    def at(self, centre: Array) -> dict[Node, Array]:
        return unflattened(centre[None], self.variables)

    def matrices(self, constants: Evaluator, points: Population) -> Array:
        """With axes (point, schedule, output, state). The last column holds the values."""
        count, (schedules, height, _) = len(points), self.shape
        rows = Population(unflattened(np.eye(height), self._rows), np.ones(height))
        slopes = constants.given(points.times(rows).values).flat(self._slopes, count * height)
        values = constants.given(points.values).flat(self._values, count)
        return np.concatenate(
            [
                slopes.reshape(count, height, schedules, -1).swapaxes(1, 2),
                values.reshape(count, schedules, height, 1),
            ],
            axis=-1,
        )

    def weights(self, constants: Evaluator, times: Array) -> Array:
        """The schedules, with axes (time, schedule)."""
        return constants.given({TIME: times}).flat(self.schedules, len(times))

    def entangled(self, constants: Evaluator, point: dict[Node, Array]) -> Node | None:
        """A part that was frozen in t, but moves with it at this point."""
        given = point | unflattened(np.ones((1, self.height)), self._rows)
        for node in self.frozen:
            first, *later = (
                constants.given(given)(substitute(node, {TIME: number(t)}))
                for t in (2, 7, 1e3, 1e9)
            )
            if not all(np.allclose(first, value, rtol=1e-9, atol=1e-12) for value in later):
                return node
        return None

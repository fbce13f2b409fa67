"""Functions of normal noise that are polynomials but for one direction, as in a logistic model."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ruppert.aliases import Array
from ruppert.ir import structure
from ruppert.ir.draws import Draw
from ruppert.ir.evaluate import Evaluator, unflattened
from ruppert.ir.leaves import Auxiliary, State, Variable
from ruppert.ir.node import Node, Role, find, make, rewrite, walk


class Ridge(NamedTuple):
    basis: Array
    """Orthonormal rows. The function bends along the first."""
    degree: float
    """Of the polynomial across the other rows."""


def find_ridge(
    roots: Sequence[Node], normals: Sequence[Node], constants: Evaluator
) -> Ridge | None:
    """None unless the noise z enters every function that is no polynomial as a + b (u @ z),
    with one direction u that `constants` can work out."""
    forms = _bent_forms(roots, normals)
    unknowns = [*find(forms, Variable), *find(forms, State)]
    if not forms or any(leaf not in constants.values for leaf in unknowns):
        return None
    count = sum(draw.size for draw in normals)
    zero_and_units = unflattened(np.eye(count + 1, count, -1), normals)
    values = constants.given(zero_and_units).flat(forms, count + 1)
    directions = (values[1:] - values[0]).T
    if not np.isfinite(directions).all():
        return None
    _, strengths, basis = np.linalg.svd(directions)
    if (strengths[1:] > 1e-12 * strengths[0]).any():
        return None
    held = rewrite(roots, given={form: make(Auxiliary(("ridge",), form.shape)) for form in forms})
    return Ridge(basis, max(structure.degree(held[root], normals.__contains__) for root in roots))


def _bent_forms(roots: Sequence[Node], normals: Sequence[Node]) -> list[Node]:
    """The values that are affine in the noise, and through which it enters other functions."""
    bent: set[Node] = set()
    forms = []
    for node in reversed(list(walk(roots))):
        if node not in bent:
            bent.update(_bent_operands(node))
            continue
        degree = structure.degree(node, normals.__contains__)
        if degree == 1 and all(draw in normals for draw in find([node], Draw)):
            forms.append(node)
        elif degree > 0:
            bent.update(node.args)
    return forms


def _bent_operands(node: Node) -> Sequence[Node]:
    """The first in which the node is no polynomial and, to be safe, all that follow it."""
    for k, role in enumerate(node.op.roles(node)):
        if role not in (Role.LINEAR, Role.FACTOR):
            return node.args[k:]
    return ()

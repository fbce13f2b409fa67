"""Functions of normal noise that are polynomials but for one direction, as in a logistic model."""

from collections.abc import Sequence

import numpy as np

from ruppert.language import structure
from ruppert.language.evaluate import Array, Evaluator, unflattened
from ruppert.language.graph import Node, find, parameter, rewrite, walk

_POLYNOMIAL = structure.LINEAR | {"multiply"}


def ridge(
    roots: Sequence[Node], normals: Sequence[Node], constants: Evaluator
) -> tuple[Array, float] | None:
    """An orthonormal basis whose first row is that direction, and the degree across the others."""
    forms = _bent_forms(roots, normals)
    if not forms or not constants.values.keys() >= set(find(forms, "variable", "state")):
        return None
    count = sum(draw.size for draw in normals)
    probes = unflattened(np.eye(count + 1, count, -1), normals)
    values = constants.given(probes).flat(forms, count + 1)
    _, strengths, basis = np.linalg.svd((values[1:] - values[0]).T)
    if (strengths[1:] > 1e-12 * strengths[0]).any():
        return None
    flat = rewrite(roots, given={form: parameter(("ridge",), form.shape) for form in forms})
    return basis, max(structure.degree(flat[root], normals.__contains__) for root in roots)


def _bent_forms(roots: Sequence[Node], normals: Sequence[Node]) -> list[Node]:
    """The values that are affine in the noise, and through which it enters other functions."""
    bent: set[Node] = set()
    forms = []
    for node in reversed(list(walk(roots))):
        if node not in bent:
            first = {"divide": 1, "take": 1, "check": 1}.get(node.op, 0)
            bent.update(() if node.op in _POLYNOMIAL else node.args[first:])
        elif (degree := structure.degree(node, normals.__contains__)) == 0:
            continue
        elif degree == 1 and set(find([node], "draw")) <= set(normals):
            forms.append(node)
        else:
            bent.update(node.args)
    return forms

"""Intervals from H^-1 S H^-T: known in advance, or estimated along the path."""

from ruppert import limits
from ruppert.errors import SpecError
from ruppert.ir import arrays, derivative, structure
from ruppert.ir.batching import batched
from ruppert.ir.leaves import LimitCovariance, variable
from ruppert.ir.node import Node, make, substitute
from ruppert.lowering.intervals.path import Path, Region, inverse


def oracle(path: Path) -> Region:
    size = path.reader.problem.theta.size
    limit = make(LimitCovariance(path.method, path.field, (size, size)))
    return path.region(_rows(path, arrays.transpose(_rows(path, limit))))


def plug_in(path: Path) -> Region:
    """Chen, Lee, Tong and Zhang (2020). Each sample meets the iterate that it is used on."""
    problem = path.reader.problem
    theta, size = problem.theta, problem.theta.size
    if problem.gradient is None or structure.jumps(problem.gradient):
        cause = "there is no `loss` or `gradient`" if problem.gradient is None else "it jumps"
        raise SpecError(
            path.field,
            f"plug_in needs the gradient's derivative, and {cause}. "
            "Use random_scaling or batch_means, which need only the iterates.",
        )
    remedy = "It needs all of H, whatever the `coordinates`. Use random_scaling."
    limits.enforce(path.field, "coordinates", size, limits.JOINT_DIMENSION, remedy)
    direction = variable("direction", theta.shape)
    row = derivative.gradient(arrays.sum(problem.gradient * direction), theta)
    (jacobian,) = batched([row], {direction: arrays.unit_arrays(theta.shape)})
    gradient = arrays.flatten(problem.gradient)
    terms = {"hessian": arrays.flatten(jacobian, 1), "noise": arrays.outer(gradient, gradient)}
    hessian, noise = totals = [path.state(name, (size, size)) for name in terms]
    for total, term in zip(totals, terms.values(), strict=True):
        now = substitute(term, {theta: path.reader.theta})
        path.move(total, total + path.reader.once_kept(now))
    left = _rows(path, inverse(hessian))
    covariance = arrays.matmul(arrays.matmul(left, noise), arrays.transpose(left))
    return path.region(covariance * path.kept)


def _rows(path: Path, matrix: Node) -> Node:
    coordinates = path.interval.coordinates
    return arrays.take(matrix, arrays.listed(coordinates)) if coordinates else matrix

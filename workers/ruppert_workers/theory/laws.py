"""The standard laws behind `draw` nodes: their moments, and their values at normal scores."""

import math
from typing import Any

import numpy as np

from ruppert.language.evaluate import Array


class Unavailable(Exception):
    """This piece of theory cannot be had. The message is the reason, as a clause."""


DISCRETE = frozenset({"bernoulli", "categorical"})
HEAVY_TAILED = frozenset({"student_t", "pareto"})


def moment(law: str, k: int, shape: float) -> float:
    """E[X^k]. `shape` is the parameter of a heavy-tailed law."""
    if law in HEAVY_TAILED and k >= shape:
        what = {1: "no mean", 2: "infinite variance"}.get(k, f"no moment of order {k}")
        raise Unavailable(f"{law}({shape:g}) noise has {what}")
    match law:
        case "uniform":
            return 1 / (k + 1)
        case "exponential":
            return math.factorial(k)
        case "pareto":
            return math.prod(j / (shape - j) for j in range(1, k + 1))
        case _ if k % 2:
            return 0
        case "laplace":
            return math.factorial(k)
        case "student_t":
            return math.prod(shape * (j - 1) / (shape - j) for j in range(2, k + 1, 2))
    return math.prod(range(1, k, 2))


def at_score(law: str, score: Array, *arguments: Array) -> Any:
    """The law's quantile at the probability that a standard normal is below `score`."""
    if law == "normal":
        return score
    from scipy import special  # Slow to import, and studies with normal noise never need it.

    tail = special.ndtr(-np.abs(score))
    match law:
        case "uniform":
            return special.ndtr(score)
        case "exponential":
            return -special.log_ndtr(-score)
        case "pareto":
            return np.expm1(-special.log_ndtr(-score) / arguments[0])
        case "laplace":
            return -np.sign(score) * np.log(2 * tail)
        case "student_t":
            return -np.sign(score) * special.stdtrit(arguments[0], tail)
        case "bernoulli":
            return 1.0 * (special.ndtr(score) < arguments[0])
    edges = np.cumsum(arguments[0], axis=-1)
    if edges.size == edges.shape[-1]:
        return 1.0 * np.searchsorted(edges.ravel()[:-1], special.ndtr(score))
    return np.sum(edges[..., :-1] < special.ndtr(score)[..., None], axis=-1, dtype=float)

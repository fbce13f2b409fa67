"""Asymptotic variances, given only where a theorem's conditions hold."""

import math
from dataclasses import dataclass

import numpy as np

from ruppert.language.evaluate import Array, Evaluator
from ruppert.language.graph import HORIZON, TIME
from ruppert.lowering.method import LoweredMethod, Setting
from ruppert_workers.theory.growth import TOLERANCE, Leading, leading_term
from ruppert_workers.theory.laws import Unavailable
from ruppert_workers.theory.mean_field import MeanField

_WORST_ERROR = 3e-2
_LIKE_SGD = {
    "sgd": "averaged SGD on fresh samples",
    "heavy_ball": "heavy ball with a constant momentum",
    "nesterov": "Nesterov's method with a constant momentum",
    "richardson_romberg": "extrapolation between two runs of averaged SGD",
}
_LARGEST_THETA = 100


@dataclass(frozen=True)
class Linearisation:
    """The problem at its optimum."""

    hessian: Array
    noise: Array
    lower_bound: Array
    """H^-1 S H^-T."""
    relative_error: float
    integration: str
    is_markov: bool
    """If so, `noise` is the long-run covariance."""


@dataclass(frozen=True)
class Limit:
    """A limiting covariance: a multiple of the noise's, or of the lower bound."""

    factor: float
    reason: str


def linearise(field: MeanField, optimum: Array) -> Linearisation:
    if field.size > _LARGEST_THETA:
        raise Unavailable(f"limits are computed for at most {_LARGEST_THETA} coordinates")
    hessian, noise = field.jacobian(optimum), field.covariance(optimum)
    errors = []
    for name, (value, error) in {"the noise variance": noise, "the slope H": hessian}.items():
        errors.append(float(error.max() / max(abs(value).max(), 1e-300)))
        if not errors[-1] < _WORST_ERROR:
            raise Unavailable(f"{name} at the optimum is infinite, or cannot be computed")
    slowest = np.linalg.eigvals(hessian.value).real.min()
    if slowest <= max(hessian.error.max(), 1e-12 * abs(hessian.value).max()):
        raise Unavailable(f"H is not stable at the optimum (its least eigenvalue is {slowest:.3g})")
    inverse = np.linalg.inv(hessian.value)
    bound = inverse @ noise.value @ inverse.T
    relative = errors[0] + 2 * errors[1] * float(np.linalg.cond(hessian.value))
    kind, is_markov = field.integration, field.chain is not None
    return Linearisation(hessian.value, noise.value, bound, relative, kind, is_markov)


def _decay(name: str, schedule: Setting | None, constants: Evaluator) -> Leading:
    """c and rho, for a schedule that behaves as c t^-rho."""
    if schedule is None or "horizon" in schedule.value.sources:
        raise Unavailable(f"the {name} depends on the horizon T")
    term = leading_term(schedule.value, TIME, constants)
    if term is None or term.coefficient <= 0:
        raise Unavailable(f"the {name} is not a scalar that behaves as c t^-p with c > 0")
    return Leading(term.coefficient, -term.power + 0.0)


def _require_theorem(method: LoweredMethod, constants: Evaluator, is_markov: bool) -> None:
    what = {"update": "a method's own update", "gain": "a gain"}.get(method.kind, method.kind)
    if method.kind not in (*_LIKE_SGD, "gain"):
        raise Unavailable(f"SGD's limit does not hold for {what}, and no other is derived")
    if is_markov and method.kind != "sgd":
        raise Unavailable(f"with Markov samples a limit is derived for SGD, not for {what}")
    if momentum := method.options.get("momentum"):
        is_fixed = momentum.sources <= {"parameter"} and not momentum.shape
        if not (is_fixed and 0 <= constants.single(momentum) < 1):
            raise Unavailable("the momentum is not a constant from 0 to below 1")


def average_limit(method: LoweredMethod, constants: Evaluator, is_markov: bool) -> Limit:
    """For `scaled_average`, as a multiple of the lower bound."""
    _require_theorem(method, constants, is_markov)
    alpha = _decay("step", method.step, constants).power
    if abs(alpha) < TOLERANCE:
        raise Unavailable("the step does not decay, so the average keeps a bias")
    if not 0.5 + TOLERANCE < alpha < 1 - TOLERANCE:
        raise Unavailable(f"the step decays as t^-{alpha:g}, and the exponent must be in (1/2, 1)")
    burn_in = leading_term(method.burn_in.value, HORIZON, constants)
    share = burn_in.coefficient if burn_in and burn_in.power > 1 - TOLERANCE else 0.0
    if share >= 1 or (burn_in is None and method.gain is not None):
        raise Unavailable("the burn-in does not settle to a share of T below one")
    if method.gain is None:
        if is_markov:
            return Limit(1, "averaged SGD has H^-1 S H^-T, with S the long-run covariance")
        return Limit(1, f"{_LIKE_SGD[method.kind]} attains the lower bound")
    a, rho = _decay("gain", method.gain, constants)
    if abs(rho - 1) > TOLERANCE:
        if not 2 * alpha - 1 + TOLERANCE < rho < 1:
            raise Unavailable(
                f"the gain decays as t^-{rho:g}, and the exponent must be above "
                f"2 alpha - 1 = {2 * alpha - 1:g} and at most 1"
            )
        return Limit(1, f"a gain that decays as t^-{rho:g} attains the lower bound")
    if a <= 0.5:
        return Limit(math.inf, f"a gain a/t needs a > 1/2, and here a = {a:g}")
    factor = 2 * a / (2 * a - 1)
    if not share:
        return Limit(factor, f"a gain a/t with a = {a:g} multiplies the lower bound by 2a/(2a - 1)")
    # (c^a - c) / (1 - a), in a form that holds at a = 1 too.
    log = math.log(share)
    overlap = -share * (math.expm1((a - 1) * log) / (a - 1) if a != 1 else log)
    reason = f"a gain a/t with a = {a:g}, and a burn-in of {share:g} T"
    return Limit(factor * (1 - overlap / (1 - share)), reason)


def gradient_limits(
    method: LoweredMethod, constants: Evaluator, is_markov: bool
) -> dict[str, Limit]:
    """For the gradient estimate's error, as multiples of the noise covariance."""
    if is_markov or method.kind not in ("sgd", "gain"):
        return {}
    if method.gain is None:
        reason = "a fresh sample's error does not shrink"
        return {
            "gradient_error": Limit(1, reason),
            "scaled_gradient_error": Limit(math.inf, reason),
        }
    a, rho = _decay("gain", method.gain, constants)
    if not TOLERANCE < rho < 1 + TOLERANCE:
        raise Unavailable(f"the gain decays as t^-{rho:g}, and the exponent must be in (0, 1]")
    if rho < 1 - TOLERANCE or a <= 0.5:
        scaled = Limit(math.inf, "the mean squared error shrinks more slowly than 1/t")
    else:
        scaled = Limit(a**2 / (2 * a - 1), "a gain a/t multiplies the noise by a^2/(2a - 1)")
    return {
        "gradient_error": Limit(0, "the gain averages the noise away"),
        "scaled_gradient_error": scaled,
    }

"""Asymptotic variances, given only where a theorem's conditions hold."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ruppert.aliases import Array
from ruppert.ir.evaluate import Evaluator
from ruppert.ir.leaves import HORIZON, TIME
from ruppert.ir.node import Source
from ruppert.lowering.method import LoweredMethod, Setting
from ruppert.model.theory import Limit, Linearisation
from ruppert_workers.theory.integration.sampler import Estimate
from ruppert_workers.theory.limits.growth import TOLERANCE, leading_term
from ruppert_workers.theory.limits.mean_field import MeanField
from ruppert_workers.theory.unavailable import Unavailable

_WORST_ERROR = 3e-2
_LIKE_SGD = {
    "sgd": "averaged SGD on fresh samples",
    "heavy_ball": "heavy ball with a constant momentum",
    "nesterov": "Nesterov's method with a constant momentum",
    "richardson_romberg": "extrapolation between two runs of averaged SGD",
}
_LARGEST_THETA = 100


@dataclass(frozen=True)
class Multiple:
    """A limiting covariance, as a multiple of the noise's or of the lower bound."""

    factor: float
    reason: str

    def of(self, base: Array) -> Limit:
        # An entry that is zero stays so, even if the factor is infinite.
        return Limit(np.where(base == 0, 0, self.factor) * base, self.reason)


class _Decay(NamedTuple):
    """A schedule that behaves as coefficient * t^-exponent."""

    coefficient: float
    exponent: float


def linearise(field: MeanField, optimum: Array) -> Linearisation:
    """H, S and the lower bound H^-1 S H^-T, if H is stable and both are known well enough."""
    if field.size > _LARGEST_THETA:
        raise Unavailable(f"limits are computed for at most {_LARGEST_THETA} coordinates")
    hessian = field.jacobian(optimum)
    noise, integration = field.covariance(optimum)
    noise_error = _relative_error("the noise variance", noise)
    hessian_error = _relative_error("the slope H", hessian)
    slowest = np.linalg.eigvals(hessian.value).real.min()
    if slowest <= max(hessian.error.max(), 1e-12 * abs(hessian.value).max()):
        raise Unavailable(f"H is not stable at the optimum (its least eigenvalue is {slowest:.3g})")
    inverse = np.linalg.inv(hessian.value)
    return Linearisation(
        hessian=hessian.value,
        noise_covariance=noise.value,
        noise_is_long_run=field.chain is not None,
        lower_bound=inverse @ noise.value @ inverse.T,
        integration=integration.value,
        relative_error=noise_error + 2 * hessian_error * float(np.linalg.cond(hessian.value)),
    )


def _relative_error(name: str, estimate: Estimate) -> float:
    if np.isfinite(estimate.value).all():
        error = float(estimate.error.max() / max(abs(estimate.value).max(), 1e-300))
        if error < _WORST_ERROR:
            return error
    raise Unavailable(f"{name} at the optimum is infinite, or cannot be computed")


def _decay(name: str, schedule: Setting | None, constants: Evaluator) -> _Decay:
    if schedule is None or schedule.value.reads(Source.HORIZON):
        raise Unavailable(f"the {name} depends on the horizon T")
    term = leading_term(schedule.value, TIME, constants)
    if term is None or term.coefficient <= 0:
        raise Unavailable(f"the {name} is not a scalar that behaves as c t^-p with c > 0")
    return _Decay(term.coefficient, 0.0 - term.power)  # Never -0, which a reason would print.


def _require_theorem(method: LoweredMethod, constants: Evaluator, is_markov: bool) -> None:
    what = {"update": "a method's own update", "gain": "a gain"}.get(method.kind, method.kind)
    if method.kind not in (*_LIKE_SGD, "gain"):
        raise Unavailable(f"SGD's limit does not hold for {what}, and no other is derived")
    if is_markov and method.kind != "sgd":
        raise Unavailable(f"with Markov samples a limit is derived for SGD, not for {what}")
    momentum = method.options.get("momentum")
    if momentum is not None:
        is_fixed = momentum.reads_only(Source.INPUT) and not momentum.shape
        if not (is_fixed and 0 <= constants.single(momentum) < 1):
            raise Unavailable("the momentum is not a constant from 0 to below 1")


def average_limit(method: LoweredMethod, constants: Evaluator, is_markov: bool) -> Multiple:
    """For `scaled_average`, as a multiple of the lower bound."""
    _require_theorem(method, constants, is_markov)
    alpha = _decay("step", method.step, constants).exponent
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
            return Multiple(1, "averaged SGD has H^-1 S H^-T, with S the long-run covariance")
        return Multiple(1, f"{_LIKE_SGD[method.kind]} attains the lower bound")
    a, rho = _decay("gain", method.gain, constants)
    if abs(rho - 1) > TOLERANCE:
        if not 2 * alpha - 1 + TOLERANCE < rho < 1:
            raise Unavailable(
                f"the gain decays as t^-{rho:g}, and the exponent must be above "
                f"2 alpha - 1 = {2 * alpha - 1:g} and at most 1"
            )
        return Multiple(1, f"a gain that decays as t^-{rho:g} attains the lower bound")
    if a <= 0.5:
        return Multiple(math.inf, f"a gain a/t needs a > 1/2, and here a = {a:g}")
    factor = 2 * a / (2 * a - 1)
    if not share:
        return Multiple(
            factor, f"a gain a/t with a = {a:g} multiplies the lower bound by 2a/(2a - 1)"
        )
    # (c^a - c) / (1 - a), in a form that holds at a = 1 too.
    log = math.log(share)
    overlap = -share * (math.expm1((a - 1) * log) / (a - 1) if a != 1 else log)
    reason = f"a gain a/t with a = {a:g}, and a burn-in of {share:g} T"
    return Multiple(factor * (1 - overlap / (1 - share)), reason)


def gradient_limits(
    method: LoweredMethod, constants: Evaluator, is_markov: bool
) -> dict[str, Multiple]:
    """For the gradient estimate's error, as multiples of the noise covariance."""
    if is_markov or method.kind not in ("sgd", "gain"):
        return {}
    if method.gain is None:
        reason = "a fresh sample's error does not shrink"
        return {
            "gradient_error": Multiple(1, reason),
            "scaled_gradient_error": Multiple(math.inf, reason),
        }
    a, rho = _decay("gain", method.gain, constants)
    if not TOLERANCE < rho < 1 + TOLERANCE:
        raise Unavailable(f"the gain decays as t^-{rho:g}, and the exponent must be in (0, 1]")
    if rho < 1 - TOLERANCE or a <= 0.5:
        scaled = Multiple(math.inf, "the mean squared error shrinks more slowly than 1/t")
    else:
        scaled = Multiple(a**2 / (2 * a - 1), "a gain a/t multiplies the noise by a^2/(2a - 1)")
    return {
        "gradient_error": Multiple(0, "the gain averages the noise away"),
        "scaled_gradient_error": scaled,
    }

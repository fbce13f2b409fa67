"""The examples with their own updates, against NumPy on the same samples and known answers."""

import numpy as np
import pytest
from scipy import special

from support import ROOT, assert_within_four_errors, estimate, run

ZAP, IMPLICIT, Q_LEARNING = (
    ROOT / f"examples/{name}.yaml" for name in ("zap", "implicit-sgd", "q-learning")
)
STEPS, REPLICATIONS = 30, 4


def every_step(example, *samples):
    """The draws of a short run that records these samples at every step."""
    record = {f"seen_{name}": name for name in samples}
    size = {"horizons": list(range(1, STEPS + 1)), "replications": REPLICATIONS}
    return run(example, record=record, optimum="none", **size).draws


def assert_close(found, expected):
    np.testing.assert_allclose(found, expected, rtol=1e-12, atol=1e-12)


def test_zap_is_a_newton_step_with_a_tracked_jacobian():
    draws = every_step(ZAP, "x", "y").sel({"method": "zap"}).load()
    for r in range(REPLICATIONS):
        xs, ys, last = (draws[name].values[:, r] for name in ("seen_x", "seen_y", "last"))
        theta, jacobian = np.zeros(3), np.eye(3)
        for t, (x, y) in enumerate(zip(xs, ys, strict=True), start=1):
            jacobian += (t + 5) ** -0.85 * (np.outer(x, x) - jacobian)
            theta -= np.linalg.solve(jacobian, x * (x @ theta - y)) / (t + 5)
            assert_close(last[t - 1], theta)


def test_zaps_last_iterate_has_the_optimal_covariance():
    """H = S = diag(scales^2), so H^-1 S H^-1 = diag(scales^-2). The plain 1/t step misses it."""
    optimal = np.array([1, 0.5, 0.2]) ** -2
    size = {"replications": 1000, "horizons": [20_000]}
    zap = estimate(run(ZAP, **size), "scaled_last", "mean_square", method="zap")
    assert_within_four_errors(zap, optimal)
    plain = run(ZAP, methods={"plain": {"step": "1 / (t + 5)"}}, **size)
    with pytest.raises(AssertionError):
        assert_within_four_errors(estimate(plain, "scaled_last", "mean_square"), optimal)


def test_implicit_sgd_takes_the_gradient_at_the_new_iterate():
    draws = every_step(IMPLICIT, "x", "y").sel({"method": "implicit"}).load()
    for scale in draws["scale"].values:
        cell = draws.sel(scale=scale)
        for r in range(REPLICATIONS):
            xs, ys, last = (cell[name].values[:, r] for name in ("seen_x", "seen_y", "last"))
            theta = np.zeros(10)
            for t, (x, y) in enumerate(zip(xs, ys, strict=True), start=1):
                # This solves new = theta - step * x * (x @ new - y).
                step = scale * t**-0.6
                theta = np.linalg.solve(np.eye(10) + step * np.outer(x, x), theta + step * x * y)
                assert_close(last[t - 1], theta)


def exact_squared_error(scale, horizon, *, implicit, d=10):
    """E|e|^2 for e' = e - c x (x @ e - noise), from |e|^2 = d.

    c depends on x only through q = |x|^2, which is chi-square and independent of x's direction.
    So E|e'|^2 = E[1 - (2 c q - c^2 q^2) / d] E|e|^2 + E[c^2 q].
    """
    nodes, weights = special.roots_genlaguerre(80, d / 2 - 1)
    q, weights, error = 2 * nodes, weights / weights.sum(), d
    for step in scale * np.arange(1, horizon + 1) ** -0.6:
        c = step / (1 + step * q) if implicit else step
        error = weights @ ((1 - (2 * c * q - (c * q) ** 2) / d) * error + c**2 * q)
    return error


def test_implicit_sgd_has_its_exact_error_where_explicit_sgd_blows_up():
    result = run(IMPLICIT, replications=2000, horizons=[100])
    rows = estimate(result, "last", "squared_error", method="implicit")
    assert rows["scale"].tolist() == [0.1, 0.3, 1, 3]
    exact = [exact_squared_error(scale, 100, implicit=True) for scale in rows["scale"]]
    assert_within_four_errors(rows, exact)
    with pytest.raises(AssertionError):
        assert_within_four_errors(
            rows.query("scale == 1"), exact_squared_error(1, 100, implicit=False)
        )
    distances = np.linalg.norm(result.draws["last"].sel(scale=3).values[:, 0] - 1, axis=-1)
    explicit, implicit = distances
    assert implicit.max() < 3 and np.median(explicit) > 1000


P = np.array([[[0.9, 0.1], [0.2, 0.8]], [[0.6, 0.4], [0.1, 0.9]]])
R = np.array([[0, 0.2], [1, 0.3]])


def test_q_learning_updates_the_pair_that_it_just_left():
    draws = every_step(Q_LEARNING, "a", "s", "r").sel({"method": "q_learning"}).load()
    actions, states = (draws[name].values.astype(int) for name in ("seen_a", "seen_s"))
    rewards, last = draws["seen_r"].values, draws["last"].values
    for r in range(REPLICATIONS):
        q, here = np.zeros((2, 2)), 0
        for k in range(STEPS):
            action, there = actions[k, r], states[k, r]
            target = rewards[k, r] + 0.6 * q[there].max()
            q[here, action] += (k + 1) ** -0.6 * (target - q[here, action])
            assert_close(last[k, r], q.ravel())
            here = there


def value_iteration(gamma):
    q = np.zeros((2, 2))
    for _ in range(100):
        q = R + gamma * P @ q.max(axis=1)
    return q


def test_q_learning_finds_the_optimal_values_and_policy():
    """The burn-in drops the start, and the steps' bias of about T^-0.6 is far below the error."""
    result = run(Q_LEARNING, replications=64, horizons=[400_000], burn_in=200_000)
    rows, optimal = estimate(result, "average", "mean"), value_iteration(0.6)
    assert_within_four_errors(rows, optimal.ravel())
    assert (result.draws["policy"].values == optimal.argmax(axis=1)).all()
    with pytest.raises(AssertionError):
        assert_within_four_errors(rows, value_iteration(0.605).ravel())

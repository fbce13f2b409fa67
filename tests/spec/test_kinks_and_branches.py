"""A gradient is finite at a kink, and a branch that is not taken never leaks into it."""

import numpy as np
import pytest

from support import (
    assert_close,
    assert_within_four_errors,
    estimate,
    plain_spec,
    run,
    simulate,
)


def gradient_study(loss, point, **changes):
    """A study whose last iterate is the gradient at the point."""
    return plain_spec(
        parameters={"mean": 0, "A": [[2, 1], [1, 3]]},
        gradient=None,
        loss=loss,
        start=point,
        methods={"m": {"update": "theta = grad(theta)"}},
        horizons=[1],
        **changes,
    )


def gradient_of(loss, point, **changes):
    """With one row for each replication."""
    return simulate(gradient_study(loss, point, **changes))["m", "last"][0]


@pytest.mark.parametrize(
    "penalty",
    [
        "norm(theta)",
        "norm(theta)^2",
        "norm(theta)^3",
        "norm(theta)^1.5",
        "norm(A @ theta)",
        "sum(norm(A * theta, axis=1))",
        "sqrt(theta @ A @ theta)",
        "sqrt(sum(theta^2))",
        "sum(sqrt(abs(theta)))",
        "sum(sqrt(maximum(theta, 0)))",
        "sum(abs(theta)^3)^(1/3)",
        "sum(abs(theta)^1.5)^(1/1.5)",
        "sum(theta^4)^0.25",
    ],
)
def test_a_penalty_has_the_subgradient_zero_at_zero(penalty):
    assert (gradient_of(f"{penalty} + theta @ [3, -2]", [0, 0]) == [3, -2]).all()


@pytest.mark.parametrize(
    ("loss", "point", "expected"),
    [
        ("norm(theta[:2]) + norm(theta[2:])", [0, 0, 3, 4], [0, 0, 0.6, 0.8]),
        ("sum(sqrt(abs(theta)))", [0, -4], [0, -0.25]),
        ("sum(sqrt(maximum(theta, 0)))", [-1, 0, 4], [0, 0, 0.25]),
        ("norm(theta)", [3e-100, -4e-100], [0.6, -0.8]),
    ],
)
def test_a_zero_spoils_no_slope_beside_it(loss, point, expected):
    assert_close(gradient_of(loss, point), [expected] * 8)


def test_a_norm_penalty_converges_from_zero():
    spec = plain_spec(
        samples={"x": "normal([1, 2], 1)"},
        gradient=None,
        loss="0.5 * sum((theta - x)^2) + 0.1 * norm(theta)",
        optimum="(1 - 0.1 / sqrt(5)) * [1, 2]",
        start="zeros(2)",
        step="0.5 * t^-0.6",
    )
    result = run(spec, replications=100, horizons=[1000])
    assert not result.draws["diverged"].values.any()
    rows = estimate(result, "last", "mean")
    assert_within_four_errors(rows, (1 - 0.1 / np.sqrt(5)) * np.array([1, 2]))
    with pytest.raises(AssertionError):
        assert_within_four_errors(rows, np.array([1, 2]))


# At theta = -1, each has a slope that is not finite.
UNDEFINED = ["sqrt(theta)", "log(theta + 1)", "exp(-1000 * theta)", "1 / (theta + 1)", "theta^1.5"]
SINGULAR = "sum(solve([[theta, 1], [1, theta]], [1, 2]))"


@pytest.mark.parametrize(
    "loss",
    [
        *(f"where(theta > 1, {branch}, theta^2)" for branch in [*UNDEFINED, SINGULAR]),
        "where(theta < 1, theta^2, theta * sin(sqrt(theta)))",
        "where(theta < 0, where(theta < -5, sqrt(theta), theta^2), log(theta + 1))",
        "where(theta > 1, where(theta < 0, sqrt(theta), 0), theta^2)",
        "where(theta > 1, sqrt(theta), 0) + where(theta > 2, sqrt(theta), theta^2)",
        "sum(where([theta, -theta] > 0, 2 * sqrt([theta, -theta]), 0)) - theta",
        "maximum(theta^2, log(theta + 1))",
        "maximum(sqrt(theta + 1), theta^2)",
        "minimum(theta^2, exp(-1000 * theta))",
        "minimum(1 / (theta + 1), theta^2)",
        "clip(exp(-1000 * theta), 0, 1) + theta^2",
        "clip(log(theta + 1), -5, 5) + theta^2",
        "clip(theta^2, log(theta + 1), exp(-1000 * theta))",
        "max([log(theta + 1), theta^2, sqrt(theta + 1)])",
        "[sqrt(theta), theta^2][1]",
        "[sqrt(theta), theta^2][theta < 0]",
        "4 * sqrt([theta, -theta])[1]",
        "sum(2 * log([theta + 1, -theta])[1:])",
    ],
)
def test_a_branch_that_is_not_taken_leaves_the_slope_alone(loss):
    assert_close(gradient_of(loss, -1), -2)


X = np.array([-2, -1, 0, 0, 0.25, 1, 4, 9])
SUPPLIED = {"samples": {"x": X[:, None]}}


@pytest.mark.parametrize(
    ("loss", "slope"),
    [
        ("where(x > 0, sqrt(x * theta), theta)", lambda x: np.sqrt(x) / 4 if x > 0 else 1),
        ("where(x > 0, log(x) * theta, theta)", lambda x: np.log(x) if x > 0 else 1),
        ("where(x == 0, theta, theta^2 / x)", lambda x: 8 / x if x else 1),
        ("[theta, log(x) * theta][x > 0]", lambda x: np.log(x) if x > 0 else 1),
    ],
)
def test_a_branch_chosen_by_a_sample(loss, slope):
    assert_close(gradient_of(loss, 4, **SUPPLIED), [slope(x) for x in X])


@pytest.mark.parametrize(
    ("loss", "expected"),
    [
        ("where(c == 0, log(theta), (theta^c - 1) / c)", [0.25, 4]),
        ("where(c, theta^2 / c, theta)", [1, 4]),
        ("where(c > 0, sqrt(c * theta - 4), theta)", [1, 0.5]),
    ],
)
def test_a_branch_chosen_by_a_swept_parameter(loss, expected):
    last = run(gradient_study(loss, 4, sweep={"c": [0, 2]})).draws["last"]
    assert_close(last.values[0, :, 0].T, [expected] * 8)


@pytest.mark.parametrize("method", [{}, {"gain": "1 / t"}], ids=["fresh", "gain"])
@pytest.mark.parametrize(
    ("loss", "taken"),
    [
        ("where(theta > 1, sqrt(theta), 0.5 * theta^2) + x * theta", "0.5 * theta^2 + x * theta"),
        ("where(theta > 1, x * sqrt(theta), x * theta^2)", "x * theta^2"),
        ("where(x > 100, sqrt(theta), 0.5 * theta^2) + x * theta", "0.5 * theta^2 + x * theta"),
        ("where(x > 0, sqrt(x) * theta, 0)", "sqrt(maximum(x, 0)) * theta"),
    ],
)
def test_a_run_follows_the_branch_that_is_taken(loss, taken, method):
    found, expected = (
        simulate(plain_spec(gradient=None, loss=text, start=-1, step=0.01, methods={"m": method}))
        for text in (loss, taken)
    )
    assert_close(found["m", "last"], expected["m", "last"])


def test_a_branch_that_is_taken_is_not_made_finite():
    assert np.isnan(gradient_of("where(theta < 1, sqrt(theta), theta)", -1)).all()

"""Optima and limits, against values derived by hand."""

import numpy as np
import pytest
from scipy import integrate, optimize, stats
from scipy.linalg import toeplitz

from ruppert import SpecError
from support import ROOT, regression_spec, scalar_spec, theory_of


def limit(spec, quantity="scaled_average"):
    return theory_of(spec)["cells"][0]["limits"][quantity]


def variance(spec, quantity="scaled_average"):
    return float(limit(spec, quantity)["covariance"][0][0])


def gain(expression, **changes):
    return scalar_spec(methods={"m": {"gain": expression}}, **changes)


@pytest.mark.parametrize(
    ("schedule", "expected"),
    [
        (None, 1 / 4),
        ("1/t", 1 / 2),
        ("0.6/t", 3 / 2),
        ("8/t", 4 / 15),
        ("t^-0.6", 1 / 4),
        ("minimum(1, 8/(t + 3))", 4 / 15),
        ("0.5/t", np.inf),
    ],
)
def test_the_papers_limits(schedule, expected):
    assert variance(gain(schedule)) == pytest.approx(expected, rel=1e-12)


def test_the_single_step_criterion():
    assert variance(gain("8/t"), "scaled_gradient_error") == pytest.approx(64 / 15)
    assert variance(gain(None), "gradient_error") == pytest.approx(1)


@pytest.mark.parametrize(("a", "factor"), [(2, 4 / 3 * 0.5), (1, 2 * (1 - np.log(2)))])
def test_a_burn_in_of_half_the_horizon(a, factor):
    assert variance(gain(f"{a}/t", burn_in="T / 2")) == pytest.approx(factor / 4)
    assert variance(gain(f"{a}/t", burn_in="sqrt(T)")) == pytest.approx(2 * a / (2 * a - 1) / 4)


def test_another_mean_gets_its_own_theory():
    (problem,) = theory_of("pr-histograms", mean=1.5)["problems"]
    optimum = optimize.brentq(lambda x: x + np.tanh(x) - 1.5, 0, 2, xtol=1e-15)
    assert problem["optimum"][0] == pytest.approx(optimum, abs=1e-14)
    assert problem["lower_bound"][0][0] == pytest.approx((2 - np.tanh(optimum) ** 2) ** -2)


def expected(f):
    return integrate.quad(lambda z: f(z) * stats.norm.pdf(z), -12, 12, points=[-1, 1])[0]


Q = stats.norm.ppf(0.9)


@pytest.mark.parametrize(
    ("loss", "sample", "optimum", "bound"),
    [
        ("(theta - x)^4", "normal(1, 1)", 1, 15 / 9),
        ("abs(theta - x)", "normal(1, 1)", 1, np.pi / 2),
        ("(x - theta) * (0.9 - (x < theta))", "normal(0, 1)", Q, 0.09 / stats.norm.pdf(Q) ** 2),
        (
            "log(cosh(theta - x))",
            "normal(2, 1)",
            2,
            expected(lambda z: np.tanh(z) ** 2) / expected(lambda z: np.cosh(z) ** -2) ** 2,
        ),
        (
            "where(abs(theta - x) < 1, (theta - x)^2 / 2, abs(theta - x) - 0.5)",
            "normal(0, 1)",
            0,
            expected(lambda z: min(z * z, 1)) / (2 * stats.norm.cdf(1) - 1) ** 2,
        ),
        ("(theta - x)^2", "student_t(5)", 0, 5 / 3),
        ("(theta - x)^2", "lognormal(1, 0.5)", np.exp(1.125), np.expm1(0.25) * np.exp(2.25)),
        ("abs(theta - x)", "lognormal(1, 0.5)", np.e, np.pi / 2 * (0.5 * np.e) ** 2),
        ("expm1(theta) - x * theta", "lognormal(0, 1)", 0.5, np.expm1(1)),
        ("(theta - x)^2", "pareto(4)", 1 / 3, 2 / 9),
        ("(theta - x)^2", "exponential(2) + uniform(0, 6) * rademacher()", 2, 16),
        ("abs(theta - x)", "student_t(1)", 0, np.pi**2 / 4),
        ("exp(theta) - x * theta", "1 + categorical([0.5, 0, 0.5])", np.log(2), 1 / 4),
    ],
)
def test_other_losses_and_noise(loss, sample, optimum, bound):
    (problem,) = theory_of(scalar_spec(loss=loss, samples={"x": sample}, methods=None))["problems"]
    assert problem["optimum"][0] == pytest.approx(optimum, abs=1e-10)
    assert problem["lower_bound"][0][0] == pytest.approx(bound, rel=1e-6)


@pytest.mark.parametrize(
    ("spec", "reason"),
    [
        (gain(None, step="t^-0.5"), "(1/2, 1)"),
        (gain(None, step="1/t"), "(1/2, 1)"),
        (gain(None, step=0.1), "does not decay"),
        (gain(None, step="T^-0.6"), "horizon T"),
        (gain(None, step="1 / (t^0.6 * log(t + 1))"), "c t^-p"),
        (gain("t^-0.3"), "2 alpha - 1 = 0.3"),
        (gain("t^-1.1"), "at most 1"),
        (gain(None, samples={"x": "student_t(2)"}), "infinite variance"),
        (gain(None, loss="theta^4"), "H is not stable"),
        (gain(None, optimum="none"), "optimum: none"),
        (gain(None, samples={"x": np.ones((50, 100))}, optimum=0), "supplied"),
        (scalar_spec(methods={"m": {"use": "spsa"}}), "spsa"),
    ],
)
def test_no_number_where_a_condition_fails(spec, reason):
    found = limit(spec)
    assert found["covariance"] is None
    assert reason in found["reason"]


def test_least_squares_on_each_design():
    problems = theory_of(ROOT / "examples/linear-regression.yaml")["problems"]
    designs = [np.eye(5), toeplitz(0.5 ** np.arange(5)), 0.5 + 0.5 * np.eye(5)]
    for problem, design in zip(problems, designs, strict=True):
        np.testing.assert_allclose(problem["optimum"], np.linspace(0, 1, 5), atol=1e-12)
        np.testing.assert_allclose(problem["lower_bound"], np.linalg.inv(design), atol=1e-12)


def test_logistic_regression_on_a_data_set():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(200, 3)), rng.integers(0, 2, 200)
    spec = regression_spec(
        parameters={"X": X, "y": y, "d": 3},
        samples={"i": "categorical(ones(200) / 200)"},
        loss="log(1 + exp(X[i] @ theta)) - y[i] * X[i] @ theta",
    )
    (problem,) = theory_of(spec)["problems"]
    p = 1 / (1 + np.exp(-X @ problem["optimum"]))
    np.testing.assert_allclose(X.T @ (p - y), 0, atol=1e-11)
    np.testing.assert_allclose(problem["hessian"], X.T * (p * (1 - p)) @ X / 200, atol=1e-12)


def test_logistic_regression_in_twenty_dimensions():
    spec = regression_spec(
        20,
        samples={"x": "normal(0, 1, size=d)", "y": "bernoulli(sigmoid(x @ beta))"},
        loss="softplus(x @ theta) - y * (x @ theta)",
        optimum="beta",
    )
    (problem,), beta = theory_of(spec)["problems"], np.linspace(0, 1, 20)
    scale = np.linalg.norm(beta)
    across, along = (
        expected(lambda z, k=k: z**k / (2 * np.cosh(scale * z / 2)) ** 2) for k in (0, 2)
    )
    information = across * np.eye(20) + (along - across) * np.outer(beta, beta) / scale**2
    np.testing.assert_allclose(
        problem["lower_bound"], np.linalg.inv(information), rtol=1e-7, atol=1e-7
    )
    assert problem["integration"] == "quadrature"


def test_a_given_optimum_is_checked_where_it_can_be():
    logistic = theory_of(ROOT / "examples/logistic-regression.yaml")["problems"][0]
    assert logistic["optimum_status"] == "given, and checked"
    # The information identity, to within the reported error.
    np.testing.assert_allclose(logistic["hessian"], logistic["noise_covariance"], atol=1e-12)
    supplied = theory_of(gain(None, samples={"x": np.ones((50, 100))}, optimum=3))["problems"][0]
    assert "unchecked" in supplied["optimum_status"]


def penalised(penalty, mean, **changes):
    loss = f"0.5 * sum((theta - x)^2) + {penalty}"
    return regression_spec(2, samples={"x": f"normal({mean}, 1)"}, loss=loss, **changes)


@pytest.mark.parametrize(
    ("penalty", "inside", "outside"),
    [
        ("norm(theta)", [0.7, 0.7], [0.75, 0.75]),
        ("sum(abs(theta))", [0.95, -0.95], [1.05, 0.5]),
        ("max(abs(theta))", [0.45, 0.5], [0.6, 0.6]),
    ],
)
def test_a_kink_is_an_optimum_only_if_the_loss_rises_all_around(penalty, inside, outside):
    theory = theory_of(penalised(penalty, inside, optimum=0))
    assert theory["problems"][0]["optimum_status"] == "given, and checked"
    with pytest.raises(SpecError, match="has a kink there, but falls"):
        theory_of(penalised(penalty, outside, optimum=0))


def test_a_norm_penalty_is_solved_for_and_has_no_limit_at_its_tip():
    (problem,) = theory_of(penalised("norm(theta)", [3, 4]))["problems"]
    np.testing.assert_allclose(problem["optimum"], [2.4, 3.2], atol=1e-10)
    assert limit(penalised("norm(theta)", [0, 0], optimum=0))["covariance"] is None


def test_the_optimum_under_a_chains_stationary_law():
    (problem,) = theory_of(ROOT / "examples/two-state-chain.yaml")["problems"]
    np.testing.assert_allclose(problem["optimum"], [1, 1], atol=1e-12)


def test_curves_fill_in_a_sweep():
    curve = theory_of("gain-sweep")["curves"]["a"]
    a = np.array([cell["point"]["a"] for cell in curve])
    found = [cell["limits"]["scaled_average"]["covariance"][0][0] for cell in curve]
    assert len(a) > 80
    np.testing.assert_allclose(found, 2 * a / (2 * a - 1) / 4)

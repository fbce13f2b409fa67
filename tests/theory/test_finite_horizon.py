"""The linearised recursion's exact moments, against published values and against simulation."""

import numpy as np
import pytest

import ruppert
from support import ROOT, estimate, finite_horizon_of, regression_spec, run, scalar_spec, theory_of

CHAIN = ROOT / "examples/two-state-chain.yaml"


def exact(spec, **overrides):
    return finite_horizon_of(ruppert.load(spec, **overrides))


def assert_agrees(rows):
    assert len(rows) and rows["finite_horizon"].notna().all()
    gaps = abs(rows["estimate"] - rows["finite_horizon"])
    assert (gaps <= 4 * rows["mcse"] + 1e-12).all(), rows[gaps > 4 * rows["mcse"]]


def moments_of(result, *quantities):
    chosen = "measure in ('mean', 'variance', 'covariance') and quantity in @quantities"
    return result.summary.query(chosen)


@pytest.mark.parametrize(
    ("gain", "horizon", "expected"),
    [
        (None, 200_000, 0.251788),
        ("1/t", 200_000, 0.510951),
        ("0.6/t", 50_000, 1.301574),
        ("0.6/t", 200_000, 1.344492),
        ("8/t", 1_000_000, 0.268845),
        ("t^-0.6", 1_000_000, 0.251861),
    ],
)
def test_the_papers_problem_to_six_digits(gain, horizon, expected):
    found = exact(scalar_spec(methods={"m": {"gain": gain}}, horizons=[horizon]))
    assert found.records["scaled_average"].variance.item() == pytest.approx(expected, abs=5e-7)


LINEAR = {
    "sgd": {},
    "gain": {"gain": "2 / (t + 1)"},
    **{name: {"use": name} for name in ("heavy_ball", "nesterov", "richardson_romberg")},
    **{name: {"use": name} for name in ("root_sgd", "storm")},
    "own": {
        "state": {"fast": "normal(0, 1, size=2)"},
        "update": ["fast += t^-0.4 * (grad(theta) - fast)", "theta -= step * fast"],
    },
}


@pytest.mark.parametrize(("average", "burn_in"), [("pre", 0), ("post", 15), ("pre", "T / 3")])
def test_every_linear_method_on_additive_noise(average, burn_in):
    spec = scalar_spec(
        parameters={"A": [[2, 0.5], [-0.3, 1]]},
        samples={"x": "[3, -1] + laplace(0, [1, 0.5])"},
        loss=None,
        gradient="A @ theta - x",
        start="normal([4, 4], 1)",
        step="0.2 * t^-0.6",
        methods=LINEAR,
    )
    result = run(spec, average=average, burn_in=burn_in, replications=20_000, horizons=[20, 150])
    rows = moments_of(result, "scaled_average", "last", "gradient_error")
    assert set(rows["method"]) == set(LINEAR)
    assert_agrees(rows)


def test_spsa_on_a_quadratic():
    spec = scalar_spec(loss="(theta - x)^2", methods={"m": {"use": "spsa"}}, parameters={"mean": 3})
    assert_agrees(moments_of(run(spec, replications=20_000), "scaled_average"))


def test_a_random_jacobian_stays_random():
    spec = regression_spec(5, step="0.3 * t^-0.55", replications=20_000, horizons=[1000])
    rows = moments_of(run(spec), "scaled_average", "gradient_error")
    assert_agrees(rows)
    additive = spec | {"loss": None, "gradient": "theta - beta - x * (y - x @ beta)"}
    wrong = exact(additive).records["scaled_average"].variance[0]
    variances = rows.query("quantity == 'scaled_average' and measure == 'variance'")
    assert (variances["estimate"] - wrong > 6 * variances["mcse"]).all()


def test_the_two_state_chain():
    (problem,) = theory_of(CHAIN)["problems"]
    np.testing.assert_allclose(
        problem["lower_bound"], np.array([[48, 24], [24, 12]]) / 7, atol=1e-9
    )
    bias = exact(CHAIN, horizons=[20_000]).records["last"].mean[0] - 1
    np.testing.assert_allclose(bias, [-0.03351955, 0.00446303], atol=5e-9)
    assert_agrees(
        moments_of(run(CHAIN, replications=10_000, horizons=[2000]), "bias", "scaled_average")
    )


def test_autoregressive_noise():
    result = run(ROOT / "examples/ar1-noise.yaml", replications=10_000, horizons=[30, 300])
    assert_agrees(moments_of(result, "scaled_average"))
    rows = estimate(result)
    np.testing.assert_allclose(rows["limit"], (1 + rows["phi"]) / (1 - rows["phi"]), rtol=1e-9)


MOVES = {"start": 0, "next": "categorical([[0.7, 0.2, 0.1], [0.1, 0.6, 0.3], [0.3, 0.3, 0.4]][z])"}


@pytest.mark.parametrize(
    "changes",
    [
        {"samples": {"x": "normal(0, 1 + 5 / t)"}, "optimum": 0},
        {"samples": {"x": {"start": "normal()", "next": "0.6 * x + normal(0.5, 1)"}}},
        {
            "methods": {
                "m": {"update": "theta -= where(t < 20, 0.2, step) * (grad(theta) + theta - 1)"}
            }
        },
        {
            "samples": {"z": MOVES, "x": "normal()"},
            "methods": {"m": {"update": "theta[z] += step * (z + x - theta[z])"}},
            "gradient": None,
            "start": "zeros(3)",
            "optimum": [0, 1, 2],
        },
    ],
    ids=["noise that fades", "a gain on an autoregression", "another target", "a table"],
)
def test_unusual_linear_recursions(changes):
    spec = scalar_spec(**{"loss": None, "gradient": "theta - x"} | changes)
    assert_agrees(moments_of(run(spec, replications=20_000), "scaled_average", "last"))


@pytest.mark.parametrize("name", ["td0", "two-time-scale"])
def test_linear_examples(name):
    result = run(ROOT / f"examples/{name}.yaml", replications=10_000, horizons=[200])
    assert_agrees(moments_of(result, "scaled_average", "last"))


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"loss": "abs(theta - x)"}, "jumps"),
        ({"methods": {"m": {"use": "adam"}}}, "t and the samples meet inside `sqrt`"),
        ({"samples": {"x": "student_t(2)"}}, "variance"),
        ({"samples": {"x": np.ones((50, 100))}, "optimum": 0}, "supplied"),
        ({"optimum": "none"}, "optimum: none"),
    ],
)
def test_theory_that_cannot_be_had_stops_nothing(changes, reason):
    result = run(scalar_spec(methods={"m": {}}) | changes, control_variates=True)
    rows = estimate(result, "average")
    assert rows["estimate"].notna().all() and rows["finite_horizon"].isna().all()
    assert reason in result.theory["cells"][0]["finite_horizon"]["reason"]


def test_a_record_with_a_power_of_t_for_each_entry_gets_no_wrong_value():
    record = {"each": "theta * t^[0.5, 1]", "one": "theta * t^0.5"}
    result = run(scalar_spec(loss="(theta - x)^2", record=record, replications=20_000))
    assert moments_of(result, "each")["finite_horizon"].isna().all()
    assert_agrees(moments_of(result, "one"))


def test_a_loss_that_picks_from_a_linear_systems_solution():
    """The noise is so small that the linearisation is as good as exact."""
    solution = "solve(A + outer(theta - x, A @ theta), [x @ theta, x @ theta])"
    spec = regression_spec(
        parameters={"d": 2, "A": [[2, 1], [1, 3]]},
        samples={"x": "[1, 1] * normal(0, 0.001)"},
        loss=f"sum((theta - x)^2) + sum({solution}[:1]^2)",
        step=0.1,
        optimum=0,
    )
    assert_agrees(moments_of(run(spec, replications=20_000), "scaled_average"))


def test_a_fault_in_the_theory_is_not_published_as_a_reason(monkeypatch):
    def faulty(*_):
        raise ValueError("a fault")

    monkeypatch.setattr(np, "tensordot", faulty)
    with pytest.raises(ValueError, match="a fault"):
        exact(scalar_spec())


def test_horizons_past_the_budget_are_left_empty():
    found = exact(scalar_spec(horizons=[100, 1e11]))
    assert len(found.records["last"].mean) == 1
    assert "budget" in found.outcome.reason


def test_markov_noise_never_gets_the_independent_formula():
    chain = {"x": {"start": 0, "next": "0.9 * tanh(x) + normal(0, 1)"}}
    (cell, _) = theory_of(scalar_spec(samples=chain, optimum=0))["cells"]
    assert cell["limits"]["scaled_average"]["covariance"] is None
    assert "Markov" in cell["limits"]["scaled_average"]["reason"]

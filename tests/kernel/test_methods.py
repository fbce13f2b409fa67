"""The same noise through the kernel, and through loops written from the formulas."""

import numpy as np
import pytest
from scipy import optimize

from ruppert import SpecError, load
from ruppert.local import engine_for
from ruppert.lowering.templates import templates
from ruppert.spec.text import parse_yaml
from support import regression_spec, run, scalar_spec, simulate

T, D = 40, 3
RNG = np.random.default_rng(0)
X, Y = RNG.normal(size=(2, T, D)), RNG.normal(size=(2, T))
TIMES = range(1, T + 1)


def step(t):
    return 0.1 * t**-0.6


def grad(theta, t):
    return (X[0, t - 1] @ theta - Y[0, t - 1]) * X[0, t - 1]


def heavy_ball(theta):
    b = 0
    for t in TIMES:
        b = 0.8 * b + grad(theta, t)
        theta = theta - step(t) * b
    return theta


def nesterov(theta):
    before = theta
    for t in TIMES:
        ahead = theta + 0.8 * (theta - before)
        before, theta = theta, ahead - step(t) * grad(ahead, t)
    return theta


def adam(theta):
    m = v = 0
    for t in TIMES:
        m, v = 0.9 * m + 0.1 * grad(theta, t), 0.999 * v + 0.001 * grad(theta, t) ** 2
        theta = theta - step(t) * m / (1 - 0.9**t) / (np.sqrt(v / (1 - 0.999**t)) + 1e-8)
    return theta


def adagrad(theta):
    seen = []
    for t in TIMES:
        seen.append(grad(theta, t))
        theta = theta - step(t) * seen[-1] / (np.linalg.norm(seen, axis=0) + 1e-8)
    return theta


def clipped_sgd(theta):
    for t in TIMES:
        g = grad(theta, t)
        theta = theta - step(t) * g / max(1, np.linalg.norm(g) / 0.7)
    return theta


def projected_sgd(theta):
    for t in TIMES:
        theta = theta - step(t) * grad(theta, t)
        theta = theta / max(1, np.linalg.norm(theta) / 0.4)
    return theta


def richardson_romberg(theta):
    fine = coarse = theta
    for t in TIMES:
        fine, coarse = fine - step(t) * grad(fine, t), coarse - 2 * step(t) * grad(coarse, t)
    return 2 * fine - coarse


def root_sgd(theta, weight=lambda t: 1 / t):
    v, before = grad(theta, 1), theta
    theta = theta - step(1) * v
    for t in TIMES[1:]:
        v = grad(theta, t) + (1 - weight(t)) * (v - grad(before, t))
        before, theta = theta, theta - step(t) * v
    return theta


def storm(theta):
    return root_sgd(theta, weight=lambda t: 0.5 * t**-0.5)


def supplied(**changes):
    base = {"samples": {"x": X, "y": Y}, "step": "0.1 * t^-0.6", "start": "ones(d)"}
    return regression_spec(**base | {"optimum": "none", "replications": 2, "horizons": T} | changes)


LOOPS = {
    heavy_ball: {"momentum": 0.8},
    nesterov: {"momentum": 0.8},
    adam: {},
    adagrad: {},
    clipped_sgd: {"threshold": 0.7},
    projected_sgd: {"radius": 0.4},
    richardson_romberg: {},
    root_sgd: {},
    storm: {"weight": "0.5 / sqrt(t)"},
}


@pytest.mark.parametrize("loop", LOOPS)
def test_built_in(loop):
    found = simulate(supplied(methods={"m": {"use": loop.__name__, **LOOPS[loop]}}))
    np.testing.assert_allclose(found["m", "last"][0, 0], loop(np.ones(D)), rtol=0, atol=1e-12)


def test_spsa():
    method = {"use": "spsa", "perturbation": "0.3 / t^0.1", "record": {"delta": "direction"}}
    found = simulate(supplied(methods={"m": method}, horizons=list(TIMES)))
    theta = np.ones(D)
    for t, delta in zip(TIMES, found["m", "delta"][:, 0], strict=True):
        c = 0.3 / t**0.1
        up, down = (
            0.5 * (X[0, t - 1] @ (theta + s * c * delta) - Y[0, t - 1]) ** 2 for s in (1, -1)
        )
        theta = theta - step(t) * (up - down) / (2 * c * delta)
    assert set(found["m", "delta"].ravel()) == {-1, 1}
    np.testing.assert_allclose(found["m", "last"][-1, 0], theta, rtol=0, atol=1e-12)
    assert {loop.__name__ for loop in LOOPS} | {"spsa"} == set(templates())


@pytest.mark.parametrize("name", templates())
def test_the_printed_template_is_the_built_in(name):
    spec = supplied(methods={"m": {"use": name, **({"low": 0} if name == "projected_sgd" else {})}})
    printed = engine_for(load(spec)).explain()["recursion"].split("to copy and change:\n")[1]
    copied = simulate(spec | {"methods": parse_yaml(printed)})
    np.testing.assert_array_equal(copied["m", "last"], simulate(spec)["m", "last"])


@pytest.mark.parametrize("gain", ["1 / t", "8 / t", "t^-0.6"])
@pytest.mark.parametrize(("average", "burn_in"), [("pre", 0), ("post", 7.9)])
def test_the_papers_recursion_and_conventions(gain, average, burn_in):
    spec = scalar_spec(
        methods={"m": {"gain": gain}},
        stream="numpy",
        parameters={"mean": 1.5},
        average=average,
        burn_in=burn_in,
        horizons=[33, 600],
    )
    found, rng = simulate(spec), np.random.default_rng(1)
    theta, mean, path = np.full(50, 2.0), 0, []
    for t in range(1, 601):
        weight = {"1 / t": 1 / t, "8 / t": 8 / t, "t^-0.6": t**-0.6}[gain]
        mean = (1 - weight) * mean + weight * (1.5 + rng.standard_normal(50))
        moved = theta - 0.5 * t**-0.65 * (theta + np.tanh(theta) - mean)
        path.append(theta if average == "pre" else moved)
        theta = moved
    optimum = optimize.brentq(lambda x: x + np.tanh(x) - 1.5, 0, 2, xtol=1e-15)
    kept = np.array(path[int(burn_in) :])
    expected = {
        "last": theta,
        "average": kept.mean(0),
        "scaled_average": np.sqrt(len(kept)) * (kept.mean(0) - optimum),
        "gradient_error": 1.5 - mean,
        "scaled_gradient_error": np.sqrt(600) * (1.5 - mean),
    }
    for name, values in expected.items():
        np.testing.assert_allclose(found["m", name][-1], values, rtol=0, atol=1e-12, err_msg=name)


def test_the_gradient_is_right_at_1000():
    found = simulate(scalar_spec(samples={"x": 0}, start=1000, step=0.5, horizons=1))
    assert found["fresh", "last"][0, 0] == 1000 - 0.5 * 1001


@pytest.mark.parametrize(
    ("gradient", "tracked", "combined"),
    [
        ("(x @ theta - y) * x", lambda x, y: [np.outer(x, x), x * y], lambda th, a, b: a @ th - b),
        ("theta - (x + 1)^2", lambda x, y: [x * x, x], lambda th, a, b: th - a - 2 * b - 1),
        (
            "0.1 * exp(theta - y) - x[0]",
            lambda x, y: [np.exp(-y), x[0]],
            lambda th, a, b: 0.1 * np.exp(th) * a - b,
        ),
        (
            "where(y > 0, theta, x) / 2",
            lambda x, y: [y > 0, (y <= 0) * x],
            lambda th, a, b: (a * th + b) / 2,
        ),
    ],
)
def test_a_gain_tracks_the_samples_part_of_each_term(gradient, tracked, combined):
    found = simulate(supplied(loss=None, gradient=gradient, methods={"m": {"gain": "0.6 / t"}}))
    theta, means = np.ones(D), [0, 0]
    for t in TIMES:
        fresh = tracked(X[0, t - 1], Y[0, t - 1])
        means = [(1 - 0.6 / t) * m + 0.6 / t * phi for m, phi in zip(means, fresh, strict=True)]
        theta = theta - step(t) * combined(theta, *means)
    np.testing.assert_allclose(found["m", "last"][0, 0], theta, rtol=0, atol=1e-12)


def test_a_markov_sample_and_its_previous_value():
    spec = supplied(
        samples={"y": Y, "z": {"start": 5, "next": "0.5 * z + y"}, "jump": "z - previous(z)"},
        loss=None,
        gradient="theta - jump",
        start=0,
        record={"now": "z", "before": "previous(z)", "final": "jump", "mean_z": "average(z)"},
    )
    z, theta = [5], 0
    for t in TIMES:
        z.append(0.5 * z[-1] + Y[0, t - 1])
        theta -= step(t) * (theta - (z[-1] - z[-2]))
    found = simulate(spec)
    expected = {
        "last": theta,
        "now": z[-1],
        "before": z[-2],
        "final": z[-1] - z[-2],
        "mean_z": np.mean(z[1:]),
    }
    for name, value in expected.items():
        assert found["sgd", name][0, 0] == pytest.approx(value, abs=1e-12)


def test_richardson_romberg_gives_its_authors_numbers():
    noise = np.tile(np.random.RandomState(42).normal(size=500), (2, 1))
    spec = {
        "samples": {"z": noise},
        "gradient": "2 * theta - sin(theta) + z",
        "start": 5,
        "step": "T^-0.5",
        "burn_in": "T / 2",
        "average": "post",
        "optimum": 0,
        "methods": {
            "one": {},
            "two": {"step": "2 * T^-0.5"},
            "both": {"use": "richardson_romberg"},
        },
        "replications": 2,
        "horizons": [100, 500],
    }
    found = run(spec).draws["average"].sel(horizon=500, replication=0)
    expected = [-0.027334883845318843, -0.023329023267353532, -0.031340744423284]
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-12)


def test_the_average_keeps_its_digits_far_from_zero():
    near, far = (
        simulate(
            scalar_spec(
                loss="(theta - x)^2", parameters={"mean": m}, start=m, horizons=1e6, replications=8
            )
        )
        for m in (0, 1e9)
    )
    np.testing.assert_allclose(
        far["fresh", "scaled_average"], near["fresh", "scaled_average"], atol=0.01
    )


@pytest.mark.parametrize(
    ("sample", "words"),
    [
        ("w[t - 1]", "at step 4, the index is out of range"),
        ("w[y]", "at step 1, the index is out of range"),
        ("categorical(w * abs(y))", "at step 1, the probabilities do not sum to one"),
    ],
)
def test_checks_while_running(sample, words):
    spec = supplied(
        parameters={"w": [1, 2, 3]}, samples={"y": Y, "x": sample}, loss="(theta - x)^2", start=0
    )
    with pytest.raises(SpecError, match=words):
        simulate(spec)

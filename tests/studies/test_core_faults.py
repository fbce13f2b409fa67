"""Faults that the core once had, each with its neighbours."""

import re
import subprocess
import sys

import numpy as np
import pytest

import ruppert
from ruppert.local import engine_for
from support import (
    assert_same_bits,
    assert_within_four_errors,
    estimate,
    run,
    scalar_spec,
    simulate,
)


def study(**changes):
    """Estimating a mean, with no optimum and so no theory."""
    spec = {"loss": None, "gradient": "theta - x", "start": 1, "step": 0.1, "optimum": "none"}
    return scalar_spec(**spec | {"methods": {"m": {}}, "replications": 8} | changes)


def assert_close(found, expected):
    np.testing.assert_allclose(found, expected, rtol=1e-12, atol=1e-12, equal_nan=False)


# Divergence


def test_a_huge_finite_theta_has_diverged():
    result = run(study(step=2.1, horizons=[100, 5000], record={"square": "theta^2"}))
    last = result.draws["last"].values[0, -1]
    assert np.isfinite(last).all() and (abs(last) > 1e200).all()
    assert result.summary.query("quantity == 'diverged'")["estimate"].tolist() == [0, 1]
    row = estimate(result, "average", "mean")
    assert row["diverged"].item() == 8 and row["estimate"].isna().all()


@pytest.mark.parametrize("burn_in", [0, 10])
def test_a_path_that_overflows_once_stays_diverged(burn_in):
    methods = {"m": {"update": "theta = where(t == 3, exp(1000 + x), x)"}}
    found = simulate(study(methods=methods, burn_in=burn_in, horizons=[100]))
    assert np.isfinite(found["m", "last"]).all()
    assert found["m", "diverged"].all()


# Each is a path that is 1 but for its second coordinate after one step: (step, top, bottom).
SPIKES = [
    (1, 1, 1),
    *((step, top, 0) for step in (1, 4, 5, 7, 10, 11, 20) for top in (0, -1)),
    *(
        (step, top, 1)
        for step in (2, 7, 10, 20)
        for top in (1000, -1001, 9000, 1e149, -1e151, 1e200)
    ),
]


def spiked(**changes):
    """A study with one replication for each spike, and its iterates from the start onwards."""
    top, bottom = np.ones((2, len(SPIKES), 20, 2))
    for r, (step, *ratio) in enumerate(SPIKES):
        top[r, step - 1, 1], bottom[r, step - 1, 1] = ratio
    with np.errstate(all="ignore"):
        iterates = np.concatenate([np.ones((len(SPIKES), 1, 2)), top / bottom], axis=1)
    spec = study(
        samples={"top": top, "bottom": bottom},
        gradient=None,
        start=[1, 1],
        methods={"m": {"update": "theta = top / bottom"}},
        replications=len(SPIKES),
        horizons=[10, 20],
        **changes,
    )
    return spec, iterates


def has_diverged(iterates, horizon, burn_in=0, average="pre", above=1e150):
    mean = iterates[:, average == "post" :][:, burn_in:horizon].mean(axis=1)
    was_not_finite = ~np.isfinite(iterates[:, : horizon + 1]).all(axis=(1, 2))
    is_too_large = (abs(iterates[:, horizon]) > above) | (abs(mean) > above)
    return was_not_finite | is_too_large.any(axis=1)


@pytest.mark.parametrize("above", [None, 1000])
@pytest.mark.parametrize("burn_in", [0, 5, "T / 2"])
@pytest.mark.parametrize("average", ["pre", "post"])
def test_the_rule_for_divergence(average, burn_in, above):
    spec, iterates = spiked(average=average, burn_in=burn_in, diverge_above=above)
    draws = run(spec).draws["diverged"].sel({"method": "m"})
    for horizon in spec["horizons"]:
        dropped = horizon // 2 if burn_in == "T / 2" else burn_in
        expected = has_diverged(iterates, horizon, dropped, average, above or 1e150)
        assert draws.sel(horizon=horizon).values.tolist() == expected.tolist()


def test_the_threshold_is_on_theta_and_not_on_its_error():
    spec = study(gradient="theta - 2000 - x", optimum=2000, start=2000)
    assert simulate(spec | {"diverge_above": 1000})["m", "diverged"].all()
    assert not simulate(spec | {"diverge_above": 3000})["m", "diverged"].any()


@pytest.mark.parametrize("above", [0, -1, float("nan")])
def test_a_threshold_that_is_not_positive_is_refused(above):
    engine_for(ruppert.load(study(diverge_above=1)))
    with pytest.raises(ruppert.SpecError) as caught:
        engine_for(ruppert.load(study(diverge_above=above)))
    assert caught.value.field == "diverge_above"


@pytest.mark.parametrize(
    "method",
    [
        {"record": {"odd": "sqrt(-1 - theta^2)"}},
        {"record": {"odd": "average(log(x))"}},
        {"record": {"odd": "average(exp(1000 + x))"}},
        {
            "state": {"v": 0},
            "update": ["v += sqrt(-1 - x^2)", "theta -= step * grad(theta)"],
            "record": {"odd": "v"},
        },
    ],
    ids=["a record", "an average", "an infinite average", "other state"],
)
def test_only_theta_makes_a_path_diverge(method):
    result = run(study(methods={"m": method}, horizons=[100]))
    assert not np.isfinite(result.draws["odd"].values).any()
    assert not result.draws["diverged"].values.any()
    assert estimate(result, "average", "mean")["estimate"].notna().all()


def remarked_as_diverged(figure):
    text = "\n".join(remark.get_text() for axis in figure.axes for remark in axis.texts)
    return [int(count) for count in re.findall(r"(\d+) diverged", text)]


@pytest.mark.parametrize("kind", ["qq", "paths", "histograms"])
def test_figures_count_diverged_paths_as_the_summary_does(kind):
    spec, iterates = spiked(burn_in=5)
    result, expected = run(spec), has_diverged(iterates, 20, burn_in=5).sum()
    assert estimate(result, "diverged", "rate")["diverged"].item() == expected
    for coordinate in (0, 1):
        assert remarked_as_diverged(result.figure(kind, coordinate=coordinate)) == [expected]


@pytest.mark.parametrize("kind", ["qq", "paths", "histograms"])
def test_figures_do_not_call_an_undefined_record_diverged(kind):
    result = run(study(record={"root": "sqrt(x)"}, replications=32))
    assert np.isnan(result.draws["root"].values[0, -1]).any()
    assert remarked_as_diverged(result.figure(kind, quantity="root")) == []


# Names


@pytest.mark.parametrize("optimum", ["none", 0])
def test_the_name_of_a_state_changes_no_bit(optimum):
    def momentum(name):
        return {
            "state": {name: 0},
            "update": [f"{name} = 0.5 * {name} + grad(theta)", f"theta -= step * {name}"],
            "record": {"final": name, "spread": f"average({name}^2)"},
        }

    names = ["v", "sum_1", "sum_2", "mean_1", "total", "count", "diverged_1"]
    found = simulate(study(methods={name: momentum(name) for name in names}, optimum=optimum))
    for (name, record), values in found.items():
        assert values.tobytes() == found["v", record].tobytes(), (name, record)


def test_a_method_may_be_named_like_anothers_twin():
    def result_with(name):
        methods = {"m": {}, name: {"step": "0.2 * t^-0.6"}}
        return run(scalar_spec(methods=methods, control_variates=True))

    awkward, plain = result_with("m.twin"), result_with("other")
    assert_same_bits(awkward.draws, plain.draws)
    assert estimate(awkward, measure="controlled_variance")["estimate"].notna().sum() == 2
    for column in ("estimate", "mcse", "finite_horizon"):
        np.testing.assert_array_equal(awkward.summary[column], plain.summary[column])


NOISE = np.random.default_rng(0).normal(size=(8, 100))


@pytest.mark.parametrize("is_the_methods_own", [False, True])
def test_a_sample_named_direction_is_not_spsas(is_the_methods_own):
    def found_with(name):
        own = {"samples": {name: NOISE}} if is_the_methods_own else {}
        spec = study(
            samples={"x": "normal()"} | ({} if own else {name: NOISE}),
            gradient=None,
            loss=f"(theta - {'x' if own else name})^2",
            methods={"m": {"use": "spsa", "record": {"seen": name}} | own},
        )
        return simulate(spec)

    awkward, plain = found_with("direction"), found_with("wind")
    assert awkward["m", "seen"][-1].tolist() == NOISE[:, -1].tolist()
    assert awkward["m", "last"].tobytes() == plain["m", "last"].tobytes()


def test_a_sample_named_direction_is_independent_of_spsas():
    """With this loss, one step leaves minus the product of SPSA's two signs in theta[1]."""
    method = {
        "use": "spsa",
        "samples": {"direction": "rademacher(size=2)"},
        "record": {"agreement": "theta[1] * direction[0] * direction[1]"},
    }
    spec = study(gradient=None, loss="theta[0]", start=[0, 0], step=1, methods={"m": method})
    agreement = simulate(spec | {"replications": 1600, "horizons": [1]})["m", "agreement"]
    assert_close(abs(agreement), 1)
    assert abs(agreement.mean()) < 4 / np.sqrt(1600)


@pytest.mark.parametrize("section", ["parameters", "samples"])
@pytest.mark.parametrize(
    ("built_in", "name"), [("adam", "first"), ("heavy_ball", "velocity"), ("storm", "before")]
)
def test_in_a_record_the_users_name_hides_a_built_ins_state(built_in, name, section):
    def found_with(name):
        record = {"seen": f"{name} + theta", "mean_seen": f"average({name} * x)"}
        spec = study(samples={"x": NOISE}, methods={"m": {"use": built_in}}, record=record)
        spec[section] = spec[section] | {name: 7 if section == "parameters" else "x + 7"}
        return simulate(spec | {"horizons": [100]})

    found, value = found_with(name), 7 + (NOISE if section == "samples" else np.zeros((8, 100)))
    assert found["m", "last"].tobytes() == found_with("mine")["m", "last"].tobytes()
    assert_close(found["m", "seen"][0], value[:, -1] + found["m", "last"][0])
    assert_close(found["m", "mean_seen"][0], (value * NOISE).mean(axis=1))


def test_a_record_still_sees_a_built_ins_state():
    spec = study(samples={"x": NOISE}, methods={"m": {"use": "heavy_ball"}}, horizons=[1])
    assert_close(simulate(spec | {"record": {"seen": "velocity"}})["m", "seen"][0], 1 - NOISE[:, 0])


# A burn-in that mentions T


@pytest.mark.parametrize(("average", "optimum"), [("pre", 0), ("post", "none")])
@pytest.mark.parametrize(
    ("burn_in", "dropped"),
    [("T / 2", {9: 4, 100: 50}), ("0.29 * T", {9: 2, 100: 29}), ("T - 1", {9: 8, 100: 99})],
)
def test_records_after_a_burn_in_that_mentions_the_horizon(burn_in, dropped, average, optimum):
    record = {
        "square": "average(theta)^2",
        "kept": "n",
        "mixed": "sqrt(n) * average(theta * x) + n / T",
        "scaled_inside": "average(theta * t / T)",
    }
    spec = study(samples={"x": NOISE}, burn_in=burn_in, average=average, optimum=optimum)
    draws = run(spec, record=record, horizons=list(dropped)).draws.sel({"method": "m"})
    iterates = [np.ones(8)]
    for x in NOISE.T:
        iterates.append(iterates[-1] - 0.1 * (iterates[-1] - x))
    for horizon, b in dropped.items():
        kept, n = np.array(iterates[average == "post" :][b:horizon]).T, horizon - b
        expected = {
            "average": kept.mean(axis=1),
            "square": kept.mean(axis=1) ** 2,
            "kept": n,
            "mixed": np.sqrt(n) * (kept * NOISE[:, b:horizon]).mean(axis=1) + n / horizon,
            "scaled_inside": (kept * np.arange(b + 1, horizon + 1)).mean(axis=1) / horizon,
        }
        for name, values in expected.items():
            assert_close(draws[name].sel(horizon=horizon).values, values)


def test_a_record_of_a_tail_average_has_its_exact_mean():
    """The tail average is a weighted sum of the samples, so its mean square is |weights|^2."""
    spec = study(start=0, optimum=None, burn_in="T / 2", record={"square": "average(theta)^2"})
    result = run(spec, replications=4000, horizons=[100])
    lags = np.arange(100)[:, None] - np.arange(100) - 1
    weights = np.where(lags >= 0, 0.1 * 0.9**lags, 0)
    rows = estimate(result, "square", "mean")
    assert_within_four_errors(rows, (weights[50:].mean(axis=0) ** 2).sum())
    with pytest.raises(AssertionError):
        assert_within_four_errors(rows, (weights.mean(axis=0) ** 2).sum())


# Derivatives


def gradient_study(loss, point, **changes):
    """A study whose last iterate is the gradient at the point."""
    return study(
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
    spec = study(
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
        simulate(study(gradient=None, loss=text, start=-1, step=0.01, methods={"m": method}))
        for text in (loss, taken)
    )
    assert_close(found["m", "last"], expected["m", "last"])


def test_a_branch_that_is_taken_is_not_made_finite():
    assert np.isnan(gradient_of("where(theta < 1, sqrt(theta), theta)", -1)).all()


# Laws given to float32's precision


def single(values):
    return np.asarray(values, dtype=np.float32)


def drawing(sample, given):
    return study(
        parameters={"given": given},
        samples={"x": "normal()", "z": sample},
        record={"seen": "z"},
        replications=40_000,
        horizons=[1],
    )


@pytest.mark.parametrize(
    ("sample", "given", "law"),
    [
        ("categorical(given)", np.ones(3) / 3, np.ones(3) / 3),
        ("categorical(given)", [0.7, 0.1, 0.1, 0.1 - 2e-8, 0], [0.7, 0.1, 0.1, 0.1, 0]),
        ("categorical(given)", np.ones(50) / 50, np.ones(50) / 50),
        ("categorical(given[bernoulli(0.5)])", [[0.1, 0.9], [0.6, 0.4]], [0.35, 0.65]),
    ],
    ids=["over one", "under one", "many", "a table"],
)
def test_probabilities_in_single_precision(sample, given, law):
    assert abs(single(given).astype(float).sum(axis=-1) - 1).max() > 1e-8
    drawn, law = simulate(drawing(sample, single(given)))["m", "seen"][0], np.array(law)
    shares = np.bincount(drawn.astype(int), minlength=len(law)) / len(drawn)
    assert (abs(shares - law) <= 4 * np.sqrt(law * (1 - law) / len(drawn))).all()


FACTOR = np.random.default_rng(1).normal(size=(5, 2))
LOW_RANK = FACTOR @ FACTOR.T
SCALES = np.array([1e-4, 1e-2, 1, 1e2, 1e4])
LOPSIDED = single([[2, 0.7], [np.nextafter(single(0.7), single(1)), 1]])


@pytest.mark.parametrize(
    "covariance",
    [
        LOW_RANK,
        LOW_RANK * np.outer(SCALES, SCALES),
        np.outer([0.1, 0.7, 1 / 3], [0.1, 0.7, 1 / 3]),
        np.eye(3) - 1 / 3,
        LOPSIDED,
    ],
    ids=["rank two", "uneven scales", "rank one", "centring", "one bit from symmetric"],
)
def test_a_covariance_in_single_precision(covariance):
    drawn = simulate(drawing("multivariate_normal(0, given)", single(covariance)))["m", "seen"][0]
    variances = np.diag(covariance)
    errors = np.sqrt((np.outer(variances, variances) + covariance**2) / len(drawn))
    assert (abs(drawn.T @ drawn / len(drawn) - covariance) < 4 * errors).all()


@pytest.mark.parametrize(
    ("sample", "given", "words"),
    [
        ("categorical(given)", [0.5, 0.501], "sum to one"),
        ("categorical(given)", [0.5, 0.499], "sum to one"),
        ("categorical(given)", np.full(20_000, 1.001 / 20_000), "sum to one"),
        ("categorical(given)", [1 + 2**-10, -(2**-10)], "negative"),
        ("categorical(given[bernoulli(0.5)])", [[0.5, 0.5], [0.5, 0.501]], "sum to one"),
        ("multivariate_normal(0, given)", [[1, 1.001], [1.001, 1]], "semidefinite"),
        ("multivariate_normal(0, given)", [[1e-8, 1.001], [1.001, 1e8]], "semidefinite"),
        ("multivariate_normal(0, given)", [[1, 0.5], [0.501, 1]], "symmetric"),
    ],
)
def test_a_law_that_is_off_by_a_thousandth_is_refused(sample, given, words):
    with pytest.raises(ruppert.SpecError, match=words) as caught:
        engine_for(ruppert.load(drawing(sample, single(given))))
    assert caught.value.field == "samples.z"


# A large process

LARGE_PROCESS = """
import ctypes
import mmap

import numpy as np

import ruppert

spec = {"samples": {"x": "normal()"}, "start": 2, "step": 0.1, "replications": 32, "horizons": [50]}
ruppert.run(spec | {"loss": "(theta - x)^2"}, progress=False, workers=1)

# Reserve 3 GiB without touching it, and fill every gap above, so that new maps land far below.
data, fillers = np.zeros(3 * 2**27), []
for size in (2**20, 2**16, 2**13):
    while True:
        fillers.append(mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE))
        if ctypes.addressof(ctypes.c_char.from_buffer(fillers[-1])) < data.ctypes.data:
            break

result = ruppert.run(spec | {"loss": "(theta - x)^2 + log(cosh(theta))"}, progress=False, workers=1)
assert np.isfinite(result.draws["last"].values).all()
print("ok")
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="it relies on how Linux places maps")
def test_a_kernel_compiles_in_a_process_that_holds_gigabytes(tmp_path, monkeypatch):
    monkeypatch.setenv("RUPPERT_CACHE", str(tmp_path / "cache"))
    (script := tmp_path / "large.py").write_text(LARGE_PROCESS)
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=300)
    assert (done.returncode, done.stdout) == (0, "ok\n"), done.stderr

"""Each interval, against its offline formula on a stored path and against published coverage."""

import numpy as np
import pytest
from scipy import stats

import ruppert
from reference_stream import uniform, words
from ruppert_workers.theory.limits.critical import critical_value
from support import (
    ROOT,
    assert_same_bits,
    estimate,
    regression_spec,
    run,
    scalar_spec,
    simulate,
)

D, STEPS, BURN_IN, BETA = 3, 160, 7, np.linspace(0, 1, 3)
X = np.random.default_rng(0).normal(size=(4, STEPS, D + 1))
SUPPLIED = regression_spec(
    samples={"x": X[..., :D], "y": X[..., :D] @ BETA + X[..., D]},
    optimum="beta",
    replications=4,
    horizons=[90, STEPS],
    burn_in=BURN_IN,
    level=0.9,
)


def stored_path(replication):
    x, y = (SUPPLIED["samples"][name][replication] for name in "xy")
    path, gradients = [np.zeros(D)], []
    for t in range(STEPS):
        gradients.append(x[t] * (x[t] @ path[-1] - y[t]))
        path.append(path[-1] - 0.1 * (t + 1) ** -0.6 * gradients[-1])
    return np.array(path), x, np.array(gradients)


def plug_in(kept, x, gradients):
    inverse = np.linalg.inv(x.T @ x / len(x))
    return inverse @ (gradients.T @ gradients / len(x)) @ inverse


def random_scaling(kept, *_):
    sums = np.cumsum(kept - kept.mean(0), axis=0)
    return sums.T @ sums / len(kept) ** 2


def batches(starts_of, *, overlapping=False):
    def covariance(kept, *_):
        n, centred = len(kept), kept - kept.mean(0)
        starts = sorted({0, *(int(s) - 1 for s in starts_of(n) if s <= n)})
        parts = np.split(centred, starts[1:])
        if overlapping:
            sums = np.concatenate([part.cumsum(0) for part in parts])
            return sums.T @ sums / sum(len(part) * (len(part) + 1) / 2 for part in parts)
        sums = np.array([part.sum(0) for part in parts])
        return sums.T @ sums / n

    return covariance


def equal(n):
    return range(1, n + 1, int(n**0.5))


def growing(n):
    return np.ceil(np.arange(1, n) ** 2.3)


OFFLINE = [
    ({"use": "plug_in"}, plug_in),
    ({"use": "random_scaling"}, random_scaling),
    ({"use": "batch_means", "size": "n^0.5"}, batches(equal)),
    ({"use": "batch_means", "starts": "ceil(k^2.3)"}, batches(growing)),
    (
        {"use": "batch_means", "size": "n^0.5", "overlapping": True},
        batches(equal, overlapping=True),
    ),
    (
        {"use": "batch_means", "starts": "ceil(k^2.3)", "overlapping": True},
        batches(growing, overlapping=True),
    ),
]


def assert_region(found, place, kept, covariance, law, chosen, is_joint):
    mean, n = kept.mean(0)[chosen], len(kept)
    covariance = covariance[np.ix_(chosen, chosen)]
    square = stats.chi2.ppf(0.9, 1) if law == "normal" else critical_value(law, 1, 0.9)
    reach = np.sqrt(square * np.diag(covariance) / n)
    for end, expected in (("lower", mean - reach), ("upper", mean + reach)):
        np.testing.assert_allclose(
            found["sgd", f"ci_{end}"][place][chosen], expected, atol=1e-9, rtol=0
        )
        assert np.isnan(np.delete(found["sgd", f"ci_{end}"][place], chosen)).all()
    if is_joint:
        wald = n * (mean - BETA[chosen]) @ np.linalg.solve(covariance, mean - BETA[chosen])
        expected = wald / critical_value(law, len(chosen), 0.9)
        assert found["sgd", "ci_joint"][place] == pytest.approx(expected, rel=1e-8)


@pytest.mark.parametrize(
    ("average", "options"),
    [("pre", {}), ("post", {"coordinates": [0, 2]}), ("pre", {"joint": False})],
)
@pytest.mark.parametrize(("interval", "formula"), OFFLINE)
def test_online_equals_offline(interval, formula, average, options):
    found = simulate(SUPPLIED | {"intervals": {"ci": interval | options}, "average": average})
    law = "random_scaling" if formula is random_scaling else "normal"
    for place in np.ndindex(2, 4):
        path, x, gradients = stored_path(place[1])
        steps = slice(BURN_IN, SUPPLIED["horizons"][place[0]])
        kept = path[average == "post" :][steps]
        covariance = formula(kept, x[steps], gradients[steps])
        chosen = options.get("coordinates", [0, 1, 2])
        assert_region(found, place, kept, covariance, law, chosen, options.get("joint", True))


def test_the_oracle_uses_the_methods_own_limit():
    found = simulate(scalar_spec(intervals={"ci": {"use": "oracle"}}))
    for method, variance in (("fresh", 0.25), ("history", 0.5)):
        reach = found[method, "ci_upper"][-1] - found[method, "average"][-1]
        np.testing.assert_allclose(
            reach, stats.norm.ppf(0.975) * np.sqrt(variance / 100), rtol=1e-9
        )


@pytest.mark.parametrize("form", ["percentile", "standard_error"])
def test_the_bootstrap_equals_its_copies_run_offline(form):
    interval = {"ci": {"use": "bootstrap", "copies": 9, "form": form}}
    spec = SUPPLIED | {"intervals": interval, "horizons": [STEPS]}
    found, weights = simulate(spec), bootstrap_weights(spec)
    for r in range(4):
        x, y = (SUPPLIED["samples"][name][r] for name in "xy")
        copies = [np.zeros((9, D))]
        for t in range(STEPS - 1):
            pull = weights[t, r] * (copies[-1] @ x[t] - y[t])
            copies.append(copies[-1] - 0.1 * (t + 1) ** -0.6 * np.outer(pull, x[t]))
        means, kept = np.mean(copies[BURN_IN:], axis=0), stored_path(r)[0][BURN_IN:STEPS]
        if form == "percentile":
            ends = [found["sgd", f"ci_{end}"][0, r] for end in ("lower", "upper")]
            np.testing.assert_allclose(ends, np.quantile(means, [0.05, 0.95], axis=0), atol=1e-9)
        else:
            covariance = np.cov(means.T) * len(kept)
            assert_region(found, (0, r), kept, covariance, "normal", [0, 1, 2], True)


def bootstrap_weights(spec):
    """Exponentials from the stream that `docs/randomness.md` defines."""
    streams = [words(spec["seed"], "intervals.ci", [9], r) for r in range(4)]
    uniforms = [[uniform(next(own)) for _ in range(9 * STEPS)] for own in streams]
    return -np.log(uniforms).reshape(4, STEPS, 9).swapaxes(0, 1)


def test_random_scalings_critical_values():
    found = [critical_value("random_scaling", 1, level) ** 0.5 for level in (0.8, 0.9, 0.95, 0.98)]
    np.testing.assert_allclose(found, [3.875, 5.323, 6.747, 8.613], atol=5e-4)


@pytest.mark.parametrize("d", [2, 6])
def test_random_scalings_ellipsoid_covers_independent_normals(d):
    spec = regression_spec(d, loss=None, gradient="theta - x", step=1, average="post")
    intervals = {"ci": {"use": "random_scaling"}}
    rows = estimate(
        run(spec, intervals=intervals, replications=20_000, horizons=500), "ci", "joint_coverage"
    )
    assert abs(rows["estimate"].item() - 0.95) < 4 * rows["mcse"].item()


def test_published_batch_means_coverage():
    intervals = {
        "oracle": {"use": "oracle"},
        "equal": {"use": "batch_means", "size": "0.1 * n^0.755"},
        "growing": {"use": "batch_means", "starts": "ceil(k^(2 / 0.49))"},
    }
    spec = regression_spec(
        parameters={"d": 5, "beta": "linspace(0.2, 1, d)"},
        step="0.5 * (t + 1)^-0.51",
        burn_in=1000,
        intervals=intervals,
    )
    result = run(spec, replications=4000, horizons=101_000)
    for name, published in {"oracle": 0.954, "equal": 0.564, "growing": 0.472}.items():
        row = estimate(result, name, "joint_coverage")
        published_error = np.sqrt(published * (1 - published) / 1000)  # Of 1,000 replications.
        tolerance = 3 * np.hypot(row["mcse"].item(), published_error)
        assert abs(row["estimate"].item() - published) < tolerance


EVERY_KIND = {f"i{k}": interval for k, (interval, _) in enumerate(OFFLINE)} | {
    "oracle": {"use": "oracle"},
    "bootstrap": {"use": "bootstrap", "copies": 5},
}


def test_intervals_change_no_other_draw_and_survive_checkpoints(service):
    spec = regression_spec(sweep={"scale": [1, 2]}, step="scale * 0.1 * t^-0.6", replications=8)
    spec["horizons"] = [100, 300_000]
    sliced = service.client().submit(spec, intervals=EVERY_KIND).result(progress=False).draws
    plain = run(spec).draws
    assert_same_bits(sliced[list(plain.data_vars)], plain)
    whole = simulate(spec | {"intervals": EVERY_KIND})
    for name in EVERY_KIND:
        assert (
            sliced[f"{name}_lower"].values[0, 0].tobytes()
            == whole["sgd", f"{name}_lower"].tobytes()
        )


def test_a_singular_estimate_or_a_diverged_path_does_not_cover():
    methods = {"sgd": {}, "wild": {"step": 1e6}}
    intervals = {
        "few": {"use": "batch_means", "size": "n / 2"},
        "one": {"use": "batch_means", "size": "n"},
    }
    result = run(regression_spec(methods=methods, intervals=intervals))
    assert estimate(result, "few", "joint_coverage")["estimate"].tolist() == [0, 0]
    assert estimate(result, "few", "joint_singular")["estimate"].tolist() == [1, 0]
    assert estimate(result, "few", "mean_coverage")["diverged"].tolist() == [0, 50]
    assert estimate(result, "few", "mean_coverage", method="sgd")["estimate"].item() > 0
    assert (estimate(result, "one", "singular", method="sgd")["estimate"] == 1).all()
    assert estimate(result, "one", "length")["estimate"].isna().all()


@pytest.mark.parametrize(
    ("changes", "interval", "reason"),
    [
        ({"loss": "abs(theta - x)", "methods": None}, {"use": "plug_in"}, "derivative"),
        ({"step": 0.1}, {"use": "oracle"}, "does not decay"),
        ({"optimum": "none"}, {"use": "random_scaling"}, "nothing to cover"),
        ({}, {"use": "batch_means"}, "either `size`"),
        ({}, {"use": "batch_means", "size": "n / 1000"}, "below 1"),
        ({}, {"use": "batch_means", "starts": "200 - k"}, "does not increase"),
        ({}, {"use": "random_scaling", "coordinates": [1]}, "no coordinate 1"),
        ({}, {"use": "oracle", "copies": 5}, "no option"),
        (
            {"methods": {"m": {"update": "theta = 0.5 * theta + x"}}},
            {"use": "bootstrap"},
            "never calls",
        ),
    ],
)
def test_an_interval_that_cannot_apply_is_refused(changes, interval, reason):
    with pytest.raises(ruppert.SpecError, match=reason) as refusal:
        run(scalar_spec(**changes, intervals={"ci": interval}))
    assert refusal.value.field.startswith("intervals.ci")


def test_the_historical_mean_defeats_intervals_that_assume_short_memory():
    result = run(ROOT / "examples/history-intervals.yaml", horizons=5000)
    rows = result.summary.query("measure == 'coverage'").set_index(["method", "quantity"])
    covers = rows["estimate"] > 0.92
    assert covers["fresh"][["oracle", "plug_in", "bootstrap"]].all()
    assert set(covers["history"].index[covers["history"]]) == {"oracle", "bootstrap"}


@pytest.mark.slow
def test_long_runs_far_from_zero_keep_their_digits():
    intervals = {f"i{k}": interval for k, (interval, _) in enumerate(OFFLINE[1:])}
    intervals["i2"] = intervals["i4"] = {"use": "batch_means", "starts": "k^3"}
    spec = scalar_spec(loss="(theta - x)^2", start="mean", methods=None, intervals=intervals)
    near, far = (
        simulate(spec | {"parameters": {"mean": mean}, "replications": 8, "horizons": [1e8]})
        for mean in (0, 1e4)
    )
    for name in intervals:
        lengths = [
            found["sgd", f"{name}_upper"] - found["sgd", f"{name}_lower"] for found in (near, far)
        ]
        np.testing.assert_allclose(*lengths, rtol=1e-5)

"""One rule says which paths have diverged: in the draws, the summary and the figures."""

import re

import numpy as np
import pytest

import ruppert
from ruppert.local import engine_for
from support import (
    estimate,
    plain_spec,
    run,
    simulate,
)


def test_a_huge_finite_theta_has_diverged():
    result = run(plain_spec(step=2.1, horizons=[100, 5000], record={"square": "theta^2"}))
    last = result.draws["last"].values[0, -1]
    assert np.isfinite(last).all() and (abs(last) > 1e200).all()
    assert result.summary.query("quantity == 'diverged'")["estimate"].tolist() == [0, 1]
    row = estimate(result, "average", "mean")
    assert row["diverged"].item() == 8 and row["estimate"].isna().all()


@pytest.mark.parametrize("burn_in", [0, 10])
def test_a_path_that_overflows_once_stays_diverged(burn_in):
    methods = {"m": {"update": "theta = where(t == 3, exp(1000 + x), x)"}}
    found = simulate(plain_spec(methods=methods, burn_in=burn_in, horizons=[100]))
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
    spec = plain_spec(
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
    spec = plain_spec(gradient="theta - 2000 - x", optimum=2000, start=2000)
    assert simulate(spec | {"diverge_above": 1000})["m", "diverged"].all()
    assert not simulate(spec | {"diverge_above": 3000})["m", "diverged"].any()


@pytest.mark.parametrize("above", [0, -1, float("nan")])
def test_a_threshold_that_is_not_positive_is_refused(above):
    engine_for(ruppert.load(plain_spec(diverge_above=1)))
    with pytest.raises(ruppert.SpecError) as caught:
        engine_for(ruppert.load(plain_spec(diverge_above=above)))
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
    result = run(plain_spec(methods={"m": method}, horizons=[100]))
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
    result = run(plain_spec(record={"root": "sqrt(x)"}, replications=32))
    assert np.isnan(result.draws["root"].values[0, -1]).any()
    assert remarked_as_diverged(result.figure(kind, quantity="root")) == []


def test_paths_says_how_many_it_left_out_before_the_last_horizon():
    result = run(plain_spec(start=2, diverge_above=1.5, horizons=[1, 500]))
    (remark,) = result.figure("paths").axes[0].texts
    assert remark.get_text() == "up to 8 left out earlier"


def test_a_value_too_large_to_draw_is_off_scale_and_has_not_diverged():
    result = run(plain_spec(record={"huge": "where(x > 0, 1e200, x)"}, replications=32))
    count = (result.draws["huge"].values[0, -1] > 1).sum()
    (remark,) = result.figure("qq", quantity="huge").axes[0].texts
    assert 0 < count < 32 and remark.get_text() == f"{count} off scale"

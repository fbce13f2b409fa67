"""A user's name never meets one of Ruppert's own."""

import numpy as np
import pytest

from support import (
    assert_close,
    assert_same_bits,
    estimate,
    plain_spec,
    run,
    scalar_spec,
    simulate,
)


@pytest.mark.parametrize("optimum", ["none", 0])
def test_the_name_of_a_state_changes_no_bit(optimum):
    def momentum(name):
        return {
            "state": {name: 0},
            "update": [f"{name} = 0.5 * {name} + grad(theta)", f"theta -= step * {name}"],
            "record": {"final": name, "spread": f"average({name}^2)"},
        }

    names = ["v", "sum_1", "sum_2", "mean_1", "total", "count", "diverged_1"]
    found = simulate(plain_spec(methods={name: momentum(name) for name in names}, optimum=optimum))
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
        spec = plain_spec(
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
    spec = plain_spec(gradient=None, loss="theta[0]", start=[0, 0], step=1, methods={"m": method})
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
        spec = plain_spec(samples={"x": NOISE}, methods={"m": {"use": built_in}}, record=record)
        spec[section] = spec[section] | {name: 7 if section == "parameters" else "x + 7"}
        return simulate(spec | {"horizons": [100]})

    found, value = found_with(name), 7 + (NOISE if section == "samples" else np.zeros((8, 100)))
    assert found["m", "last"].tobytes() == found_with("mine")["m", "last"].tobytes()
    assert_close(found["m", "seen"][0], value[:, -1] + found["m", "last"][0])
    assert_close(found["m", "mean_seen"][0], (value * NOISE).mean(axis=1))


def test_a_record_still_sees_a_built_ins_state():
    spec = plain_spec(samples={"x": NOISE}, methods={"m": {"use": "heavy_ball"}}, horizons=[1])
    assert_close(simulate(spec | {"record": {"seen": "velocity"}})["m", "seen"][0], 1 - NOISE[:, 0])

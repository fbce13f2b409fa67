"""Each fault gets one message that names the field, and the place in an expression."""

import numpy as np
import pytest

from ruppert import SpecError, load
from ruppert.local import engine_for
from support import regression_spec, scalar_spec


def method(**keys):
    return {"methods": {"m": keys}}


def drawing(expression):
    return {"samples": {"x": "normal(0, 1)", "z": expression}}


SCALAR = [
    ({"replicatons": 5}, "replicatons", "Did you mean 'replications'", None),
    (method(gian="1/t"), "methods.m.gian", "Did you mean 'gain'", None),
    ({"loss": "(thetaa - x)^2"}, "loss", "Did you mean 'theta'", "thetaa"),
    ({"loss": "__import__('os')"}, "loss", "maths, not Python", "'"),
    ({"loss": "theta.real"}, "loss", "maths, not Python", "."),
    ({"loss": "2 theta"}, "loss", "operator", "theta"),
    ({"loss": "(theta - x"}, "loss", "found the end", ""),
    ({"loss": "(theta - normal(0, 1))^2"}, "loss", "belongs in `samples`", "normal(0, 1)"),
    ({"loss": "theta - x"}, "loss", "no minimum", None),
    ({"loss": "exp(theta)"}, "loss", "no minimum", None),
    ({"loss": "-(theta - x)^2"}, "loss", "maximum", None),
    ({"loss": "x^2"}, "loss", "no minimum", None),
    ({"loss": "(theta^2 - 1)^2"}, "optimum", "several zeros", None),
    ({"gradient": "theta"}, "gradient", "Keep one", None),
    ({"optimum": 0.25}, "optimum", "0.494919", None),
    ({"horizons": [0, 10]}, "horizons[0]", "from 1", None),
    ({"horizons": [1.5]}, "horizons[0]", "whole number", None),
    ({"replications": True}, "replications", "whole number", None),
    ({"seed": -1}, "seed", "from 0", None),
    ({"step": float("nan")}, "step", "NaN", None),
    ({"step": "nan"}, "step", "not a finite number", "nan"),
    ({"step": "0.1 * sqrt(-1)"}, "step", "nan", "sqrt(-1)"),
    ({"step": "1 / log(t)"}, "step", "inf at t = 1", None),
    ({"step": "0,5"}, "step", "decimals take a point", ","),
    ({"step": "theta"}, "step", "cannot be used here", "theta"),
    ({"step": None}, "step", "is missing", None),
    ({"start": None}, "start", "is missing", None),
    ({"burn_in": 10}, "burn_in", "below the horizon", None),
    ({"parameters": {"mean": "a", "a": "mean"}}, "parameters.mean", "depends on itself", None),
    ({"parameters": {"mean": 0, "seed": 1}}, "parameters.seed", "command-line flag", None),
    ({"sweep": {"horizon": [1]}}, "sweep.horizon", "result column", None),
    ({"sweep": {"mean": [1, 1.0]}}, "sweep.mean", "twice", None),
    ({"record": {"a/b": "theta"}}, "record.a/b", "cannot be used as a name", None),
    ({"methods": {"=1+1": {}}}, "methods.=1+1", "cannot be used as a name", None),
    ({"figures": {"../up": {"kind": "histograms"}}}, "figures.../up", "no folder", None),
    ({"figures": {"f": {"kind": "sweep"}}}, "figures.f.parameter", "swept", None),
    ({"loss": "log(cosh(theta - x))"}, "methods.history.gain", "wrong point", None),
    (method(use="adamm"), "methods.m.use", "Did you mean 'adam'", None),
    (method(use="adam", beta=1), "methods.m", "no option 'beta'", None),
    (method(use="projected_sgd"), "methods.m", "`radius`", None),
    (method(update=["x = 1"]), "methods.m.update[0]", "not state", "x"),
    (method(update=["theta - 1"]), "methods.m.update[0]", "an assignment", "-"),
    (method(update=["thetta = 1"]), "methods.m.update", "never changes theta", None),
    (drawing("normal(0, -1)"), "samples.z", "sd is negative", "normal(0, -1)"),
    (drawing("bernoulli(1.5)"), "samples.z", "from 0 to 1", None),
    (drawing("categorical([0.5, 0.4])"), "samples.z", "sum to one", None),
    (drawing("categorical([1.5, -0.5])"), "samples.z", "negative", None),
    (drawing("multivariate_normal(0, [[1, 2], [2, 1]])"), "samples.z", "semidefinite", None),
    (drawing("multivariate_normal(0, [[1, 0.5], [0, 1]])"), "samples.z", "symmetric", None),
    (drawing("previous(x)"), "samples.z", "Markov sample", "previous(x)"),
    (drawing(np.zeros((50, 99))), "samples.z", "too short", None),
    (drawing("uniform()") | {"stream": "numpy"}, "stream", "only normals", None),
    ({"samples": {"x": "student_t(1)"}}, "optimum", "no mean", None),
]
VECTOR = [
    ({"loss": "sum(theta * ones(4))"}, "loss", "shapes (3,) and (4,)", "theta * ones(4)"),
    ({"loss": "eye(2) @ theta"}, "loss", "shapes (2, 2) and (3,)", "eye(2) @ theta"),
    ({"loss": "(theta - x)^2"}, "loss", "a loss is a scalar", None),
    ({"loss": "theta[3]^2"}, "loss", "from 0 to 2", "theta[3]"),
    ({"loss": "theta[0.5]^2"}, "loss", "whole number", "theta[0.5]"),
    ({"loss": "sum((theta - x)^2) - 2 * theta[0]^2"}, "loss", "saddle", None),
    ({"optimum": "beta + [0, 0, 0.01]"}, "optimum", "0.01]", None),
    (
        method(update=["theta = sum(theta)"]),
        "methods.m.update[0]",
        "shape (), but theta has shape (3,)",
        "sum(theta)",
    ),
]
LIMITS = [
    ({"loss": "theta + " * 600 + "x"}, "loss", "needs 4,801 characters; the limit is 4,000", None),
    ({"loss": "(" * 99 + "theta" + ")" * 99}, "loss", "nested levels; the limit is 40", None),
    ({"loss": "theta^2" + "+x" * 900}, "loss", "250 operations", None),
    (
        {"sweep": {k: list(range(30)) for k in "abc"}},
        "sweep",
        "needs 54,000 cells; the limit is 10,000",
        None,
    ),
    (
        {"replications": 1e8, "horizons": list(range(1, 99))},
        "replications",
        "bytes of draws; the limit",
        None,
    ),
    ({"start": "zeros(1001)"}, "start", "needs 1,001 coordinates; the limit is 1,000", None),
    ({"start": "sum(eye(1e6))"}, "start", "too large", None),
]


@pytest.mark.parametrize(
    ("spec", "field", "words", "marked"),
    [(scalar_spec(**changes), *rest) for changes, *rest in SCALAR + LIMITS]
    + [(regression_spec(**changes), *rest) for changes, *rest in VECTOR],
)
def test_refusal(spec, field, words, marked):
    with pytest.raises(SpecError) as caught:
        engine_for(load(spec))
    place = caught.value.place
    assert place.field == field
    assert words in str(caught.value)
    if marked is not None:
        assert place.expression[place.start : place.end] == marked


def test_message_shows_the_place():
    with pytest.raises(SpecError) as caught:
        engine_for(load(scalar_spec(loss="(thetaa - x)^2")))
    assert str(caught.value).splitlines()[1:] == ["    (thetaa - x)^2", "     ^^^^^^"]

"""Random well-typed recursions: the kernel agrees with Python running the same text on NumPy."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from support import simulate

D, STEPS, REPLICATIONS = 3, 5, 11
# s, v and m stand for a scalar, a vector and a matrix; i for an index.
LEAVES = {
    "s": ["a", "x", "level", "t", "T", "step", "0.5", "2"],
    "v": ["theta", "theta", "velocity", "z", "w"],
    "m": ["M", "M", "C", "eye(3)"],
    "i": ["k", "1", "-1", "argmax(theta)", "argmax(z)"],
}
ELEMENTWISE = [
    *(
        "($ + $)",
        "($ - $)",
        "($ * $)",
        "($ * {s})",
        "(-$)",
        "($ / (1 + $**2))",
        "tanh($)",
        "sin($)",
    ),
    *(
        "abs($)",
        "maximum($, $)",
        "minimum({s}, $)",
        "exp(-abs($))",
        "sqrt(1 + $**2)",
        "where(x > 0, $, $)",
    ),
]
FORMS = {
    "s": [
        "({v} @ {v})",
        "sum({v})",
        "sum({m})",
        "max({v})",
        "norm({v})",
        "{v}[{i}]",
        "{m}[{i}, {i}]",
        "sum({v}[1:])",
    ],
    "v": [
        *("({m} @ {v})", "({v} @ {m})", "{m}[{i}]", "{m}[:, {i}]", "{v}[::-1]", "{v}[[2, 0, 0]]"),
        *("sum({m}, axis=0)", "max({m}, axis=1)", "solve(tanh({m}) + 4 * eye(3)[::-1], {v})"),
    ],
    "m": [
        "outer({v}, {v})",
        "transpose({m})",
        "({m} @ {m})",
        "({m} + {v})",
        "({v}[:, None] * {m})",
    ],
}
TARGETS = {
    "s": ["level", "theta[{i}]", "M[{i}, {i}]", "velocity[1:]"],
    "v": ["theta", "velocity", "M[{i}]", "M[:, {i}]"],
    "m": ["M"],
}


def fill(draw, form, depth):
    for kind in "svmi":
        while (hole := f"{{{kind}}}") in form:
            form = form.replace(hole, expression(draw, kind, depth), 1)
    return form


def expression(draw, kind, depth):
    if kind == "i" or depth == 0 or draw(st.integers(0, 4)) == 0:
        return draw(st.sampled_from(LEAVES[kind]))
    form = draw(st.sampled_from(FORMS[kind]) | st.sampled_from(ELEMENTWISE))
    return fill(draw, form.replace("$", f"{{{kind}}}"), depth - 1)


@st.composite
def updates(draw):
    lines = []
    for kind in draw(st.lists(st.sampled_from("svvm"), min_size=1, max_size=4)):
        target = fill(draw, draw(st.sampled_from(TARGETS[kind])), 0)
        lines.append(f"{target} = sin({expression(draw, kind, 3)} / 7)")
    return [*lines, "theta = theta + step * z"]


RNG = np.random.default_rng(0)
PARAMETERS = {"a": 0.7, "w": RNG.normal(size=D), "C": RNG.normal(size=(D, D))}
SAMPLES = {
    "x": RNG.normal(size=(REPLICATIONS, STEPS)),
    "z": RNG.normal(size=(REPLICATIONS, STEPS, D)),
    "k": RNG.integers(-D, D, size=(REPLICATIONS, STEPS)),
}
STARTS = {
    "theta": [0.1, -0.2, 0.3],
    "velocity": [1.0, 2.0, 3.0],
    "M": RNG.normal(size=(D, D)).tolist(),
    "level": 1,
}


def by_numpy(lines, replication):
    names = vars(np) | vars(np.linalg) | {"outer": np.outer} | PARAMETERS | {"T": STEPS} | STARTS
    for t in range(1, STEPS + 1):
        names |= {name: values[replication, t - 1] for name, values in SAMPLES.items()}
        names |= {"t": t, "step": 1 / (1 + t)}
        for line in lines:
            names |= {name: np.array(names[name], dtype=float) for name in STARTS}
            exec(line, names)
    return names


@settings(max_examples=120)
@given(updates())
def test_kernel_agrees_with_numpy(lines):
    spec = {
        "parameters": PARAMETERS,
        "samples": SAMPLES,
        "step": "1 / (1 + t)",
        "optimum": "none",
        "methods": {
            "m": {"state": STARTS, "update": lines, "record": {f"final_{n}": n for n in STARTS}}
        },
        "replications": REPLICATIONS,
        "horizons": STEPS,
    }
    found = simulate(spec)
    for replication in (0, 4, REPLICATIONS - 1):
        expected = by_numpy(lines, replication)
        for name in STARTS:
            value = found["m", f"final_{name}"][0, replication]
            np.testing.assert_allclose(value, expected[name], rtol=0, atol=1e-9, err_msg=name)

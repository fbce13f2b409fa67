"""Every kind of figure, on studies that are awkward to draw."""

import warnings

import pytest

import ruppert
from ruppert import figures
from ruppert.spec.loading import suitable_kinds
from support import regression_spec, run, scalar_spec

CI = {"ci": {"use": "random_scaling", "coordinates": [0]}}
STUDIES = {
    "twelve methods": scalar_spec(
        methods={f"gain {a}/t": {"gain": f"{a}/t"} for a in range(1, 13)}
    ),
    "infinite theory": scalar_spec(sweep={"a": [0.3, 0.5, 1]}, methods={"m": {"gain": "a/t"}}),
    "diverged": scalar_spec(
        sweep={"c": [1, 30, 1e9]}, step="c * t^-0.6", methods=None, intervals=CI
    ),
    "100 coordinates": regression_spec(100, intervals=CI, optimum="beta"),
    "no optimum": scalar_spec(optimum="none", horizons=[7]),
}


@pytest.mark.parametrize("name", STUDIES)
def test_everything_fits_on_the_page(name):
    result = run(STUDIES[name])
    for kind in suitable_kinds(result.spec):
        with warnings.catch_warnings(action="error"):
            figure = result.figure(kind)
            assert b"FontFile2" in figures.render(figure, "pdf")
        drawn = figure.get_tightbbox()
        width, height = figure.get_size_inches()
        assert width in (3.4, 6.8)
        assert min(drawn.x0, drawn.y0, width - drawn.x1, height - drawn.y1) > -0.03, kind


def test_a_method_keeps_its_colour():
    result = run(scalar_spec(sweep={"mean": [0, 1]}))
    for kind in ("convergence", "sweep", "rate"):
        (axis,) = result.figure(kind).axes
        colours = [bars.lines[0].get_color() for bars in axis.containers]
        assert list(dict.fromkeys(colours)) == figures.style.COLOURS[:2]
    assert result.figure("qq").axes[-1].lines[0].get_color() == figures.style.COLOURS[1]


def test_convergence_shows_estimate_finite_horizon_and_limit():
    result = run(scalar_spec(methods=None), control_variates=True)
    rows = result.summary.query("measure == 'controlled_variance'")
    lines = [list(line.get_ydata()) for line in result.figure("convergence").axes[0].lines]
    for column in ("estimate", "finite_horizon", "limit"):
        assert list(rows[column]) in lines


@pytest.mark.parametrize(
    ("kind", "options", "words"),
    [
        ("coverage", {}, "needs `intervals`"),
        ("sweep", {}, "swept"),
        ("qq", {"quantity": "averag"}, "'average'"),
        ("convergence", {"measure": "squared_norm"}, "has no"),
    ],
)
def test_a_figure_that_cannot_be_drawn_says_why(kind, options, words):
    with pytest.raises(ruppert.SpecError, match=words):
        run(scalar_spec()).figure(kind, **options)

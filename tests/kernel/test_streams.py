"""The keyed stream: its published generators, its distributions and its independence."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from reference_stream import normal, uniform, words, xoshiro
from ruppert_workers.compiler.numerics import ziggurat
from ruppert_workers.simulation import Simulation
from support import kernel_for, regression_spec, scalar_spec, simulate


def drawn(samples, replications, steps, seed=0):
    """Each sample with axes (step, replication, ...)."""
    spec = {
        "samples": samples,
        "methods": {
            "m": {"update": "theta = theta + 1", "record": {name: name for name in samples}}
        },
        "start": 0,
        "optimum": "none",
        "seed": seed,
        "replications": replications,
        "horizons": list(range(1, steps + 1)),
    }
    found = simulate(spec)
    return {name: found["m", name] for name in samples}


def test_the_reference_generator_gives_its_known_answers():
    generator = xoshiro([1, 2, 3, 4])
    assert [next(generator) for _ in range(4)] == [
        41943041,
        58720359,
        3588806011781223,
        3591011842654386,
    ]


def test_uniforms_are_the_documented_stream():
    found, stream = drawn({"u": "uniform()"}, 40, 300, seed=7)["u"], words(7, "samples.u", [], 37)
    assert found[:, 37].tolist() == [uniform(next(stream)) for _ in range(300)]


def test_normals_are_the_documented_ziggurat():
    found, stream = drawn({"z": "normal(size=500)"}, 9, 400)["z"], words(0, "samples.z", [500], 8)
    expected = [normal(next(stream)) for _ in range(200_000)]
    assert max(expected) > 4.04
    np.testing.assert_allclose(found[:, 8].ravel(), expected, rtol=1e-15)


def test_the_ziggurats_layers_have_equal_areas_under_the_density():
    widths, heights = ziggurat.table()
    np.testing.assert_allclose(heights[1:], np.exp(-(widths[1:] ** 2) / 2), rtol=1e-14)
    base = widths[1] * heights[1] + np.sqrt(2 * np.pi) * stats.norm.sf(widths[1])
    np.testing.assert_allclose(widths[:-1] * np.diff(heights), base, rtol=1e-10)


def test_normals_in_fine_bins_and_far_tails():
    edges = [0.01, 0.05, 0.1, 0.2, 0.5, 1, 2, 3, 3.8, 4.0388, 4.3, 4.7, 5.2]
    spec = scalar_spec(
        parameters={"edges": edges},
        samples={"x": "normal()"},
        record={"beyond": "average(abs(x) > edges)"},
        methods={"m": {"update": "theta = x"}},
        replications=256,
        horizons=[1e6],
    )
    counts = -np.diff([1, *simulate(spec)["m", "beyond"][0].mean(0), 0]) * 256e6
    expected = -np.diff(2 * stats.norm.sf([0, *edges, np.inf])) * 256e6
    assert stats.chisquare(counts, expected).pvalue > 1e-3


CONTINUOUS = {
    "normal(1, 2)": stats.norm(1, 2),
    "uniform(-1, 3)": stats.uniform(-1, 4),
    "exponential(2)": stats.expon(scale=2),
    "laplace(1, 3)": stats.laplace(1, 3),
    "student_t(1.5)": stats.t(1.5),
    "student_t(30)": stats.t(30),
    "pareto(2.5)": stats.lomax(2.5),
    "lognormal(1, 0.5)": stats.lognorm(0.5, scale=np.e),
}
DISCRETE = {
    "bernoulli(0.002)": [0.998, 0.002],
    "(rademacher() + 1) / 2": [0.5, 0.5],
    "categorical([0.2, 0, 0.799, 0.001])": [0.2, 0, 0.799, 0.001],
    "categorical([[0.1, 0.9], [0.5, 0.5]][bernoulli(0.25)])": [0.2, 0.8],
    "categorical([[0.1, 0.9], [0.7, 0.3]])[1]": [0.7, 0.3],
    "categorical([0.3, 0, 0.7] + 0 * t)": [0.3, 0, 0.7],
}


def assert_frequencies(counts, probabilities):
    expected = counts.sum() * np.asarray(probabilities)
    assert np.all(
        abs(counts - expected) <= 4.5 * np.sqrt(expected * (1 - np.asarray(probabilities)))
    )


@pytest.mark.parametrize("sample", CONTINUOUS)
def test_continuous_distribution_with_its_tails(sample):
    levels = CONTINUOUS[sample].cdf(drawn({"x": sample}, 20_000, 100)["x"].ravel())
    tail = np.array([0, 1e-5, 1e-4, 1e-3, 1e-2])
    edges = np.concatenate([tail, np.linspace(0.05, 0.95, 19), 1 - tail[::-1]])
    assert_frequencies(np.histogram(levels, edges)[0], np.diff(edges))
    slightly_skewed, without_far_tails = levels**1.02, np.clip(levels, 2e-4, 1 - 2e-4)
    for wrong in (slightly_skewed, without_far_tails):
        with pytest.raises(AssertionError):
            assert_frequencies(np.histogram(wrong, edges)[0], np.diff(edges))


@pytest.mark.parametrize("sample", DISCRETE)
def test_discrete_distribution(sample):
    values = drawn({"x": sample}, 20_000, 50)["x"].ravel()
    assert_frequencies(np.bincount(values.astype(int)), DISCRETE[sample])


@pytest.mark.parametrize(
    "cov", [[[2, -1, 0], [-1, 1, 0.3], [0, 0.3, 4]], [[1, 1, 0], [1, 1, 0], [0, 0, 0]]]
)
def test_multivariate_normal_even_when_singular(cov):
    x = drawn({"x": f"multivariate_normal([1, 2, 3], {cov})"}, 20_000, 20)["x"].reshape(-1, 3)
    np.testing.assert_allclose(x.mean(0), [1, 2, 3], atol=4 * 2 / np.sqrt(len(x)))
    np.testing.assert_allclose(np.cov(x.T), cov, atol=4 * 4 * np.sqrt(2 / len(x)))


@pytest.mark.parametrize(
    "sample", [*CONTINUOUS, "rademacher()", "bernoulli(0.4)", "categorical([0.2, 0.3, 0.5])"]
)
def test_independence(sample):
    one, other = (drawn({"x": sample, "y": sample}, 4000, 50, seed) for seed in (5, 6))
    x = one["x"]
    pairs = {
        "replications": (x[:, ::2], x[:, 1::2]),
        "steps within a pair": (x[::2], x[1::2]),
        "steps across pairs": (x[1:-1:2], x[2::2]),
        "names": (x, one["y"]),
        "seeds": (x, other["x"]),
        "seeds and replications": (x[:, 1:], other["x"][:, :-1]),
    }
    edges = np.unique(np.quantile(x, [0.02, 0.2, 0.4, 0.5, 0.6, 0.8, 0.98], method="lower"))
    for name, pair in pairs.items():
        table = stats.contingency.crosstab(
            *(np.searchsorted(edges, side.ravel()) for side in pair)
        ).count
        assert stats.chi2_contingency(table).pvalue > 1e-5, name


BLOCKED = [
    scalar_spec(horizons=[1, 77, 600], replications=70),
    regression_spec(
        horizons=[1, 77, 600],
        replications=70,
        start="normal(size=d)",
        methods={"a": {"use": "spsa"}},
    ),
]


@settings(max_examples=25)
@given(
    st.sampled_from(BLOCKED),
    st.sampled_from([8, 16, 32]),
    st.integers(0, 69),
    st.sets(st.integers(1, 599), max_size=6),
)
def test_bits_do_not_depend_on_width_block_or_slices(spec, width, first, cuts):
    whole = Simulation(kernel_for(spec)[1], range(70), None).advance(600, spec["horizons"])
    kernel, checkpoint, parts = kernel_for(spec, width)[1], None, []
    for stop in [*sorted(cuts), 600]:
        simulation = Simulation(kernel, range(first, 70), None, checkpoint)
        parts.append(simulation.advance(stop, spec["horizons"]))
        checkpoint = simulation.checkpoint()
    assert np.concatenate(parts).tobytes() == whole[..., first:].tobytes()


def test_the_numpy_stream_is_a_vectorised_script_and_survives_checkpoints():
    spec = regression_spec(
        stream="numpy", start="normal(size=d)", record={"seen": "x", "noise": "y - x @ beta"}
    )
    rng, kernel = np.random.default_rng(1), kernel_for(spec)[1]
    rng.standard_normal((50, 3))
    for _ in range(100):
        x, noise = rng.standard_normal((50, 3)), rng.standard_normal(50)
    first = Simulation(kernel, range(50), None)
    first.advance(31, [])
    (rows,) = Simulation(kernel, range(50), None, first.checkpoint()).advance(100, [100])
    np.testing.assert_array_equal(rows[-4:-1], x.T)
    np.testing.assert_allclose(rows[-1], noise, atol=1e-14)


def test_one_compiled_kernel_serves_all_numbers_and_sizes():
    def code(d, values, **changes):
        spec = regression_spec(d, sweep={"a": values}, step="a * t^-0.6", optimum="beta", **changes)
        return kernel_for(spec, 8)[1].source.text

    assert code(3, [0.1, 0.2]) == code(200, [0.01, 0.02, 0.03], seed=9, horizons=[5, 6, 7])

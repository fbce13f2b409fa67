import json

import numpy as np
import pytest

import ruppert
from ruppert.cli import reproduce
from support import TOKEN, assert_same_bits, cli, estimate, free_port, run


def test_the_papers_flags(tmp_path):
    flags = "--reps 1e2 --horizons 10,2_000 --seed 5 --alpha 0.7 --step-scale=0.25 --initial -1e-1"
    done = cli("run", "--mean", "1.5", "pr-histograms", *flags.split(), "--bins", 7, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert done.stdout.index("optimum 0.823") < done.stdout.index("100 replications")
    result = ruppert.open(tmp_path / "results/pr-histograms")
    assert result.spec.parameters == {
        "mean": 1.5,
        "alpha": 0.7,
        "step_scale": 0.25,
        "initial": -0.1,
    }
    assert (result.spec.seed, result.spec.horizons) == (5, [10, 2000])
    assert len(result.figure("pr_histograms").axes[0].patches[0].get_data().values) == 7
    names = {path.name for path in result.path.iterdir()}
    assert names >= {"pr_histograms.pdf", "variance_convergence.png", "scaled_pr_draws.npz"}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("run pr-histogram", "Did you mean 'pr-histograms'"),
        ("run pr-histograms --alpah 1", "Did you mean 'alpha'"),
        ("run pr-histograms --horizons 0", "horizons[0]"),
        ("run pr-histograms --horizons 10,000", "10_000"),
        ("run pr-histograms --step-scale nan", "parameters.step_scale"),
        ("run pr-histograms --alpha", "--alpha VALUE"),
        ("reproduce gain", "gain-sweep"),
        ("submit pr-histograms", "ruppert serve"),
        ("scheduler", "--no-tls"),
    ],
)
def test_bad_input_gets_one_message(tmp_path, words, message):
    done = cli(*words.split(), cwd=tmp_path, RUPPERT_URL=f"127.0.0.1:{free_port()}")
    assert done.returncode == 1
    assert done.stderr.startswith("error: ")
    assert message in done.stderr
    assert not list(tmp_path.iterdir())


def test_init_then_explain(tmp_path):
    assert cli("init", cwd=tmp_path).returncode == 0
    assert "exists already" in cli("init", cwd=tmp_path).stderr
    schema = json.loads((tmp_path / "ruppert.schema.json").read_text())
    assert schema["required"] == ["replications", "horizons"]
    text = cli("explain", "study.yaml", "--d", 4, cwd=tmp_path).stdout
    for words in (
        "theta has shape (4,)",
        "grad(theta) = (x @ theta - y) * x",
        "lower bound 1",
        "of disk",
    ):
        assert words in text


def test_remote_commands(service, tmp_path):
    def remote(*words):
        done = cli(*words, cwd=tmp_path, RUPPERT_URL=service.url, RUPPERT_TOKEN=TOKEN)
        assert done.returncode == 0, done.stderr
        return done.stdout

    job = remote("submit", "gain-sweep", "--reps", 20, "--horizons", 50, "--a", "1,2").strip()
    remote("fetch", job, "--output", "first")
    assert "done" in remote("status", job)
    remote("extend", job, "--reps", 30, "--a", 3, "--methods", "{sgd: {}}", "--output", "second")
    sizes = ruppert.open(tmp_path / "second").draws.sizes
    assert (sizes["replication"], sizes["a"], sizes["method"]) == (30, 3, 2)
    assert "done" in remote("cancel", job)
    assert job in remote("jobs")
    remote("delete", job)
    assert job not in remote("jobs")


def test_a_generic_cpu_gives_the_same_bits(tmp_path):
    assert (
        cli(
            "run",
            "attainment",
            "--reps",
            40,
            "--horizons",
            3000,
            "--output",
            tmp_path,
            NUMBA_CPU_NAME="generic",
        ).returncode
        == 0
    )
    assert_same_bits(
        ruppert.open(tmp_path).draws, run("attainment", replications=40, horizons=3000).draws
    )


def test_the_numpy_stream_gives_an_independent_programs_numbers():
    result = run("pr-histograms", stream="numpy", horizons=[1000, 5000])
    np.testing.assert_allclose(estimate(result)["estimate"], [0.259845487, 0.554024079], atol=1e-8)
    np.testing.assert_allclose(estimate(result)["mcse"], [0.00367744656, 0.0077101618], atol=1e-9)
    first = result.draws["scaled_average"].sel(horizon=1000, replication=0)
    np.testing.assert_allclose(first, [-0.540955105, -0.590063007], atol=1e-8)


def test_reproduce_fails_on_one_wrong_digit(tmp_path, monkeypatch, capsys):
    published = {("variance", 10): {"fresh": "0.0001"}}
    monkeypatch.setitem(
        reproduce.EXPERIMENTS, "pr-histograms", reproduce.Experiment("one", "method", published)
    )
    load = ruppert.load
    monkeypatch.setattr(
        "ruppert.spec.loading.load", lambda name, **more: load(name, horizons=10, **more)
    )
    with pytest.raises(ruppert.RuppertError, match="1 of 1 published numbers do not agree"):
        reproduce.reproduce(["pr-histograms"], tmp_path)
    assert "NO" in capsys.readouterr().out

"""The package, installed as users install it and run away from the checkout."""

import subprocess
import sys

import pytest

import ruppert
from support import ROOT

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_runs_a_preset(tmp_path, source):
    def call(*command):
        subprocess.run(command, cwd=tmp_path, check=True)

    call(sys.executable, "-m", "venv", "env")
    pip, what = tmp_path / "env/bin/pip", f"git+{ROOT.as_uri()}"
    if source == "wheel":
        call(pip, "wheel", "--quiet", "--no-deps", ROOT)
        (what,) = tmp_path.glob("ruppert-*.whl")
    call(pip, "install", "--quiet", what)
    call(tmp_path / "env/bin/ruppert", "run", "pr-histograms")
    assert ruppert.open(tmp_path / "results/pr-histograms").draws.sizes["replication"] == 10_000

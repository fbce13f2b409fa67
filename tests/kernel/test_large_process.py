"""A kernel's code and constants may be mapped far apart."""

import subprocess
import sys

import pytest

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
@pytest.mark.parametrize("cpu", ["", "generic"])
def test_a_kernel_compiles_in_a_process_that_holds_gigabytes(cpu, tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CPU_NAME", cpu)
    monkeypatch.setenv("RUPPERT_CACHE", str(tmp_path / "cache"))
    (script := tmp_path / "large.py").write_text(LARGE_PROCESS)
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=300)
    assert (done.returncode, done.stdout) == (0, "ok\n"), done.stderr

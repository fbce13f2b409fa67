"""Each engine turns a workload into a function that runs it and gives the first average."""

import ctypes
import functools
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np

import numpy_baselines
from ruppert_service.planning.preparation import Prepared
from ruppert_workers.simulation import Kernel, Simulation, width_for


def best_of(runs, repeats=5):
    """The least time of each function. They take turns, so that a noisy spell hits them all."""
    seconds = [[] for _ in runs]
    for _ in range(repeats):
        for own, run in zip(seconds, runs, strict=True):
            began = time.perf_counter()
            run()
            own.append(time.perf_counter() - began)
    return [min(own) for own in seconds]


def compiled(spec):
    prepared = Prepared(spec)
    batch = prepared.batch(list(spec.methods), prepared.models[0].points, None)
    return Kernel(batch, width_for(spec.replications))


def bare_kernel(spec):
    kernel, horizons = compiled(spec), spec.horizons

    def run():
        simulation = Simulation(kernel, range(spec.replications), None)
        return simulation.advance(horizons[-1], horizons)[-1, 0]

    return run


def with_ruppert(workload, replications, steps):
    return bare_kernel(workload.load(replications, steps))


def _arrays(workload, steps):
    t = np.arange(1.0, steps + 1)
    return workload.setting(t), workload.step(t)


def with_numpy(workload, replications, steps):
    loop, arrays = getattr(numpy_baselines, workload.family), _arrays(workload, steps)
    return lambda: loop(workload.size, replications, *arrays) / steps


def with_numba(workload, replications, steps):
    import numba_baselines

    loop, arrays = getattr(numba_baselines, workload.family), _arrays(workload, steps)
    return lambda: loop(workload.size, replications, *arrays, numpy_baselines.generator()) / steps


def with_jax(workload, replications, steps):
    import jax_baselines

    family, arrays = getattr(jax_baselines, workload.family), _arrays(workload, steps)
    return lambda: (
        np.asarray(jax_baselines.run(family, workload.size, replications, *arrays)) / steps
    )


@functools.cache
def _c_library():
    with tempfile.TemporaryDirectory() as folder:
        source, built = Path(__file__).with_name("baselines.c"), f"{folder}/baselines.so"
        flags = ["-Ofast", "-march=native", "-mprefer-vector-width=512", "-fPIC", "-shared"]
        subprocess.run(["gcc", *flags, "-o", built, source, "-lmvec", "-lm"], check=True)
        return ctypes.CDLL(built)


def with_c(workload, replications, steps):
    entry, (setting, step) = getattr(_c_library(), workload.family), _arrays(workload, steps)
    counts, sums = (
        [ctypes.c_long(n) for n in (workload.size, steps, replications)],
        np.empty(replications),
    )

    def run():
        entry(*counts, setting.ctypes, step.ctypes, sums.ctypes)
        return sums / steps

    return run


ENGINES = {
    "Ruppert": with_ruppert,
    "C": with_c,
    "NumPy": with_numpy,
    "JAX": with_jax,
    "Numba": with_numba,
}

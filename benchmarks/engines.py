"""Each engine turns a workload into a function that runs it and gives one draw a replication."""

import ctypes
import functools
import itertools
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from scipy import stats

import numpy_baselines
from ruppert_workers.prepare.study import Prepared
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


def nanoseconds(name, runs, size):
    """For one step of one replication, by engine, once their draws are found to agree."""
    (_, ours), *others = ((engine, run()) for engine, run in runs.items())
    for engine, draws in others:
        if not stats.ks_2samp(ours, draws).pvalue > 1e-4:
            sys.exit(f"{engine} and Ruppert do not simulate the same thing on {name}.")
    return [seconds / size * 1e9 for seconds in best_of(runs.values(), 3)]


def compiled(spec):
    prepared = Prepared(spec)
    batch = prepared.batch(list(spec.methods), prepared.models[0].points, None)
    return Kernel(batch, width_for(spec.replications))


def bare_kernel(spec, record="average"):
    kernel, horizons = compiled(spec), spec.horizons
    before = itertools.takewhile(lambda r: r.name != record, kernel.batch.program.records)
    row = sum(r.value.size for r in before)

    def run():
        simulation = Simulation(kernel, range(spec.replications), None)
        return simulation.advance(horizons[-1], horizons)[-1, row]

    return run


def with_ruppert(workload, replications, steps):
    return bare_kernel(workload.load(replications, steps), workload.record)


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
        np.asarray(jax_baselines.run(family, workload.size, replications, *arrays))[0] / steps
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

"""How the kernel's cost and its compile time follow the study's size, as ratios.

python benchmarks/scaling.py
"""

import tracemalloc

import jax
import numpy as np

import ruppert
from engines import bare_kernel, best_of, compiled, with_jax
from ruppert.model.cells import Cell
from ruppert_workers.compiler import jit
from ruppert_workers.compiler.cpu.kernel import write_kernel
from ruppert_workers.prepare.study import Prepared
from ruppert_workers.theory.finite_horizon.cells import cell_moments
from workloads import WITH_INTERVALS, WORKLOADS, linear


def ratio(title, slow, fast, divided_by=1.0):
    first, second = best_of([slow, fast], 3)
    print(f"{title}: {first / second / divided_by:.2f}", flush=True)


def compile_time(spec):
    def run():
        jit.compile_text(write_kernel(compiled(spec).layout, keyed=True).text)

    return run


def jax_compile_time(workload):
    def run():
        jax.clear_caches()
        with_jax(workload, 64, 10)()

    return run


def theory(spec):
    def run():
        prepared = Prepared(spec)
        points = prepared.models[0].points
        batch = prepared.batch(list(spec.methods), points, None)
        for outline in batch.outlines:
            for k, point in enumerate(points):
                cell = Cell(outline.method, point)
                cell_moments(outline, cell, batch.at(k, outline), spec.horizons)

    return run


def peak_bytes(work):
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def resampling(rows):
    rng = np.random.default_rng(0)
    data = {"X": rng.normal(size=(rows, 5)), "Y": rng.normal(size=rows), "rows": rows}
    spec = linear(5).spec | {
        "parameters": data,
        "samples": {"i": "categorical(ones(rows) / rows)"},
        "loss": "(X[i] @ theta - Y[i])^2",
        "start": "zeros(5)",
        "step": 0.01,
        "optimum": "none",
    }
    return bare_kernel(ruppert.load(spec, replications=1024, horizons=2000))


def main():
    small, large = linear(20).load(1024, 2000), linear(200).load(1024, 2000)
    ratio("Cost a coordinate, d = 200 over d = 20", bare_kernel(large), bare_kernel(small), 10)
    ratio("Compile time, d = 200 over d = 20", compile_time(large), compile_time(small))
    sweeps = [ruppert.load("gain-sweep", a=np.linspace(1, 8, count)) for count in (500, 5)]
    kernels = [compiled(spec).source.text for spec in sweeps]
    print("500 sweep values use the code of 5:", kernels[0] == kernels[1])
    own = {"state": {"v": 0}, "update": ["v = 0.9 * v + grad(theta)", "theta = theta - step * v"]}
    by_hand, built_in = (
        linear(20, methods={"m": m}).load(1024, 2000) for m in (own, {"use": "heavy_ball"})
    )
    ratio("An update of one's own over the built-in", bare_kernel(by_hand), bare_kernel(built_in))
    for rows in (10_000, 1_000_000):
        ratio(f"Resampling {rows:,} rows over 100", resampling(rows), resampling(100))
    with_intervals = bare_kernel(WITH_INTERVALS.load(1024, 2000))
    ratio(
        "linear-20 with random scaling and batch means over without",
        with_intervals,
        bare_kernel(small),
    )
    for name in ("pr-histograms", "gain-sweep", "attainment", "linear-20"):
        plain = WORKLOADS[name].load(1024, 4000)
        twinned = ruppert.load(plain, control_variates=True)
        ratio(f"{name} with twins over without", bare_kernel(twinned), bare_kernel(plain))
    for name in ("pr-histograms", "gain-sweep", "attainment"):
        whole = ruppert.load(name)
        part = bare_kernel(ruppert.load(name, replications=256))
        ratio(f"{name}, theory over kernel", theory(whole), part, whole.replications / 256)
    peaks = [peak_bytes(theory(ruppert.load("pr-histograms", horizons=h))) for h in (1e7, 1e5)]
    print(f"Theory's peak memory, T = 1e7 over 1e5: {peaks[0] / peaks[1]:.2f}")
    for name in ("pr-histograms", "logistic-20", "td0"):
        ours = compile_time(WORKLOADS[name].load(64, 10))
        ratio(f"{name}, compile time over JAX's", ours, jax_compile_time(WORKLOADS[name]))


if __name__ == "__main__":
    main()

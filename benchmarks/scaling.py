"""How the kernel's cost and its compile time follow the study's size, as ratios.

python benchmarks/scaling.py
"""

import time

import numpy as np

import ruppert
from engines import bare_kernel, best_of, compiled
from ruppert_workers.compiler import jit
from workloads import WORKLOADS, linear


def ratio(title, slow, fast, divided_by=1.0):
    first, second = best_of([slow, fast])
    print(f"{title}: {first / second / divided_by:.2f}", flush=True)


def compile_time(spec):
    def run():
        jit.compile_text(compiled(spec).source.text)

    return run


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
    began = time.perf_counter()
    compile_time(WORKLOADS["pr-histograms"].load(64, 10))()
    print(f"Seconds to lower and compile pr-histograms: {time.perf_counter() - began:.2f}")


if __name__ == "__main__":
    main()

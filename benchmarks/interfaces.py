"""What a user waits for, through the command line, Python and HTTP, at usual and awkward shapes.

python benchmarks/interfaces.py [MEASUREMENT ...]
"""

import functools
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import psutil

import ruppert
from engines import bare_kernel, best_of
from harness import RUPPERT, SMALL, deployment, main, seconds_for, timed
from workloads import linear

LIBRARIES = (
    "dask.array, distributed, llvmlite.binding, matplotlib.backends.backend_pdf, pydantic, "
    "rich.progress, ruamel.yaml, scipy.special, typer, xarray, zarr"
)


def python(code):
    return lambda: subprocess.run(
        [sys.executable, "-c", code], cwd=Path(__file__).parent, check=True
    )


def numpy_script(replications, steps):
    return python(
        f"import numpy as np, numpy_baselines as b; t = np.arange(1.0, {steps} + 1); "
        f"b.gains(2, {replications}, np.append(0, np.column_stack([t**0, 1 / t])), 0.5 * t**-0.65)"
    )


def command(*words, is_cold=False):
    def run():
        with tempfile.TemporaryDirectory() as folder:
            environment = os.environ | ({"RUPPERT_CACHE": f"{folder}/cache"} if is_cold else {})
            line = [*RUPPERT, "run", "pr-histograms", *words]
            subprocess.run(line, cwd=folder, env=environment, capture_output=True, check=True)

    return run


def preset():
    in_python = functools.partial(ruppert.run, "pr-histograms", progress=False)
    with deployment() as (client, _):
        runs = {
            "ruppert run, nothing compiled": command(is_cold=True),
            "ruppert run --precision 1e-4": command("--precision", "1e-4"),
            "ruppert.run": in_python,
            "Over HTTP, with the download": lambda: client.submit("pr-histograms").result(
                progress=False
            ),
        }
        found = best_of(runs.values(), 3)
    numpy = timed(numpy_script(10_000, 200_000))
    print(f"pr-histograms as a NumPy script: {numpy:.1f} s.")
    for name, seconds in zip(runs, found, strict=True):
        print(f"{name}: {seconds:.2f} s, {numpy / seconds:.1f}x faster.")


def small_study():
    def over_http():
        (job := client.submit("pr-histograms", **SMALL)).wait(progress=False)
        job.summary()

    with deployment() as (client, _):
        in_python = functools.partial(ruppert.run, "pr-histograms", progress=False, **SMALL)
        served, local, numpy = best_of([over_http, in_python, numpy_script(1000, 1000)])
    print(f"1,000 x 1,000: {served:.3f} s on a warm service and {local:.3f} s from ruppert.run.")
    print(f"The service takes {served / numpy:.2f}x the time of a NumPy script.")
    again, imports = best_of(
        [command("--reps", "1000", "--horizons", "1000"), python(f"import {LIBRARIES}")]
    )
    print(f"From the command line: {again:.2f} s, {again / imports:.2f}x the libraries' import.")


def pace(seconds, spec):
    return seconds / spec.replications / spec.horizons[-1]


def kernel_pace(spec):
    part = ruppert.load(spec, replications=max(spec.replications // 16, 8))
    return pace(timed(bare_kernel(part)), part)


def shapes():
    def seed(replications, horizons):
        return ruppert.load("pr-histograms", replications=replications, horizons=horizons)

    def sweep(cells, replications):
        return ruppert.load(
            "gain-sweep", a=np.linspace(1, 8, cells), replications=replications, horizons=5e4
        )

    usual = seed(10_000, 1e5)
    # Each has its own cells or coordinates over those of its comfortable partner.
    pairs = {
        "16 replications of 1e8 steps": (seed(16, 1e8), usual, 1),
        "1e6 replications of 100 steps": (seed(1e6, 100), usual, 1),
        "1,000 horizons": (seed(10_000, range(100, 100_001, 100)), usual, 1),
        "500 cells": (sweep(500, 256), sweep(9, 5000), 500 / 9),
        "d = 1,000": (linear(1000).load(256, 20_000), linear(20).load(2048, 50_000), 50),
    }
    with deployment() as (client, processes):
        for name, (awkward, comfortable, scale) in pairs.items():
            service = psutil.Process(processes["service"].pid)
            service.cpu_percent()
            seconds, busy = seconds_for(client, awkward), service.cpu_percent() / 100
            whole = pace(seconds, awkward) / pace(seconds_for(client, comfortable), comfortable)
            kernel = kernel_pace(awkward) / kernel_pace(comfortable)
            print(
                f"{name}: {seconds:.1f} s on {busy:.1f} cores. A step costs {whole / scale:.2f}x, "
                f"and {kernel / scale:.2f}x in the kernel alone."
            )


if __name__ == "__main__":
    main(preset, small_study, shapes)

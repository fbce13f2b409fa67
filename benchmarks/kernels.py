"""Per core: the generated kernel beside C, NumPy, JAX and plain Numba.

python benchmarks/kernels.py [WORKLOAD ...]
"""

import os
import sys

os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:1])  # Before any library counts the cores.

from engines import ENGINES, bare_kernel, nanoseconds, with_numpy, with_ruppert
from literature import STUDIES
from workloads import WITH_INTERVALS, WORKLOADS

SIZE = REPLICATIONS, STEPS = 2048, 4000


def show(name, prepare):
    if name in (sys.argv[1:] or [name]):
        runs = prepare()
        own, *others = nanoseconds(name, runs, REPLICATIONS * STEPS)
        found = {
            e: f"{ns:.1f} ({ns / own:.1f}x)" for e, ns in zip(list(runs)[1:], others, strict=True)
        }
        cells = [name, f"{own:.2f}", *(found.get(engine, "") for engine in list(ENGINES)[1:])]
        print("|", " | ".join(cells), "|", flush=True)


def main():
    print("Nanoseconds for one step of one replication, and how many times faster Ruppert is.\n")
    print("| Workload |", " | ".join(ENGINES), "|\n|---|" + "--:|" * len(ENGINES))
    for name, workload in WORKLOADS.items():
        show(name, lambda w=workload: {e: engine(w, *SIZE) for e, engine in ENGINES.items()})
    pair = {"Ruppert": with_ruppert, "NumPy": with_numpy}
    show("intervals-20", lambda: {e: engine(WITH_INTERVALS, *SIZE) for e, engine in pair.items()})
    for name, study in STUDIES.items():
        show(
            name,
            lambda s=study: {"Ruppert": bare_kernel(s.load(*SIZE)), "NumPy": s.with_numpy(*SIZE)},
        )


if __name__ == "__main__":
    main()

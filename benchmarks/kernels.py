"""Per core: the generated kernel beside C, NumPy, JAX and plain Numba.

python benchmarks/kernels.py [WORKLOAD ...]
"""

import os
import sys

os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:1])  # Before any library counts the cores.

from scipy import stats

from engines import ENGINES, best_of
from workloads import WORKLOADS

REPLICATIONS, STEPS = 2048, 4000


def main():
    print("Nanoseconds for one step of one replication, and how many times faster Ruppert is.\n")
    print("| Workload |", " | ".join(ENGINES), "|\n|---|" + "--:|" * len(ENGINES))
    for name in sys.argv[1:] or WORKLOADS:
        runs = [engine(WORKLOADS[name], REPLICATIONS, STEPS) for engine in ENGINES.values()]
        ours, *theirs = (run() for run in runs)
        for engine, draws in zip(list(ENGINES)[1:], theirs, strict=True):
            if stats.ks_2samp(ours, draws).pvalue < 1e-4:
                sys.exit(f"{engine} and Ruppert do not simulate the same thing on {name}.")
        own, *others = (seconds / REPLICATIONS / STEPS * 1e9 for seconds in best_of(runs, 3))
        cells = [f"{own:.2f}", *(f"{ns:.1f} ({ns / own:.1f}x)" for ns in others)]
        print(f"| {name} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()

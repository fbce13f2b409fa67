"""The whole product, in real processes: the command line, workers, growth, memory and load.

python benchmarks/deployment.py [MEASUREMENT ...]
"""

import contextlib
import functools
import os
import secrets
import socket
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psutil

import ruppert
from engines import bare_kernel, best_of

RUPPERT = [sys.executable, "-m", "ruppert"]
TOKEN = secrets.token_hex(16)
SMALL = {"replications": 1000, "horizons": [1000]}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextlib.contextmanager
def deployment(*options, workers=0):
    """A warm service: embedded, or with a scheduler and workers pinned to a core each."""
    processes, port, scheduler = {}, free_port(), free_port()

    def start(name, *words):
        environment, command = os.environ | {"RUPPERT_TOKEN": TOKEN}, [*RUPPERT, *map(str, words)]
        processes[name] = psutil.Popen(command, env=environment, stderr=subprocess.DEVNULL)
        return processes[name]

    with tempfile.TemporaryDirectory() as data, contextlib.ExitStack() as stack:
        stack.callback(lambda: [(process.kill(), process.wait()) for process in processes.values()])
        if workers:
            options = (*options, "--scheduler", address := f"tcp://127.0.0.1:{scheduler}")
            start("scheduler", "scheduler", "--port", scheduler, "--no-tls")
            for k, core in zip(range(workers), sorted(os.sched_getaffinity(0)), strict=False):
                start(f"worker-{k}", "worker", address, "--threads", 1).cpu_affinity([core])
        start("service", "serve", "--port", port, "--data", data, *options)
        client = ruppert.Client(f"127.0.0.1:{port}", TOKEN)
        for _ in range(300):
            with contextlib.suppress(ruppert.ServiceUnreachable):
                if client.submit("pr-histograms", **SMALL).wait(progress=False).workers >= workers:
                    break
            time.sleep(0.1)
        yield client, processes


def timed(work):
    return best_of([work], 1)[0]


def seconds_for(client, spec, **overrides):
    return timed(lambda: client.submit(spec, **overrides).wait(progress=False))


def peak_megabytes(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) / 1024


def numpy_script(replications, steps):
    code = (
        "import numpy as np, numpy_baselines as b; t = np.arange(1.0, %d + 1); "
        "b.gains(2, %d, np.append(0, np.column_stack([t**0, 1 / t])), 0.5 * t**-0.65)"
    )
    command = [sys.executable, "-c", code % (steps, replications)]
    return lambda: subprocess.run(command, cwd=Path(__file__).parent, check=True)


def run_command(*words, is_cold=False):
    with tempfile.TemporaryDirectory() as folder:
        cache = {"RUPPERT_CACHE": f"{folder}/cache"} if is_cold else {}
        subprocess.run(
            [*RUPPERT, "run", *words],
            cwd=folder,
            env=os.environ | cache,
            capture_output=True,
            check=True,
        )


def command_line():
    cold, warm = best_of(
        [functools.partial(run_command, "pr-histograms", is_cold=c) for c in (True, False)]
    )
    numpy = timed(numpy_script(10_000, 200_000))
    print(f"ruppert run pr-histograms: {cold:.2f} s with nothing compiled, {warm:.2f} s after.")
    print(f"The NumPy script: {numpy:.1f} s, which is {numpy / cold:.1f}x and {numpy / warm:.1f}x.")


def workers():
    seconds = []
    for count in (1, 2):
        with deployment(workers=count) as (client, _):
            seconds.append(min(seconds_for(client, "attainment") for _ in range(2)))
    bare = best_of([bare_kernel(ruppert.load("attainment"))], 2)[0]
    print(
        f"attainment: {bare:.2f} s bare, {seconds[0]:.2f} s on 1 worker, {seconds[1]:.2f} s on 2."
    )
    print(
        f"Two workers give {seconds[0] / seconds[1]:.2f}x. Overhead is {seconds[0] / bare - 1:.1%}."
    )


def growth():
    with deployment() as (client, _):
        (first := client.submit("attainment")).wait(progress=False)
        extended = timed(lambda: first.extend(horizons=[2e6]).wait(progress=False))
        fresh = seconds_for(client, "attainment", horizons=[5e4, 2e5, 5e5, 1e6, 2e6])
    print(f"Doubling the horizon by extend takes {extended / fresh:.0%} of a fresh run.")


def memory():
    for horizon in (1e5, 1e8):
        with deployment(workers=1) as (client, processes):
            seconds_for(client, "pr-histograms", replications=64, horizons=horizon)
            print(f"Worker at T = {horizon:.0e}: {peak_megabytes(processes['worker-0']):.0f} MB.")
    with deployment(workers=2) as (client, processes):
        job = client.submit("pr-histograms", replications=1e7, horizons=[10, 100])
        seconds = timed(lambda: job.result(progress=False))
        peak = peak_megabytes(processes["service"])
    print(
        f"1e7 replications, downloaded after {seconds:.0f} s: the service's peak is {peak:.0f} MB."
    )


def load():
    with deployment() as (client, processes):
        huge = client.submit("attainment", horizons=1e10)

        def researcher(number):
            own = ruppert.Client(str(client.url), TOKEN)
            jobs = [own.submit("pr-histograms", seed=25 * number + k, **SMALL) for k in range(25)]
            return [job.wait(progress=False) for job in jobs]

        for _ in range(3):
            with ThreadPoolExecutor(8) as pool:
                began, delays = time.perf_counter(), []
                waiting = [pool.submit(researcher, number) for number in range(8)]
                while not all(future.done() for future in waiting):
                    delays.append(timed(huge.status))
                    time.sleep(0.05)
            median, slow = 1e3 * np.quantile(delays, [0.5, 0.99])
            print(
                f"{sum(len(future.result()) for future in waiting)} small jobs beside a huge one: "
                f"{time.perf_counter() - began:.0f} s; status in {median:.0f} ms (median), "
                f"{slow:.0f} ms (99%); "
                f"service at {processes['service'].memory_info().rss / 2**20:.0f} MB."
            )


def cost_of_a_task():
    with deployment("--slice-seconds", 0.01, workers=1) as (client, processes):

        def counts():
            text = client._request("GET", "/metrics").text
            slices = float(text.split("\nruppert_slices_total ")[1].split()[0])
            return np.array(
                [slices, *(sum(processes[n].cpu_times()[:2]) for n in ("service", "scheduler"))]
            )

        client.submit("attainment", horizons=1e8)
        time.sleep(2)
        before = counts()
        time.sleep(10)
        slices, service, scheduler = counts() - before
    print(
        f"CPU for each slice: {1e3 * service / slices:.1f} ms in the service, "
        f"{1e3 * scheduler / slices:.1f} ms in the scheduler."
    )


MEASUREMENTS = [command_line, workers, growth, memory, load, cost_of_a_task]

if __name__ == "__main__":
    for measurement in MEASUREMENTS:
        if measurement.__name__ in (sys.argv[1:] or [measurement.__name__]):
            measurement()

"""A deployed service: workers, growth, memory and load.

python benchmarks/services.py [MEASUREMENT ...]
"""

import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

import ruppert
from engines import bare_kernel, best_of
from harness import SMALL, TOKEN, deployment, main, peak_megabytes, seconds_for, timed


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


def tenfold():
    sizes = {
        "as it is": {},
        "10x replications": {"replications": 1e5},
        "10x horizon": {"horizons": 2e6},
    }
    for name, size in sizes.items():
        with deployment(workers=2) as (client, processes):
            seconds = seconds_for(client, "pr-histograms", **size)
            peak = peak_megabytes(processes["worker-0"])
        if not size:
            usual = seconds
        print(f"pr-histograms, {name}: {seconds / usual:.1f}x the time, a worker at {peak:.0f} MB.")


if __name__ == "__main__":
    main(workers, growth, tenfold, memory, load, cost_of_a_task)

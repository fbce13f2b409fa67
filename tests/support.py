"""What several test files share: small specs, the bare kernel, and real processes."""

import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import httpx
import numpy as np

import ruppert
from ruppert.model.cells import Cell, Point
from ruppert.model.records import Output, RecordLayout
from ruppert_workers.prepare.study import Prepared
from ruppert_workers.simulation import Kernel, Simulation, width_for
from ruppert_workers.theory.finite_horizon.cells import cell_moments

ROOT = Path(__file__).parent.parent
RUPPERT = [sys.executable, "-m", "ruppert"]
TOKEN = "a-token-for-tests"


def scalar_spec(**changes):
    spec = {
        "parameters": {"mean": 0},
        "samples": {"x": "normal(mean, 1)"},
        "loss": "0.5 * (theta - x)^2 + log(cosh(theta))",
        "start": 2,
        "step": "0.5 * t^-0.65",
        "methods": {"fresh": {}, "history": {"gain": "1 / t"}},
        "replications": 50,
        "horizons": [10, 100],
        "seed": 1,
    }
    return {key: value for key, value in (spec | changes).items() if value is not None}


def regression_spec(d=3, **changes):
    spec = {
        "parameters": {"d": d, "beta": "linspace(0, 1, d)"},
        "samples": {"x": "normal(0, 1, size=d)", "y": "x @ beta + normal(0, 1)"},
        "loss": "0.5 * (x @ theta - y)^2",
        "start": "zeros(d)",
        "step": "0.3 / d * t^-0.6",
        "methods": {"sgd": {}},
    }
    return scalar_spec(**spec | changes)


def plain_spec(**changes):
    """Estimating a mean, with no optimum and so no theory."""
    spec = {"loss": None, "gradient": "theta - x", "start": 1, "step": 0.1, "optimum": "none"}
    return scalar_spec(**spec | {"methods": {"m": {}}, "replications": 8} | changes)


def assert_close(found, expected):
    np.testing.assert_allclose(found, expected, rtol=1e-12, atol=1e-12, equal_nan=False)


def run(spec, **options):
    return ruppert.run(spec, progress=False, **options)


def theory_of(spec, **overrides):
    return Prepared(ruppert.load(spec, **overrides)).theory.to_data()


def kernel_for(spec, width=None):
    loaded = ruppert.load(spec)
    prepared = Prepared(loaded)
    batch = prepared.batch(list(loaded.methods), prepared.models[0].points, loaded.horizons[-1])
    return loaded, Kernel(batch, width or width_for(loaded.replications))


def simulate(spec, width=None):
    """The kernel alone. Gives each (method, record) with axes (horizon, replication, ...)."""
    loaded, kernel = kernel_for(spec, width)
    simulation = Simulation(
        kernel, range(loaded.replications), lambda file, *part: loaded.arrays[file][part]
    )
    rows = simulation.advance(loaded.horizons[-1], loaded.horizons)
    layout = layout_of(kernel.batch.program.records)
    return {
        (cell.method, name): values
        for cell, variables in layout.unpack(rows, loaded.diverge_above)
        for name, values in variables.items()
    }


def layout_of(records):
    """Of a batch's first point."""
    return RecordLayout((Point(),), tuple(Output(r.method, r.name, r.value.shape) for r in records))


def finite_horizon_of(spec, outline=0):
    """The finite-horizon values of the first method, or of its twin, at the first point."""
    prepared = Prepared(spec)
    points = prepared.models[0].points
    batch = prepared.batch(list(spec.methods), points, spec.horizons[-1])
    own = batch.outlines[outline]
    return cell_moments(own, Cell(own.method, points[0]), batch.at(0, own), spec.horizons)


def estimate(result, quantity="scaled_average", measure="variance", **where):
    """The summary's rows at the last horizon, unless `where` names another."""
    rows = result.summary
    where = {"quantity": quantity, "measure": measure, "horizon": rows["horizon"].max()} | where
    for column, value in where.items():
        rows = rows[rows[column] == value]
    assert len(rows)
    return rows


def assert_within_four_errors(rows, expected):
    scores = (rows["estimate"].to_numpy() - expected) / rows["mcse"].to_numpy()
    assert np.all(abs(scores) < 4), scores


def assert_same_bits(draws, other):
    assert set(draws.variables) == set(other.variables)
    for name, variable in draws.data_vars.items():
        assert variable.dims == other[name].dims
        assert variable.values.tobytes() == other[name].values.tobytes(), name


def cli(*arguments, cwd=None, timeout=600, **environment):
    command = [*RUPPERT, *map(str, arguments)]
    environment = os.environ | environment
    return subprocess.run(
        command, cwd=cwd, env=environment, capture_output=True, text=True, timeout=timeout
    )


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.03)
    return value


class Processes:
    """Named processes that can be killed and started again. Their logs are in `folder`."""

    def __init__(self, folder):
        self.folder, self.data = folder, folder / "data"
        self.port, self.scheduler_port = free_port(), free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.address = f"tcp://127.0.0.1:{self.scheduler_port}"
        self.running, self._commands = {}, {}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for name in self.running:
            self.kill(name)

    def start(self, name, *command, **environment):
        self._commands[name] = (command, environment)
        environment = os.environ | {"RUPPERT_TOKEN": TOKEN} | environment
        with (self.folder / f"{name}.log").open("ab") as log:
            self.running[name] = subprocess.Popen(
                list(map(str, command)), env=environment, stdout=log, stderr=log
            )
        return self.running[name]

    def kill(self, name):
        self.running[name].kill()
        self.running[name].wait()

    def restart(self, name):
        self.kill(name)
        command, environment = self._commands[name]
        self.start(name, *command, **environment)

    def log(self, name):
        return (self.folder / f"{name}.log").read_text()

    def serve(self, *options, **environment):
        arguments = ["serve", "--port", self.port, "--data", self.data, *options]
        self.start("service", *RUPPERT, *arguments, **environment)
        self.await_service()
        return self.client()

    def await_service(self):
        def answers():
            assert self.running["service"].poll() is None, self.log("service")
            try:
                return httpx.get(f"{self.url}/health", trust_env=False).is_success
            except httpx.TransportError:
                return False

        eventually(answers)

    def scheduler(self):
        self.start("scheduler", *RUPPERT, "scheduler", "--port", self.scheduler_port, "--no-tls")

    def worker(self, name, **environment):
        self.start(name, *RUPPERT, "worker", self.address, "--threads", 1, **environment)

    def cluster(self, *options, workers=2):
        self.scheduler()
        for k in range(workers):
            self.worker(f"worker-{k}")
        return self.serve("--scheduler", self.address, *options)

    def client(self):
        return ruppert.Client(self.url, TOKEN, patience=120)

    def http(self, token=TOKEN):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        return httpx.Client(base_url=self.url, headers=headers, timeout=120, trust_env=False)

    def metric(self, name):
        with self.http() as http:
            lines = http.get("/metrics").text.splitlines()
        return next(float(line.split()[-1]) for line in lines if line.startswith(f"{name} "))

    def objects(self):
        return sorted(self.data.glob("blocks/*/*-*"))

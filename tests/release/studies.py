"""The studies that each release's fixtures hold, and the fingerprint of a study's draws."""

import hashlib
from pathlib import Path

import numpy as np

import ruppert

ROOT = Path(__file__).parent.parent.parent
SHIPPED = {
    path.stem: path
    for folder in ("client/ruppert/presets", "examples")
    for path in sorted((ROOT / folder).glob("*.yaml"))
}
SMALL = {"replications": 24, "horizons": [950, 1200]}

FINISHED = {
    "name": "finished",
    "parameters": {"beta": np.array([1.0, -0.5]), "Sigma": [[4, 2], [2, 2]]},
    "sweep": {"c": [0.05, 0.1]},
    "samples": {"x": "multivariate_normal(0, Sigma)", "y": "x @ beta + student_t(9)"},
    "loss": "0.5 * (y - x @ theta)^2",
    "optimum": "beta",
    "start": "normal(0, 1, size=2)",
    "step": "c * t^-0.6",
    "methods": {"sgd": {}, "history": {"gain": "2 / (t + 1)"}, "ball": {"use": "heavy_ball"}},
    "record": {"distance": "norm(theta - optimum)"},
    "intervals": {
        "scaling": {"use": "random_scaling"},
        "copies": {"use": "bootstrap", "copies": 4, "methods": ["sgd"]},
    },
    "control_variates": True,
    "replications": 12,
    "horizons": [50, 200],
    "figures": {"spread": {"kind": "convergence"}},
}
UNFINISHED = {
    "name": "unfinished",
    "sweep": {"c": [0.5, 1]},
    "samples": {
        "z": {"start": 0, "next": "categorical([[0.75, 0.25], [0.25, 0.75]][z])"},
        "x": "normal(z, 1)",
    },
    "gradient": "theta - x",
    "optimum": 0.5,
    "start": 2,
    "step": "c * t^-0.6",
    "methods": {"sgd": {}, "ball": {"use": "heavy_ball"}},
    "intervals": {"batches": {"use": "batch_means", "size": "n^0.75"}},
    "replications": 16,
    "horizons": [100, 10_000_000],
    "figures": {},
}
# Release 0.1.0 took this state for its own running sum, so its draws were wrong.
MISCOMPUTED = {
    "name": "miscomputed",
    "samples": {"x": "normal(0, 1)"},
    "gradient": "theta - x",
    "optimum": 0,
    "start": 1,
    "step": 0.1,
    "methods": {
        "m": {"state": {"sum_1": 0}, "update": ["sum_1 = 0.5 * sum_1 + x", "theta = sum_1"]}
    },
    "replications": 16,
    "horizons": [100, 30_000_000],
    "figures": {},
}


def fingerprints(draws):
    """The start of each variable's SHA-256."""
    return {
        str(name): hashlib.sha256(variable.values.tobytes()).hexdigest()[:16]
        for name, variable in sorted(draws.data_vars.items())
    }


def small_run(name):
    return ruppert.run(SHIPPED[name], progress=False, **SMALL)

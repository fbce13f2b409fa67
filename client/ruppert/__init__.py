"""Monte Carlo studies of stochastic approximation.

result = ruppert.run("study.yaml", replications=1000)    # here, on all cores
job = ruppert.Client(url).submit("study.yaml")           # on a service
result = ruppert.open("results/study")                   # saved earlier
"""

import importlib
from typing import TYPE_CHECKING, Any

from ruppert.errors import (
    DamagedError,
    JobError,
    OutputError,
    RuppertError,
    ServiceError,
    ServiceUnreachable,
    SpecError,
)
from ruppert.version import __version__

if TYPE_CHECKING:
    from ruppert.local import run
    from ruppert.remote import Client, Job
    from ruppert.results.result import Result, open
    from ruppert.spec.loading import load
    from ruppert.spec.model import Spec

__all__ = [
    "Client",
    "DamagedError",
    "Job",
    "JobError",
    "OutputError",
    "Result",
    "RuppertError",
    "ServiceError",
    "ServiceUnreachable",
    "Spec",
    "SpecError",
    "__version__",
    "load",
    "open",
    "run",
]

_HOMES = {
    "run": "local",
    "Client": "remote",
    "Job": "remote",
    "Result": "results.result",
    "open": "results.result",
    "load": "spec.loading",
    "Spec": "spec.model",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that each command pays only for the libraries it needs."""
    if name not in _HOMES:
        raise AttributeError(f"module 'ruppert' has no attribute {name!r}")
    return getattr(importlib.import_module(f"ruppert.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__

"""Dask's scheduler and worker, without the HTTP servers that they would open on their own."""

import asyncio
import logging
import ssl
from pathlib import Path
from typing import Any

import dask.config
import distributed

from ruppert.errors import RuppertError

SETTINGS = {
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    "distributed.scheduler.worker-ttl": "20s",
    "distributed.scheduler.work-stealing": False,
    "distributed.worker.profile.enabled": False,
    # The event loop is not at fault when imports or a merge hold it up for a moment.
    "distributed.admin.tick.limit": "1h",
    "distributed.admin.tick.interval": "500ms",
    "distributed.admin.system-monitor.interval": "10s",
}


def _is_news(record: logging.LogRecord) -> bool:
    """Dask logs a traceback when a client is closed while it waits for its scheduler to come back,
    or just as it finds it."""
    error = record.msg
    has_just_closed = isinstance(error, RuntimeError) and "ConnectionPool is closed" in str(error)
    return not (has_just_closed or isinstance(error, asyncio.CancelledError))


logging.getLogger("distributed.client").addFilter(_is_news)


# Dask's timer of garbage collections prints a traceback if it is switched on during one.
for module in (distributed.scheduler, distributed.worker):
    vars(module)["enable_gc_diagnosis"] = lambda: None


class Scheduler(distributed.Scheduler):
    def __init__(self, **options: Any) -> None:
        with dask.config.set(SETTINGS):
            super().__init__(dashboard=False, **options)

    def start_http_server(self, *_: Any, **__: Any) -> None:
        pass


class Worker(distributed.Worker):
    def __init__(self, scheduler: str, **options: Any) -> None:
        with dask.config.set(SETTINGS):
            # Results are a few names, so there is nothing to spill, and pausing frees nothing.
            super().__init__(scheduler, dashboard=False, memory_limit=0, **options)

    def start_http_server(self, *_: Any, **__: Any) -> None:
        pass


def security(ca: Path | None, cert: Path | None, key: Path | None) -> distributed.Security:
    """From these files or, without them, from dask's own configuration."""
    if not (ca or cert or key):
        return distributed.Security()
    if not (ca and cert):
        raise RuppertError(
            "TLS needs --tls-ca and --tls-cert, and --tls-key unless it is in the cert."
        )
    files = {
        f"tls_{role}_{kind}": path and str(path)
        for role in ("client", "scheduler", "worker")
        for kind, path in (("cert", cert), ("key", key))
    }
    settings = distributed.Security(tls_ca_file=str(ca), require_encryption=True, **files)
    try:
        settings.get_connection_args("client")
    except (OSError, ssl.SSLError) as error:
        raise RuppertError(
            f"cannot load the TLS files: {error}. Give PEM files that match."
        ) from None
    return settings

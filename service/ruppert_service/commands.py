"""`ruppert serve`, `scheduler` and `worker`. Every command loads this file, so it imports late."""

import asyncio
import contextlib
import gc
import logging
import os
import signal
import socket
from collections.abc import Coroutine
from pathlib import Path
from typing import Annotated

import platformdirs
from typer import Argument, Option

from ruppert import credentials
from ruppert.errors import RuppertError

log = logging.getLogger("ruppert")
Host = Annotated[str, Option(help="The address to listen on.")]
Port = Annotated[int, Option(min=0, max=65535, help="The port to listen on.")]
TlsCa = Annotated[Path | None, Option(help="The cluster's certificate authority, as PEM.")]
TlsCert = Annotated[Path | None, Option(help="This process's certificate, as PEM.")]
TlsKey = Annotated[Path | None, Option(help="Its private key, as PEM.")]


def _start_logging() -> None:
    gc.set_threshold(10_000)  # The command line's own setting suits short runs.
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    logging.getLogger("distributed").setLevel(logging.ERROR)
    for of_dask in logging.getLogger("distributed").handlers:
        of_dask.addFilter(_briefly)


def _briefly(record: logging.LogRecord) -> bool:
    """Dask logs a traceback for a lost connection, which the service expects and mends."""
    if record.exc_info and isinstance(
        error := record.exc_info[1], OSError | asyncio.CancelledError
    ):
        record.msg, record.args, record.exc_info = f"{record.getMessage()} {error!r}", (), None
    return True


def _cannot_listen(host: str, port: int, error: BaseException) -> RuppertError:
    return RuppertError(
        f"cannot listen on {host}:{port}: {error}. Choose another --host or --port."
    )


def serve(
    host: Host = "127.0.0.1",
    port: Port = credentials.DEFAULT_PORT,
    data: Annotated[Path | None, Option(help="The folder for the queue and results.")] = None,
    store: Annotated[
        str | None, Option(help="Where blocks go: a shared folder or s3://...")
    ] = None,
    workers: Annotated[int | None, Option(min=1, help="Threads of the embedded cluster.")] = None,
    scheduler: Annotated[str | None, Option(help="A dask scheduler to use instead.")] = None,
    slice_seconds: Annotated[
        float, Option(min=0.01, max=600, help="Time between checkpoints.")
    ] = 2,
    tls_ca: TlsCa = None,
    tls_cert: TlsCert = None,
    tls_key: TlsKey = None,
) -> None:
    """Run the service, with an embedded cluster or on a dask scheduler."""
    import uvicorn
    from dask.system import CPU_COUNT

    from ruppert.results.result import Result
    from ruppert_service.dispatch import nodes
    from ruppert_service.dispatch.cluster import ClusterOptions
    from ruppert_service.service import Service
    from ruppert_service.web.access import Access
    from ruppert_service.web.api import create_app

    if workers and scheduler:
        raise RuppertError("--workers is for the embedded cluster. Leave it out with --scheduler.")
    if store and "://" in store and not store.startswith("s3://"):
        raise RuppertError(
            f"--store: {store} is not supported. Give a folder or s3://bucket/prefix."
        )
    _start_logging()
    given = os.environ.get("RUPPERT_TOKEN", "").strip()
    if not (given.isascii() and given.isprintable()):
        raise RuppertError("RUPPERT_TOKEN travels in a header. Use printable ASCII characters.")
    security = nodes.security(tls_ca, tls_cert, tls_key)
    options = ClusterOptions(workers or CPU_COUNT, scheduler, security, slice_seconds)
    folder = (data or Path(platformdirs.user_data_dir("ruppert"))).resolve()
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=2048)
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    except OSError as error:
        raise _cannot_listen(host, port, error) from None
    with listener, contextlib.closing(Service(folder, options, store)) as service:
        service.resume()
        access = Access(given or credentials.generate_token(), is_generated=not given)
        app = create_app(service, access)
        Result.warm_up(figures=False)
        source = "RUPPERT_TOKEN" if given else credentials.token_file()
        name = {"0.0.0.0": "127.0.0.1", "::": "[::1]"}.get(
            host, f"[{host}]" if ":" in host else host
        )
        url = f"http://{name}:{listener.getsockname()[1]}"
        log.info("serving at %s. Sign in within an hour at %s/#code=%s", url, url, access.code)
        log.info("data is in %s, and the token is in %s", folder, source)
        # uvicorn raises the signal again once it has stopped, and the service has yet to close.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        config = uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=3)
        with contextlib.suppress(KeyboardInterrupt):
            uvicorn.Server(config).run([listener])


def scheduler(
    host: Host = "127.0.0.1",
    port: Port = 8786,
    no_tls: Annotated[
        bool, Option("--no-tls", help="For a network that only you can reach.")
    ] = False,
    tls_ca: TlsCa = None,
    tls_cert: TlsCert = None,
    tls_key: TlsKey = None,
) -> None:
    """Run a dask scheduler for `serve --scheduler` and `worker`."""
    from ruppert_service.dispatch import nodes

    security = nodes.security(tls_ca, tls_cert, tls_key)
    if not (no_tls or security.get_tls_config_for_role("scheduler")["ca_file"]):
        raise RuppertError(
            "a scheduler runs the code of anyone who can connect to it. Give --tls-ca, --tls-cert "
            "and --tls-key, or --no-tls on a network that only you can reach."
        )
    _start_logging()

    async def live() -> None:
        node = nodes.Scheduler(
            host=host, port=port, protocol="tcp" if no_tls else "tls", security=security
        )
        try:
            await node
        except (OSError, RuntimeError) as error:
            raise _cannot_listen(host, port, error.__cause__ or error) from None
        log.info("scheduling at %s", node.listen_address)
        await node.finished()  # type: ignore[no-untyped-call]

    _until_stopped(live())


def worker(
    address: Annotated[str, Argument(help="The scheduler, such as tcp://127.0.0.1:8786.")],
    threads: Annotated[int | None, Option(min=1, help="All cores by default.")] = None,
    port: Annotated[int, Option(min=0, max=65535, help="For the scheduler to call back.")] = 0,
    tls_ca: TlsCa = None,
    tls_cert: TlsCert = None,
    tls_key: TlsKey = None,
) -> None:
    """Compute for a scheduler, and join it again whenever it comes back."""
    from dask.system import CPU_COUNT
    from distributed.comm.addressing import get_address_host_port
    from distributed.utils import get_ip

    import ruppert_workers.tasks  # noqa: F401  (So that the first slice does not wait for it.)
    from ruppert_service.dispatch import nodes

    try:
        host, _ = get_address_host_port(address, strict=True)
    except (ValueError, RuntimeError):
        raise RuppertError(
            f"address: cannot read {address!r}. Write it like tcp://host:8786."
        ) from None
    security = nodes.security(tls_ca, tls_cert, tls_key)
    _start_logging()

    async def live() -> None:
        while True:
            log.info("joining %s", address)
            try:
                # Listen only on the interface that leads to the scheduler.
                own = {
                    "host": get_ip(socket.gethostbyname(host)),
                    "port": port,
                    "security": security,
                }
                node = await nodes.Worker(address, nthreads=threads or CPU_COUNT, **own)
                log.info("working as %s", node.address)
                await node.finished()
            except (OSError, RuntimeError) as error:
                log.warning("cannot join: %s", error.__cause__ or error)
            await asyncio.sleep(0.5)

    _until_stopped(live())


def _until_stopped(life: Coroutine[None, None, None]) -> None:
    """Nodes hold nothing that matters, so they stop at once."""
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, lambda *_: os._exit(0))
    asyncio.run(life)

"""The dask cluster that runs slices: embedded threads, or somebody's scheduler."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass, field
from typing import Any

import distributed
from distributed.comm import inproc

from ruppert.version import __version__
from ruppert_service.dispatch import nodes
from ruppert_workers.compiler.version import KERNEL_VERSION

log = logging.getLogger("ruppert")
_PATIENCE = 15
_RECHECK_SECONDS = 1
_UNCHECKED = "is not checked yet"


@dataclass(frozen=True)
class ClusterOptions:
    threads: int = 1
    scheduler: str | None = None
    security: distributed.Security | None = None
    slice_seconds: float = 2.0


@dataclass(eq=False)
class Member:
    """A worker, as the dispatcher sees it."""

    address: str
    threads: int
    refusal: str | None = _UNCHECKED
    running: set[asyncio.Task[None]] = field(default_factory=set)
    is_reserved: bool = False
    """A task that may be killing workers has it to itself."""
    is_lost: bool = False
    check: asyncio.Task[None] | None = None

    @property
    def free(self) -> int:
        return 0 if self.refusal or self.is_reserved else self.threads - len(self.running)


@contextlib.asynccontextmanager
async def connect(options: ClusterOptions) -> AsyncIterator[distributed.Client]:
    async with contextlib.AsyncExitStack() as stack:
        address = options.scheduler
        if address is None:
            # In-process queues, not sockets: no other process can hand this cluster a task.
            inside: dict[str, Any] = {"protocol": "inproc"}
            # Left to itself, dask finds a name for them by opening a socket towards the internet.
            inproc.global_manager._ip = inproc.global_manager._ip or "127.0.0.1"
            inside["security"] = distributed.Security(require_encryption=False)
            scheduler = await stack.enter_async_context(
                nodes.Scheduler(worker_ttl="1000d", **inside)
            )
            address = scheduler.address
            worker = await nodes.Worker(address, nthreads=options.threads, **inside)
            stack.push_async_callback(worker.close, executor_wait=False)
        client = distributed.Client(
            address,
            asynchronous=True,
            set_as_default=False,
            timeout=_PATIENCE if options.scheduler is None else 3,
            security=options.security if options.scheduler else inside["security"],
        )
        stack.push_async_callback(_close, client)
        yield await client


async def _close(client: distributed.Client) -> None:
    with contextlib.suppress(Exception):  # Its scheduler may be gone.
        await asyncio.wait_for(client.close(), 3)


class Roster:
    """Who is attached, and who may be given work."""

    def __init__(self, store: str, on_change: Callable[[], None]) -> None:
        self.members: dict[str, Member] = {}
        self._store, self._on_change = store, on_change

    @property
    def admitted(self) -> list[Member]:
        return [member for member in list(self.members.values()) if not member.refusal]

    @property
    def threads(self) -> int:
        return sum(member.threads for member in self.admitted)

    def refusals(self) -> list[str]:
        return [
            f"{m.address} {m.refusal}"
            for m in list(self.members.values())
            if m.refusal not in (None, _UNCHECKED)
        ]

    async def refresh(self, client: distributed.Client) -> None:
        if client.status != "running":
            raise ConnectionError("the connection was lost")
        threads = await asyncio.wait_for(client.nthreads(), _PATIENCE)
        for address in self.members.keys() - threads.keys():
            log.warning("worker %s has left", address)
            self.members[address].is_lost = True
            self.drop(address)
        for address in threads.keys() - self.members.keys():
            member = self.members[address] = Member(address, threads[address])
            member.check = asyncio.create_task(self._admit(client, member))

    def drop(self, address: str) -> None:
        member = self.members.pop(address)
        for task in filter(None, [member.check, *member.running]):
            task.cancel()

    async def _admit(self, client: distributed.Client, member: Member) -> None:
        while member.refusal:
            try:
                answers = client.run(_inspection(), self._store, workers=[member.address])
                refusal = (await asyncio.wait_for(answers, 4 * _PATIENCE))[member.address]
            except Exception as error:
                refusal = f"cannot run Ruppert's tasks ({error!r:.200})"
            if refusal != member.refusal:
                verdict = f"is given no work: it {refusal}" if refusal else "has joined"
                log.log(
                    logging.WARNING if refusal else logging.INFO,
                    "worker %s %s",
                    member.address,
                    verdict,
                )
            member.refusal = refusal
            self._on_change()
            await asyncio.sleep(_RECHECK_SECONDS)


def _inspection() -> Callable[[str], Any]:
    """A closure travels by value, so it runs whatever version of Ruppert the worker has."""
    wanted, kernel = __version__, KERNEL_VERSION

    async def inspect(store: str) -> str | None:
        import asyncio

        def check() -> str | None:
            try:
                from ruppert.version import __version__ as found
            except ImportError as error:
                return f"cannot import Ruppert ({error}). Install Ruppert {wanted} there"
            if found != wanted:  # Another release may not have the modules below.
                return f"has Ruppert {found}, and the service has {wanted}. Install the same"
            from ruppert_workers.compiler.version import KERNEL_VERSION
            from ruppert_workers.store import store_fault
            from ruppert_workers.tasks import analyse, simulate  # noqa: F401  To find a broken install.

            if kernel != KERNEL_VERSION:
                return (
                    f"has kernel {KERNEL_VERSION}, and the service has {kernel}. Install the same"
                )
            return store_fault(store)

        return await asyncio.to_thread(check)

    return inspect

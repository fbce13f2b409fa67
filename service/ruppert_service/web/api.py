"""The HTTP API."""

import asyncio
import hashlib
import json
import tempfile
import time
from collections.abc import AsyncIterator, Callable
from typing import Annotated, Any, Literal, TypeVar

import anyio
from fastapi import APIRouter, Depends, FastAPI, Header, Path, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse

from ruppert import credentials, limits
from ruppert.errors import RuppertError, ServiceError, SpecError
from ruppert.spec.growth import GROWING
from ruppert.spec.model import Spec
from ruppert.spec.text import line_of, parse_json, parse_yaml, to_yaml
from ruppert.status import JobStatus
from ruppert.version import __version__
from ruppert_service import queue
from ruppert_service.scheduling.explanation import explain_study
from ruppert_service.service import Service
from ruppert_service.web import downloads, metrics, summaries, views
from ruppert_service.web.access import Access, Backend, guard
from ruppert_workers.prepare.study import Prepared

T = TypeVar("T")
IdempotencyKey = Annotated[str | None, Header(max_length=200)]
_SCHEMAS = "#/components/schemas/"
guarded = APIRouter(dependencies=[Depends(guard)])


def _takes(schema: str) -> dict[str, Any]:
    media = {"schema": {"$ref": _SCHEMAS + schema}}
    return {"requestBody": {"required": True, "content": {"application/json": media}}}


async def _heavy(request: Request, work: Callable[[], T]) -> T:
    """A few at a time, so that planning and drawing never crowd out status calls."""
    return await anyio.to_thread.run_sync(work, limiter=request.app.state.heavy)


async def _parts(request: Request, limit: int) -> AsyncIterator[bytes]:
    def check(size: int) -> None:
        if size > limit:
            raise ServiceError(
                f"the body needs {size:,} bytes; the limit is {limit:,}. Send less.", 413
            )

    check(int(request.headers.get("content-length", 0)))
    size = 0
    async for part in request.stream():
        size += len(part)
        check(size)
        yield part


async def _document(request: Request) -> Any:
    body = b"".join([part async for part in _parts(request, limits.SPEC_BYTES)])
    if "json" in request.headers.get("content-type", ""):
        return await _heavy(request, lambda: parse_json(body))
    request.state.yaml = body
    return await _heavy(request, lambda: parse_yaml(body))


def _identity(request: Request, key: str | None, document: Any) -> queue.Request | None:
    content = json.dumps([request.url.path, document]).encode()
    return queue.Request(key, hashlib.sha256(content).hexdigest()) if key else None


@guarded.post("/jobs", status_code=202, openapi_extra=_takes("Spec"))
async def submit(
    request: Request, service: Backend, idempotency_key: IdempotencyKey = None
) -> JobStatus:
    """Queue a study. The body is a spec, as JSON or YAML."""
    document = await _document(request)
    identity = _identity(request, idempotency_key, document)
    return await _heavy(
        request, lambda: service.status(service.submit(Spec.from_data(document), identity))
    )


@guarded.post("/explain", openapi_extra=_takes("Spec"))
async def explain_spec(request: Request, service: Backend) -> dict[str, Any]:
    """The lowered recursion, the theory and the estimated cost. Nothing is queued."""
    document = await _document(request)

    def work() -> dict[str, Any]:
        return explain_study(Prepared(service.storage.attach_arrays(Spec.from_data(document))))

    return await _heavy(request, work)


@guarded.put("/inputs/{sha256}", status_code=204)
async def upload(
    request: Request, service: Backend, sha256: Annotated[str, Path(pattern="^[0-9a-f]{64}$")]
) -> None:
    """Store an npy file, which a spec then calls `{file: inputs/<sha256>.npy}`."""
    with tempfile.TemporaryFile(dir=service.data) as spool:
        async for part in _parts(request, limits.INPUT_BYTES):
            spool.write(part)
        spool.seek(0)
        parts = iter(lambda: spool.read(2**20), b"")
        await _heavy(request, lambda: service.storage.keep_upload(f"inputs/{sha256}.npy", parts))


@guarded.get("/jobs")
def jobs(service: Backend) -> list[JobStatus]:
    """Newest first."""
    return service.statuses()


@guarded.get("/jobs/{id}")
async def status(
    service: Backend, id: str, wait: Annotated[float, Query(ge=0, le=60)] = 0
) -> JobStatus:
    """With `wait`, answers as soon as the job ends, or after so many seconds."""
    began = time.monotonic()
    while id in service.dispatcher.jobs and (waited := time.monotonic() - began) < wait:
        await asyncio.sleep(min(0.003 + waited / 20, 0.1))
    return await anyio.to_thread.run_sync(service.status, id)


@guarded.post("/jobs/{id}/cancel")
def cancel(service: Backend, id: str) -> JobStatus:
    """What the job has computed stays, for `extend` to carry on from."""
    service.cancel(id)
    return service.status(id)


@guarded.post("/jobs/{id}/extend", status_code=202, openapi_extra=_takes("Extension"))
async def extend(
    request: Request, service: Backend, id: str, idempotency_key: IdempotencyKey = None
) -> JobStatus:
    """A new job with more replications (give the total), horizons, methods or sweep values."""
    more = await _document(request)
    identity = _identity(request, idempotency_key, more)
    return await _heavy(request, lambda: service.status(service.extend(id, more, identity)))


@guarded.delete("/jobs/{id}", status_code=204)
def delete(service: Backend, id: str) -> None:
    service.delete(id)


@guarded.get("/jobs/{id}/spec")
def resolved_spec(service: Backend, id: str) -> Response:
    return Response(to_yaml(service.queue.plan(id).spec.to_data()), media_type="application/yaml")


@guarded.get("/jobs/{id}/report")
async def report(request: Request, service: Backend, id: str) -> dict[str, Any]:
    """The summary so far and the theory, as tables for people, and the figures' names."""
    return await _heavy(request, lambda: summaries.report(service, id))


@guarded.get("/jobs/{id}/theory")
def theory(service: Backend, id: str) -> Response:
    """The limits are ready as soon as the job is queued. A done job adds notes on the rest."""
    if service.status(id).state == "done":
        return file(service, id, "theory.json")
    return JSONResponse(service.queue.theory(id).to_data())


@guarded.get("/jobs/{id}/summary")
async def summary(request: Request, service: Backend, id: str) -> Response:
    """Until the job is done, `complete` is false and the rows cover the first replications."""
    if (await status(service, id)).state == "done":
        return await anyio.to_thread.run_sync(file, service, id, "summary.json")
    return await _heavy(request, lambda: summaries.partial_json(service, id))


@guarded.get("/jobs/{id}/summary.csv")
async def summary_csv(request: Request, service: Backend, id: str) -> Response:
    """The same rows. The header `Ruppert-Completeness` says how much of the job they cover."""
    if (await status(service, id)).state == "done":
        return await anyio.to_thread.run_sync(summaries.finished_csv, service, id)
    return await _heavy(request, lambda: summaries.partial_csv(service, id))


@guarded.get("/jobs/{id}/figures/{name}.{suffix}")
async def figure(
    request: Request, service: Backend, id: str, name: str, suffix: Literal["png", "pdf", "svg"]
) -> Response:
    return await _heavy(request, lambda: downloads.figure(service, id, name, suffix))


@guarded.get("/jobs/{id}/bundle.zip")
async def bundle(request: Request, service: Backend, id: str) -> Response:
    """The whole result folder, figures included."""
    return await _heavy(request, lambda: downloads.bundle(service, id))


@guarded.get("/jobs/{id}/draws.zarr/{key:path}")
def draws(service: Backend, id: str, key: str) -> FileResponse:
    return file(service, id, f"draws.zarr/{key}")


@guarded.get("/jobs/{id}/files/{name:path}")
def file(service: Backend, id: str, name: str) -> FileResponse:
    """`manifest.json`, or a file that it lists."""
    return FileResponse(downloads.verified(service, id, name))


@guarded.get("/metrics")
def prometheus(service: Backend) -> Response:
    return Response(metrics.exposition(service), media_type=metrics.CONTENT_TYPE)


async def health(
    request: Request, challenge: Annotated[str | None, Query(max_length=64)] = None
) -> dict[str, str]:
    """Liveness. It needs no token."""
    answer, access = {"status": "ok", "version": __version__}, request.app.state.access
    if challenge and access.is_generated:
        answer["proof"] = credentials.proof(access.token, challenge, request.scope["server"][1])
    return answer


async def _refusal(request: Request, error: Exception) -> JSONResponse:
    match error:
        case SpecError(place=place, problem=problem):
            body: dict[str, Any] = {
                "detail": str(error),
                "place": place._asdict(),
                "problem": problem,
            }
            if text := getattr(request.state, "yaml", None):
                body["line"] = await _heavy(request, lambda: line_of(text, place.field))
            return JSONResponse(body, 422)
        case RequestValidationError():
            # The default handler echoes the input, and fails if that is NaN.
            first = error.errors()[0]
            return JSONResponse({"detail": f"{first['loc'][-1]}: {first['msg']}."}, 422)
        case ServiceError(status=code):
            return JSONResponse(
                {"detail": str(error)},
                code,
                {"WWW-Authenticate": "Bearer"} if code == 401 else None,
            )
        case OSError():
            return JSONResponse(
                {"detail": f"the service's storage is full or unreachable: {error}"}, 507
            )
    return JSONResponse({"detail": str(error)}, 409)


def create_app(service: Service, access: Access) -> FastAPI:
    app = FastAPI(title="Ruppert", version=__version__, redoc_url=None)
    app.state.service, app.state.heavy = service, anyio.CapacityLimiter(3)
    app.state.access = access
    app.get("/health")(health)
    for router in (guarded, views.guarded, views.public):
        app.include_router(router)
    for kind in (RuppertError, RequestValidationError, OSError):
        app.add_exception_handler(kind, _refusal)
    spec = Spec.model_json_schema(ref_template=_SCHEMAS + "{model}")
    extension = {"type": "object", "properties": {key: spec["properties"][key] for key in GROWING}}
    app.openapi()["components"]["schemas"] |= spec.pop("$defs") | {
        "Spec": spec,
        "Extension": extension,
    }
    return app

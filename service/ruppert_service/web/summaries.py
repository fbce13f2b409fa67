"""A job's summary, finished or not: as JSON, as CSV, and as tables for people."""

import io
import json
from typing import Any

from fastapi import Response
from fastapi.responses import FileResponse, StreamingResponse

from ruppert.model.summary import Summary
from ruppert.model.theory import Theory
from ruppert.results import summary_files
from ruppert_service.service import Service
from ruppert_service.web import downloads, views


def partial_json(service: Service, job: str) -> Response:
    # xarray is slow to import, and a service should start without it.
    from ruppert_service.publishing.writing import provenance

    summary, plan = service.partial_summary(job), service.queue.plan(job)
    parts = summary_files.json_parts(summary, plan.spec, provenance(plan))
    return StreamingResponse(parts, media_type="application/json")


def partial_csv(service: Service, job: str) -> Response:
    summary, content = service.partial_summary(job), io.BytesIO()
    summary_files.write_csv(content, summary)
    headers = _headers(summary.completeness())
    return Response(content.getvalue(), headers=headers, media_type="text/csv")


def finished_csv(service: Service, job: str) -> Response:
    path = downloads.verified(service, job, summary_files.CSV)
    return FileResponse(path, headers=_headers(_completeness(service, job)), media_type="text/csv")


def report(service: Service, job: str) -> dict[str, Any]:
    if service.status(job).state == "done":
        table = summary_files.read_csv(downloads.verified(service, job, summary_files.CSV))
        summary = Summary.from_parts(table, _completeness(service, job))
        path = downloads.verified(service, job, "theory.json")
        theory = Theory.from_data(json.loads(path.read_bytes()))
    else:
        summary, theory = service.partial_summary(job), service.queue.theory(job)
    return views.report(service.queue.plan(job).spec, summary, theory)


def _completeness(service: Service, job: str) -> dict[str, Any]:
    return summary_files.read_completeness(downloads.verified(service, job, summary_files.JSON))


def _headers(completeness: dict[str, Any]) -> dict[str, str]:
    return {summary_files.COMPLETENESS_HEADER: json.dumps(completeness)}

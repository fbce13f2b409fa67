"""The web page's files, and what it shows beyond the API's own documents."""

import dataclasses
import importlib.resources
from pathlib import Path
from typing import Any, Literal

from fastapi import APIRouter, Depends, Request
from fastapi.responses import FileResponse

from ruppert.model.summary import Summary
from ruppert.model.theory import Theory
from ruppert.report import tables
from ruppert.spec.loading import PRESETS, figures_of, suitable_kinds
from ruppert.spec.model import Spec
from ruppert_service.web.access import Backend, Sent, guard

_HERE = Path(__file__).parent
_ROWS_SHOWN = 100
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src blob: data:; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-cache",
    "X-Content-Type-Options": "nosniff",
}

public = APIRouter(include_in_schema=False)
guarded = APIRouter(dependencies=[Depends(guard)])


@public.get("/")
def page() -> FileResponse:
    """The files hold no data. The page asks for all of that with the token."""
    return FileResponse(_HERE / "page/index.html", headers=_HEADERS)


@public.get("/page/{name}")
def page_file(name: Literal["app.js", "service.js", "style.css"]) -> FileResponse:
    return FileResponse(_HERE / "page" / name, headers=_HEADERS)


@public.post("/sign-in")
def sign_in(request: Request, sent: Sent) -> dict[str, str]:
    return {"token": request.app.state.access.token_for(sent)}


@guarded.get("/workers")
def workers(service: Backend) -> list[dict[str, Any]]:
    """Those attached. One with a `refusal` is given no work."""
    return [
        {"address": m.address, "threads": m.threads, "busy": len(m.running), "refusal": m.refusal}
        for m in list(service.dispatcher.roster.members.values())
    ]


@guarded.get("/examples")
def examples() -> dict[str, str]:
    """The presets, and the examples that need no file, as YAML."""
    homes = (PRESETS, importlib.resources.files("ruppert_examples"))
    paths = (path for home in homes for path in sorted(home.iterdir(), key=str))
    texts = {
        path.name.removesuffix(".yaml"): path.read_text(encoding="utf-8")
        for path in paths
        if path.name.endswith(".yaml")
    }
    return {
        name: text if "\nname:" in text else f"name: {name}\n{text}"
        for name, text in texts.items()
        if "file:" not in text
    }


def report(spec: Spec, summary: Summary, theory: Theory) -> dict[str, Any]:
    shown = [
        *tables.summary_tables(spec, summary, _ROWS_SHOWN),
        tables.theory_table(theory, _ROWS_SHOWN),
    ]
    own = figures_of(spec)
    drawn = {figure["kind"] for figure in own.values()}
    return {
        "tables": [dataclasses.asdict(table) for table in shown],
        "remarks": tables.remarks(summary, theory),
        "figures": list(own),
        "other_figures": [kind for kind in suitable_kinds(spec) if kind not in {*drawn, *own}],
    }

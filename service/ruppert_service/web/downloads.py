"""A finished job's files, figures and bundle. Figures are drawn when they are first wanted."""

import contextlib
import mimetypes
import tempfile
import zipfile
from pathlib import Path

from fastapi import Response
from fastapi.responses import FileResponse
from starlette.background import BackgroundTask

from ruppert.errors import DamagedError, ServiceError, suggest
from ruppert.results import files, folder
from ruppert.results.result import Result
from ruppert_service.service import Service


def verified(service: Service, job: str, name: str) -> Path:
    """The path of one of a result's files, which has just matched its checksum."""
    home = service.result_folder(job, verify=name == folder.MANIFEST)
    if name == folder.MANIFEST:
        return home / name
    with contextlib.suppress(DamagedError, FileNotFoundError):
        if (expected := folder.read_manifest(home)["files"].get(name)) is None:
            raise ServiceError(f"the result has no file {name[:100]!r}.", 404)
        if files.sha256(home / name) == expected:
            return home / name
    return service.result_folder(job, verify=True) / name


def figure(service: Service, job: str, name: str, suffix: str) -> Response:
    from ruppert import figures

    result = Result(service.result_folder(job, verify=True))
    if name not in (known := {*result.figures, *figures.KINDS}):
        raise ServiceError(f"there is no figure {name[:100]!r}. {suggest(name, known)}", 404)
    content = figures.render(result.figure(name), suffix)
    return Response(content, media_type=mimetypes.types_map[f".{suffix}"])


def bundle(service: Service, job: str) -> Response:
    result = Result(service.result_folder(job, verify=True))
    scratch = tempfile.TemporaryDirectory(dir=service.data / "jobs")
    saved, path = result.save(Path(scratch.name) / "result"), Path(scratch.name) / "bundle.zip"
    with zipfile.ZipFile(path, "w") as archive:
        for file in sorted(saved.rglob("*")):
            if file.is_file():
                archive.write(file, file.relative_to(saved))
    return FileResponse(
        path, filename=f"ruppert-{job}.zip", background=BackgroundTask(scratch.cleanup)
    )

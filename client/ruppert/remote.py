"""The client of a Ruppert service."""

import io
import ipaddress
import json
import os
import secrets
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar
from urllib.parse import quote

import httpx

from ruppert import credentials
from ruppert.errors import Place, ServiceError, ServiceUnreachable, SpecError
from ruppert.model.summary import Summary
from ruppert.results import files, folder, summary_files
from ruppert.results.result import Result
from ruppert.spec import inputs
from ruppert.spec.loading import Source, load
from ruppert.spec.model import Spec
from ruppert.spec.text import parse_yaml, plain
from ruppert.status import JobStatus, wait

if TYPE_CHECKING:
    import pandas as pd

T = TypeVar("T")
_RESTARTING = (502, 503, 504)


class Client:
    """`url` and `token` default to `RUPPERT_URL` and `RUPPERT_TOKEN`, and then to the service
    that this user runs on this machine. Once the service has answered, a request rides out an
    outage of up to `patience` seconds."""

    def __init__(
        self, url: str | None = None, token: str | None = None, *, patience: float = 600
    ) -> None:
        url = url or os.environ.get("RUPPERT_URL") or f"http://127.0.0.1:{credentials.DEFAULT_PORT}"
        try:
            self.url = httpx.URL(url if "://" in url else f"http://{url}")
        except httpx.InvalidURL as error:
            raise ServiceError(f"url: {error}. Write it like http://127.0.0.1:8642.") from None
        self._token = (token or os.environ.get("RUPPERT_TOKEN") or "").strip()
        self._patience, self._has_answered = patience, False
        is_local = _is_loopback(self.url.host)
        self._http = httpx.Client(
            base_url=self.url,
            timeout=httpx.Timeout(300, connect=10),
            trust_env=not is_local,
            verify=self.url.scheme == "https",  # Loading certificates is slow, and no use to http.
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._http.close()

    def submit(
        self, spec: Source, /, *, idempotency_key: str | None = None, **overrides: Any
    ) -> "Job":
        """Queue a study. Arguments are as for `ruppert.run`."""
        return self._create("/jobs", self._upload(load(spec, **overrides)), idempotency_key)

    def explain(self, spec: Source, /, **overrides: Any) -> dict[str, Any]:
        """The lowered recursion, the theory and the cost, without running anything."""
        return dict(self._json("POST", "/explain", json=self._upload(load(spec, **overrides))))

    def jobs(self) -> list[JobStatus]:
        """Newest first."""
        return [JobStatus(**status) for status in self._json("GET", "/jobs")]

    def job(self, id: str) -> "Job":
        return Job(self, id)

    def _upload(self, spec: Spec) -> dict[str, Any]:
        for name, array in spec.arrays.items():
            self._request("PUT", f"/inputs/{inputs.digest_in(name)}", content=inputs.to_npy(array))
        return spec.to_data()

    def _create(self, path: str, body: Any, key: str | None) -> "Job":
        headers = {"Idempotency-Key": quote(key or secrets.token_hex(16))}
        return Job(self, self._json("POST", path, json=body, headers=headers)["id"])

    def _json(self, method: str, path: str, **options: Any) -> Any:
        return self._request(method, path, **options).json()

    def _request(
        self, method: str, path: str, headers: dict[str, str] | None = None, **options: Any
    ) -> httpx.Response:
        def send() -> httpx.Response:
            signed = self._authorization() | (headers or {})
            return self._accepted(self._http.request(method, path, headers=signed, **options))

        return self._patiently(send)

    def _download(self, path: str, target: Path) -> None:
        def receive() -> None:
            with self._http.stream("GET", path, headers=self._authorization()) as response:
                self._accepted(response)
                with target.open("wb") as file:
                    file.writelines(response.iter_bytes())

        target.parent.mkdir(parents=True, exist_ok=True)
        self._patiently(receive)

    def _patiently(self, attempt: Callable[[], T]) -> T:
        deadline, pause = time.monotonic() + self._patience, 0.1
        while True:
            try:
                return attempt()
            except (httpx.TransportError, ServiceUnreachable) as error:
                # A request that broke off midway did reach a service.
                is_absent = isinstance(
                    error,
                    httpx.ConnectError
                    | httpx.ConnectTimeout
                    | httpx.UnsupportedProtocol
                    | ServiceUnreachable,
                )
                self._has_answered |= not is_absent and isinstance(error, httpx.NetworkError)
                if not self._has_answered or time.monotonic() > deadline:
                    raise ServiceUnreachable(
                        f"no service answers at {self.url} ({error}). Start one with "
                        "`ruppert serve`, or name another with --url or RUPPERT_URL."
                    ) from None
            time.sleep(pause)
            pause = min(2 * pause, 2)

    def _authorization(self) -> dict[str, str]:
        if not self._token and _is_loopback(self.url.host) and (saved := credentials.saved_token()):
            challenge = secrets.token_hex(16)
            answer = self._http.get("/health", params={"challenge": challenge})
            if credentials.proof(saved, challenge, self.url.port or 80) in answer.text:
                self._token = saved
        token = self._token.encode("ascii", "backslashreplace").decode()
        return {"Authorization": f"Bearer {token}"} if token else {}

    def _accepted(self, response: httpx.Response) -> httpx.Response:
        if response.status_code in _RESTARTING:
            raise ServiceUnreachable(f"HTTP {response.status_code}")
        self._has_answered = True
        if response.is_success:
            return response
        response.read()
        is_json = response.headers.get("content-type") == "application/json"
        body = response.json() if is_json else {}
        if "place" in body:
            raise SpecError(Place(**body["place"]), body["problem"])
        fallback = f"{self.url} answered HTTP {response.status_code}. Is it a Ruppert service?"
        raise ServiceError(str(body.get("detail", fallback)), response.status_code)


class Job:
    def __init__(self, client: Client, id: str) -> None:
        self.client, self.id = client, id
        self._path = f"/jobs/{quote(id, safe='')}"

    def __repr__(self) -> str:
        return f"<Job {self.id} at {self.client.url}>"

    def _repr_html_(self) -> str:
        return self.status()._repr_html_()

    def spec(self) -> Spec:
        """Without the arrays that it names."""
        return Spec.from_data(parse_yaml(self.client._request("GET", f"{self._path}/spec").content))

    def status(self, wait: float = 0) -> JobStatus:
        """The status now or, with `wait`, once the job ends or so many seconds have passed."""
        return JobStatus(**self.client._json("GET", self._path, params={"wait": wait}))

    def wait(self, *, progress: bool = True) -> JobStatus:
        """Wait until the job is done. Raises `JobError` if it fails or is cancelled."""
        return wait(lambda: self.status(wait=0.5), progress=progress)

    def theory(self) -> dict[str, Any]:
        return dict(self.client._json("GET", f"{self._path}/theory"))

    def summary(self) -> "pd.DataFrame":
        """The summary so far. Its `attrs` have `complete`, `completed` and `requested`."""
        reply = self.client._request("GET", f"{self._path}/summary.csv")
        completeness = json.loads(reply.headers[summary_files.COMPLETENESS_HEADER])
        table = summary_files.read_csv(io.BytesIO(reply.content))
        return Summary.from_parts(table, completeness).to_frame()

    def result(self, *, progress: bool = True) -> Result:
        """Wait for the job, then download and verify its result."""
        self.wait(progress=progress)
        scratch = files.Scratch()
        home = scratch.path
        self.client._download(f"{self._path}/files/{folder.MANIFEST}", home / folder.MANIFEST)
        for name in folder.read_manifest(home)["files"]:
            self.client._download(f"{self._path}/files/{quote(name)}", files.inside(home, name))
        return Result(home, keep=scratch)

    def cancel(self) -> JobStatus:
        return JobStatus(**self.client._json("POST", f"{self._path}/cancel"))

    def delete(self) -> None:
        self.client._request("DELETE", self._path)

    def extend(self, *, idempotency_key: str | None = None, **more: Any) -> "Job":
        """A new job with a larger total of `replications`, or with more `horizons`, `methods`
        or `sweep` values. It computes only what is new."""
        return self.client._create(f"{self._path}/extend", plain(more), idempotency_key)


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"

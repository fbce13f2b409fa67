"""Who may use the API: whoever has the token, or the link that the service printed."""

import secrets
import time
from typing import Annotated

from fastapi import Depends, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from ruppert.errors import ServiceError
from ruppert_service.service import Service

_CODE_SECONDS = 3600
_bearer = HTTPBearer(auto_error=False)
Sent = Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)]


class Access:
    """The link holds a code and not the token, so that an old log lets nobody in."""

    def __init__(self, token: str, *, is_generated: bool) -> None:
        self.token, self.is_generated = token, is_generated
        self.code, self._expiry = secrets.token_urlsafe(24), time.time() + _CODE_SECONDS

    def token_for(self, sent: Sent) -> str:
        if not (_matches(sent, self.code) and time.time() < self._expiry):
            raise ServiceError("this link is wrong or over an hour old. Enter the token.", 401)
        return self.token


def _matches(sent: Sent, secret: str) -> bool:
    return sent is not None and secrets.compare_digest(sent.credentials.encode(), secret.encode())


async def guard(request: Request, sent: Sent) -> Service:
    if not _matches(sent, request.app.state.access.token):
        raise ServiceError(
            "the token is missing or wrong. Set RUPPERT_TOKEN to the service's.", 401
        )
    service: Service = request.app.state.service
    return service


Backend = Annotated[Service, Depends(guard)]

"""The token that a service generates, and that the same user's client finds."""

import hmac
import os
import secrets
from pathlib import Path

import platformdirs

DEFAULT_PORT = 8642


def token_file() -> Path:
    return Path(platformdirs.user_config_dir("ruppert")) / "token"


def saved_token() -> str | None:
    return token_file().read_text().strip() if token_file().exists() else None


def generate_token() -> str:
    """The saved token, made on first use and readable by this user alone."""
    if token := saved_token():
        return token
    token_file().parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    token = secrets.token_urlsafe(32)
    with os.fdopen(
        os.open(token_file(), os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w"
    ) as file:
        file.write(token)
    return token


def proof(token: str, challenge: str, port: int) -> str:
    """Shows that the service on a port knows the token, so that none is sent to a stranger."""
    return hmac.new(token.encode(), f"{port} {challenge}".encode(), "sha256").hexdigest()

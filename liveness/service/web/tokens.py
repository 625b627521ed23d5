"""The tokens that guard the view and the API."""

import re
import secrets
from pathlib import Path

from liveness.config.secrets import read_secret
from liveness.errors import LivenessError
from liveness.files import write_atomically

_TOKEN = re.compile(r"[A-Za-z0-9_-]{16,256}")


def new_token() -> str:
    return secrets.token_urlsafe(24)


def configured_token(section: str, file: str | None) -> str | None:
    """Return the token in a section's `token_file`, or else in its environment variable."""
    variable = f"LIVENESS_{section.upper()}_TOKEN"
    try:
        token = read_secret(file, variable)
    except LivenessError as error:
        raise LivenessError(f"{section}.token_file: {error}") from error
    if token is not None and not _TOKEN.fullmatch(token):
        where = f"{section}.token_file: {file}" if file else variable
        raise LivenessError(f"{where} must hold one word of 16 to 256 letters, digits, - or _")
    return token


def stored_token(section: str, path: Path) -> str:
    """Return the token in `path`, which is made the first time, for its owner's eyes only."""
    if not path.exists():
        write_atomically(path, f"{new_token()}\n".encode(), mode=0o600)
    token = configured_token(section, str(path))
    assert token
    return token


def matches(given: str, token: str) -> bool:
    return given.isascii() and secrets.compare_digest(given.strip(), token)

"""Passwords and tokens, which come from a file or the environment and never from service.toml."""

import os
from pathlib import Path

from liveness.errors import LivenessError

MAX_SECRET = 4096
"""Characters."""


def read_secret(file: str | Path | None, variable: str) -> str | None:
    """Return the one line of `file` or, if no file is named, of the environment's `variable`.

    Returns None if neither is set. No error quotes the secret.
    """
    if file:
        return _one_line(_read(Path(file)), str(file))
    value = os.environ.get(variable)
    return _one_line(value, variable) if value else None


def _read(path: Path) -> str:
    try:
        with path.open(encoding="utf-8-sig") as file:
            return file.read(MAX_SECRET + 1)
    except OSError as error:
        raise LivenessError(f"{path}: cannot be read: {error.strerror}") from None
    except UnicodeError:
        raise LivenessError(f"{path}: is not UTF-8; save the file as UTF-8") from None


def _one_line(text: str, where: str) -> str:
    if len(text) > MAX_SECRET:
        raise LivenessError(f"{where}: over the limit of {MAX_SECRET} characters")
    if not (secret := text.strip()) or not secret.isprintable():
        raise LivenessError(f"{where}: expected the password or token alone, on one line")
    return secret

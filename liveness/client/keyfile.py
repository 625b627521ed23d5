"""Reading CURVE keys. Public keys are 40 characters of Z85; a secret one stays in its file."""

import os
import re
import sys
from pathlib import Path

from zmq.utils import z85

from liveness.errors import LivenessError

FORMAT = 1
_MAX_BYTES = 4096


def is_key(text: object) -> bool:
    """Whether `text` is the Z85 form of 32 bytes."""
    if not isinstance(text, str) or not re.fullmatch(r"[!-~]{40}", text):
        return False
    digits = [z85.Z85MAP.get(byte, -1) for byte in text.encode()]
    words = (sum(d * 85**i for i, d in enumerate(digits[n : n + 5][::-1])) for n in range(0, 40, 5))
    return min(digits) >= 0 and max(words) < 2**32


def read_secret_key(path: str | os.PathLike[str]) -> bytes:
    """Return the secret key in a file written by `liveness keygen`."""
    if sys.version_info >= (3, 11):  # noqa: UP036 - the client also runs on 3.10
        import tomllib
    else:
        import tomli as tomllib

    try:
        with Path(path).open("rb") as file:
            mode = os.fstat(file.fileno()).st_mode
            content = tomllib.loads(file.read(_MAX_BYTES).decode("utf-8-sig"))
    except OSError as error:
        raise LivenessError(f"{path}: cannot be read: {error.strerror}") from error
    except (ValueError, RecursionError):
        content = {}  # the parser's own words could quote the secret
    if content.get("format", FORMAT) != FORMAT:
        raise LivenessError(f"{path}: this release reads key files of format {FORMAT} only")
    if not is_key(content.get("secret")):
        raise LivenessError(f"{path}: not a key file as `liveness keygen` writes them")
    if mode & 0o007:
        raise LivenessError(f"{path}: every user can read this secret key; chmod 600 it")
    return str(content["secret"]).encode()

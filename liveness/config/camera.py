"""The part of the config that a worker needs. It loads no sockets."""

import os
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta

from liveness.config.source import Capture, Offset, Side

Text = Annotated[str, Meta(pattern=r"\A[^\x00-\x1f]+\Z")]


class CameraConfig(Capture, frozen=True, kw_only=True):
    """A `[[camera]]` table. Once loaded, its paths are absolute and `calibration` is set."""

    name: str = "door"
    model: Text | None = None
    detector: Text | None = None
    second_opinion: Text | None = None
    calibration: Text | None = None
    ignore: Annotated[tuple[tuple[Offset, Offset, Side, Side], ...], Meta(max_length=32)] = ()
    """Places in the upright picture where a face does not count, such as a portrait on the wall."""
    challenge: Literal["off", "uncertain", "always"] = "uncertain"
    """When a visitor is asked to turn their head."""


def fingerprint(path: str | None) -> tuple[int, ...] | None:
    """Return something that changes with the file, or None if there is certainly no file."""
    if path is None:
        return None
    try:
        found = Path(path).stat()
    except OSError as error:
        absent = isinstance(error, FileNotFoundError) and not os.path.lexists(path)
        return None if absent else (error.errno or 0,)
    return found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns

"""One picture for each visit, kept within limits on age and size."""

import contextlib
import logging
import os
import time
from collections import deque
from pathlib import Path
from typing import NamedTuple

from liveness.client.protocol import Verdict, Visit
from liveness.config.outputs import AuditConfig

FOLDER = "snapshots"
_POOR = frozenset({"moving", "blurred", "turned_away", "too_small"})

log = logging.getLogger(__name__)


class _Stored(NamedTuple):
    written: float
    size: int
    path: Path


def _worth(verdict: Verdict) -> int:
    """A visit's picture should show the moment that decided its outcome."""
    if not (verdict.visit and verdict.faces):
        return 0
    return {"live": 4, "spoof": 3}.get(verdict.state, 1 if verdict.reason in _POOR else 2)


class Snapshots:
    """With snapshots off it takes none, but earlier ones still expire."""

    def __init__(self, state: Path, config: AuditConfig) -> None:
        self._folder, self._config = state / FOLDER, config
        self._best: dict[str, tuple[int, bytes]] = {}
        """For each visit in progress, its best picture so far and what that is worth."""
        self._stored = deque(sorted(self._found()))
        self._size = sum(stored.size for stored in self._stored)
        self.problem: str | None = None

    def wants(self, verdict: Verdict) -> bool:
        """Say whether a picture of a frame like this one would be its visit's best."""
        best, _ = self._best.get(verdict.visit or "", (0, b""))
        return self._config.snapshots and _worth(verdict) > best

    def offer(self, verdict: Verdict, jpeg: bytes) -> None:
        if verdict.visit and self.wants(verdict):
            self._best[verdict.visit] = _worth(verdict), jpeg

    def save(self, visit: Visit) -> str | None:
        """Store a finished visit's picture, and return its path from the state folder."""
        _, jpeg = self._best.pop(visit.visit, (0, b""))
        if not jpeg:
            return None
        self.prune(room=len(jpeg))
        path = self._path(visit)
        try:
            self._folder.mkdir(mode=0o700, exist_ok=True)
            with open(path, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                file.write(jpeg)
        except OSError as error:
            with contextlib.suppress(OSError):
                path.unlink()
            self._report(f"snapshots cannot be written to {self._folder}: {error.strerror}")
            return None
        self.problem = None
        self._stored.append(_Stored(time.time(), len(jpeg), path))
        self._size += len(jpeg)
        return f"{FOLDER}/{path.name}"

    def read(self, visit: Visit) -> bytes | None:
        """Return a finished visit's picture. Any thread may ask."""
        try:
            return self._path(visit).read_bytes()
        except OSError:
            return None

    def prune(self, room: int = 0) -> None:
        """Delete the oldest pictures until the rest, and `room` bytes, are within the limits."""
        oldest = time.time() - self._config.snapshot_days * 86_400
        most = self._config.snapshot_megabytes * 1e6 - room
        while self._stored and (self._size > most or self._stored[0].written < oldest):
            stored = self._stored.popleft()
            self._size -= stored.size
            try:
                stored.path.unlink(missing_ok=True)
            except OSError as error:
                self._report(
                    f"old snapshots cannot be deleted from {self._folder}: {error.strerror}"
                )

    def _found(self) -> list[_Stored]:
        found = []
        for path in self._folder.glob("visit-*.jpg"):
            with contextlib.suppress(OSError):
                status = path.stat()
                found.append(_Stored(status.st_mtime, status.st_size, path))
        return found

    def _path(self, visit: Visit) -> Path:
        return self._folder / f"visit-{visit.visit}.jpg"

    def _report(self, problem: str) -> None:
        if problem != self.problem:
            log.error("%s", problem)
        self.problem = problem

"""Appending to the trail's file, whatever happens to the file or the disk meanwhile."""

import contextlib
import errno
import logging
import os
from collections import deque
from pathlib import Path

from liveness.service.audit.records import Record, encode

TRAIL_NAME = "audit.jsonl"
MAX_WAITING = 1000
"""Records held in memory while the file cannot be written."""

log = logging.getLogger(__name__)


def older_half(path: Path) -> Path:
    return path.with_name(f"{path.name}.1")


class Trail:
    """Opens the file anew for each record, so that it may be moved or deleted at any time.

    A full disk costs the trail, not the door: nothing here raises.
    """

    def __init__(self, path: Path, max_bytes: int) -> None:
        self._path, self._max_bytes = path, max_bytes
        self._waiting: deque[bytes] = deque(maxlen=MAX_WAITING)
        self._written = False
        self.lost = 0
        self.problem: str | None = None
        """Why records are not reaching the file."""

    @property
    def waiting(self) -> int:
        return len(self._waiting)

    def write(self, record: Record) -> None:
        self.lost += len(self._waiting) == MAX_WAITING
        self._waiting.append(encode(record))
        self.flush()

    def flush(self) -> None:
        """Write the records that are waiting."""
        try:
            while self._waiting:
                self._append(self._waiting[0])
                self._waiting.popleft()
        except OSError as error:
            problem = f"the audit trail {self._path} cannot be written: {error.strerror}"
            if problem != self.problem:
                log.error("%s; the last %d records wait in memory", problem, MAX_WAITING)
            self.problem = problem
            return
        if self.problem:
            log.warning("%s is being written again; %d records were lost", self._path, self.lost)
            self.problem, self.lost = None, 0

    def _append(self, line: bytes) -> None:
        self._make_room(len(line))
        with self._path.open("a+b", buffering=0) as file:
            size = os.fstat(file.fileno()).st_size
            if size and os.pread(file.fileno(), 1, size - 1) != b"\n":
                line = b"\n" + line  # a power cut has torn the last record
            if file.write(line) != len(line):
                with contextlib.suppress(OSError):
                    file.truncate(size)
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        self._written = True

    def _make_room(self, needed: int) -> None:
        try:
            size = self._path.stat().st_size
        except FileNotFoundError:
            if self._written:
                log.warning("%s was moved or deleted; a new one begins", self._path)
            self._written = False
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            return
        if size and size + needed > self._max_bytes // 2:
            self._path.replace(older_half(self._path))
            self._written = False

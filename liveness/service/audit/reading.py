"""Reading the trail in constant memory, while the daemon writes and rotates it."""

import contextlib
import os
import time
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import BinaryIO

from liveness.errors import LivenessError
from liveness.service.audit.records import Record, VisitRecord, decode
from liveness.service.audit.trail import older_half

MAX_LINE = 1_000_000
"""Bytes."""
POLL = 0.2
_RECORD_START = b'{"format"'


@dataclass(frozen=True)
class Selection:
    """Which records are wanted. An empty field lets all through."""

    since: datetime | None = None
    cameras: tuple[str, ...] = ()
    outcomes: tuple[str, ...] = ()

    def holds(self, record: Record) -> bool:
        if self.since and record.time < self.since:
            return False
        if self.cameras and record.camera not in self.cameras:
            return False
        if self.outcomes:
            return isinstance(record, VisitRecord) and record.outcome in self.outcomes
        return True


class TrailReader:
    """Yields the records of `path` as they were written, beginning with its older half."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.damaged = 0
        """Lines that were passed over, whole or in part."""
        self.cameras: set[str] = set()
        """The names met so far."""

    def read(self, follow: bool = False) -> Iterator[Record]:
        """With `follow`, wait for new records without end."""
        # The newer file is opened first: a rotation in between then shows as one file twice.
        with _opened(self.path) as newer, _opened(older_half(self.path)) as older:
            if not (newer or older or follow):
                raise LivenessError(f"there is no audit trail at {self.path}")
            if older and not (newer and os.path.sameopenfile(older.fileno(), newer.fileno())):
                yield from self._records(older)
            if newer:
                yield from self._follow(newer) if follow else self._records(newer)
        while follow:
            with _opened(self.path) as file:
                if file:
                    yield from self._follow(file)
            time.sleep(POLL)

    def _follow(self, file: BinaryIO) -> Iterator[Record]:
        """Ends once the file has been moved, deleted or emptied."""
        while self._is_current(file):
            yield from self._records(file, growing=True)
            time.sleep(POLL)
        yield from self._records(file)

    def _is_current(self, file: BinaryIO) -> bool:
        try:
            found = self.path.stat()
        except FileNotFoundError:
            return False
        return os.path.samestat(found, os.fstat(file.fileno())) and found.st_size >= file.tell()

    def _records(self, file: BinaryIO, growing: bool = False) -> Iterator[Record]:
        while line := file.readline(MAX_LINE + 1):
            if len(line) > MAX_LINE:
                raise LivenessError(f"{file.name}: a line is over the limit of {MAX_LINE:,} bytes")
            if growing and not line.endswith(b"\n"):
                file.seek(-len(line), os.SEEK_CUR)
                return
            if record := self._decode(line):
                if record.camera:
                    self.cameras.add(record.camera)
                yield record

    def _decode(self, line: bytes) -> Record | None:
        try:
            return decode(line)
        except ValueError:
            # A whole record may follow a byte order mark or, in format 1, a torn record.
            before, start, rest = line.rpartition(_RECORD_START)
        with contextlib.suppress(ValueError):
            record = decode(start + rest)
            self.damaged += bool(before.decode("utf-8-sig", "replace").strip())
            return record
        self.damaged += not line.isspace()
        return None


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[BinaryIO | None]:
    try:
        file = path.open("rb")
    except FileNotFoundError:
        file = None
    except OSError as error:
        advice = "; use sudo" if isinstance(error, PermissionError) else ""
        raise LivenessError(f"{path}: cannot be read: {error.strerror}{advice}") from None
    with file or contextlib.nullcontext():
        yield file

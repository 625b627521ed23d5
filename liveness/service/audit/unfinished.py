"""Notes on visits in progress, so that a kill cannot hide one that has opened the door."""

import contextlib
import fcntl
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from liveness.service.audit.records import Record, VisitRecord, decode, encode


class UnfinishedVisits:
    """One file for each visit, locked while its daemon runs: daemons may share a state folder.

    A note that cannot be written is passed over, as the trail reports a failing disk.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._files: dict[str, BinaryIO] = {}

    def keep(self, visit: str, record: VisitRecord) -> None:
        """Note what is known so far, in place of any earlier note."""
        with contextlib.suppress(OSError):
            if visit not in self._files:
                self._folder.mkdir(mode=0o700, exist_ok=True)
                self._files[visit] = self._path(visit).open("wb", buffering=0)
                fcntl.flock(self._files[visit], fcntl.LOCK_EX | fcntl.LOCK_NB)
            file = self._files[visit]
            file.seek(0)
            file.truncate(file.write(encode(record)))

    def drop(self, visit: str) -> None:
        if file := self._files.pop(visit, None):
            with contextlib.suppress(OSError), file:
                self._path(visit).unlink()

    def abandoned(self) -> Iterator[Record]:
        """Yield, and then delete, the notes of daemons that have died."""
        for path in sorted(self._folder.glob("*.visit")):
            with contextlib.suppress(OSError), path.open("rb") as file:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                with contextlib.suppress(ValueError):
                    yield decode(file.readline())
                path.unlink()

    def _path(self, visit: str) -> Path:
        return self._folder / f"{visit}.visit"

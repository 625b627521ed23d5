"""The audit trail: one JSON line for each attempt at a door, and never a picture."""

import json
import logging
import logging.handlers
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from liveness.client.protocol import Verdict

FORMAT = 1
QUIET = 1.0
"""Seconds without a face that end a visit."""

log = logging.getLogger(__name__)


class _Trail(logging.handlers.RotatingFileHandler):
    """A full disk costs the trail, not the door: it is reported once and tried again each time."""

    failing = False

    def write(self, line: str) -> None:
        was_failing, self.failing = self.failing, False
        self.emit(logging.makeLogRecord({"msg": line}))
        if self.failing and not was_failing:
            log.error("%s cannot be written; attempts go unrecorded", self.baseFilename)
        elif was_failing and not self.failing:
            log.info("%s is being written again", self.baseFilename)

    def handleError(self, record: logging.LogRecord) -> None:
        self.failing = True


@dataclass
class _Visit:
    last: Verdict
    seen: float
    written: tuple[str, int] | None = None


class Audit:
    """Notes each track that turns `live` and each turn to `spoof` at once.

    A visit that came to neither is noted as `undecided` when it ends.
    """

    def __init__(self, path: Path, max_bytes: int) -> None:
        self._trail = _Trail(path, "a", max_bytes // 2, 1, encoding="utf-8", delay=True)
        self._visits: dict[str, _Visit] = {}

    def note(self, verdict: Verdict, now: float) -> None:
        visit = self._visits.get(verdict.camera)
        if verdict.faces and verdict.reason != "calibrating":
            visit = self._visits.setdefault(verdict.camera, _Visit(verdict, now))
            visit.last, visit.seen = verdict, now
            attempt = verdict.state, verdict.faces[0].track if verdict.state == "live" else 0
            if verdict.state in ("live", "spoof") and attempt != visit.written:
                visit.written = attempt
                self._write(verdict)
        elif visit and now - visit.seen > QUIET:
            self._finish(verdict.camera)

    def close(self) -> None:
        for camera in list(self._visits):
            self._finish(camera)
        try:
            self._trail.close()
        except OSError:
            log.error("%s: the last attempts are lost", self._trail.baseFilename)

    def _finish(self, camera: str) -> None:
        visit = self._visits.pop(camera)
        if visit.written is None:
            self._write(visit.last)

    def _write(self, verdict: Verdict) -> None:
        moment = datetime.fromtimestamp(verdict.captured_at, UTC)
        entry = {
            "format": FORMAT,
            "time": moment.isoformat(timespec="milliseconds"),
            "camera": verdict.camera,
            "origin": verdict.origin,
            "outcome": verdict.state,
            "reason": verdict.reason,
            "score": round(verdict.faces[0].score, 3),
        }
        self._trail.write(json.dumps(entry))

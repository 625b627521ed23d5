"""The lines of the audit trail. docs/operation.md describes them."""

from datetime import UTC, datetime
from typing import Annotated, Literal, Self

import msgspec
from msgspec import Meta, Struct

from liveness.client.protocol import Outcome, Scores, Visit

FORMAT = 2
Moment = Annotated[datetime, Meta(tz=True)]
EventKind = Literal[
    "start", "stop", "reload", "outage", "recovery", "fault", "model", "calibration"
]


def moment(seconds: float | None = None) -> datetime:
    """Return a Unix time, or the present, to the millisecond."""
    exact = datetime.now(UTC) if seconds is None else datetime.fromtimestamp(seconds, UTC)
    return exact.replace(microsecond=exact.microsecond // 1000 * 1000)


class VisitRecord(Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    time: Moment
    """When the visit began."""
    kind: Literal["visit"] = "visit"
    camera: str
    origin: str
    visit: str | None = None
    duration: float | None = None
    """None if the end is not known: in format 1, or because the daemon was killed first."""
    outcome: Outcome
    reason: str
    scores: Scores | None = None
    seconds_to_live: float | None = None
    model_id: str | None = None
    snapshot: str | None = None
    """A file, from the state folder."""

    @classmethod
    def of(cls, visit: Visit, snapshot: str | None) -> Self:
        scores, to_live = visit.scores, visit.seconds_to_live
        if scores:
            scores = Scores(*(round(s, 3) for s in (scores.lowest, scores.mean, scores.highest)))
        return cls(
            time=moment(visit.start),
            camera=visit.camera,
            origin=visit.origin,
            visit=visit.visit,
            duration=round(visit.duration, 3),
            outcome=visit.outcome,
            reason=visit.reason,
            scores=scores,
            seconds_to_live=to_live and round(to_live, 3),
            model_id=visit.model_id,
            snapshot=snapshot,
        )


class EventRecord(Struct, frozen=True, kw_only=True):
    """Something that happened to the daemon or, with `camera`, to one camera."""

    format: int = FORMAT
    time: Moment = msgspec.field(default_factory=moment)
    kind: EventKind
    camera: str | None = None
    reason: str = ""
    detail: str = ""
    duration: float | None = None
    model_id: str | None = None


Record = VisitRecord | EventRecord


class _Heading(Struct):
    format: Literal[1, 2]
    kind: str = "visit"


class _Attempt(Struct):
    """A line of format 1, which has one for each track."""

    time: Moment
    camera: str
    origin: str
    outcome: str
    reason: str
    score: float

    def as_visit(self) -> VisitRecord:
        outcomes: dict[str, Outcome] = {"live": "live", "spoof": "attack"}
        return VisitRecord(
            time=self.time,
            camera=self.camera,
            origin=self.origin,
            outcome=outcomes.get(self.outcome, "undecided"),
            reason=self.reason,
            scores=Scores(self.score, self.score, self.score),
        )


_read_heading = msgspec.json.Decoder(_Heading).decode
_read_attempt = msgspec.json.Decoder(_Attempt).decode
_read_visit = msgspec.json.Decoder(VisitRecord).decode
_read_event = msgspec.json.Decoder(EventRecord).decode


def encode(record: Record) -> bytes:
    return msgspec.json.encode(record) + b"\n"


def decode(line: bytes) -> Record:
    """Read a line of any format, or raise ValueError."""
    try:
        heading = _read_heading(line)
        record: Record
        if heading.format == 1:
            record = _read_attempt(line).as_visit()
        elif heading.kind == "visit":
            record = _read_visit(line)
        else:
            record = _read_event(line)
    except (msgspec.MsgspecError, RecursionError) as error:
        raise ValueError(str(error)) from None
    if not 1900 < record.time.year < 9000:  # so that it exists in every time zone
        raise ValueError("the time is out of range")
    return record

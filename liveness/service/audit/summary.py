"""The trail added up by day and camera."""

from collections import Counter
from collections.abc import Iterable
from datetime import date

from msgspec import Struct, field

from liveness.service.audit.records import Record, VisitRecord


class DaySummary(Struct):
    """One camera on one day of local time."""

    day: date
    camera: str
    visits: int = 0
    live: int = 0
    attack: int = 0
    undecided: int = 0
    outages: int = 0
    outage_seconds: float = 0.0
    """Of the outages that ended on this day."""
    undecided_reasons: Counter[str] = field(default_factory=Counter)

    def add(self, record: Record) -> None:
        if isinstance(record, VisitRecord):
            self.visits += 1
            setattr(self, record.outcome, getattr(self, record.outcome) + 1)
            if record.outcome == "undecided":
                self.undecided_reasons[record.reason] += 1
        elif record.kind == "outage":
            self.outages += 1
        elif record.kind == "recovery":
            self.outage_seconds = round(self.outage_seconds + (record.duration or 0), 3)


def summarise(records: Iterable[Record]) -> list[DaySummary]:
    """Return a summary for each day and camera that has a record, oldest first."""
    days: dict[tuple[date, str], DaySummary] = {}
    for record in records:
        if record.camera:
            key = record.time.astimezone().date(), record.camera
            if key not in days:
                days[key] = DaySummary(*key)
            days[key].add(record)
    return [days[key] for key in sorted(days)]

"""The daemon's one handle on the audit trail and its snapshots."""

import logging
from pathlib import Path

from liveness.client.protocol import Outcome, Verdict, Visit
from liveness.config.outputs import AuditConfig
from liveness.service.audit.records import Record, VisitRecord, moment
from liveness.service.audit.snapshots import Snapshots
from liveness.service.audit.trail import TRAIL_NAME, Trail
from liveness.service.audit.unfinished import UnfinishedVisits

log = logging.getLogger(__name__)


class Recorder:
    """With the trail switched off it records nothing."""

    def __init__(self, state: Path, config: AuditConfig) -> None:
        self._enabled = config.enabled
        self._trail = Trail(state / TRAIL_NAME, int(config.max_megabytes * 1e6))
        self._unfinished = UnfinishedVisits(state / "unfinished")
        self._outcomes: dict[str, Outcome] = {}
        """Of the visits in progress that have one."""
        self.snapshots = Snapshots(state, config)
        for record in self._unfinished.abandoned():
            self.write(record)

    @property
    def problems(self) -> list[str]:
        return [problem for problem in (self._trail.problem, self.snapshots.problem) if problem]

    def write(self, record: Record) -> None:
        if self._enabled:
            self._trail.write(record)

    def note(self, verdict: Verdict, model_id: str) -> None:
        """A visit's record is written at its end. Until then a note stands in for it."""
        if not (self._enabled and verdict.visit and verdict.state in ("live", "spoof")):
            return
        outcome: Outcome = "live" if verdict.state == "live" else "attack"
        if self._outcomes.get(verdict.visit) not in ("live", outcome):
            self._outcomes[verdict.visit] = outcome
            record = VisitRecord(
                time=moment(verdict.captured_at),
                camera=verdict.camera,
                origin=verdict.origin,
                visit=verdict.visit,
                outcome=outcome,
                reason=verdict.reason,
                model_id=model_id,
            )
            self._unfinished.keep(verdict.visit, record)

    def add_visit(self, visit: Visit) -> None:
        self.write(VisitRecord.of(visit, self.snapshots.save(visit)))
        self._outcomes.pop(visit.visit, None)
        self._unfinished.drop(visit.visit)

    def maintain(self) -> None:
        """Try a failing disk again, and let old snapshots expire."""
        self._trail.flush()
        self.snapshots.prune()

    def close(self) -> None:
        self._trail.flush()
        if lost := self._trail.lost + self._trail.waiting:
            log.error("%d records never reached the audit trail", lost)

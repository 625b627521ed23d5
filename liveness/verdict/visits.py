"""Frames grouped into visits: one person's stay, with one outcome and one main reason."""

import itertools
import math
from collections import Counter
from dataclasses import dataclass, field

from liveness.client.protocol import LIFETIME, Origin, Outcome, Scores, Visit
from liveness.verdict.policy import Decision
from liveness.verdict.sighting import Sighting

GONE = 1.5
"""Seconds without a face after which the visitor has gone."""
_PASSING = frozenset({"moving", "collecting", "scanning", "stale"})
"""Reasons that say nothing of why a visit failed."""


@dataclass(frozen=True)
class FinishedVisit:
    """A visit that has ended. `began` is on the clock that the rules were given."""

    visit: str
    began: float
    duration: float
    outcome: Outcome
    reason: str
    scores: Scores | None
    seconds_to_live: float | None

    def message(self, camera: str, origin: Origin, model_id: str, clock_offset: float) -> Visit:
        """Address the visit. `clock_offset` is Unix time minus the rules' time."""
        return Visit(
            camera, self.visit, self.began + clock_offset, self.duration, self.outcome,
            self.reason, self.scores, self.seconds_to_live, model_id, origin,
        )  # fmt: skip


@dataclass
class _Stay:
    name: str
    began: float
    seen: float
    live_at: float | None = None
    spoofed: bool = False
    reasons: Counter[str] = field(default_factory=Counter)
    lowest: float = math.inf
    highest: float = -math.inf
    total: float = 0.0
    judged: int = 0

    def finish(self) -> FinishedVisit:
        outcome: Outcome = "undecided"
        reason = max(self.reasons, key=lambda each: (each not in _PASSING, self.reasons[each]))
        if self.live_at is not None:
            outcome, reason = "live", "passed"
        elif self.spoofed:
            outcome, reason = "attack", "low_score"
        scores = (
            Scores(self.lowest, self.total / self.judged, self.highest) if self.judged else None
        )
        to_live = None if self.live_at is None else self.live_at - self.began
        duration = self.seen - self.began
        return FinishedVisit(self.name, self.began, duration, outcome, reason, scores, to_live)


class Visits:
    """Numbers the visits at one camera."""

    def __init__(self, prefix: str) -> None:
        self._names = (f"{prefix}{number}" for number in itertools.count(1))
        self._stay: _Stay | None = None
        self.finished: list[FinishedVisit] = []

    @property
    def current(self) -> str | None:
        return self._stay.name if self._stay else None

    def note(self, decision: Decision, sighting: Sighting | None, now: float) -> None:
        if self._stay and now - self._stay.seen > GONE + LIFETIME * (sighting is None):
            self.end()
        if sighting is None or not decision.faces:
            return
        stay = self._stay = self._stay or _Stay(next(self._names), decision.captured, now)
        stay.seen = decision.captured
        stay.reasons[decision.reason] += 1
        stay.spoofed |= decision.state == "spoof"
        if decision.state == "live" and stay.live_at is None:
            stay.live_at = decision.captured
        face = sighting.faces[0]
        if not face.gate and math.isfinite(face.score):
            stay.lowest, stay.highest = min(stay.lowest, face.score), max(stay.highest, face.score)
            stay.total, stay.judged = stay.total + face.score, stay.judged + 1

    def end(self) -> None:
        if self._stay:
            self.finished.append(self._stay.finish())
        self._stay = None

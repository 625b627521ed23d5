"""Frames grouped into visits: one person's stay, with one outcome and one main reason.

A visit follows the largest face. When its track is lost, the next one continues the visit unless
the network's embedding shows somebody else. This is bookkeeping: no state depends on it.
"""

import itertools
import math
from collections import Counter, deque
from dataclasses import dataclass, field

from liveness.client.protocol import LIFETIME, Origin, Outcome, Scores, Visit
from liveness.verdict.likeness import likeness
from liveness.verdict.policy import Decision
from liveness.verdict.reasons import TRANSIENT
from liveness.verdict.sighting import FaceSighting, Sighting

# Seconds.
GONE = 1.5
"""Without a face, after which the visitor has gone."""
_WAIT = 1.0
"""For the embedding of a good frame of a new track."""
_GLIMPSE = 0.2
"""A face that is gone so soon was a poor first sight of the next one, not a visitor of its own."""

_LEAST_LIKENESS = (0.25, 0.3), (0.75, 0.5), (math.inf, 0.7)
"""After up to so many seconds without a face, the least cosine that makes it the same person's.
The less time there was to change places, the more a face may differ."""
_EMBEDDINGS_KEPT = 24
_MIN_SPOOF_FRAMES = 3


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
    track: int = 0
    embeddings: deque[bytes] = field(default_factory=lambda: deque(maxlen=_EMBEDDINGS_KEPT))
    live_at: float | None = None
    reasons: Counter[str] = field(default_factory=Counter)
    lowest: float = math.inf
    highest: float = -math.inf
    total: float = 0.0
    judged: int = 0
    spoofs: int = 0

    def add(self, decision: Decision, face: FaceSighting) -> None:
        self.seen = decision.captured
        self.reasons[decision.reason] += 1
        self.spoofs += decision.faces[0].state == "spoof"
        if decision.state == "live" and self.live_at is None:
            self.live_at = decision.captured
        if not face.gate and math.isfinite(face.score):
            self.lowest, self.highest = min(self.lowest, face.score), max(self.highest, face.score)
            self.total, self.judged = self.total + face.score, self.judged + 1

    def finish(self) -> FinishedVisit:
        scores = (
            Scores(self.lowest, self.total / self.judged, self.highest) if self.judged else None
        )
        to_live = None if self.live_at is None else self.live_at - self.began
        duration = self.seen - self.began
        return FinishedVisit(self.name, self.began, duration, *self._outcome(), scores, to_live)

    def _outcome(self) -> tuple[Outcome, str]:
        if self.live_at is not None:
            return "live", "passed"
        if self.spoofs >= max(_MIN_SPOOF_FRAMES, self.judged / 2):
            return "attack", "low_score"
        if self.reasons["challenge_failed"]:
            return "undecided", "challenge_failed"
        reason = max(self.reasons, key=lambda each: (each not in TRANSIENT, self.reasons[each]))
        return "undecided", reason


class Visits:
    """Numbers the visits at one camera."""

    def __init__(self, prefix: str) -> None:
        self._names = (f"{prefix}{number}" for number in itertools.count(1))
        self._stay: _Stay | None = None
        self._embeddings: dict[int, bytes] = {}
        """The newest of each track in view."""
        self._unplaced: list[tuple[Decision, FaceSighting]] = []
        """Frames since the visit's track was lost, while it is open whose they are."""
        self.finished: list[FinishedVisit] = []

    @property
    def current(self) -> str | None:
        return self._stay.name if self._stay else None

    def note(self, decision: Decision, sighting: Sighting | None, now: float) -> None:
        if self._stay:
            seen = self._unplaced[-1][0].captured if self._unplaced else self._stay.seen
            if now - seen > GONE + LIFETIME * (sighting is None):
                self.end()
        if sighting is None:
            return
        self._embeddings = {
            face.track: face.embedding or self._embeddings.get(face.track, b"")
            for face in sighting.faces
        }
        if not decision.faces:
            return
        stay = self._stay
        self._unplaced.append((decision, sighting.faces[0]))
        if stay is None or stay.track not in self._embeddings:
            self._place_newcomer()
            return
        self._place(stay)
        if fresh := next(face.embedding for face in sighting.faces if face.track == stay.track):
            stay.embeddings.append(fresh)

    def end(self) -> None:
        if self._stay:
            self._place(self._stay)
            self.finished.append(self._stay.finish())
        self._stay = None

    def _place_newcomer(self) -> None:
        """Give the largest face to the visit in progress or to a new one, once that is clear."""
        stay, began = self._stay, self._unplaced[0][0].captured
        decision, face = self._unplaced[-1]
        embedding = self._embeddings[face.track]
        if stay and stay.seen - stay.began < _GLIMPSE:
            stay.embeddings.clear()
        if stay and stay.embeddings:
            least = next(cosine for gap, cosine in _LEAST_LIKENESS if began - stay.seen <= gap)
            other = bool(embedding) and likeness(embedding, stay.embeddings) < least
            # A poor frame of the same person can look like somebody else.
            unclear = not embedding or (other and face.confirmed == -math.inf)
            if unclear and decision.state != "live" and decision.captured - began < _WAIT:
                return
            if other and not unclear:
                self.finished.append(stay.finish())
                stay = None
        stay = self._stay = stay or _Stay(next(self._names), began, began)
        stay.track = face.track
        if embedding:
            stay.embeddings.append(embedding)
        self._place(stay)

    def _place(self, stay: _Stay) -> None:
        for frame in self._unplaced:
            stay.add(*frame)
        self._unplaced.clear()

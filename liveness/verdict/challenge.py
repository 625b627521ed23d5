"""The challenge: turning the head in a random order of directions, on one unbroken track.

A pass never makes a face live by itself. At a door that always challenges, it is needed beside
everything else. Otherwise it lets a score between the bounds count as one above them, and a second
`Policy` then applies every other rule.
"""

import math
import random
import statistics
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Literal

from msgspec import structs

from liveness.client.protocol import LIFETIME, State
from liveness.verdict.policy import Decision, Policy, judge_alone
from liveness.verdict.sighting import FaceSighting, Sighting

ChallengeMode = Literal["off", "uncertain", "always"]
Direction = Literal["left", "right", "ahead"]
"""The visitor's own. Their left is the picture's right, unless the camera mirrors it."""

# In eye distances, as `FaceSighting.turn`, from where the nose was before the challenge.
TURNED, AHEAD = 0.10, 0.05
_MAX_REST = 0.08
"""How far from the middle the nose of a face that looks ahead may be."""

# Seconds.
STEP_LIMIT = 4.0
_HOLD = 0.5, 1.0
_UNCERTAIN_FOR = 2.0
_PAUSE = 2.5
_FAILURE_COUNTS = 300.0

STEPS, _MAX_STEPS = 3, 6
_MAX_FAILURES = 3
"""After so many, an uncertain face is given no further challenge until they have lapsed."""
_DIRECTIONS: tuple[Direction, ...] = ("left", "right", "ahead")
_POSE_HOLDS = (None, "blurred", "turned_away")
"""The gates under which the landmarks can still be trusted."""


def rest(turns: Iterable[float]) -> float:
    """Return the turn at which a face looks ahead, from its recent turns."""
    return min(max(statistics.median(turns), -_MAX_REST), _MAX_REST)


def facing(turn: float) -> Direction | None:
    """Return where a face looks, or None if it is between two directions."""
    if abs(turn) >= TURNED:
        return "left" if turn > 0 else "right"
    return "ahead" if abs(turn) <= AHEAD else None


class Attempt:
    """One challenge. Each direction is drawn only when the one before it has been held."""

    def __init__(self, steps: int, rest: float, chance: random.Random, now: float) -> None:
        self._steps_left, self._rest, self._chance = steps, rest, chance
        self.asked: Direction = "ahead"
        self._held_until = math.inf
        """Until when the direction has to be held, once it has been reached."""
        self._ask(now)

    def follow(self, face: FaceSighting, now: float, may_ask: bool) -> bool | None:
        """Return whether the face has passed, or None while that is open."""
        direction = facing(face.turn - self._rest) if face.gate in _POSE_HOLDS else None
        on_the_way = (self._before, "ahead") if self._held_until == math.inf else ()
        if direction not in (None, self.asked, *on_the_way) or now > self._deadline:
            return False
        if direction != self.asked:
            return None
        if self._held_until == math.inf:
            self._held_until = now + self._chance.uniform(*_HOLD)
        if now >= self._held_until and face.depth_seen > self._asked_at and may_ask:
            if not self._steps_left:
                return True
            self._ask(now)
        return None

    def _ask(self, now: float) -> None:
        self._before = self.asked
        self.asked = self._chance.choice([way for way in _DIRECTIONS if way != self._before])
        self._asked_at, self._deadline, self._held_until = now, now + STEP_LIMIT, math.inf
        self._steps_left -= 1


@dataclass(slots=True)
class _Candidate:
    """The largest face, for as long as it is one track and never a spoof."""

    track: int
    seen: float
    doubted_since: float
    turns: deque[float] = field(default_factory=lambda: deque(maxlen=30))
    attempt: Attempt | None = None
    passed: bool = False


class Challenges:
    """The challenges of one camera. Failures outlive tracks, so that retrying does not help."""

    def __init__(self, repeatable: bool) -> None:
        """`repeatable` draws directions from the sensor's noise, not from the system's."""
        self._repeatable = repeatable
        self._lenient = Policy()
        self._candidate: _Candidate | None = None
        self._failures: deque[float] = deque(maxlen=2 * _MAX_STEPS)

    @property
    def asked(self) -> Direction | None:
        attempt = self._candidate and self._candidate.attempt
        return attempt.asked if attempt else None

    def judge(
        self, decision: Decision, sighting: Sighting, mode: ChallengeMode, now: float, may_ask: bool
    ) -> Decision:
        """Amend the policy's decision on a new frame. `may_ask` is whether the hint may change."""
        lenient = self._lenient.step(_given_the_doubt(sighting), now)
        candidate = self._follow(decision, sighting, may_ask)
        if candidate is None:
            # A spoof, no face or a late frame. None of them is live.
            return decision
        captured, live = sighting.captured, decision.state == "live"
        if mode == "off" or (live and mode == "uncertain"):
            candidate.attempt, candidate.doubted_since = None, captured
            return decision
        eligible = live or (
            mode == "uncertain" and lenient.state == "live" and decision.reason != "other_face"
        )
        if candidate.passed:
            return _restated(decision, "live", "passed") if eligible else decision
        paused = bool(self._failures) and captured - self._failures[-1] < _PAUSE
        if eligible and may_ask and not (paused or candidate.attempt):
            candidate.attempt = self._begin(candidate, sighting, mode)
        if decision.reason == "other_face" or not (eligible or candidate.attempt):
            return decision
        if paused:
            return _restated(decision, "undecided", "challenge_failed")
        if live or candidate.attempt:
            return _restated(decision, "undecided", "challenge")
        return decision

    def _follow(self, decision: Decision, sighting: Sighting, may_ask: bool) -> _Candidate | None:
        now, candidate = sighting.captured, self._candidate
        face = sighting.faces[0] if decision.faces and decision.faces[0].state != "spoof" else None
        if candidate and not (
            face and face.track == candidate.track and now - candidate.seen <= LIFETIME
        ):
            if candidate.attempt:  # leaving an unwelcome order must cost as much as failing it
                self._failures.append(now)
            candidate = self._candidate = None
        if face is None:
            return None
        candidate = self._candidate = candidate or _Candidate(face.track, now, now)
        candidate.seen = now
        candidate.turns.append(face.turn)
        if candidate.attempt and (met := candidate.attempt.follow(face, now, may_ask)) is not None:
            candidate.attempt, candidate.passed = None, met
            if not met:
                self._failures.append(now)
        return candidate

    def _begin(
        self, candidate: _Candidate, sighting: Sighting, mode: ChallengeMode
    ) -> Attempt | None:
        now, face = sighting.captured, sighting.faces[0]
        failures = sum(now - failed < _FAILURE_COUNTS for failed in self._failures)
        early = now - candidate.doubted_since < _UNCERTAIN_FOR
        if mode == "uncertain" and (early or failures >= _MAX_FAILURES):
            return None
        middle = rest(candidate.turns)
        if facing(face.turn - middle) != "ahead":
            return None
        noise = repr((face.score, face.points))
        chance = random.Random(noise) if self._repeatable else random.SystemRandom()
        return Attempt(min(STEPS + failures // 2, _MAX_STEPS), middle, chance, now)


def _given_the_doubt(sighting: Sighting) -> Sighting:
    """Raise the largest face's score by the width of the uncertain band, unless it is a spoof."""
    if not sighting.faces:
        return sighting
    face, bounds = sighting.faces[0], (sighting.threshold, sighting.live_bound)
    if judge_alone(face, *bounds)[1] not in ("uncertain", "passed"):
        return sighting
    raised = structs.replace(face, score=face.score - sighting.threshold + sighting.live_bound)
    return structs.replace(sighting, faces=(raised, *sighting.faces[1:]))


def _restated(decision: Decision, state: State, reason: str) -> Decision:
    first = replace(decision.faces[0], state=state, reason=reason)
    return Decision(state, reason, decision.captured, (first, *decision.faces[1:]))

"""What the visitor is told, and the reason that is shown. Both hold still; neither is a state."""

import math
from collections import Counter, deque

from liveness.verdict.policy import Decision
from liveness.verdict.reasons import TRANSIENT

_LOOK, _LIGHT, _STILL = "Look at the camera.", "More light is needed.", "Hold still."
_TURN = "Turn your head a little."

HINTS = {
    "too_small": "Come closer.",
    "too_close": "Step back.",
    "too_dark": _LIGHT,
    "monochrome": _LIGHT,
    "too_bright": "Move out of the bright light.",
    "blurred": _STILL,
    "moving": _STILL,
    "turned_away": _LOOK,
    "uncertain": _LOOK,
    "recent_spoof": _LOOK,
    "motionless": _TURN,
    "other_face": "One at a time, please.",
    "low_score": "Please use another way in.",
    "challenge_failed": "Look at the camera to try again.",
}
"""By reason. The visitor can do nothing about the others."""

CHALLENGE_HINTS = {
    "left": "Slowly turn your head a little to your left.",
    "right": "Slowly turn your head a little to your right.",
    "ahead": "Slowly turn back to the camera.",
}

# Seconds.
HOLD = 1.1
"""Between changes of the hint: a second, with room for messages that arrive unevenly."""
_WINDOW, _PATIENCE = 1.0, 0.5
_QUIET = 2.0
"""After `live`, when the visitor is on their way in."""
_REASON_LASTS = 0.5
_STEADIED = (TRANSIENT | HINTS.keys()) - {"other_face", "stale"}


class Hints:
    """Gives the hint that most frames of the last second have called for."""

    def __init__(self) -> None:
        self.current: str | None = None
        self._changed = self._live = -math.inf
        self._counting_since = math.inf
        self._wanted: deque[tuple[float, str | None]] = deque()
        self._votes: Counter[str | None] = Counter()

    def may_change(self, now: float) -> bool:
        return now - self._changed >= HOLD

    def note(self, decision: Decision, now: float) -> None:
        """Count one verdict. A visitor who is live needs no hint."""
        if decision.state == "live":
            self._live = now
        if now - self._live < _QUIET:
            self.show(None, now)
            return
        hint = HINTS.get(decision.reason) if decision.faces else None
        self._wanted.append((now, hint))
        self._votes[hint] += 1
        self._counting_since = min(self._counting_since, now)
        while self._wanted[0][0] < now - _WINDOW:
            self._votes[self._wanted.popleft()[1]] -= 1
        if now - self._counting_since < _PATIENCE or not self.may_change(now):
            return
        # Several faults that take turns must not lose to the frames that have none.
        faults = Counter({hint: votes for hint, votes in self._votes.items() if hint})
        best = None
        if faults.total() > self._votes[None]:
            best = max(faults, key=lambda hint: faults[hint] * (1 + (hint == self.current)))
        self._change(best, now)

    def show(self, hint: str | None, now: float) -> None:
        """Give this hint as soon as it may change, whatever earlier frames called for."""
        self._wanted.clear()
        self._votes.clear()
        self._counting_since = math.inf
        if self.may_change(now):
            self._change(hint, now)

    def _change(self, hint: str | None, now: float) -> None:
        if hint != self.current:
            self.current, self._changed = hint, now


class SteadyReason:
    """Keeps the reason for `undecided` for as long as it recurs, though others come between."""

    def __init__(self) -> None:
        self._reason, self._recurred = "", -math.inf

    def of(self, decision: Decision) -> str:
        reason = decision.reason
        if decision.state == "live":
            self._recurred = -math.inf
        if decision.state != "undecided" or reason not in _STEADIED:
            return reason
        lapsed = decision.captured - self._recurred > _REASON_LASTS
        says_more = self._reason in TRANSIENT and reason not in TRANSIENT
        if lapsed or says_more or reason == self._reason:
            self._reason, self._recurred = reason, decision.captured
        return self._reason

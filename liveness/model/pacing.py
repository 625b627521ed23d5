"""Sparing the network while a visitor who has passed keeps moving out of their track.

Until it is asked, a new or changed face is `confirming`, so a pause here can only delay a `live`.
"""

import math

# Seconds.
_PASSED_FOR, _GONE = 3.0, 0.3
_STEADY_FOR = 0.25
_PAUSE = 0.9
"""Under the second for which a visit waits to learn whose a new track is."""


class Pacing:
    def __init__(self) -> None:
        self._passed = self._seen = self._asked = -math.inf

    def note_faces(self, now: float, passing_since: float) -> None:
        """Note a frame with faces, and since when the largest has been such as can turn live."""
        if now - self._seen > _GONE:
            self._passed = -math.inf  # this may be the next visitor
        self._seen = now
        if now - passing_since > _STEADY_FOR:
            self._passed = now

    def note_question(self, now: float) -> None:
        self._asked = now

    def allows(self, now: float, changed: float) -> bool:
        """Whether to ask about an unconfirmed face that appeared or changed at `changed`."""
        if now - self._passed > _PASSED_FOR or now - self._seen > _GONE:
            return True
        return now - changed >= _STEADY_FOR and now - self._asked >= _PAUSE

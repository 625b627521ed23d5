"""Placing a frame's capture on this host's clock, never later than it really was.

A verdict expires a fixed time after its capture, so an estimate that errs early can only shorten
it. A message's arrival proves nothing, since it may have sat in a queue for minutes.
"""

import math
import os
import time
from typing import NamedTuple

from liveness.client.protocol import LIFETIME, Delivery, Verdict

DRIFT = 0.001
"""Two clocks differ in rate by less than this, even while NTP slews both."""
MAX_ROUND_TRIP = 0.25
MAX_PING_AGE = 30.0
_CLOCK = getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC) if os.name == "posix" else None


def now() -> float:
    """Return monotonic seconds that, unlike `time.monotonic`, go on while the host sleeps."""
    return time.monotonic() if _CLOCK is None else time.clock_gettime(_CLOCK)


class Span(NamedTuple):
    """The bounds on a moment, on the clock of `now`."""

    earliest: float
    latest: float


class Pings:
    """The pings that this subscriber has sent lately."""

    def __init__(self) -> None:
        self.sent: dict[str, float] = {}
        self.last = -math.inf

    def new(self) -> str:
        """Return a token that the daemon cannot have seen before this moment."""
        token = os.urandom(8).hex()
        self.last = self.sent[token] = now()
        if len(self.sent) > 64:
            del self.sent[next(iter(self.sent))]
        return token


class DaemonClock:
    """Maps one run's monotonic clock onto ours: a ping was sent before the daemon received it."""

    def __init__(self, pings: Pings) -> None:
        self._pings = pings
        self._theirs = -math.inf
        self._ours = Span(0.0, 0.0)

    def place(self, delivery: Delivery, received: float) -> Span | None:
        """Return when the frame was captured, or None without a recent answer to a ping."""
        for token, arrived in delivery.pings.items():
            sent = self._pings.sent.get(token, -math.inf)
            latest = received - (delivery.sent - arrived)
            if latest - sent <= MAX_ROUND_TRIP:
                self._theirs, self._ours = arrived, Span(sent, latest)
        since = delivery.captured - self._theirs
        if abs(since) > MAX_PING_AGE:
            return None
        drift = DRIFT * abs(since)
        limit = received - max(delivery.sent - delivery.captured, 0.0)
        earliest, latest = self._ours.earliest + since - drift, self._ours.latest + since + drift
        return Span(min(earliest, limit), min(latest, limit))


class WallClock:
    """For a publisher that answers no pings. The wall clocks must agree, or nothing is live.

    A step or skew of the wall clock could hide a backlog's age. So a message is also taken to be
    as old as it is late, on the monotonic clock, against the promptest one so far.
    """

    TOLERANCE = 0.02
    PATIENCE = 2.0
    """A backlog drains at once. If messages keep looking late, the publisher's clock stepped."""

    def __init__(self) -> None:
        self._least_lag = math.inf
        self._received = 0.0
        self._agreed = math.inf

    def place(self, verdict: Verdict, received: float) -> Span | None:
        """Return when the frame was captured, or None if that lies in the future."""
        pause, self._received = received - self._received, received
        age, lag = time.time() - verdict.captured_at, received - verdict.captured_at
        self._least_lag = min(self._least_lag + DRIFT * pause, lag)
        looks_fresh = -self.TOLERANCE <= age < LIFETIME
        if not looks_fresh or pause > LIFETIME or lag - self._least_lag <= age + self.TOLERANCE:
            self._agreed = received
        elif received - self._agreed > self.PATIENCE:
            self._least_lag = lag
        if age < -self.TOLERANCE:
            return None
        captured = received - max(age, lag - self._least_lag)
        return Span(captured, captured)

"""When was this frame really taken? A frame that is read now may have waited in a buffer.

Each clock turns a `Read` into a capture time on the monotonic clock, or into None while it cannot
vouch for the frame. None of them does I/O.
"""

import math
import statistics
from collections import deque
from typing import Protocol

from liveness.config.source import Read

SETTLE = 0.4
"""Seconds for which frames must come at their own pace before a stream counts as caught up."""
JITTER = 0.06
DRIFT = 0.0005
"""Seconds a second by which a camera's clock may run slow; crystals are within a fifth of this."""


class Clock(Protocol):
    def captured(self, read: Read) -> float | None: ...


class StampClock:
    """For streams with true timestamps. The quickest frame so far ties their clock to ours."""

    def __init__(self) -> None:
        self._last: Read | None = None
        self._stretch: Read | None = None
        self._offset = math.inf
        self._settled_offset: float | None = None

    def captured(self, read: Read) -> float | None:
        last, self._last = self._last, read
        if last is not None and read.stamp == last.stamp:
            return None
        if last is None or read.stamp < last.stamp:
            self._offset, self._settled_offset, self._stretch = math.inf, None, read
            return None
        allowance = DRIFT * (read.arrived - last.arrived)
        self._offset = min(self._offset + allowance, _lag(read))
        if self._settled_offset is None:
            self._settle(read)
        elif self._offset < self._settled_offset - 2 * JITTER:
            # Stamps that outrun our clock have jumped, or come from a backlog that is draining.
            self._settled_offset, self._stretch = None, read
        return None if self._settled_offset is None else read.stamp + self._offset

    def _settle(self, read: Read) -> None:
        start = self._stretch or read
        if read.arrived - start.arrived >= SETTLE:
            self._stretch = read
            if read.waited and abs(_lag(read) - _lag(start)) < JITTER:
                self._settled_offset = self._offset


class ArrivalClock:
    """For streams whose timestamps are made up by the reader, such as MJPEG over HTTP.

    After a gap, frames that come faster than usual are the backlog of that gap.
    """

    def __init__(self) -> None:
        self._intervals: deque[float] = deque(maxlen=31)
        self._stretch: list[float] = []
        self._settled, self._watched = False, 0.0
        self._last = self._last_wait = -math.inf

    def captured(self, read: Read) -> float | None:
        interval, self._last = read.arrived - self._last, read.arrived
        if read.waited:
            self._last_wait = read.arrived
        usual = statistics.fmean(self._intervals) if self._intervals else None
        if interval > (max(0.25, 2 * usual) if usual else 1.0):
            self._settled, self._stretch = False, []
            return None
        if self._settled:
            self._intervals.append(interval)
        else:
            self._settle(interval, usual)
        # A frame that was already there can have come at any time since the buffer was last empty.
        return self._last_wait if self._settled else None

    def _settle(self, interval: float, usual: float | None) -> None:
        self._stretch.append(interval)
        if sum(self._stretch) >= SETTLE and len(self._stretch) > 1:
            stretch, self._stretch = self._stretch, []
            self._watched += sum(stretch)
            # With no pace known, over 36 fps is a backlog until it has lasted too long to be one.
            least = 0.85 * usual if usual else 1 / 36 if self._watched < 3.0 else 0.0
            if statistics.fmean(stretch) >= least:
                self._settled = True
                self._intervals.extend(stretch)


class DeviceClock:
    """For V4L2, where most drivers stamp each buffer with the monotonic clock itself."""

    def __init__(self) -> None:
        self._other = ArrivalClock()
        self._last = 0.0
        self._monotonic = False

    def captured(self, read: Read) -> float | None:
        last, self._last = self._last, read.stamp
        if read.stamp and read.stamp == last:
            return None
        self._monotonic = self._monotonic or -JITTER < _lag(read) < 5.0
        return min(read.stamp, read.arrived) if self._monotonic else self._other.captured(read)


def _lag(read: Read) -> float:
    return read.arrived - read.stamp

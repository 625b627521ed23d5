"""When was this frame really taken? A frame that is read now may have waited in a buffer.

Each clock turns a `Read` into a capture time on the monotonic clock, or into None while it cannot
vouch for the frame. None of them does I/O.
"""

import math
import statistics
from abc import ABC, abstractmethod
from collections import deque
from dataclasses import dataclass

SETTLE = 0.4
"""Seconds for which frames must come at their own pace before a stream counts as caught up."""
JITTER = 0.06
DRIFT = 0.0005
"""Seconds a second by which a camera's clock may run slow; crystals are within a fifth of this."""
STEP = 0.25
"""A stream that leaves its pace by more than this at once has stalled or jumped."""
PACE_SPANS = 4.0, 3.5, 3.0, 2.5, 2.0, 1.5, 1.0
"""Seconds over which a new pace is measured. The longest that fits one pace is taken."""
MAX_PACE = 5.0
_APART = 1e-5


@dataclass(frozen=True, slots=True)
class Read:
    """One frame's arrival, in seconds: when, its own timestamp, and whether it was waited for."""

    arrived: float
    stamp: float = 0.0
    waited: bool = True
    size: int = 0
    """The bytes that have come since the frame before, where that is known."""


class Clock(ABC):
    _latest = -math.inf

    def captured(self, read: Read) -> float | None:
        """No two frames get the same time, or the second would pass for a repeat of the first."""
        estimate = self._estimate(read)
        if estimate is None:
            return None
        self._latest = max(estimate, self._latest + _APART)
        return self._latest

    @abstractmethod
    def _estimate(self, read: Read) -> float | None: ...


@dataclass(frozen=True, slots=True)
class _Line:
    """When a frame with a given stamp arrives, if nothing holds it up."""

    pace: float
    """Seconds for each second of stamps."""
    offset: float

    def due(self, read: Read) -> float:
        return self.offset + self.pace * read.stamp

    def lateness(self, read: Read) -> float:
        return read.arrived - self.due(read)


class StampClock(Clock):
    """For streams with timestamps of their own. The quickest frames tie their clock to ours.

    Stamps need not run at our pace: a doorbell may halve its rate at night and stamp as before.
    """

    def __init__(self) -> None:
        self._reads: deque[Read] = deque(maxlen=1024)
        self._line = _Line(1.0, math.inf)
        self._settled = False
        self._gained = 0.0
        """Seconds by which the stamps have outrun the line since it was last judged."""
        self._on_time = Read(0.0)
        """The last read that kept to the line."""
        self._checked = self._settling_since = -math.inf

    def _estimate(self, read: Read) -> float | None:
        last = self._reads[-1] if self._reads else None
        if last is None or read.stamp < last.stamp:
            self._reads.clear()
            self._line = _under([read], self._line.pace)
            self._unsettle(read)
        elif read.stamp == last.stamp:
            return None
        else:
            self._follow(read, DRIFT * (read.arrived - last.arrived))
        self._reads.append(read)
        if not self._settled and read.arrived - self._settling_since >= SETTLE:
            self._settle(read)
        if read.arrived - self._checked >= JITTER:
            self._checked = read.arrived
            if not self._settled or self._strays():
                self._find_pace()
        if self._line.lateness(read) < JITTER:
            self._on_time = read
        return self._line.due(read) if self._settled else None

    def _follow(self, read: Read, allowance: float) -> None:
        shift = min(self._line.lateness(read), allowance)
        self._line = _Line(self._line.pace, self._line.offset + shift)
        self._gained = max(self._gained - shift, 0.0)
        if self._settled and self._gained > 2 * JITTER:
            self._unsettle(read)  # the stamps have jumped or quickened, or a backlog is draining

    def _unsettle(self, read: Read) -> None:
        self._settled, self._settling_since, self._gained = False, read.arrived, 0.0

    def _settle(self, read: Read) -> None:
        latest = self._last(SETTLE / 2)
        on_time = min(map(self._line.lateness, latest), default=math.inf) < JITTER
        if on_time and self._gained < JITTER and any(each.waited for each in latest):
            self._adopt(self._line)
        else:
            self._unsettle(read)

    def _strays(self) -> bool:
        lateness = min(map(self._line.lateness, self._last(SETTLE)), default=0.0)
        return max(lateness, self._gained) > JITTER

    def _find_pace(self) -> None:
        """Tell another pace from a backlog, which also grows or shrinks steadily.

        A large frame that came on time shows that the link has room. It has to be a moment old: a
        backlog would have been draining since.
        """
        until = self._reads[-1].arrived - SETTLE / 2
        lately = [read for read in self._last(1.5 * SETTLE)[1:] if read.arrived <= until]
        large = max(lately, key=lambda read: read.size, default=Read(until))
        quickening = self._settled and self._gained > JITTER
        for span in PACE_SPANS:
            reads = self._last(span)
            delay = _delay_on_a_full_link(large.size, reads)
            if not (delay or quickening) or not (line := _steady(reads, large.arrived)):
                continue
            parted = min(reads[0], self._on_time, key=lambda read: read.stamp)
            if self._settled and line.due(parted) - self._line.due(parted) > STEP:
                continue  # it fell behind at once
            link_has_room = max(map(line.lateness, reads)) < delay / 2
            if link_has_room or (quickening and 0.85 < line.pace / self._line.pace < 1):
                self._adopt(line)
                return

    def _adopt(self, line: _Line) -> None:
        self._line, self._settled, self._gained = line, True, 0.0

    def _last(self, seconds: float) -> list[Read]:
        """Return the fewest latest reads that span `seconds`, or none if all of them do not."""
        reads = []
        for read in reversed(self._reads):
            reads.append(read)
            if reads[0].arrived - read.arrived >= seconds:
                return reads[::-1]
        return []


def _under(reads: list[Read], pace: float) -> _Line:
    return _Line(pace, min(read.arrived - pace * read.stamp for read in reads))


def _steady(reads: list[Read], until: float) -> _Line | None:
    """Measure the pace up to the time `until`, and return its line if all the reads keep to it."""
    measured = [read for read in reads if read.arrived <= until]
    if len(measured) < 4 or sum(read.waited for read in reads) < len(reads) / 10:
        return None
    pairs = zip(measured, measured[len(measured) // 2 :], strict=False)
    pace = statistics.median((b.arrived - a.arrived) / (b.stamp - a.stamp) for a, b in pairs)
    line = _under(reads, pace)
    lateness, quarter = [line.lateness(read) for read in reads], len(reads) // 4 + 1
    ends = min(lateness[:quarter]), min(lateness[-quarter:])
    steady = max(lateness) < STEP and max(ends) < JITTER
    return line if steady and 1 / MAX_PACE <= pace <= MAX_PACE else None


def _delay_on_a_full_link(size: int, reads: list[Read]) -> float:
    """How late a large frame, such as a key frame, would be if the link set these reads' pace.

    A camera that sets the pace itself keeps to it. A frame of usual size shows nothing: 0.
    """
    usual = statistics.fmean(read.size for read in reads[1:]) if reads else 0
    if size <= 2 * usual or not usual:
        return 0.0
    return (size / usual - 1) * (reads[-1].arrived - reads[0].arrived) / (len(reads) - 1)


class ArrivalClock(Clock):
    """For streams whose timestamps are made up by the reader, such as MJPEG over HTTP.

    After a gap, frames that come faster than usual are the backlog of that gap.
    """

    def __init__(self) -> None:
        self._intervals: deque[float] = deque(maxlen=31)
        self._stretch: list[float] = []
        self._settled, self._watched = False, 0.0
        self._last = self._last_wait = -math.inf

    def _estimate(self, read: Read) -> float | None:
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


class DeviceClock(Clock):
    """For V4L2, where most drivers stamp each buffer with the monotonic clock itself."""

    def __init__(self) -> None:
        self._other = ArrivalClock()
        self._last = 0.0
        self._monotonic = False

    def _estimate(self, read: Read) -> float | None:
        last, self._last = self._last, read.stamp
        if read.stamp and read.stamp == last:
            return None
        self._monotonic = self._monotonic or -JITTER < read.arrived - read.stamp < 5.0
        return min(read.stamp, read.arrived) if self._monotonic else self._other.captured(read)

"""A camera or stream, drained by a thread so that its buffers never hold a backlog."""

import math
import resource
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from typing import NamedTuple, Protocol

import cv2

from liveness.capture.clocks import Clock, Read
from liveness.capture.feed import CapturedFrame
from liveness.config.source import CameraError
from liveness.images import Image

MAX_AGE = 0.3
"""An older frame is dropped: its verdict would expire before anybody could act on it."""
STALL = 4.0
"""Seconds without a fresh frame before reconnecting. A Wi-Fi hiccup is shorter."""
OPENING = 60.0
"""Seconds for all the steps of connecting together."""
FIRST_FRAME = 20.0
"""Seconds from then on: time for a first key frame, and for a second to measure the pace by."""
STARVED = 0.1
"""A delay of our own that is longer than this means that the process is short of CPU."""
BEHIND_FOR = 1.0
MAX_ABANDONED = 8
"""Readers of dead streams that may still be waiting out their timeout."""

Picture = Callable[[], Image | None]
"""Makes a frame's BGR pixels, so that only a frame that is judged costs that work."""


class Trouble(NamedTuple):
    """What to report if no fresh frame comes in time."""

    reason: str
    text: str


SILENT = Trouble("no_frames", "no frames come")
LATE = Trouble("stale", "frames come late, or their timestamps have stalled")


class HungDriver(CameraError):
    """A thread is stuck inside a driver. Only the end of the process frees the camera."""


class Input(Protocol):
    """An open camera or stream."""

    clock: Clock
    granted: str

    @property
    def oldest_waiting(self) -> float | None:
        """When the oldest frame arrived that is still to be decoded."""

    def reads(self) -> Iterator[Read | None]:
        """Yield each frame's arrival until the video stops. None only says that it is waiting."""

    def keep(self, awaited: bool) -> Picture | Trouble | None:
        """Hold on to the frame just read. Unless it is `awaited`, it may be passed over."""

    def close(self) -> None: ...


class LiveFeed:
    """Opens `connect()` in the background and keeps at most one frame.

    An `exclusive` source cannot be opened again until its reader has let go of it.
    """

    def __init__(self, label: str, connect: Callable[[], Input], exclusive: bool) -> None:
        self._label, self._exclusive = label, exclusive
        self._source: Input | None = None
        self._changed = threading.Condition()
        self._newest: tuple[Picture, float] | None = None
        self._failure: CameraError | None = None
        self._asking = self._closing = False
        self._deadline, self._trouble = time.monotonic() + OPENING, SILENT
        self._behind_until = self._first_deadline = -math.inf
        self._damaged_since = math.inf
        self._thread = threading.Thread(None, self._run, __name__, (connect,), daemon=True)
        self._thread.start()

    @property
    def granted(self) -> str:
        return self._source.granted if self._source else ""

    @property
    def behind(self) -> bool:
        now, waiting = time.monotonic(), self._source and self._source.oldest_waiting
        return now < self._behind_until or now - (waiting or now) > STARVED

    def next_frame(self, timeout: float) -> CapturedFrame | None:
        due = time.monotonic() + timeout
        with self._changed:
            self._asking = True
            self._changed.wait_for(lambda: self._newest or self._failure, timeout)
            newest, self._newest = self._newest, None
            self._asking = newest is None
        if self._failure:
            raise self._failure
        now = time.monotonic()
        if newest is None:
            self._check_deadline(now, overslept=now - due)
            return None
        picture, captured = newest
        if now - captured > MAX_AGE:
            self._behind_until = now + BEHIND_FOR
            return None
        if (image := picture()) is not None:
            self._damaged_since = math.inf
            return CapturedFrame(image, captured)
        self._damaged_since = min(self._damaged_since, now)
        if now - self._damaged_since > STALL:
            raise self._undecodable()
        return None

    def close(self) -> None:
        self._closing = True
        self._thread.join(2.0 if self._exclusive else 0.5)
        readers = sum(thread.name == __name__ for thread in threading.enumerate())
        if (self._thread.is_alive() and self._exclusive) or readers > MAX_ABANDONED:
            raise HungDriver("no_frames", f"{self._label}: the driver hangs")

    def _undecodable(self) -> CameraError:
        return CameraError("unusable", f"{self._label}: the video cannot be decoded")

    def _check_deadline(self, now: float, overslept: float) -> None:
        if overslept > STARVED:
            self._deadline += overslept  # the reader has not had that time either
        if now > self._deadline and not self.behind:
            raise CameraError(self._trouble.reason, f"{self._label}: {self._trouble.text}")

    def _run(self, connect: Callable[[], Input]) -> None:
        failure = CameraError("disconnected", f"{self._label}: the video has stopped")
        try:
            with closing(connect()) as source:
                self._source = source
                self._deadline = self._first_deadline = time.monotonic() + FIRST_FRAME
                for read in source.reads():
                    if self._closing:
                        break
                    if read:
                        self._take(source, read)
        except CameraError as error:
            failure = error
        except OSError as error:
            failure = CameraError("unusable", f"{self._label}: {error.strerror}")
        except (cv2.error, MemoryError):
            failure = self._undecodable()
        with self._changed:
            self._failure = failure
            self._changed.notify()

    def _take(self, source: Input, read: Read) -> None:
        captured, now = source.clock.captured(read), time.monotonic()
        if captured is None or now - captured > MAX_AGE:
            self._trouble = LATE
            self._deadline = max(self._deadline, self._first_deadline)
            if now - read.arrived > STARVED:
                self._deadline = max(self._deadline, now + STALL)
                self._behind_until = now + BEHIND_FOR
            elif captured is not None and not read.waited:  # it lay in a buffer of this machine's
                self._behind_until = min(now + BEHIND_FOR, self._deadline)
        elif isinstance(kept := source.keep(self._asking), Trouble):
            self._trouble = kept
        elif kept:
            self._deadline, self._trouble, self._behind_until = now + STALL, SILENT, -math.inf
            with self._changed:
                self._newest = kept, captured
                self._changed.notify()


def sleeps() -> int:
    """Count the times that this thread has had to wait, as for a frame that was not there yet."""
    return resource.getrusage(getattr(resource, "RUSAGE_THREAD", resource.RUSAGE_SELF)).ru_nvcsw

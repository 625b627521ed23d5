"""A camera or stream, drained by a thread so that its buffers never hold a backlog."""

import resource
import threading
import time
from collections.abc import Callable

import cv2
import numpy as np

from liveness.capture.feed import CapturedFrame
from liveness.capture.inputs import CONNECT_TIMEOUT, READ_TIMEOUT, Input
from liveness.config.source import CameraError, Read, too_large
from liveness.images import Image

MAX_AGE = 0.3
"""An older frame is dropped: its verdict would expire before anybody could act on it."""
STALL = 4.0
"""Seconds without a fresh frame before reconnecting. A Wi-Fi hiccup is shorter."""
MAX_ABANDONED = 4
"""Readers of dead streams that may still be waiting out their timeout."""


class HungDriver(CameraError):
    """A thread is stuck inside a driver. Only the end of the process frees the camera."""


class LiveFeed:
    """Opens `connect()` in the background and keeps at most one frame.

    An `exclusive` source cannot be opened again until its reader has let go of it.
    """

    def __init__(self, label: str, connect: Callable[[], Input], exclusive: bool) -> None:
        self.granted = ""
        self._label, self._exclusive = label, exclusive
        self._changed = threading.Condition()
        self._newest: CapturedFrame | None = None
        self._failure: CameraError | None = None
        self._asking = self._closing = self._jpeg = False
        self._deadline = time.monotonic() + CONNECT_TIMEOUT + READ_TIMEOUT
        self._trouble = ("no_frames", "no frames come")
        self._thread = threading.Thread(None, self._run, __name__, (connect,), daemon=True)
        self._thread.start()

    def next_frame(self, timeout: float) -> CapturedFrame | None:
        with self._changed:
            self._asking = True
            self._changed.wait_for(lambda: self._newest or self._failure, timeout)
            frame, self._newest = self._newest, None
            self._asking = frame is None
        if self._failure:
            raise self._failure
        if frame is None and time.monotonic() > self._deadline:
            reason, text = self._trouble
            raise CameraError(reason, f"{self._label}: {text}")
        if frame is None or time.monotonic() - frame.captured > MAX_AGE:
            return None
        return self._decode(frame) if self._jpeg else frame

    def close(self) -> None:
        self._closing = True
        self._thread.join(2.0 if self._exclusive else 0.5)
        readers = sum(thread.name == __name__ for thread in threading.enumerate())
        if self._thread.is_alive() and (self._exclusive or readers > MAX_ABANDONED):
            raise HungDriver("no_frames", f"{self._label}: the driver hangs")

    def _decode(self, frame: CapturedFrame) -> CapturedFrame | None:
        try:
            image = cv2.imdecode(frame.image, cv2.IMREAD_COLOR | cv2.IMREAD_IGNORE_ORIENTATION)
        except cv2.error as error:
            raise too_large(self._label) from error
        return None if image is None else CapturedFrame(image, frame.captured)

    def _run(self, connect: Callable[[], Input]) -> None:
        failure = CameraError("disconnected", f"{self._label}: the video has stopped")
        try:
            source = connect()
            try:
                self.granted, self._jpeg = source.granted, source.jpeg
                self._drain(source)
            finally:
                source.video.release()
        except CameraError as error:
            failure = error
        except (cv2.error, MemoryError):
            failure = CameraError("unusable", f"{self._label}: the video cannot be decoded")
        with self._changed:
            self._failure = failure
            self._changed.notify()

    def _drain(self, source: Input) -> None:
        previous: CapturedFrame | None = None
        while not self._closing and (read := _grab(source.video)):
            captured = source.clock.captured(read)
            if captured is None or read.arrived - captured > MAX_AGE:
                self._trouble = ("stale", "frames come late, or their timestamps have stalled")
                continue
            # Converting colours is wasted on a frame that the next will replace unseen.
            if previous and not self._asking and captured - previous.captured < 0.1:
                continue
            converted, image = source.video.retrieve()
            if not converted:
                continue
            if source.raw and previous and _repeats(image, previous.image):
                self._trouble = ("frozen", "the camera repeats one frame")
                continue
            previous = CapturedFrame(image, captured)
            self._deadline, self._trouble = read.arrived + STALL, ("no_frames", "no frames come")
            with self._changed:
                self._newest = previous
                self._changed.notify()


def _grab(video: cv2.VideoCapture) -> Read | None:
    began, sleeps = time.monotonic(), _sleeps()
    grabbed = video.grab()
    now = time.monotonic()
    # After a timeout OpenCV reports success with an old frame, and the connection stays dead.
    if not grabbed or now - began >= READ_TIMEOUT:
        return None
    return Read(now, video.get(cv2.CAP_PROP_POS_MSEC) / 1000, waited=_sleeps() > sleeps)


def _sleeps() -> int:
    return resource.getrusage(getattr(resource, "RUSAGE_THREAD", resource.RUSAGE_SELF)).ru_nvcsw


def _repeats(image: Image, previous: Image) -> bool:
    """A flat frame does not count: in the dark, a working sensor can clip to black."""
    return (
        np.array_equal(image[::16, ::16], previous[::16, ::16])
        and np.array_equal(image, previous)
        and bool((image != image[0, 0]).any())
    )

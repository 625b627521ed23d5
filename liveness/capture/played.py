"""A recording or the simulated scene, played as if it were a camera."""

import time
from collections.abc import Callable, Generator
from functools import partial
from pathlib import Path

from liveness.capture.feed import CapturedFrame
from liveness.capture.recording import DEFAULT_FPS, read_frames
from liveness.config.source import SIMULATED, Capture
from liveness.images import Image

Pending = tuple[float, Callable[[], Image | None]]
"""A frame's time on the recording's clock, and the means to draw it if it is not dropped."""
Playback = Generator[Pending, None, None]

MAX_SKIPPING = 0.1
"""Seconds spent on dropping frames before the recording is let slip behind real time."""


class PlayedFeed:
    """Gives each frame at its time, and drops those that a slow reader has missed."""

    def __init__(self, capture: Capture) -> None:
        self.granted = "simulated scene" if capture.kind == "simulated" else "recording"
        self.behind = False
        self._realtime = capture.realtime
        play = _scene(capture) if capture.kind == "simulated" else partial(_recording, capture)
        self._playback = _looped(play, 1 / (capture.fps or DEFAULT_FPS)) if capture.loop else play()
        self._next: Pending | None = next(self._playback, None)  # a bad file fails here
        self._zero: float | None = None

    def next_frame(self, timeout: float) -> CapturedFrame | None:
        if self._next is None:
            self._next = next(self._playback, None)
        if self._next is None:
            raise EOFError
        now = time.monotonic()
        if self._zero is None or not self._realtime:
            self._zero = now - self._next[0]
        wait = self._zero + self._next[0] - now
        if wait > 0:
            time.sleep(min(wait, timeout))
        if wait > timeout:
            return None
        (at, draw), self._next = self._next, None
        give_up = time.monotonic() + MAX_SKIPPING
        while (now := time.monotonic()) - self._zero - at > 1 / DEFAULT_FPS:
            self._next = next(self._playback, None)
            if self._next is None or self._zero + self._next[0] > now:
                break
            (at, draw), self._next = self._next, None
            if now > give_up:
                self._zero = now - at
                break
        image = draw()
        return None if image is None else CapturedFrame(image, self._zero + at)

    def close(self) -> None:
        self._playback.close()


def _recording(capture: Capture) -> Playback:
    for frame in read_frames(Path(str(capture.source)), capture.fps):
        yield frame.time, partial(lambda image: image, frame.image)


def _scene(capture: Capture) -> Callable[[], Playback]:
    from liveness.simulation import scene  # loads its pictures, which real cameras do not need

    script, fps = str(capture.source).removeprefix(SIMULATED), capture.fps or DEFAULT_FPS
    stage = scene.Scene(scene.parse_acts(script), capture.size or (640, 480))

    def play() -> Playback:
        for number in range(max(1, int(stage.seconds * fps))):
            yield number / fps, partial(stage.frame_at, number / fps)

    return play


def _looped(play: Callable[[], Playback], interval: float) -> Playback:
    start = at = 0.0
    while True:
        for at, draw in play():
            yield start + at, draw
        start += at + interval

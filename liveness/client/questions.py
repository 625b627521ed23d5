"""The questions that a client waits on, written once for the blocking and the asyncio form.

Each looks at the feed and returns its answer, or None while there is none.
"""

import time
from collections import deque
from collections.abc import Callable
from typing import TypeVar

from liveness.client.camera_state import SILENCE
from liveness.client.clock import now
from liveness.client.feed import Feed
from liveness.client.protocol import Box
from liveness.client.reading import Frame, JudgedFace, Reading

Answer = TypeVar("Answer")
Question = Callable[[Feed], Answer | None]


def next_live() -> Question[Reading]:
    """Ask for a live verdict on a frame captured from now on."""
    began = now()

    def ask(feed: Feed) -> Reading | None:
        reading = feed.latest()
        return reading if reading and reading.captured >= began else None

    return ask


def next_face() -> Question[JudgedFace]:
    """Ask for a judged face captured from now on."""
    began = now()
    return lambda feed: door.face(began) if (door := feed.door()) else None


def same_track(face: JudgedFace) -> Question[bool]:
    """Ask whether the next frame shows the track of `face`, live.

    The latest verdict would not do: dlib holds the GIL, so it may date from before recognition.
    """
    began = now()

    def ask(feed: Feed) -> bool | None:
        reading = feed.latest()
        if reading.captured < began:
            return None
        return reading.live and reading.identity == face.reading.identity

    return ask


def next_frame() -> Question[Frame]:
    """Ask for a whole frame captured from now on."""
    began = now()
    return lambda feed: door.frame(began) if (door := feed.door()) else None


def next_change() -> Question[Reading]:
    """Ask, again and again, for a reading that differs from the previous answer."""
    told: object = None

    def ask(feed: Feed) -> Reading | None:
        nonlocal told
        reading = feed.latest()
        before, told = told, (reading.status, reading.identity)
        return reading if told != before else None

    return ask


def next_person() -> Question[Reading]:
    """Ask, again and again, for a live track that has not been an answer yet."""
    live = next_live()
    told: deque[object] = deque(maxlen=64)

    def ask(feed: Feed) -> Reading | None:
        reading = live(feed)
        if reading is None or reading.identity in told:
            return None
        told.append(reading.identity)
        return reading

    return ask


def live_throughout(box: Box | None, start: float, end: float) -> Question[bool]:
    """Ask whether one face was live and alone between two readings of `time.monotonic`."""
    if not start <= end <= time.monotonic() + 60:
        raise ValueError("start and end must come from time.monotonic(), and be in that order")
    offset = now() - time.monotonic()

    def ask(feed: Feed) -> bool | None:
        door = feed.door()
        return door.history.was_live(box, start + offset, end + offset) if door else False

    return ask


def decide(feed: Feed, timeout: float) -> Reading:
    """Run `feed` until a new frame is live, or `timeout` has passed and one has been judged."""
    began, live = now(), next_live()
    while True:
        feed.wait()
        feed.read()
        if reading := live(feed):
            return reading
        reading, waited = feed.latest(), now() - began
        if waited >= timeout and (reading.captured >= began or waited >= SILENCE):
            return reading.refused("timeout")

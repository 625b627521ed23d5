"""The questions that a client waits on, written once for the blocking and the asyncio form.

Each reads the feed and returns its answer, or None while there is none.
"""

import time
from collections import deque
from collections.abc import Callable
from typing import TypeVar

from liveness.client.camera_state import SILENCE, CameraState
from liveness.client.clock import now
from liveness.client.feed import Feed
from liveness.client.protocol import Box, Visit
from liveness.client.reading import Frame, JudgedFace, Reading
from liveness.errors import LivenessError

Answer = TypeVar("Answer")
Question = Callable[[Feed], Answer | None]


def next_live() -> Question[Reading]:
    """Ask for a live verdict on a frame captured from now on."""
    began = now()

    def ask(feed: Feed) -> Reading | None:
        reading = feed.latest()
        return reading if reading and reading.captured >= began else None

    return ask


def next_face(endless: bool) -> Question[JudgedFace]:
    """Ask for a judged face captured from now on."""
    began = now()
    return lambda feed: door.face(began) if (door := _offering(feed, "faces", endless)) else None


def _offering(feed: Feed, kind: str, endless: bool) -> CameraState | None:
    """Return the camera's state, but refuse an `endless` wait for pictures that will never come."""
    door = feed.door()
    off = door and door.offered is not None and kind not in door.offered and door.latest().verdict
    if endless and off:
        raise LivenessError(
            f"the daemon sends no {kind}: set `{kind} = true` under [pictures] in its config (for"
            " another host also `pictures = true` under [remote]), and restart it"
        )
    return door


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


def next_frame(endless: bool) -> Question[Frame]:
    """Ask for a whole frame captured from now on."""
    began = now()
    return lambda feed: door.frame(began) if (door := _offering(feed, "frames", endless)) else None


def next_change() -> Question[Reading]:
    """Ask, again and again, for a reading with another state, reason or track."""
    return _next_other(lambda reading: (reading.status, reading.identity))


def next_hint() -> Question[Reading]:
    """Ask, again and again, for a reading with another hint."""
    return _next_other(lambda reading: reading.hint)


def _next_other(gist: Callable[[Reading], object]) -> Question[Reading]:
    told = object()

    def ask(feed: Feed) -> Reading | None:
        nonlocal told
        reading = feed.latest()
        before, told = told, gist(reading)
        return reading if told != before else None

    return ask


def next_person() -> Question[Reading]:
    """Ask, again and again, for a live face of a visit that has not been an answer yet."""
    live = next_live()
    told: deque[object] = deque(maxlen=64)

    def ask(feed: Feed) -> Reading | None:
        reading = live(feed)
        if reading is None or reading.person in told:
            return None
        told.append(reading.person)
        return reading

    return ask


def next_visit(taken: int, allow_recording: bool) -> Question[Visit]:
    """Ask, again and again, for the next visit to end after the feed's first `taken`."""

    def ask(feed: Feed) -> Visit | None:
        nonlocal taken
        verdict = feed.latest().verdict
        if verdict and verdict.protocol == "1.0":
            raise LivenessError("the daemon speaks protocol 1.0, which has no visits; upgrade it")
        waiting = feed.visits_since(taken)
        for place, visit in enumerate(waiting):
            taken = feed.visit_count - len(waiting) + place + 1
            if allow_recording or visit.origin == "camera":
                return visit
        return None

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

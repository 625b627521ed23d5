"""Reads a daemon's messages into the state of each camera, and keeps the connection fresh."""

import math
from collections import deque
from collections.abc import Sequence
from contextlib import suppress

from liveness.client import protocol
from liveness.client.camera_state import CameraState
from liveness.client.clock import Pings, now
from liveness.client.connection import Connection, Daemon
from liveness.client.protocol import LIFETIME, MalformedError, Visit
from liveness.client.reading import Reading
from liveness.errors import LivenessError

TICK = 0.05
"""The longest wait for a message, so that an expiry is noticed this soon."""
PING_INTERVAL = 1.0
RECONNECT_AFTER = 2.0
"""Seconds of listening in vain. A pause of this process says nothing about the connection."""
VISITS_KEPT = 1000
"""An app that falls further behind loses the oldest."""


class Feed:
    """Follows one camera, or all of them. Call `wait` and `read` in a loop, from one thread."""

    def __init__(
        self,
        daemon: Daemon,
        camera: str | None = None,
        allow_recording: bool = False,
        pictures: Sequence[bytes] = (),
        visits: bool = False,
    ) -> None:
        try:
            if camera is not None:
                protocol.check_camera_name(camera)
        except ValueError as error:
            raise LivenessError(f"{camera!r}: {error}") from None
        self.doors: dict[str, CameraState] = {}
        self.heard = False
        """Whether anything at all has come for this camera, readable or not."""
        self._camera, self._allow_recording = camera, allow_recording
        name = (camera or "").encode()
        self._topic = protocol.VERDICT + name
        topics = [self._topic, protocol.VISIT + name] if visits else [self._topic]
        self._connection = Connection(daemon, topics, [kind + name for kind in pictures])
        self._visits: deque[Visit] = deque(maxlen=VISITS_KEPT)
        self.visit_count = self._visits_taken = 0
        self._pings = Pings()
        self._cameras: set[str] = set()
        self._all_known_at = math.inf
        self._awake, self._silence = now(), 0.0
        self._caught_up_at = -math.inf
        self._connection.ping(self._pings.new())

    def __enter__(self) -> "Feed":
        return self

    def __exit__(self, *_: object) -> None:
        self._connection.close()

    @property
    def endpoint(self) -> str:
        return self._connection.endpoint

    def wait(self) -> None:
        """Sleep until a message comes, or for one tick."""
        self._connection.wait(TICK)

    def read(self) -> list[Reading]:
        """Take in the messages that are waiting, and return the verdicts among them."""
        readings = [self._take(frames) for frames in self._connection.verdicts()]
        for frames in self._connection.pictures():
            with suppress(MalformedError, KeyError):
                picture = protocol.decode_picture(frames)
                self.doors[picture.camera].add_picture(picture)
        self._note_time()
        if self._silence > RECONNECT_AFTER:
            self._connection.connect()
            self._connection.ping(self._pings.new())
            self._silence = 0.0
        return [reading for reading in readings if reading is not None]

    def take_visits(self) -> list[Visit]:
        """Return the finished visits that `read` has taken in since the last call."""
        taken, self._visits_taken = self._visits_taken, self.visit_count
        return self.visits_since(taken)

    def visits_since(self, count: int) -> list[Visit]:
        """Return the finished visits that have come since `visit_count` was `count`."""
        return list(self._visits)[count - self.visit_count :] if count < self.visit_count else []

    def door(self) -> CameraState | None:
        """Return the state of the named camera, or of the only one. None means not known yet."""
        if self._camera is not None:
            return self.doors.get(self._camera)
        if len(self._cameras) > 1:
            names = ", ".join(map(repr, sorted(self._cameras)))
            raise LivenessError(f"the daemon has several cameras; name one of {names}")
        return self.doors[next(iter(self._cameras))] if now() >= self._all_known_at else None

    def latest(self) -> Reading:
        """Return what holds at `door` now."""
        if door := self.door():
            return door.latest()
        if self._cameras:
            return Reading(None, "connecting")
        return Reading(None, "malformed" if self.heard else "no_daemon")

    def _note_time(self) -> float:
        previous, self._awake = self._awake, now()
        self._silence += min(self._awake - previous, LIFETIME)
        if self._awake - previous > LIFETIME:
            self._caught_up_at = self._awake + LIFETIME
        return self._awake

    def _take(self, frames: list[bytes]) -> Reading | None:
        received, self._silence = self._note_time(), 0.0
        if frames[0].startswith(protocol.VISIT):
            self._take_visit(frames)
            return None
        if self._camera is not None and frames[0] != self._topic and len(frames) == 2:
            return None  # ZeroMQ matches prefixes, so "front" also brings "front2"
        self.heard = True
        try:
            verdict, delivery = protocol.decode(frames)
        except MalformedError:
            for door in self._doors_of(frames[0]):
                door.add_malformed(received)
            return Reading(None, "malformed")
        self._note_cameras(verdict.camera, delivery, received)
        reading = self.doors[verdict.camera].add(
            verdict, delivery, received, catching_up=received < self._caught_up_at
        )
        interval = PING_INTERVAL if reading.deadline > -math.inf else TICK
        if delivery and received - self._pings.last >= interval:
            self._connection.ping(self._pings.new())
        return reading

    def _take_visit(self, frames: list[bytes]) -> None:
        with suppress(MalformedError):  # a visit withdraws no verdict, so losing one is safe
            visit = protocol.decode_visit(frames)
            if self._camera in (None, visit.camera):
                self._visits.append(visit)
                self.visit_count += 1

    def _doors_of(self, topic: bytes) -> list[CameraState]:
        """Return the cameras that an unreadable message may have been about."""
        door = self.doors.get(topic.removeprefix(protocol.VERDICT).decode(errors="replace"))
        return [door] if door else list(self.doors.values())

    def _note_cameras(self, camera: str, delivery: protocol.Delivery | None, at: float) -> None:
        if camera not in self.doors:
            self.doors[camera] = CameraState(self._pings, self._allow_recording)
        if delivery:
            self._cameras, self._all_known_at = {camera, *delivery.cameras}, -math.inf
        else:
            # Any other camera has to send a heartbeat within this time.
            self._all_known_at = min(self._all_known_at, at + LIFETIME)
            self._cameras.add(camera)

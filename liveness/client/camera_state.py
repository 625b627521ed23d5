"""What a subscriber knows of one camera. Messages and their times of arrival in, readings out."""

import math
from collections import deque
from collections.abc import Sequence

from liveness.client.clock import DaemonClock, Pings, Span, WallClock, now
from liveness.client.history import History
from liveness.client.protocol import LIFETIME, Delivery, Picture, Verdict
from liveness.client.reading import Frame, JudgedFace, Reading

SILENCE = 1.0
"""Four missed heartbeats: the daemon is gone."""


class CameraState:
    """One camera's latest verdict, its recent past and its newest pictures."""

    def __init__(self, pings: Pings, allow_recording: bool) -> None:
        self.history = History()
        self._pings = pings
        self.offered: Sequence[str] | None = None
        """The kinds of picture that the daemon offers, if it says."""
        self._allow_recording = allow_recording
        self._recent = deque([Reading(None, "no_daemon")], maxlen=32)
        self._faces: deque[Picture] = deque(maxlen=4)
        self._frames: deque[Picture] = deque(maxlen=4)
        self._heard = -math.inf
        self._begin_run(None)

    def _begin_run(self, run: str | None) -> None:
        self._run = run
        self._daemon_clock, self._wall_clock = DaemonClock(self._pings), WallClock()
        self._seq = self._count = -math.inf

    def add(
        self, verdict: Verdict, delivery: Delivery | None, received: float, catching_up: bool
    ) -> Reading:
        """Take in a verdict. `catching_up` says that this process has just been stalled."""
        if verdict.run != self._run:
            self._begin_run(verdict.run)
        self.offered = delivery.pictures if delivery else None
        if delivery:
            captured = self._daemon_clock.place(delivery, received)
            complete, self._count = delivery.count == self._count + 1, delivery.count
        else:
            captured = self._wall_clock.place(verdict, received)
            captured = None if catching_up else captured
            # Messages are dropped only from a full queue, whose other messages come late.
            complete = captured is not None and received < captured.earliest + LIFETIME
        reading = self._judge(verdict, captured)
        if captured is None or not complete:
            self.history.interrupt(received)
        if captured:
            alone = verdict.state == "live" and len(verdict.faces) == 1 and not reading.refusal
            self.history.add(captured, reading.identity, reading.box if alone else None)
        self._seq = max(self._seq, verdict.seq)
        self._recent.append(reading)
        self._heard = received
        return reading

    def _judge(self, verdict: Verdict, captured: Span | None) -> Reading:
        refusal = None
        if verdict.origin != "camera" and not self._allow_recording:
            refusal = "not_a_camera"
        elif verdict.seq < self._seq:
            refusal = "out_of_order"
        if captured is None:
            return Reading(verdict, refusal or "untimed")
        lifetime = min(verdict.expires_at - verdict.captured_at, LIFETIME)
        return Reading(verdict, refusal, captured.earliest, captured.earliest + lifetime)

    def add_malformed(self, received: float) -> None:
        """An unreadable message may have withdrawn the last `live`."""
        self._recent.append(Reading(None, "malformed"))
        self.history.interrupt(received)
        self._heard = received

    def add_picture(self, picture: Picture) -> None:
        (self._faces if picture.box else self._frames).append(picture)

    def latest(self) -> Reading:
        return self._recent[-1] if now() - self._heard < SILENCE else Reading(None, "no_daemon")

    def face(self, after: float) -> JudgedFace | None:
        """Return the newest face captured since `after` that was judged live, and still is."""
        latest = self.latest()
        for picture, reading in self._paired(self._faces, after) if latest else ():
            if reading and reading.identity == latest.identity and picture.track == reading.track:
                return JudgedFace.of(picture, reading)
        return None

    def frame(self, after: float) -> Frame | None:
        """Return the newest whole frame captured since `after`."""
        for picture, reading in self._paired(self._frames, after):
            return Frame(reading, picture.data, (picture.width, picture.height))
        return None

    def _paired(self, pictures: deque[Picture], after: float) -> list[tuple[Picture, Reading]]:
        """Pictures come on another socket, so either may arrive before its partner."""
        readings = {
            (reading.verdict.run, reading.verdict.seq): reading
            for reading in self._recent
            if reading.verdict and reading.captured >= after
        }
        return [
            (p, readings[p.run, p.seq]) for p in reversed(pictures) if (p.run, p.seq) in readings
        ]

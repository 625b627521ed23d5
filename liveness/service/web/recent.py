"""What the HTTP servers know of the cameras: the latest verdicts, frames and visits.

The supervisor's loop writes and the servers' threads read. They share no lock, so a client can
never hold up a verdict: each write replaces one reference or appends to a bounded deque.
"""

import math
import time
from collections import deque
from typing import NamedTuple

from liveness.client.clock import now
from liveness.client.protocol import LIFETIME, FaceVerdict, Verdict, Visit
from liveness.client.reading import Reading
from liveness.service.worker.pictures import Pictures
from liveness.verdict.sighting import Sighting

MAX_VISITS = 100
_MAX_FRAMES = 1200
"""The view's chart spans 20 s; this covers it at 60 frames a second."""
_PICTURE_SECONDS = 1.0
"""How long a request for a picture stands, and how long a picture is kept."""


class FrameRecord(NamedTuple):
    published: float
    latency: float
    face: FaceVerdict | None


class Preview(NamedTuple):
    """A picture, with the verdict on that very frame."""

    made: float
    verdict: Verdict
    sighting: Sighting
    pictures: Pictures


class RecentCamera:
    """One camera. Times are on the client's monotonic clock, as those of a Reading are."""

    def __init__(self) -> None:
        self.reading = Reading(None, "starting")
        self.published = self.watched = -math.inf
        """When the last verdict went out, and when a page last asked for a picture."""
        self.frames: deque[FrameRecord] = deque(maxlen=_MAX_FRAMES)
        self.visits: deque[Visit] = deque(maxlen=MAX_VISITS)
        self._judged: tuple[Verdict, Sighting] | None = None
        self._preview: Preview | None = None

    def note(self, verdict: Verdict, sighting: Sighting | None) -> None:
        """Keep a verdict that has just been published. A heartbeat has no sighting."""
        moment, previous = now(), self.reading
        if verdict.reason == "stopped" and previous.reason == "ended":
            return  # the end of the recording is why the daemon stops
        latency = max(time.time() - verdict.captured_at, 0)
        captured = moment - latency
        if previous.verdict and previous.verdict.captured_at == verdict.captured_at:
            captured = previous.captured  # a step of the wall clock must not renew it
        self.reading, self.published = Reading(verdict, None, captured, captured + LIFETIME), moment
        if verdict.state == "camera_down":
            self.frames.clear()
            self._judged = self._preview = None
        elif sighting:
            self.frames.append(FrameRecord(moment, latency, next(iter(verdict.faces), None)))
            self._judged = verdict, sighting
        if self._preview:
            self._preview = self.preview

    @property
    def preview(self) -> Preview | None:
        preview = self._preview
        return preview if preview and now() - preview.made < _PICTURE_SECONDS else None

    def wants_preview(self) -> bool:
        """One picture is made for each request, so a slow or hidden page costs nothing."""
        answered = self._preview is not None and self._preview.made > self.watched
        return not answered and now() - self.watched < _PICTURE_SECONDS

    def illustrate(self, captured: float, pictures: Pictures) -> None:
        if self._judged and self._judged[1].captured == captured:
            self._preview = Preview(now(), *self._judged, pictures)


class Recent:
    """Every camera, by name. A reload replaces `cameras` whole."""

    def __init__(self) -> None:
        self.cameras: dict[str, RecentCamera] = {}

    def set_cameras(self, names: list[str]) -> None:
        self.cameras = {name: self.cameras.get(name) or RecentCamera() for name in names}

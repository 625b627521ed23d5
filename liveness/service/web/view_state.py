"""What the live view knows of one camera.

The daemon's loop writes and the browsers' threads read. They share no lock, so a browser can
never hold up a verdict: each write replaces one reference or appends to a bounded deque.
"""

import base64
import math
import statistics
import time
from collections import deque
from typing import TYPE_CHECKING, Any, NamedTuple

from liveness import overlay
from liveness.client.protocol import LIFETIME, FaceVerdict, Verdict
from liveness.verdict.reasons import explain
from liveness.verdict.sighting import Sighting

if TYPE_CHECKING:
    from liveness.service.worker.pictures import Pictures

_HISTORY_FRAMES = 1200
"""The page's chart spans 20 s; this covers it at 60 frames a second."""
_RATE_SECONDS = 2.0
_PICTURE_SECONDS = 1.0
"""How long a request for a picture stands, and how long a picture is kept."""


class _Frame(NamedTuple):
    shown: float
    latency: float
    face: FaceVerdict | None


class _Still(NamedTuple):
    shown: float
    verdict: Verdict
    pictures: "Pictures"
    sighting: Sighting | None


class ViewState:
    """The latest verdict and picture of a camera, and its recent scores."""

    def __init__(self) -> None:
        self._latest: tuple[Verdict, float] | None = None
        self._judged: tuple[Verdict, Sighting] | None = None
        self._still: _Still | None = None
        self._frames: deque[_Frame] = deque(maxlen=_HISTORY_FRAMES)
        self._asked = -math.inf

    def wants_picture(self) -> bool:
        """One picture is made for each request, so a slow or hidden page costs nothing."""
        still = self._still
        answered = still is not None and still.shown > self._asked
        return not answered and time.monotonic() - self._asked < _PICTURE_SECONDS

    def note(self, verdict: Verdict, sighting: Sighting | None) -> None:
        """Keep a verdict that has just been published."""
        now, latency = time.monotonic(), max(time.time() - verdict.captured_at, 0)
        self._latest = verdict, now + LIFETIME - latency
        down = verdict.state == "camera_down"
        if sighting and not down:
            self._frames.append(_Frame(now, latency, verdict.faces[0] if verdict.faces else None))
            self._judged = verdict, sighting
        if self._still and (down or now - self._still.shown > _PICTURE_SECONDS):
            self._still = None

    def illustrate(self, captured: float, pictures: "Pictures") -> None:
        """Keep a picture, with the verdict on that very frame."""
        if self._judged and self._judged[1].captured == captured:
            verdict, sighting = self._judged
            self._still = _Still(time.monotonic(), verdict, pictures, sighting)

    def report(self, since: float) -> dict[str, Any]:
        """Return what the page draws. `since` is the `now` of the page's previous report."""
        still, frames = self._still, self._frames.copy()
        now = self._asked = time.monotonic()
        recent = _after(frames, now - _RATE_SECONDS)
        return {
            "now": now,
            "verdict": _describe(*self._latest, now) if self._latest else None,
            "picture": _picture(still) if still else None,
            "scores": [_score(frame) for frame in _after(frames, since)],
            "fps": _rate(recent),
            "latency": statistics.median(frame.latency for frame in recent) if recent else None,
        }


def _after(frames: deque[_Frame], moment: float) -> list[_Frame]:
    newer = []
    for frame in reversed(frames):
        if frame.shown <= moment:
            break
        newer.append(frame)
    return newer[::-1]


def _rate(frames: list[_Frame]) -> float | None:
    span = frames[-1].shown - frames[0].shown if frames else 0
    return (len(frames) - 1) / span if span else None


def _describe(verdict: Verdict, expires: float, now: float) -> dict[str, Any]:
    return {
        "state": verdict.state,
        "reason": verdict.reason,
        "explanation": explain(verdict.reason),
        "origin": verdict.origin,
        "calibrated": verdict.calibrated,
        "lasts": expires - now,
    }


def _score(frame: _Frame) -> dict[str, Any]:
    return {"at": frame.shown, "face": frame.face}


def _picture(still: _Still) -> dict[str, Any]:
    return {
        "jpeg": base64.b64encode(still.pictures.preview or b"").decode(),
        "size": still.pictures.size,
        "marks": overlay.marks(still.verdict, still.sighting),
    }

"""What a door app is handed: a verdict that knows when it expires, and its pictures."""

import math
from dataclasses import dataclass, replace
from typing import Any

from liveness.client.clock import now
from liveness.client.protocol import Box, Picture, State, Verdict


@dataclass(frozen=True, slots=True)
class Reading:
    """A verdict as this subscriber must take it. It is true only while it is an unexpired `live`.

    Each use of `live`, `state` or `reason` reads the clock, so a kept Reading lapses by itself.
    """

    verdict: Verdict | None
    """The message as it was sent, if there is one. Never open a door on its `state`."""
    refusal: str | None = None
    """Why the client does not go by the message."""
    captured: float = -math.inf
    deadline: float = -math.inf

    def __bool__(self) -> bool:
        return self.live

    @property
    def live(self) -> bool:
        return self.status[0] == "live"

    @property
    def state(self) -> State:
        return self.status[0]

    @property
    def reason(self) -> str:
        return self.status[1]

    @property
    def status(self) -> tuple[State, str]:
        """The state and the reason, from one reading of the clock."""
        if self.verdict is None:
            return "camera_down", self.refusal or "no_daemon"
        if self.verdict.state == "live" and (self.refusal or now() >= self.deadline):
            return "undecided", self.refusal or "expired"
        return self.verdict.state, self.verdict.reason

    @property
    def remaining(self) -> float:
        """Seconds until the verdict expires, or 0."""
        return max(self.deadline - now(), 0.0)

    @property
    def track(self) -> int | None:
        """The number of the largest face's track."""
        return self.verdict.faces[0].track if self.verdict and self.verdict.faces else None

    @property
    def box(self) -> Box | None:
        """Left, top, width and height of the largest face, in the camera's frame."""
        return self.verdict.faces[0].box if self.verdict and self.verdict.faces else None

    @property
    def identity(self) -> tuple[str, str, int | None] | None:
        """Equal for two readings of one track: its number alone recurs when the daemon restarts."""
        return (self.verdict.camera, self.verdict.run, self.track) if self.verdict else None

    @property
    def visit(self) -> str | None:
        """The id of the visit in progress. A daemon of protocol 1.0 gives none."""
        return self.verdict.visit if self.verdict else None

    @property
    def person(self) -> object:
        """Equal for two readings of one visit or, if the daemon has no visits, of one track."""
        if self.verdict and self.verdict.visit:
            return self.verdict.camera, self.verdict.run, self.verdict.visit
        return self.identity

    @property
    def hint(self) -> str | None:
        """One short sentence to show or say to the visitor."""
        return self.verdict.hint if self.verdict else None

    def to_dict(self) -> dict[str, Any]:
        """Return the message, with every `live` in it withdrawn if it can no longer be trusted.

        With no message, there are only `state`, `reason` and `faces`.
        """
        if self.verdict is None:
            return {"state": self.state, "reason": self.reason, "faces": []}
        message = self.verdict.to_dict()
        if self.refusal or not self.remaining:
            for part in (message, *message["faces"]):
                if part["state"] == "live":
                    part.update(state="undecided", reason=self.refusal or "expired")
        return message

    def refused(self, why: str) -> "Reading":
        """Return a copy that is not live."""
        return replace(self, refusal=self.refusal or why)


@dataclass(frozen=True, slots=True)
class JudgedFace:
    """The very pixels that were judged live. Recognise these, not a frame of your own."""

    reading: Reading
    rgb: memoryview
    """Height x width x 3 bytes, with a margin. `numpy.asarray` takes it without a copy."""
    location: tuple[int, int, int, int]
    """Top, right, bottom and left of the face within `rgb`, as `face_recognition` takes them."""
    track: int
    seq: int

    @classmethod
    def of(cls, picture: Picture, reading: Reading) -> "JudgedFace":
        assert picture.box and picture.track is not None
        left, top, width, height = picture.box
        # A bytearray, because dlib refuses read-only arrays.
        rgb = memoryview(bytearray(picture.data)).cast("B", (picture.height, picture.width, 3))
        location = (top, left + width, top + height, left)
        return cls(reading, rgb, location, picture.track, picture.seq)


@dataclass(frozen=True, slots=True)
class Frame:
    """A whole frame, in whatever state, and the verdict on it."""

    reading: Reading
    jpeg: bytes
    size: tuple[int, int]
    """Width and height."""

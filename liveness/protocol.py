"""The messages, written once for both ends. docs/protocol.md describes them."""

from dataclasses import asdict, dataclass
from typing import Any, Literal

PROTOCOL = "1.0"
LIFETIME = 0.5
"""Seconds for which a verdict holds, counted from the capture of its frame."""

State = Literal["live", "spoof", "undecided", "no_face", "camera_down"]
Origin = Literal["camera", "recording", "simulated"]
Box = tuple[int, int, int, int]
"""Left, top, width and height, in pixels of the frame."""


@dataclass(frozen=True, slots=True)
class FaceVerdict:
    """What the daemon makes of one face."""

    track: int
    box: Box
    state: State
    reason: str
    score: float
    threshold: float
    live_bound: float


@dataclass(frozen=True, slots=True)
class Verdict:
    """What the daemon makes of one frame of one camera. Faces come largest first."""

    camera: str
    run: str
    seq: int
    captured_at: float
    expires_at: float
    state: State
    reason: str
    origin: Origin
    calibrated: bool
    faces: tuple[FaceVerdict, ...]

    def to_dict(self) -> dict[str, Any]:
        """Return the message's JSON object."""
        return {"protocol": PROTOCOL, **asdict(self)}

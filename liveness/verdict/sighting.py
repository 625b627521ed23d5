"""What the pipeline saw in one frame: the policy's only input. It holds no pixels."""

import math

import msgspec

from liveness.client.protocol import Box


class FaceSighting(msgspec.Struct, frozen=True):
    """One face in one frame."""

    track: int
    """Stays the same only while the face is unmistakably the same one."""
    box: Box
    score: float
    """Higher is more live."""
    gate: str | None = None
    """Why the picture is too poor to judge, as a reason code."""
    confirmed: float = -math.inf
    """When the last frame of this track was captured that passed the gates and the network saw."""
    assessed: float = -math.inf
    """The same for any frame, however poor."""
    depth_seen: float = -math.inf
    """When this track's face last changed as no flat picture can."""
    turn: float = 0.0
    """How far the nose is from the middle, in eye distances towards the picture's right."""
    points: tuple[tuple[float, float], ...] = ()
    """The five landmarks, in dlib's order."""
    vector: bytes = b""
    """The projected texture features as float32, which calibration fits on."""
    embedding: bytes = b""
    """The same for the network's embedding, in the frames at which a new one arrives."""
    raw_embedding: bytes = b""
    """That embedding before its projection, which suits any model. Given only for calibration."""
    opinion: float = 0.0
    """The second opinion's log-odds, which `score` already includes."""
    night: bool = False
    """Whether neither the face nor the scene has colour."""
    night_gate: str | None = None
    """At night, what `gate` is once the camera has a night calibration."""


class Sighting(msgspec.Struct, frozen=True):
    """One frame. Times are seconds on a monotonic clock, or on a recording's own."""

    captured: float
    faces: tuple[FaceSighting, ...]
    """Largest first."""
    threshold: float
    live_bound: float
    scanned: float
    """Every part of the picture has been searched for faces at this time or later."""
    crowded: bool = False
    """There are more faces than the limit, so some are not in `faces`."""
    beyond: tuple[FaceSighting, ...] = ()
    """Faces outside the camera's region. They never open the door, but a picture there shuts it."""
    lighting: str | None = None
    """With no face in view, a reason code if the picture is too dark or has no colour."""

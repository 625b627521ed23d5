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
    changed: bool = True
    """Whether the face differs from its earlier frames by more than a repeated picture would."""
    points: tuple[tuple[float, float], ...] = ()
    """The five landmarks, in dlib's order."""
    vector: bytes = b""
    """The projected features as float32, which calibration fits on."""
    opinion: float = 0.0
    """The second opinion's log-odds, which `score` already includes."""
    flatness: float = 0.0
    """Above 0 if what is beside the face has moved with it, as in a picture; at most 1."""
    turn: float = 0.0
    """How far the nose is from the middle, in eye distances towards the picture's right."""
    depth_seen: float = -math.inf
    """When this track's face last changed as no flat picture can."""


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

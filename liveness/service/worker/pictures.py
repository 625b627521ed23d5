"""Cutting out the pictures that someone has asked for, in the worker that holds the frame."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import msgspec

from liveness.client.protocol import Box
from liveness.verdict.sighting import Sighting

if TYPE_CHECKING:
    from liveness.capture.feed import CapturedFrame
    from liveness.images import Image

PREVIEW_WIDTH = 640
OVERVIEW_EVERY = 0.5


class Wanted(msgspec.Struct, frozen=True):
    """Which pictures of one camera have a taker right now."""

    faces: bool = False
    frame: bool = False
    preview: bool = False


class Crop(msgspec.Struct, frozen=True):
    """The largest face of the frame captured at `captured`, with its margin."""

    captured: float
    track: int
    size: tuple[int, int]
    box: Box
    """Where the face is within the crop."""
    rgb: bytes


class Pictures(msgspec.Struct, frozen=True):
    """The pictures of one frame. `frame` and `preview` are JPEG files."""

    size: tuple[int, int]
    """The frame's width and height."""
    face: Crop | None = None
    frame: bytes | None = None
    preview: bytes | None = None


class Overviews:
    """Whole grey pictures, in which `doctor` looks for a face that the pipeline has missed."""

    def __init__(self) -> None:
        self._last = -math.inf

    def of(self, frame: CapturedFrame) -> bytes | None:
        """Return a JPEG file, unless one was made of a frame just before."""
        import cv2

        if frame.captured - self._last < OVERVIEW_EVERY:
            return None
        self._last = frame.captured
        grey = cv2.cvtColor(frame.image if frame.whole is None else frame.whole, cv2.COLOR_BGR2GRAY)
        return _jpeg(grey, grey.shape[1], quality=70)


def encode(image: Image, sighting: Sighting, wanted: Wanted) -> Pictures | None:
    """Return what is `wanted` of a BGR frame, or None if that is nothing."""
    face = any_face(image, sighting) if wanted.faces and _may_be_live(sighting) else None
    if not (face or wanted.frame or wanted.preview):
        return None
    height, width = image.shape[:2]
    frame = _jpeg(image, width, quality=85) if wanted.frame else None
    preview = _jpeg(image, PREVIEW_WIDTH, quality=70) if wanted.preview else None
    return Pictures((width, height), face, frame, preview)


def _may_be_live(sighting: Sighting) -> bool:
    return any(not face.gate and face.score >= sighting.live_bound for face in sighting.faces[:1])


def any_face(image: Image, sighting: Sighting) -> Crop | None:
    """Cut out the largest face whatever its score, as a calibration records attacks too."""
    from liveness.detection.crop import cut_face

    if not sighting.faces:
        return None
    face = sighting.faces[0]
    rgb, box = cut_face(image, face.box)
    return Crop(sighting.captured, face.track, (rgb.shape[1], rgb.shape[0]), box, rgb.tobytes())


def _jpeg(image: Image, max_width: int, quality: int) -> bytes:
    import cv2

    height, width = image.shape[:2]
    if width > max_width:
        image = cv2.resize(image, (max_width, max(height * max_width // width, 1)))
    return cv2.imencode(".jpg", image, (cv2.IMWRITE_JPEG_QUALITY, quality))[1].tobytes()

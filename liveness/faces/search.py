"""Searching a frame for faces: the parts that changed, or the place where one was."""

import cmath
import math

import cv2
import numpy as np

from liveness.faces.detectors import FAINT, Detection, Detector
from liveness.faces.frame import Frame, grey
from liveness.faces.landmarks import align
from liveness.faces.pose import BOX_CENTRE, Pose
from liveness.faces.regions import Region
from liveness.images import Image

CLOSE_SPAN = 2.75
WIDE_SPAN = 4.5
_TILT = math.radians(32)
_THUMBNAIL_HEIGHT = 60
_CHANGE = 10
"""Grey levels by which a thumbnail's pixel must move; sensor noise averages far below it."""
_MARGIN = 6
"""Thumbnail pixels around a change, for a face that it only partly uncovers."""
_MAX_ASPECT = 4
"""Wider frames are scanned at a lower height, which bounds the work."""


def look_again(detector: Detector, frame: Frame, near: Pose, span: float) -> Detection | None:
    """Detect in a level window of `span` eye distances around a pose."""
    pixels = round(span * detector.eye_pixels)
    window = Region(span, BOX_CENTRE.imag, pixels, pixels)
    corner, step = window.placement(near)
    for found in detector.find(window.cut(frame, near), close_up=True):
        return Detection(found.pose.moved(step, corner), found.confidence)
    return None


def settle(detector: Detector, frame: Frame, found: Detection) -> Detection:
    """Fit landmarks to a detection, and judge it again now that the face is level."""
    pose = align(frame, align(frame, found.pose))
    again = look_again(detector, frame, pose, CLOSE_SPAN)
    return Detection(pose, max(found.confidence, again.confidence if again else FAINT))


class Scanner:
    """Scans frames of one size, leaving out what is as it was when last scanned."""

    def __init__(self, detector: Detector) -> None:
        self._detector = detector
        self._scanned: Image | None = None

    def scan(self, frame: Frame, whole: bool) -> list[Detection] | None:
        """Return rough detections, or None if nothing has changed."""
        thumbnail = grey(frame.resized(_THUMBNAIL_HEIGHT))
        if whole or self._scanned is None:
            self._scanned = thumbnail
            rows, columns = slice(0, thumbnail.shape[0]), slice(0, thumbnail.shape[1])
        else:
            x, y, w, h = cv2.boundingRect(
                (cv2.absdiff(thumbnail, self._scanned) > _CHANGE).view(np.uint8)
            )
            if not w:
                return None
            self._scanned[y : y + h, x : x + w] = thumbnail[y : y + h, x : x + w]
            rows = slice(max(y - _MARGIN, 0), y + h + _MARGIN)
            columns = slice(max(x - _MARGIN, 0), x + w + _MARGIN)
        height = self._height(frame)
        zoom = height / _THUMBNAIL_HEIGHT
        top, left = int(rows.start * zoom), int(columns.start * zoom)
        part = frame.resized(height)[
            top : math.ceil(rows.stop * zoom), left : math.ceil(columns.stop * zoom)
        ]
        step = frame.height / height
        return _in_frame(self._detector.find(part), step * complex(left, top), step)

    def scan_tilted(self, frame: Frame) -> list[Detection]:
        """Look for heads tilted to either side, down to a fifth of the frame's height."""
        if not self._detector.upright_only:
            return []
        shrink = frame.height / (0.6 * self._height(frame))
        width, height = math.ceil(frame.width / shrink), math.ceil(frame.height / shrink)
        found = []
        for angle in (-_TILT, _TILT):
            step = cmath.rect(shrink, angle)
            corner = complex(frame.width, frame.height) / 2 - step * complex(width, height) / 2
            image = frame.patch(corner, step, (width, height))
            found += _in_frame(self._detector.find(image), corner, step)
        return sorted(found, key=lambda detection: -detection.confidence)

    def _height(self, frame: Frame) -> int:
        usual = self._detector.scan_height
        return max(1, min(usual, usual * _MAX_ASPECT * frame.height // frame.width))


def _in_frame(found: list[Detection], corner: complex, step: complex) -> list[Detection]:
    return [Detection(each.pose.moved(step, corner), each.confidence) for each in found]

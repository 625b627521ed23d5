"""Searching a frame for faces: the parts that changed, or the place where one was."""

import math
from dataclasses import replace

import cv2
import numpy as np

from liveness.detection.detectors import FAINT, FAIR, SURE, UNJUDGED, Detection, Detector
from liveness.detection.frame import Frame, grey
from liveness.detection.landmarks import align_from_afar
from liveness.detection.pose import BOX_CENTRE, Pose
from liveness.detection.regions import Region
from liveness.images import Image

CLOSE_SPAN = 3.0
WIDE_SPAN = 5.0
_SLIDE = 0.25
"""All three are in eye distances."""
_THUMBNAIL_SHRINK = 3
"""Changes are noticed in a copy that is so much smaller again than the scanned one."""
_CHANGE = 10
"""Grey levels by which a thumbnail's pixel must move; sensor noise averages far below it."""
_MARGIN = 6
"""Thumbnail pixels around a change, for a face that it only partly uncovers."""
_MAX_ASPECT = 4
"""Wider frames are scanned at a lower height, which bounds the work."""
_LARGEST_MISSED, _SMALLEST_FOUND = 150, 42
"""Pixels across a face: for one that is alone in a large frame, and for a second one."""


def detect_near(detector: Detector, frame: Frame, near: Pose, span: float) -> Detection | None:
    """Detect in a level window of `span` eye distances around a pose."""
    pixels = round(span * detector.eye_pixels)
    window = Region(span, BOX_CENTRE.imag, pixels, pixels)
    corner, step = window.placement(near)
    for found in detector.detect_close_up(window.cut(frame, near)):
        return Detection(found.pose.moved(step, corner), found.confidence)
    return None


def examine(detector: Detector, frame: Frame, found: Detection, keen: bool = False) -> Detection:
    """Have the detector judge a mere proposal. `keen` makes it look harder."""
    if found.confidence >= FAINT:
        return found
    seen = detect_near(detector, frame, found.pose, CLOSE_SPAN)
    if (seen.confidence < FAIR) if seen else keen:  # a head turned aside needs a wider window
        seen = detect_near(detector, frame, found.pose, WIDE_SPAN) or seen
    # The proposal is the more precise, unless the detector has seen something else nearby.
    if seen and seen.pose.agrees(found.pose):
        return Detection(found.pose, seen.confidence)
    return seen or found


def confidence_at(detector: Detector, frame: Frame, pose: Pose) -> float:
    """Ask the detector whether there is a face just there."""
    seen = detect_near(detector, frame, pose, CLOSE_SPAN)
    return seen.confidence if seen and seen.pose.agrees(pose) else UNJUDGED


def place(detector: Detector, frame: Frame, rough: Pose) -> Pose:
    """Go by the landmarks, unless they have slid off the face, where any score is possible."""
    pose = align_from_afar(frame, rough)
    near = abs(pose.centre - rough.centre) <= _SLIDE * rough.size
    if near or confidence_at(detector, frame, pose) >= FAIR:
        return pose
    return replace(rough, points=pose.points)


def settle(detector: Detector, frame: Frame, found: Detection) -> Detection:
    """Fit landmarks to a detection. A doubtful one is judged again, now that it is level."""
    pose = place(detector, frame, found.pose)
    again = confidence_at(detector, frame, pose) if found.confidence < SURE else UNJUDGED
    return Detection(pose, max(found.confidence, again))


class Scanner:
    """Scans frames of one size, leaving out what is as it was when last scanned.

    It finds faces from an eighth of the frame's height or, if `fine`, any that a recogniser can.
    """

    def __init__(self, detector: Detector, fine: bool) -> None:
        self._detector = detector
        self._smallest = _SMALLEST_FOUND if fine else _LARGEST_MISSED
        self._scanned: Image | None = None

    def scan(self, frame: Frame, whole: bool) -> list[Detection]:
        """Return rough detections."""
        usual = self._detector.scan_height
        height = max(
            min(usual, usual * _MAX_ASPECT * frame.height // frame.width),
            round(frame.height * self._detector.smallest_face / self._smallest),
            1,
        )
        thumbnail = grey(frame.resized(-(-height // _THUMBNAIL_SHRINK)))
        if whole or self._scanned is None:
            self._scanned = thumbnail
            return self._search(frame, height, 0, 0, math.inf, math.inf)
        changed = cv2.absdiff(thumbnail, self._scanned) > _CHANGE
        x, y, w, h = cv2.boundingRect(changed.view(np.uint8))
        if not w:
            return []
        edges = max(x - _MARGIN, 0), max(y - _MARGIN, 0), x + w + _MARGIN, y + h + _MARGIN
        found = self._search(frame, height, *(edge * height / len(thumbnail) for edge in edges))
        # Only what counts as changed is remembered anew, so that a slow change adds up.
        np.copyto(self._scanned, thumbnail, where=changed)
        return [each for each in found if _touches(changed, each.pose, frame)]

    def _search(
        self, frame: Frame, height: int, left: float, top: float, right: float, bottom: float
    ) -> list[Detection]:
        """Search a rectangle of the frame at another height."""
        image, step, x, y = frame.resized(height), frame.height / height, int(left), int(top)
        part = image[y : math.ceil(min(bottom, height)), x : math.ceil(min(right, image.shape[1]))]
        corner = step * complex(x + 0.5, y + 0.5) - (0.5 + 0.5j)
        return [
            Detection(each.pose.moved(step, corner), each.confidence)
            for each in (self._detector.search(part) if part.size else ())
        ]


def _touches(changed: Image, pose: Pose, frame: Frame) -> bool:
    x, y, w, h = pose.moved(len(changed) / frame.height, 0).box(*changed.shape[::-1])
    return bool(changed[y : y + h, x : x + w].any())

"""What a face detector offers, and the default one, which is dlib's HOG."""

import math
from dataclasses import dataclass
from functools import cache
from typing import Protocol

import cv2
import dlib

from liveness.detection.frame import grey
from liveness.detection.pose import Pose
from liveness.detection.proposals import ProposalCascades
from liveness.images import Image

# Confidence is on the scale of dlib's scores, whichever detector gives it.
UNJUDGED = -math.inf
FAINT = -0.8
"""Worth a closer look."""
FAIR = -0.45
"""A face, if it is the best in view."""
SURE = 0.0
"""A face."""

_frontal_detector = cache(dlib.get_frontal_face_detector)


@dataclass(frozen=True, slots=True)
class Detection:
    pose: Pose
    confidence: float


class Detector(Protocol):
    name: str
    scan_height: int
    """The frame height at which it finds faces of an eighth of that height."""
    smallest_face: int
    """Pixels across the smallest face that its search finds."""
    eye_pixels: float
    """The eye distance at which it judges one face most cheaply."""

    def search(self, image: Image) -> list[Detection]:
        """Return what may be faces in a BGR image, best first."""
        ...

    def detect_close_up(self, image: Image) -> list[Detection]:
        """Return the faces that are at least FAINT in a BGR close-up, best first."""
        ...


class DlibDetector:
    """dlib's HOG detector, which is too slow for whole frames, on what the cascade proposes."""

    name = "dlib"
    scan_height = 176
    smallest_face = 21
    eye_pixels = 28.0

    def __init__(self, proposals: ProposalCascades | None = None) -> None:
        self._proposals = proposals or ProposalCascades.shipped()
        self._hog = HogDetector(tiles=2)

    def search(self, image: Image) -> list[Detection]:
        return [Detection(pose, UNJUDGED) for pose in self._proposals.propose(grey(image))]

    def detect_close_up(self, image: Image) -> list[Detection]:
        return self._hog.find(image)


class HogDetector:
    """dlib's detector after local equalisation, which recovers hazy, backlit and dark faces."""

    def __init__(self, tiles: int) -> None:
        self._hog = _frontal_detector()
        self._equaliser = cv2.createCLAHE(3.0, (tiles, tiles))

    def find(self, image: Image) -> list[Detection]:
        boxes, scores, _ = self._hog.run(self._equaliser.apply(grey(image)), 0, FAINT)
        # Iterating over dlib's lists ends in a C++ exception, which is slow.
        return [Detection(_pose(boxes[index]), score) for index, score in enumerate(scores)]


def _pose(box: dlib.rectangle) -> Pose:
    centre = box.dcenter()
    return Pose.of_square(complex(centre.x, centre.y), box.width())

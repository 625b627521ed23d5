"""Looking for a face in whole pictures, each way up, to tell which `rotation` a camera needs."""

from typing import NamedTuple

import cv2
import numpy as np

from liveness.capture.camera import TURNS
from liveness.detection.detectors import SURE, HogDetector
from liveness.detection.pose import BOX_SIDE
from liveness.images import Image

MAX_PICTURES = 3
_SEARCHED_SIDES = 640, 1600, 3200
"""The longer side of a picture in each search, until one finds a face."""
_MAX_ENLARGEMENT = 2.5
_LEAD = 0.25
"""By how much the detector must prefer another rotation to the present one."""


class FoundFace(NamedTuple):
    confidence: float
    turn: int
    """Degrees clockwise by which the picture has to be turned for this face to be upright."""
    width: float


def find_face(overviews: list[bytes]) -> FoundFace | None:
    """Return the clearest face in some JPEG pictures of one scene, if there is a sure one."""
    chosen = overviews[:: max(len(overviews) // MAX_PICTURES, 1)][:MAX_PICTURES]
    images = [cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR) for jpeg in chosen]
    pictures = [image for image in images if image is not None]
    detector = HogDetector(tiles=4)
    for side in _SEARCHED_SIDES if pictures else ():
        faces = [_usual_face(detector, pictures, side, turn) for turn in (0, *TURNS)]
        best = max(faces, key=lambda face: face.confidence + _LEAD * (face.turn == 0))
        if best.confidence >= SURE + _LEAD * (best.turn != 0):
            return best
        if side >= _MAX_ENLARGEMENT * max(pictures[0].shape):
            break
    return None


def _usual_face(detector: HogDetector, pictures: list[Image], side: int, turn: int) -> FoundFace:
    """Go by the middle picture of those ranked by their best face, so that no fluke counts."""
    faces = []
    for picture in pictures:
        scale = min(side / max(picture.shape), _MAX_ENLARGEMENT)
        method = cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR
        image = cv2.resize(picture, None, fx=scale, fy=scale, interpolation=method)
        found = detector.find(cv2.rotate(image, TURNS[turn]) if turn else image)
        seen = (FoundFace(one.confidence, turn, one.pose.size * BOX_SIDE / scale) for one in found)
        faces.append(max(seen, default=FoundFace(-np.inf, turn, 0.0)))
    return sorted(faces)[len(faces) // 2]

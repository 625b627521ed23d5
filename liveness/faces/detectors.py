"""Face detectors behind one interface: dlib's HOG by default, or YuNet from a file."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import cv2
import dlib
import numpy as np

from liveness.errors import LivenessError
from liveness.faces.frame import grey
from liveness.faces.pose import Pose
from liveness.faces.sieve import Sieve
from liveness.images import Image

# Confidence is on the scale of dlib's scores, whichever detector gives it.
UNJUDGED = -math.inf
FAINT = -0.8
"""Worth a closer look."""
FAIR = -0.45
"""A face, if it is the best in view."""
SURE = 0.0
"""A face."""


@dataclass(frozen=True, slots=True)
class Detection:
    pose: Pose
    confidence: float


class Detector(Protocol):
    name: str
    scan_height: int
    """The frame height at which it finds faces of an eighth of that height."""
    eye_pixels: float
    """The eye distance at which it judges one face most cheaply."""

    def search(self, image: Image) -> list[Detection]:
        """Return what may be faces in a BGR image, best first."""
        ...

    def look_closely(self, image: Image) -> list[Detection]:
        """Return the faces that are at least FAINT in a BGR close-up, best first."""
        ...


class DlibDetector:
    """dlib's HOG detector, which is too slow for whole frames, on what the sieve proposes."""

    name = "dlib"
    scan_height = 176
    eye_pixels = 28.0

    def __init__(self, sieve: Sieve | None = None) -> None:
        self._sieve = sieve or Sieve.shipped()
        self._hog = HogDetector(tiles=2)

    def search(self, image: Image) -> list[Detection]:
        return [Detection(pose, UNJUDGED) for pose in self._sieve.propose(grey(image))]

    def look_closely(self, image: Image) -> list[Detection]:
        return self._hog.find(image)


class HogDetector:
    """dlib's detector after local equalisation, which recovers hazy, backlit and dark faces."""

    def __init__(self, tiles: int) -> None:
        self._hog = dlib.get_frontal_face_detector()
        self._equaliser = cv2.createCLAHE(3.0, (tiles, tiles))

    def find(self, image: Image) -> list[Detection]:
        boxes, scores, _ = self._hog.run(self._equaliser.apply(grey(image)), 0, FAINT)
        return [
            Detection(Pose.of_square(complex(box.dcenter().x, box.dcenter().y), box.width()), score)
            for box, score in zip(boxes, scores, strict=True)
        ]


class YuNetDetector:
    """YuNet through OpenCV."""

    name = "yunet"
    scan_height = 192
    eye_pixels = 16.0
    _SCORES = (0.4, 0.55, 0.7, 1.0)

    def __init__(self, path: Path) -> None:
        content, no_config = np.fromfile(path, np.uint8), np.empty(0, np.uint8)
        try:
            # One network for scans and one for close-ups, so that neither keeps changing size.
            self._for_scans, self._for_close_ups = (
                cv2.FaceDetectorYN.create("onnx", content, no_config, (64, 64), self._SCORES[0])
                for _ in range(2)
            )
            self.search(np.zeros((64, 64, 3), np.uint8))
        except cv2.error as error:
            raise LivenessError(f"{path}: not a YuNet ONNX file, or a damaged one") from error

    def search(self, image: Image) -> list[Detection]:
        return self._find(self._for_scans, image)

    def look_closely(self, image: Image) -> list[Detection]:
        return self._find(self._for_close_ups, image)

    def _find(self, network: cv2.FaceDetectorYN, image: Image) -> list[Detection]:
        network.setInputSize((image.shape[1], image.shape[0]))
        rows = network.detect(image)[1]
        return [] if rows is None else [self._detection(row) for row in rows.tolist()]

    def _detection(self, row: list[float]) -> Detection:
        # A row is a box, both eyes, the nose and both mouth corners, image-left first, and a score.
        left_eye, right_eye, _, *mouth = (complex(*row[i : i + 2]) for i in range(4, 14, 2))
        between_eyes = (left_eye + right_eye) / 2
        axis = (right_eye - left_eye + (sum(mouth) / 2 - between_eyes) / 1.12j) / 2
        confidence = float(np.interp(row[14], self._SCORES, (FAINT, FAIR, SURE, 1.0)))
        return Detection(Pose(between_eyes, axis or 1), confidence)

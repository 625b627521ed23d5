"""Face detectors behind one interface: dlib's HOG by default, or YuNet from a file."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import cv2
import dlib
import numpy as np

from liveness.errors import LivenessError
from liveness.faces.frame import grey
from liveness.faces.pose import Pose
from liveness.images import Image

# Confidence is on the scale of dlib's scores, whichever detector gives it.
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
    upright_only: bool
    """Whether a head tilted by 30 degrees needs a turned picture."""

    def find(self, image: Image, close_up: bool = False) -> list[Detection]:
        """Return the faces in a BGR image that are at least FAINT, best first."""
        ...


class DlibDetector:
    """dlib's HOG detector after local equalisation, which recovers hazy, backlit and dark faces."""

    name = "dlib"
    scan_height = 480
    eye_pixels = 32.0
    upright_only = True

    def __init__(self) -> None:
        self._hog = dlib.get_frontal_face_detector()
        self._equalisers = cv2.createCLAHE(3.0, (4, 4)), cv2.createCLAHE(3.0, (2, 2))

    def find(self, image: Image, close_up: bool = False) -> list[Detection]:
        boxes, scores, _ = self._hog.run(self._equalisers[close_up].apply(grey(image)), 0, FAINT)
        return [
            Detection(Pose.of_square(complex(box.dcenter().x, box.dcenter().y), box.width()), score)
            for box, score in zip(boxes, scores, strict=True)
        ]


class YuNetDetector:
    """YuNet through OpenCV."""

    name = "yunet"
    scan_height = 192
    eye_pixels = 16.0
    upright_only = False
    _SCORES = (0.4, 0.55, 0.7, 1.0)

    def __init__(self, path: Path) -> None:
        content, no_config = np.fromfile(path, np.uint8), np.empty(0, np.uint8)
        try:
            # One network for scans and one for close-ups, so that neither keeps changing size.
            self._networks = [
                cv2.FaceDetectorYN.create("onnx", content, no_config, (64, 64), self._SCORES[0])
                for _ in range(2)
            ]
            self.find(np.zeros((64, 64, 3), np.uint8))
        except cv2.error as error:
            raise LivenessError(f"{path}: not a YuNet ONNX file, or a damaged one") from error

    def find(self, image: Image, close_up: bool = False) -> list[Detection]:
        network = self._networks[close_up]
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

"""The optional detector, YuNet. ONNX Runtime runs it in half the time that OpenCV takes."""

import math
from pathlib import Path

import cv2
import numpy as np

from liveness.detection.detectors import FAINT, FAIR, SURE, Detection
from liveness.detection.pose import Pose
from liveness.errors import LivenessError
from liveness.images import Array, Image
from liveness.networks import on_onnxruntime

STRIDES = 8, 16, 32
"""The sides of the cells in its three grids."""
_SCORES, _CONFIDENCES = (0.4, 0.55, 0.7, 1.0), (FAINT, FAIR, SURE, 1.0)
_MOST_OVERLAP = 0.3


class YuNetDetector:
    name = "yunet"
    scan_height = 192
    smallest_face = 21
    eye_pixels = 16.0

    def __init__(self, path: Path) -> None:
        try:
            self._network = on_onnxruntime(path)
            self.search(np.zeros((64, 64, 3), np.uint8))
        except Exception as error:  # ONNX Runtime's errors have no other base in common
            raise LivenessError(f"{path}: not a YuNet ONNX file, or a damaged one") from error

    def search(self, image: Image) -> list[Detection]:
        blob = _padded_planes(image)
        outputs = self._network(blob)
        boxes, scores, marks = [], [], []
        for stride in STRIDES:
            squares = (outputs[f"cls_{stride}"] * outputs[f"obj_{stride}"]).ravel()
            for cell in (squares > _SCORES[0] ** 2).nonzero()[0].tolist():
                row, column = divmod(cell, blob.shape[3] // stride)
                x, y, log_width, log_height = outputs[f"bbox_{stride}"][0, cell].tolist()
                width, height = stride * math.exp(log_width), stride * math.exp(log_height)
                left, top = stride * (column + x) - width / 2, stride * (row + y) - height / 2
                boxes.append((int(left), int(top), int(width), int(height)))
                scores.append(math.sqrt(squares[cell]))
                marks.append((outputs[f"kps_{stride}"][0, cell], complex(column, row), stride))
        return [
            Detection(_pose(*marks[best]), float(np.interp(scores[best], _SCORES, _CONFIDENCES)))
            for best in cv2.dnn.NMSBoxes(boxes, scores, 0, _MOST_OVERLAP)
        ]

    detect_close_up = search


def _padded_planes(image: Image) -> Array:
    height, width = image.shape[:2]
    below, right = -height % STRIDES[-1], -width % STRIDES[-1]
    padded = cv2.copyMakeBorder(image, 0, below, 0, right, cv2.BORDER_CONSTANT)
    return np.array([cv2.split(padded)], np.float32)


def _pose(offsets: Array, cell: complex, stride: int) -> Pose:
    """Take both eyes, the nose and both mouth corners, image-left first, as x and y in cells."""
    points = [stride * (cell + offset) for offset in offsets.view(np.complex64).tolist()]
    left_eye, right_eye, _, *mouth = points
    between_eyes = (left_eye + right_eye) / 2
    axis = (right_eye - left_eye + (sum(mouth) / 2 - between_eyes) / 1.12j) / 2
    return Pose(between_eyes, axis or 1)

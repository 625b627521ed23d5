"""MiniFASNetV2 through OpenCV: a small CNN whose errors differ from the SVM's."""

import math
from collections import deque
from pathlib import Path

import cv2
import numpy as np

from liveness.detection.frame import Frame
from liveness.detection.pose import Pose
from liveness.errors import LivenessError
from liveness.images import Array, Image

_SIDE = 80
_ENLARGE = 2.7
_LIVE = 1
# Forehead to chin, in eye distances.
_BOX_CENTRE, _BOX_WIDTH, _BOX_HEIGHT = 0.35j, 2.45, 2.45
_KEPT = 3
_FIRST_EVERY, _LATER_EVERY, _CLEAR_EVERY = 0.09, 0.4, 2.0
_CLEAR = 0.3
"""How far above the live bound a face has to stay for the network to be asked seldom."""


def network_input(image: Image, centre: complex, width: float, height: float) -> Array:
    """Enlarge a face's box, limit it to the frame and shift it inside, as the network expects."""
    rows, columns = image.shape[:2]
    scale = min(_ENLARGE, columns / width, rows / height)
    wide, tall = max(int(width * scale), 1), max(int(height * scale), 1)
    left = min(max(round(centre.real - wide / 2), 0), columns - wide)
    top = min(max(round(centre.imag - tall / 2), 0), rows - tall)
    crop = cv2.resize(image[top : top + tall, left : left + wide], (_SIDE, _SIDE))
    return crop.transpose(2, 0, 1)[None].astype(np.float32, order="C")


class SecondOpinion:
    def __init__(self, path: Path) -> None:
        content = np.fromfile(path, np.uint8)
        try:
            self._network = cv2.dnn.readNetFromONNX(content)
            if self._logits(np.zeros((1, 3, _SIDE, _SIDE), np.float32)).shape != (3,):
                raise ValueError("need three logits")
        except (cv2.error, ValueError) as error:
            raise LivenessError(f"{path}: not a MiniFASNet ONNX file, or a damaged one") from error

    def __call__(self, frame: Frame, pose: Pose) -> float:
        """Return the log-odds that the face is live."""
        box = pose.at(_BOX_CENTRE), pose.size * _BOX_WIDTH, pose.size * _BOX_HEIGHT
        logits = self._logits(network_input(frame.image, *box)).tolist()
        live = logits.pop(_LIVE)
        return float(live - np.logaddexp(*logits))

    def _logits(self, blob: Array) -> Array:
        self._network.setInput(blob)
        return self._network.forward().ravel()


class Opinions:
    """The second opinion on the last few frames of a track that it was asked about."""

    def __init__(self) -> None:
        self.mean, self._asked = 0.0, -math.inf
        self._values: deque[float] = deque(maxlen=_KEPT)

    def is_due(self, now: float, margin: float) -> bool:
        later = _CLEAR_EVERY if margin >= _CLEAR else _LATER_EVERY
        return now >= self._asked + (later if len(self._values) == _KEPT else _FIRST_EVERY)

    def add(self, value: float, now: float) -> None:
        self._values.append(value)
        self._asked, self.mean = now, sum(self._values) / len(self._values)

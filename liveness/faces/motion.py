"""A picture moves as one with what is beside the face; a head moves in front of its room."""

from collections import deque

import cv2
import numpy as np

from liveness.faces.frame import Frame
from liveness.faces.pose import Pose
from liveness.faces.regions import Region
from liveness.images import Array

_BAND = Region(5.2, -0.25, 48, 24)
_SIDES = np.zeros((_BAND.width, 2), np.float32)
"""Averages the columns on either side that are 1.5 to 2.3 eye distances out, clear of the ears."""
_SIDES[3:10, 0] = _SIDES[-10:-3, 1] = 1 / (7 * _BAND.height)
_LOG_LEVELS = np.log(np.arange(256, dtype=np.float32) + 15)
_MOVE = 0.1
"""Eye distances that the face must go before it tells anything."""
_NOISE = 0.002
_MOVES_KEPT = 10


class Motion:
    """Needs a fixed camera: to one that is carried, a room moves with the face too."""

    def __init__(self, frame: Frame, pose: Pose) -> None:
        self.flatness = 0.0
        """From -1, if the sides stayed where they were, to 1, if both went with the face."""
        self._pose, self._detail = pose, _detail(frame, pose)
        self._moves: deque[float] = deque(maxlen=_MOVES_KEPT)

    def see(self, frame: Frame, pose: Pose) -> None:
        if abs(pose.centre - self._pose.centre) < _MOVE * pose.size:
            return
        detail = _detail(frame, pose)
        if_carried, if_left = (
            cv2.absdiff(each, self._detail).sum(axis=0) @ _SIDES
            for each in (detail, _detail(frame, self._pose))
        )
        self._moves.append(float(((if_left - if_carried) / (if_left + if_carried + _NOISE)).min()))
        self.flatness = sum(self._moves) / (len(self._moves) + 0.5)
        self._pose, self._detail = pose, detail


def _detail(frame: Frame, pose: Pose) -> Array:
    levels = cv2.LUT(_BAND.cut(frame, pose, grey=True), _LOG_LEVELS)
    return cv2.subtract(cv2.blur(levels, (2, 2)), cv2.blur(levels, (7, 7)))

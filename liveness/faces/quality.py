"""Quality gates: faces too poor to judge get a reason, not a guess."""

import math

import cv2
import numpy as np

from liveness.faces.frame import Frame
from liveness.faces.pose import BOX_SIDE, Pose
from liveness.faces.regions import Region
from liveness.kernels._looks import Thumbnail

MIN_FACE_PIXELS = 60
MIN_BRIGHTNESS = 22
_BLOWN_LEVEL, _BLOWN_SHARE = 240, 0.35
_MIN_COLOUR = 1.5
_EYES = Region(2.0, 0.0, 56, 20)
_MIN_SHARPNESS = 0.5
_MAX_TURN = 0.4


def gate(frame: Frame, pose: Pose, look: Thumbnail, confirmed: bool) -> str | None:
    """Return the reason why a face cannot be judged, if there is one."""
    if pose.size * BOX_SIDE < MIN_FACE_PIXELS:
        return "too_small"
    level, blown = look.brightness(_BLOWN_LEVEL)
    if level < MIN_BRIGHTNESS:
        return "too_dark"
    if blown > _BLOWN_SHARE:
        return "too_bright"
    if _colourfulness(look) < _MIN_COLOUR:
        return "monochrome"
    if _sharpness(frame, pose) < _MIN_SHARPNESS:
        return "blurred"
    if not confirmed or abs(pose.turn) > _MAX_TURN:
        return "turned_away"
    return None


def _colourfulness(look: Thumbnail) -> float:
    """Levels of spread off the colours' main axis, so tinted infrared is monochrome too."""
    bb, gg, rr, bg, br, gr = look.colour_covariance()
    return math.sqrt(abs(cv2.eigen(np.array([[bb, bg, br], [bg, gg, gr], [br, gr, rr]]))[1][1, 0]))


def _sharpness(frame: Frame, pose: Pose) -> float:
    """The finest detail of the eyes against the coarser: about 1 for a face in focus."""
    eyes = _EYES.cut(frame, pose, grey=True)
    fine = cv2.norm(cv2.Laplacian(eyes, cv2.CV_16S)[1:-1, 1:-1])
    return fine / (cv2.norm(eyes, cv2.blur(eyes, (9, 9))) + 1)

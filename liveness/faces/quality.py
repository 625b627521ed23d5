"""Quality gates: faces too poor to judge get a reason, not a guess."""

import cv2
import numpy as np

from liveness.faces.appearance import Appearance
from liveness.faces.pose import BOX_SIDE, Pose

MIN_FACE_PIXELS = 60
MIN_BRIGHTNESS = 22
_BLOWN_LEVEL, _BLOWN_SHARE = 250, 0.4
_MIN_COLOUR = 1.0
"""Mean distance of the chroma from neutral, in levels."""
_MIN_SHARPNESS = 0.08
"""The finest detail's share of the contrast."""
_MAX_TURN = 0.4


def gate(pose: Pose, look: Appearance, confirmed: bool) -> str | None:
    """Return the reason why a face cannot be judged, if there is one."""
    if pose.size * BOX_SIDE < MIN_FACE_PIXELS:
        return "too_small"
    brightness, contrast = (value[0, 0] for value in cv2.meanStdDev(look.grey))
    if brightness < MIN_BRIGHTNESS:
        return "too_dark"
    if np.count_nonzero(look.grey >= _BLOWN_LEVEL) > _BLOWN_SHARE * look.grey.size:
        return "too_bright"
    if colourfulness(look) < _MIN_COLOUR:
        return "monochrome"
    if fine_detail(look) < _MIN_SHARPNESS * contrast:
        return "blurred"
    if not confirmed or abs(pose.turn) > _MAX_TURN:
        return "turned_away"
    return None


def colourfulness(look: Appearance) -> float:
    chroma = cv2.cvtColor(look.colour, cv2.COLOR_BGR2YCrCb)
    return float(sum(cv2.mean(cv2.absdiff(chroma, _NEUTRAL))[1:3]))


def fine_detail(look: Appearance) -> float:
    return cv2.norm(look.grey, cv2.blur(look.grey, (3, 3))) / len(look.grey)


_NEUTRAL = np.full((32, 32, 3), 128, np.uint8)

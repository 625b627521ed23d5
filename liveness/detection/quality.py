"""Quality gates: faces too poor to judge get a reason, not a guess."""

from liveness.detection.frame import Frame
from liveness.detection.pose import BOX_SIDE, Pose
from liveness.detection.regions import Region
from liveness.kernels._templates import Template, sharpness

MIN_FACE_PIXELS = 60
MIN_BRIGHTNESS = 22
_BLOWN_LEVEL, _BLOWN_SHARE = 240, 0.35
_MIN_COLOUR = 1.5
"""Levels of spread off the colours' main axis, so tinted infrared is monochrome too."""
_EYES = Region(2.0, 0.0, 56, 20)
_MIN_SHARPNESS = 0.5
"""A face in focus has about 1."""
_MAX_TURN = 0.4


def gate(frame: Frame, pose: Pose, template: Template, confirmed: bool) -> str | None:
    """Return the reason why a face cannot be judged, if there is one."""
    if pose.size * BOX_SIDE < MIN_FACE_PIXELS:
        return "too_small"
    level, blown = template.brightness(_BLOWN_LEVEL)
    if level < MIN_BRIGHTNESS:
        return "too_dark"
    if blown > _BLOWN_SHARE:
        return "too_bright"
    if template.colourfulness() < _MIN_COLOUR:
        return "monochrome"
    if sharpness(frame.pyramid, *_EYES.placement(pose)) < _MIN_SHARPNESS:
        return "blurred"
    if not confirmed or abs(pose.turn) > _MAX_TURN:
        return "turned_away"
    return None

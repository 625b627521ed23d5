"""Quality gates: faces too poor to judge get a reason, not a guess."""

from liveness.detection.frame import Frame
from liveness.detection.pose import BOX_SIDE, Pose
from liveness.detection.regions import Region
from liveness.kernels._templates import Template, sharpness

BADLY_LIT = "too_dark", "too_bright", "monochrome"
MIN_FACE_PIXELS = 60
_LEAST_SCENE = 2.0
"""Face widths along the picture's longer side. With less, a print's edges may all be hidden."""
MIN_BRIGHTNESS = 22
TEMPLATE_SIDE = 32
_BLOWN_LEVEL, _BLOWN_SHARE = 240, 0.35
_MIN_COLOUR = 1.5
"""Levels of spread off the colours' main axis, so tinted infrared is monochrome too."""
_EYES = Region(2.0, 0.0, 56, 20)
_MIN_SHARPNESS = 0.5
"""A face in focus has about 1."""
_MIN_SCENE_COLOUR = 0.5
"""A plain wall has less colour than any face."""
_MAX_TURN = 0.4


def is_too_small(pose: Pose) -> bool:
    return pose.size * BOX_SIDE < MIN_FACE_PIXELS


def gate(
    frame: Frame, pose: Pose, template: Template, confirmed: bool, needs_colour: bool = True
) -> str | None:
    """Return the reason why a face cannot be judged, if there is one."""
    if is_too_small(pose):
        return "too_small"
    if max(frame.width, frame.height) < _LEAST_SCENE * BOX_SIDE * pose.size:
        return "too_close"
    level, blown = template.brightness(_BLOWN_LEVEL)
    if level < MIN_BRIGHTNESS:
        return "too_dark"
    if blown > _BLOWN_SHARE:
        return "too_bright"
    if needs_colour and template.colourfulness() < _MIN_COLOUR:
        return "monochrome"
    if sharpness(frame.pyramid, *_EYES.placement(pose)) < _MIN_SHARPNESS:
        return "blurred"
    if not confirmed or abs(pose.turn) > _MAX_TURN:
        return "turned_away"
    return None


def is_night(frame: Frame, face: Template) -> bool:
    """Whether neither the face nor the scene has colour. A grey print by day is not night."""
    side = min(frame.width, frame.height)
    ends = 0j, complex(frame.width - side, frame.height - side)
    return face.colourfulness() < _MIN_COLOUR and all(
        Template(frame.pyramid, end, side / TEMPLATE_SIDE).colourfulness() < _MIN_COLOUR
        for end in ends
    )


def lighting(frame: Frame) -> str | None:
    """Return the reason why no face could be judged in this light, if there is one."""
    side = min(frame.width, frame.height)
    corner = complex(frame.width - side, frame.height - side) / 2
    middle = Template(frame.pyramid, corner, side / TEMPLATE_SIDE)
    if middle.brightness(_BLOWN_LEVEL)[0] < MIN_BRIGHTNESS:
        return "too_dark"
    return "monochrome" if middle.colourfulness() < _MIN_SCENE_COLOUR else None

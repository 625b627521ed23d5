"""Cheap comparisons of a face with its earlier frames."""

import cv2

from liveness.detection.frame import Frame
from liveness.detection.pose import Pose
from liveness.detection.regions import Region
from liveness.kernels._templates import FlowTracker, Template

_FACE = Region(2.2, 0.45, 32, 32)
_HEAD = Region(5.0, 0.5, 32, 32)
_STEPS = 5
_ROUGH_FACE = Region(_FACE.span, _FACE.down, 16, 16)
_REACH = 10
"""How far a face is sought after a jump, in pixels of the rough face."""
_AROUND = Region(_FACE.span * (1 + _REACH / 8), _FACE.down, 16 + 2 * _REACH, 16 + 2 * _REACH)


def appearance(frame: Frame, pose: Pose) -> Template:
    """Cut a thumbnail. The `likeness` of two is the correlation of their detail, from -1 to 1."""
    return Template(frame.pyramid, *_FACE.placement(pose))


def surroundings(frame: Frame, pose: Pose) -> Template:
    return Template(frame.pyramid, *_HEAD.placement(pose))


class KeyFrame:
    """A face to follow by its pixels, which costs a small part of fitting landmarks."""

    def __init__(self, frame: Frame, pose: Pose, template: Template) -> None:
        self.template = template
        self._follower = FlowTracker(template)
        self._rough = _ROUGH_FACE.cut(frame, pose, grey=True)

    def follow(self, frame: Frame, pose: Pose) -> Pose:
        """Move a nearby pose to where the frame shows this face."""
        corner, step = _FACE.placement(pose)
        new_corner, new_step = self._follower.follow(frame.pyramid, corner, step, _STEPS)
        scale = new_step / step
        return pose.moved(scale, new_corner - scale * corner)

    def seek(self, frame: Frame, pose: Pose) -> Pose:
        """Like `follow`, for a face that may have jumped by over half its width."""
        around = _AROUND.cut(frame, pose, grey=True)
        best = cv2.minMaxLoc(cv2.matchTemplate(around, self._rough, cv2.TM_CCOEFF_NORMED))[3]
        shift = (complex(*best) - _REACH * (1 + 1j)) * _AROUND.placement(pose)[1]
        return self.follow(frame, pose.moved(1, shift))

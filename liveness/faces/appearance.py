"""Cheap comparisons of a face with its earlier frames."""

import cv2
import numpy as np

from liveness.faces.frame import Frame, grey
from liveness.faces.pose import Pose
from liveness.faces.regions import Region
from liveness.images import Array, Image

_FACE = Region(2.2, 0.45, 32, 32)
_GRID = np.mgrid[:32, :32][::-1].reshape(2, -1).astype(np.float32) - 15.5
_STEPS = 4
_REPEAT = 1.0
"""Grey levels by which noise and compression can move a repeated picture, at this size."""


class Appearance:
    """A thumbnail of an aligned face."""

    def __init__(self, frame: Frame, pose: Pose) -> None:
        self.colour: Image = _FACE.cut(frame, pose)
        self.grey: Image = grey(self.colour)
        levels = self.grey.astype(np.float32)
        self.smooth: Array = cv2.blur(levels, (3, 3))
        # Without its broad shading, one face no longer resembles every other.
        self._detail = self.smooth - cv2.blur(levels, (9, 9))
        self._strength = cv2.norm(self._detail) + 1e-6

    def likeness(self, other: "Appearance") -> float:
        """Return the correlation of both faces' detail, from -1 to 1."""
        return float(np.vdot(self._detail, other._detail)) / (self._strength * other._strength)


class KeyFrame:
    """A face whose landmarks were just fitted. Following its pixels costs a tenth of a new fit.

    The method is Lucas-Kanade's, inverse compositional, over shift, turn and scale, and blind to
    changes of brightness and contrast.
    """

    def __init__(self, appearance: Appearance) -> None:
        self.appearance = appearance
        levels = appearance.smooth
        dx, dy = (
            slope.ravel() / 8 for slope in (cv2.Sobel(levels, -1, *d) for d in ((1, 0), (0, 1)))
        )
        x, y = _GRID
        effects = np.stack(
            [dx, dy, dx * x + dy * y, dy * x - dx * y, levels.ravel(), np.ones_like(x)]
        )
        normal = (effects @ effects.T).astype(np.float64) + np.eye(6)
        self._solver: Array = np.linalg.solve(normal, effects)[:4].astype(np.float32)
        self._at_rest = self._solver @ appearance.grey.ravel()

    def follow(self, frame: Frame, pose: Pose) -> Pose:
        """Move a nearby pose to where the frame shows this face."""
        for _ in range(_STEPS):
            motion = self._solver @ grey(_FACE.cut(frame, pose)).ravel() - self._at_rest
            right, down, growth, turn = motion.tolist()
            shift, scale = complex(right, down), 1 - complex(growth, turn)
            if abs(shift) > _FACE.width / 4 or abs(scale - 1) > 0.25:
                break
            centre = pose.at(_FACE.down * 1j)
            pose = pose.moved(scale, centre * (1 - scale) - shift * _FACE.placement(pose)[1])
            if abs(shift) < 0.4:
                break
        return pose


class Stillness:
    """Tells a face that moves from a picture that is repeated."""

    def __init__(self) -> None:
        self._reference: tuple[Pose, Image] | None = None

    def changed(self, frame: Frame, pose: Pose, appearance: Appearance) -> bool:
        """Whether the face differs from when it last changed. The first frame counts as a change.

        Both are cut at the same place, so that jittering landmarks are not taken for movement.
        """
        if self._reference:
            place, before = self._reference
            difference = cv2.subtract(grey(_FACE.cut(frame, place)), before, dtype=cv2.CV_16S)
            if cv2.meanStdDev(difference)[1][0, 0] <= _REPEAT:
                return False
        self._reference = pose, appearance.grey
        return True

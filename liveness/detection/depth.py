"""Whether a face has moved as no flat picture can.

Two frames are aligned by least squares on their pixels. The model holds everything that a picture
can do: a homography, a change of light, and a change of sharpness. It also holds one thing that
only a head can do, and that must be needed at two scales: the nose moves against the cheeks, and
the head against what is around it. An encoder at a low bit rate can mimic either, but seldom in
one direction, and it leaves much unexplained. So the less the frames and the two directions agree,
the more movement is asked for.
"""

import cmath
import math
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np

from liveness.detection.frame import Frame
from liveness.detection.pose import Pose
from liveness.detection.regions import Region
from liveness.images import Array

# Seconds.
_TEST_EVERY, _SHORT_REST, _REST = 0.09, 0.49, 0.99
_KEEP_EVERY, _KEPT_FOR = 0.39, 1.65

_SIDE = 64
_STEPS, _SETTLED, _UNSETTLED = 8, 0.002, 0.03
_MOST_RESIDUAL = 0.75
"""Against the face's own contrast. Beyond it, as after a blur or a jump, a fit says nothing."""
_LEAST_TURN, _TURN_PER_RESIDUAL = 0.02, 0.08
"""Radians."""
_LEAST_SHIFT, _SHIFT_PER_RESIDUAL = 0.02, 0.15
"""Eye distances, for a head that goes the way it turns and stays as sharp. Otherwise more."""
_EDGE = 3
"""Pixels of a patch that are left out beside the picture's edge."""


class _Fit(NamedTuple):
    parallax: complex
    residual: float
    blur: float
    """How much softer the earlier patch is, or how much of its detail is lost."""
    settled: bool


class _Scale:
    """A square patch on the face, of which the middle is compared. x and y are in eye distances."""

    def __init__(
        self,
        span: float,
        margin: int,
        relief: Callable[[Array, Array], Array],
        weight: Callable[[Array, Array], Array],
    ) -> None:
        self.region, self.middle = Region(span, 0.45, _SIDE, _SIDE), np.s_[margin:-margin]
        self.rows, self.columns = np.indices((_SIDE - 2 * margin,) * 2, np.float32) + margin
        unit = _SIDE / span
        x, y = ((each.ravel() - (_SIDE - 1) / 2) / unit for each in (self.columns, self.rows))
        one, zero, height = np.ones_like(x), np.zeros_like(x), relief(x, y)
        # A small homography has eight flows. The last two are those of the relief.
        across = [one, x, y, zero, zero, zero, x * x, x * y, height, zero]
        down = [zero, zero, zero, one, x, y, x * y, y * y, zero, height]
        self.flows = unit * np.array([across, down], np.float32)
        self.lights, self.weights = np.array([one, x, y]), weight(x, y).astype(np.float32)

    def detail(self, frame: Frame, pose: Pose) -> Array:
        """Cut the patch as logarithms, without its noise and its broad shading."""
        levels = cv2.LUT(self.region.cut(frame, pose, grey=True), _LOG_LEVELS)
        return np.asarray(cv2.GaussianBlur(levels, (7, 7), 0.95) - cv2.blur(levels, (13, 13)))

    def inside(self, frame: Frame, pose: Pose) -> Array:
        """Return which of the compared pixels lie in the picture, not in its mirrored margin."""
        corner, step = self.region.placement(pose)
        centred = corner - complex(frame.width, frame.height) / 2
        x = step.real * self.columns - step.imag * self.rows + centred.real
        y = step.imag * self.columns + step.real * self.rows + centred.imag
        edge = frame.bars + _EDGE * abs(step) * (1 + 1j)
        inside = (abs(x) < frame.width / 2 - edge.real) & (abs(y) < frame.height / 2 - edge.imag)
        return np.asarray(inside.ravel())


class _Alignment:
    """Fits earlier patches to one patch, by Gauss-Newton steps that share its gradients."""

    def __init__(self, scale: _Scale, detail: Array, weights: Array) -> None:
        def middle(image: Array) -> Array:
            return image[scale.middle, scale.middle].ravel()

        self._scale, self._weights = scale, weights / (weights.sum() + 1)
        self._levels = middle(detail)
        across = middle(cv2.Sobel(detail, -1, 1, 0, ksize=1, scale=0.5))
        down = middle(cv2.Sobel(detail, -1, 0, 1, ksize=1, scale=0.5))
        self._effects = np.vstack(
            [
                scale.flows[0] * across + scale.flows[1] * down,
                scale.lights * self._levels,
                scale.lights[0],
                middle(cv2.Laplacian(detail, -1)),
            ]
        )
        self._weighted = self._effects * self._weights
        self._contrast = math.sqrt(self._levels**2 @ self._weights) + 1e-4
        # In halves, since a larger product wakes OpenBLAS's threads, which then spin.
        halves = zip(np.hsplit(self._weighted, 2), np.hsplit(self._effects, 2), strict=True)
        normal = np.add(*((left @ right.T).astype(np.float64) for left, right in halves))
        self._inverse = np.linalg.inv(normal + 1e-7 * np.eye(len(normal))).astype(np.float32)

    def fit(self, earlier: Array) -> _Fit:
        scale, amounts = self._scale, np.zeros(10, np.float32)
        for number in range(_STEPS):
            across, down = (amounts @ scale.flows).reshape(2, *scale.rows.shape)
            maps = scale.columns + across, scale.rows + down
            warped = cv2.remap(earlier, *maps, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
            error = warped.ravel() - self._levels
            change = self._inverse @ (self._weighted @ error)
            gain = max(1 + float(change[10]), 0.5)
            amounts -= change[:10] / gain
            if (step := max(map(abs, change[8:10].tolist()))) < _SETTLED and number > 1:
                break
        left = error - change @ self._effects
        residual = math.sqrt(left**2 @ self._weights) / self._contrast
        return _Fit(complex(*amounts[8:]), residual, float(change[14]), step < _UNSETTLED)


def _face_relief(x: Array, y: Array) -> Array:
    """An ellipsoid with a nose. Turning it by one radian moves each point by its height."""
    skull = 1.1 * np.sqrt(np.maximum(1 - (x / 1.2) ** 2 - (y / 1.7) ** 2, 0.02))
    return np.asarray(skull + 0.35 * np.exp(-((x / 0.25) ** 2) - ((y - 0.1) / 0.35) ** 2))


def _oval(x: Array, y: Array, edge: float) -> Array:
    """Return 1 within the unit circle, falling to 0 across its edge."""
    return np.asarray(np.clip((1.13 - np.hypot(x, y)) / edge, 0, 1))


_LOG_LEVELS = np.log(np.arange(256, dtype=np.float32) + 20)
_FACE = _Scale(3.2, 12, _face_relief, lambda x, y: _oval(x / 0.95, y / 1.05, 0.33))
_SCENE = _Scale(
    8.0, 4, lambda x, y: _oval(x / 1.15, (y + 0.2) / 1.65, 0.4), lambda x, y: np.ones_like(x)
)


class _Patches(NamedTuple):
    time: float
    face: Array
    scene: Array
    inside: Array


def _cut(frame: Frame, pose: Pose, now: float) -> _Patches:
    details = _FACE.detail(frame, pose), _SCENE.detail(frame, pose)
    return _Patches(now, *details, _SCENE.inside(frame, pose))


class Depth:
    """Watches one track."""

    def __init__(self) -> None:
        self.seen = -math.inf
        """When the face last moved as only a head can."""
        self._due = -math.inf
        self._kept: deque[_Patches] = deque()

    def see(self, frame: Frame, pose: Pose, now: float, often: bool) -> None:
        """Once depth is seen it rests for a second, or for half of that if `often`."""
        if now < self._due:
            return
        patches = _cut(frame, pose, now)
        while self._kept and now - self._kept[0].time > _KEPT_FOR:
            self._kept.popleft()
        self._due = now + _TEST_EVERY
        if self._kept and self._has_moved(patches):
            # Each movement counts once, or a picture that froze just now would go on differing.
            self._kept.clear()
            self.seen, self._due = now, now + (_SHORT_REST if often else _REST)
        if not self._kept or now - self._kept[-1].time > _KEEP_EVERY:
            self._kept.append(patches)

    def restart(self, frame: Frame, pose: Pose, now: float) -> None:
        """Go on from new landmarks. Their jump could otherwise be taken for the head's."""
        self._kept = deque([_cut(frame, pose, now)])

    def _has_moved(self, patches: _Patches) -> bool:
        inside = np.logical_and.reduce([each.inside for each in (patches, *self._kept)])
        scene, face = _Alignment(_SCENE, patches.scene, _SCENE.weights * inside), None
        for earlier in self._kept:
            if abs(shift := scene.fit(earlier.scene).parallax) > _LEAST_SHIFT:
                face = face or _Alignment(_FACE, patches.face, _FACE.weights)
                if _is_a_heads(shift, face.fit(earlier.face)):
                    return True
        return False


def _is_a_heads(shift: complex, face: _Fit) -> bool:
    turn, residual, blur, settled = face
    if not (settled and residual < _MOST_RESIDUAL):
        return False
    disagreement = (2 - math.cos(cmath.phase(shift) - cmath.phase(turn))) * (1 + max(blur, 0))
    return (
        abs(turn) > _LEAST_TURN + _TURN_PER_RESIDUAL * residual
        and abs(shift) > (_LEAST_SHIFT + _SHIFT_PER_RESIDUAL * residual) * disagreement
    )

"""Where a face is. Points are complex numbers, x + iy in pixels, so a product turns and scales."""

from collections.abc import Sequence
from dataclasses import dataclass

from liveness.protocol import Box

# An average face in eye distances, from midway between the eyes, in dlib's order: the image-right
# eye's outer and inner corner, the image-left eye's, and the base of the nose.
TEMPLATE = (0.71, 0.29, -0.71, -0.29, 0.74j)
_TEMPLATE_CENTRE = sum(TEMPLATE) / len(TEMPLATE)
_CENTRED = [point - _TEMPLATE_CENTRE for point in TEMPLATE]
_WEIGHTS = [point.conjugate() / sum(abs(p) ** 2 for p in _CENTRED) for point in _CENTRED]

# The square that dlib's detector draws around that face.
BOX_CENTRE = 0.46j
BOX_SIDE = 2.3


@dataclass(frozen=True, slots=True)
class Pose:
    """Maps face coordinates, in eye distances, to the frame."""

    origin: complex
    """Midway between the eyes."""
    axis: complex
    """From the image-left eye to the image-right one."""
    points: tuple[complex, ...] = ()
    """The five landmarks, if the pose was fitted to them."""

    @classmethod
    def of_landmarks(cls, points: Sequence[complex]) -> "Pose":
        """Fit the template by least squares, which is steadier than the eyes alone."""
        axis = sum(weight * point for weight, point in zip(_WEIGHTS, points, strict=True)) or 1
        return cls(sum(points) / len(points) - axis * _TEMPLATE_CENTRE, axis, tuple(points))

    @classmethod
    def of_square(cls, centre: complex, side: float) -> "Pose":
        """Guess an upright pose from a detector's square."""
        axis = side / BOX_SIDE
        return cls(centre - axis * BOX_CENTRE, axis)

    def at(self, point: complex) -> complex:
        return self.origin + self.axis * point

    def moved(self, scale: complex, shift: complex) -> "Pose":
        """Return the pose after each pixel p has gone to scale * p + shift."""
        points = tuple(scale * point + shift for point in self.points)
        return Pose(scale * self.origin + shift, scale * self.axis, points)

    @property
    def size(self) -> float:
        """The eye distance in pixels."""
        return abs(self.axis)

    @property
    def centre(self) -> complex:
        return self.at(BOX_CENTRE)

    @property
    def turn(self) -> float:
        """How far the nose lies to one side of the eyes, in eye distances."""
        return ((self.points[4] - sum(self.points[:4]) / 4) / self.axis).real

    def same_place(self, other: "Pose") -> bool:
        """Whether both can be one face. A small photo before a large face is not the same."""
        small, large = sorted((self.size, other.size))
        return abs(self.centre - other.centre) < 0.6 * large and large < 1.7 * small

    def agrees(self, other: "Pose") -> bool:
        """Whether both are as close as the detector's coarse grid can put them."""
        return abs(self.centre - other.centre) < 0.35 * other.size and self.same_place(other)

    def box(self, width: int, height: int) -> Box:
        """Return the upright square around the face, cut to the frame."""
        centre, half = self.centre, self.size * BOX_SIDE / 2
        left = min(max(round(centre.real - half), 0), width - 1)
        top = min(max(round(centre.imag - half), 0), height - 1)
        right = min(max(round(centre.real + half), left + 1), width)
        bottom = min(max(round(centre.imag + half), top + 1), height)
        return left, top, right - left, bottom - top

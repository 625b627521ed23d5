# cython: language_level=3, cdivision=True
"""Where a face is. Points are complex numbers, x + iy in pixels, so a product turns and scales.

It is compiled because every frame asks it dozens of small things. It needs no NumPy.
"""

cimport cython
from libc.math cimport rint

# An average face in eye distances, from midway between the eyes, in dlib's order: the image-right
# eye's outer and inner corner, the image-left eye's, and the base of the nose.
TEMPLATE = (0.71, 0.29, -0.71, -0.29, 0.74j)
_TEMPLATE_CENTRE = sum(TEMPLATE) / len(TEMPLATE)
_CENTRED = [point - _TEMPLATE_CENTRE for point in TEMPLATE]
_WEIGHTS = [point.conjugate() / sum([abs(p) ** 2 for p in _CENTRED]) for point in _CENTRED]

# The square that dlib's detector draws around that face.
cdef double complex box_centre = 0.46j
cdef double box_side = 2.3
BOX_CENTRE, BOX_SIDE = box_centre, box_side


@cython.final
@cython.dataclasses.dataclass(frozen=True)
cdef class Pose:
    """Maps face coordinates, in eye distances, to the frame.

    `origin` is midway between the eyes, and `axis` goes from the image-left eye to the other. `points`
    are the five landmarks, if the pose was fitted to them.
    """

    origin: cython.doublecomplex
    axis: cython.doublecomplex
    points: tuple = ()

    @staticmethod
    def of_landmarks(points):
        """Fit the template by least squares, which is steadier than the eyes alone."""
        axis = sum([weight * point for weight, point in zip(_WEIGHTS, points, strict=True)]) or 1
        return Pose(sum(points) / len(points) - axis * _TEMPLATE_CENTRE, axis, tuple(points))

    @staticmethod
    def of_square(double complex centre, double side):
        """Guess an upright pose from a detector's square."""
        return Pose(centre - side / box_side * box_centre, side / box_side)

    cpdef double complex at(self, double complex point) noexcept:
        return self.origin + self.axis * point

    def moved(self, double complex scale, double complex shift):
        """Return the pose after each pixel p has gone to scale * p + shift."""
        points = tuple([scale * <double complex>point + shift for point in self.points])
        return Pose(scale * self.origin + shift, scale * self.axis, points)

    @property
    def size(self):
        """The eye distance in pixels."""
        return abs(self.axis)

    @property
    def centre(self):
        return self.at(box_centre)

    @property
    def turn(self):
        """How far the nose lies to one side of the eyes, in eye distances."""
        cdef double complex a, b, c, d, nose
        a, b, c, d, nose = self.points
        return ((nose - (a + b + c + d) / 4) / self.axis).real

    def same_place(self, Pose other not None):
        """Whether both can be one face. A small photo before a large face is not the same."""
        cdef double small = min(abs(self.axis), abs(other.axis)), large = max(abs(self.axis), abs(other.axis))
        return abs(self.at(box_centre) - other.at(box_centre)) < 0.6 * large and large < 1.7 * small

    def agrees(self, Pose other not None):
        """Whether both are as close as the detector's coarse grid can put them."""
        return abs(self.centre - other.centre) < 0.35 * other.size and self.same_place(other)

    def box(self, long width, long height):
        """Return the upright square around the face, cut to the frame."""
        cdef double complex centre = self.at(box_centre)
        cdef double half = abs(self.axis) * box_side / 2
        left, top = _within(centre.real - half, 0, width - 1), _within(centre.imag - half, 0, height - 1)
        right, bottom = _within(centre.real + half, left + 1, width), _within(centre.imag + half, top + 1, height)
        return left, top, right - left, bottom - top

    def placement(self, double span, double down, long width, long height, bint native):
        """Return the corner and step of a `liveness.detection.regions.Region` with these fields."""
        cdef double complex step = 1 if native else self.axis * span / width
        cdef double complex corner = self.at(down * 1j) - step * (width - 1 + (height - 1) * 1j) / 2
        return rint(corner.real) + rint(corner.imag) * 1j if native else corner, step


cdef inline long _within(double place, long least, long most) noexcept:
    return <long>min(rint(place), most) if place > least else least

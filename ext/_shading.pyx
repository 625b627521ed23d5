# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True
"""Bare kernels for where on a face its light and its detail lie.

Bounds checks are off: `liveness.features.shading` is the only guard.
"""

from libc.math cimport fabsf, logf
from libc.stdlib cimport abs
from libc.string cimport memset

from liveness.kernels._targets cimport wide

ctypedef unsigned char byte


cdef wide _add_detail(const byte* row, const int* sums, Py_ssize_t pitch, int reach, int* totals,
                      Py_ssize_t width) noexcept nogil:
    """Add how far each pixel lies from the mean of its square, times the square's area."""
    cdef const int* above = sums - reach * pitch
    cdef const int* below = sums + (reach + 1) * pitch
    cdef int area = (2 * reach + 1) * (2 * reach + 1)
    cdef Py_ssize_t x
    for x in range(width):
        totals[x] += abs(area * row[x] - below[x + reach + 1] + below[x - reach]
                         + above[x + reach + 1] - above[x - reach])


def focus(const byte[:, ::1] image, const int[:, ::1] integral, int[:, ::1] totals, float[:, :, ::1] out):
    """Fill out[measure, row, column] from each cell's pixels that lie 3 or more from the border."""
    cdef Py_ssize_t height = image.shape[0] - 6, width = image.shape[1] - 6
    cdef Py_ssize_t rows = out.shape[1], columns = out.shape[2]
    cdef Py_ssize_t row, column, top, bottom, left, right, y, x, measure
    cdef float fine, coarse, count, one, other
    with nogil:
        for row in range(rows):
            top, bottom = 3 + row * height // rows, 3 + (row + 1) * height // rows
            memset(&totals[0, 0], 0, 2 * totals.strides[0])
            for y in range(top, bottom):
                for measure in range(2):
                    _add_detail(&image[y, 3], &integral[y, 3], integral.shape[1], 1 + 2 * measure,
                                &totals[measure, 0], width)
            for column in range(columns):
                left, right = column * width // columns, (column + 1) * width // columns
                fine, coarse, count = 0, 0, (bottom - top) * (right - left)
                for x in range(left, right):
                    fine, coarse = fine + totals[0, x], coarse + totals[1, x]
                fine, coarse = fine / (9 * count), coarse / (49 * count)
                out[0, row, column] = 0.3 * logf(fine + 0.3)
                out[1, row, column] = logf((fine + 0.15) / (coarse + 0.3))
            for measure in range(2):
                for column in range(columns // 2):
                    one, other = out[measure, row, column], out[measure, row, columns - 1 - column]
                    out[measure, row, column] = min(one, other)
                    out[measure, row, columns - 1 - column] = max(one, other)


def shading(const byte[:, ::1] image, float[:, ::1] out):
    cdef Py_ssize_t last = image.shape[1] - 1, y, x
    cdef float mean = 0
    with nogil:
        for y in range(image.shape[0]):
            for x in range(last + 1):
                mean += image[y, x]
        mean /= image.shape[0] * image.shape[1]
        for y in range(image.shape[0]):
            for x in range(image.shape[1] // 2):
                out[y, x] = (image[y, x] + image[y, last - x] - 2 * mean) / 64
                out[y, last - x] = fabsf(image[y, x] - image[y, last - x]) / 64

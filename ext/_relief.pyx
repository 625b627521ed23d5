# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True
"""Bare kernels for where on a face its light and its detail lie.

Bounds checks are off: `liveness.features.relief` is the only guard.
"""

from libc.math cimport fabsf, logf
from libc.stdlib cimport abs

ctypedef unsigned char byte


cdef inline int _detail(const byte* row, const int* above, const int* below, int reach,
                        Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    """Sum how far a row's pixels lie from the mean of their squares, times a square's area."""
    cdef int total = 0
    cdef short area = (2 * reach + 1) * (2 * reach + 1)
    cdef Py_ssize_t x
    for x in range(start, stop):
        total += abs(<short>(area * row[x]) - below[x + reach + 1] + below[x - reach]
                     + above[x + reach + 1] - above[x - reach])
    return total


def focus(const byte[:, ::1] image, const int[:, ::1] integral, float[:, :, ::1] out):
    """Fill out[measure, row, column] from each cell's pixels that lie 3 or more from the border."""
    cdef Py_ssize_t height = image.shape[0] - 6, width = image.shape[1] - 6
    cdef Py_ssize_t rows = out.shape[1], columns = out.shape[2]
    cdef Py_ssize_t row, column, top, bottom, left, right, y, measure
    cdef float fine, coarse, count, one, other
    with nogil:
        for row in range(rows):
            top, bottom = 3 + row * height // rows, 3 + (row + 1) * height // rows
            for column in range(columns):
                left, right = 3 + column * width // columns, 3 + (column + 1) * width // columns
                fine, coarse, count = 0, 0, (bottom - top) * (right - left)
                for y in range(top, bottom):
                    fine += _detail(&image[y, 0], &integral[y - 1, 0], &integral[y + 2, 0],
                                    1, left, right)
                    coarse += _detail(&image[y, 0], &integral[y - 3, 0], &integral[y + 4, 0],
                                      3, left, right)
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

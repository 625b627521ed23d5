# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True
"""Bare kernels for the spread of brightness and tint over 24x24 cells.

Bounds checks are off: `liveness.features.colours` is the only guard.
"""

from libc.math cimport log, sqrt

cdef enum:
    SIDE = 24


def opponents(const unsigned char[:, :, ::1] image, const float[::1] logs, float[:, :, ::1] planes):
    """Fill three planes with brightness, red against green and blue against green."""
    cdef Py_ssize_t y, x
    cdef float blue, green, red
    for y in range(SIDE):
        for x in range(SIDE):
            blue, green, red = logs[image[y, x, 0]], logs[image[y, x, 1]], logs[image[y, x, 2]]
            planes[0, y, x] = (blue + green + red) / 3
            planes[1, y, x], planes[2, y, x] = 3 * (red - green), 3 * (blue - green)


cdef double _mean(const float* plane, Py_ssize_t side) noexcept:
    """Over the square in the middle."""
    cdef Py_ssize_t first = (SIDE - side) // 2, y, x
    cdef double total = 0
    for y in range(first, first + side):
        for x in range(first, first + side):
            total += plane[SIDE * y + x]
    return total / (side * side)


cdef double _covariance(const float* a, const float* b, Py_ssize_t side, double means) noexcept:
    """Over the square in the middle, given the product of both means there."""
    cdef Py_ssize_t first = (SIDE - side) // 2, y, x
    cdef double[SIDE] columns
    cdef double total = 0
    for x in range(side):
        columns[x] = 0
    for y in range(first, first + side):
        for x in range(side):
            columns[x] += <double>a[SIDE * y + first + x] * b[SIDE * y + first + x]
    for x in range(side):
        total += columns[x]
    return total / (side * side) - means


def centre(const float[:, :, ::1] planes, Py_ssize_t side, float[::1] means):
    for plane in range(3):
        means[plane] = _mean(&planes[plane, 0, 0], side)


def spreads(const float[:, :, ::1] planes, Py_ssize_t side, float[:, ::1] out):
    """Fill three rows: log deviations of the whole and of the middle, then the correlations."""
    cdef double[3] means, deviations
    cdef double middle
    cdef const float* plane
    cdef Py_ssize_t i, j
    for i in range(3):
        plane = &planes[i, 0, 0]
        means[i], middle = _mean(plane, SIDE), _mean(plane, side)
        deviations[i] = sqrt(max(_covariance(plane, plane, SIDE, means[i] * means[i]), 0)) + 0.02
        out[0, i] = log(deviations[i])
        out[1, i] = log(sqrt(max(_covariance(plane, plane, side, middle * middle), 0)) + 0.01)
        for j in range(i):
            out[2, i + j - 1] = (_covariance(plane, &planes[j, 0, 0], SIDE, means[i] * means[j])
                                 / (deviations[i] * deviations[j]))


def ranked(const float[:, ::1] rows, const Py_ssize_t[::1] ranks, const float[::1] centre,
           float[:, ::1] out):
    """Pick columns of the sorted planes, less each plane's centre."""
    cdef Py_ssize_t row, column
    for row in range(rows.shape[0]):
        for column in range(ranks.shape[0]):
            out[row, column] = rows[row, ranks[column]] - centre[row]

# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True
"""A bare kernel for how abruptly levels change.

Bounds checks are off: `liveness.features.crispness` is the only guard.
"""

from libc.math cimport sqrtf
from libc.stdlib cimport abs
from libc.string cimport memcpy

from liveness.kernels._targets cimport wide

ctypedef unsigned char byte

cdef enum:
    BINS = 8
    BORDER = 6


cdef wide _widen(byte* high, byte* low, byte* spare, Py_ssize_t length, Py_ssize_t step) noexcept nogil:
    """Replace each extreme by that of itself and those one and two steps on."""
    cdef Py_ssize_t i, count = length - 2 * step
    for i in range(count):
        spare[i] = max(high[i], high[i + step], high[i + 2 * step])
    memcpy(high, spare, count)
    for i in range(count):
        spare[i] = min(low[i], low[i + step], low[i + 2 * step])
    memcpy(low, spare, count)


cdef wide _shares(const short* parts, const short* wholes, Py_ssize_t count, float* out) noexcept nogil:
    # Summing what reaches each bin vectorises, and voting for one bin does not.
    cdef int[BINS + 1] reach = [0, 0, 0, 0, 0, 0, 0, 0, 0]
    cdef Py_ssize_t i, k
    cdef short whole, part
    for i in range(count):
        whole, part = wholes[i], BINS * parts[i]
        for k in range(BINS):
            reach[k] += <short>(whole & -(part >= <short>(k * (whole + 1)))) * whole
    for k in range(BINS):
        out[k] = sqrtf(<float>(reach[k] - reach[k + 1]) / (<long long>reach[0] + 1))


cdef wide _bends(const byte* row, Py_ssize_t pitch, short* out, Py_ssize_t width) noexcept nogil:
    cdef Py_ssize_t x
    for x in range(width):
        out[x] = abs(row[x - pitch] + row[x + pitch] + row[x - 1] + row[x + 1] - 4 * row[x])


cdef inline void _ranges(const byte* high, const byte* low, short* out, Py_ssize_t width) noexcept nogil:
    cdef Py_ssize_t x
    for x in range(width):
        out[x] = high[x] - low[x]


def ratios(const byte[:, ::1] padded, byte[:, ::1] scratch, short[:, :, ::1] measures, float[:, ::1] out):
    """Fill out[ratio, bin] from the inner pixels of every other row of an image with a `BORDER`.

    `measures` takes the Laplacian and the three ranges of those pixels.
    """
    cdef Py_ssize_t pitch = padded.shape[1], length = scratch.shape[1]
    cdef Py_ssize_t rows = measures.shape[1], width = measures.shape[2], step, y, at, reach = 0
    cdef byte* high = &scratch[0, 0]
    cdef byte* low = &scratch[1, 0]
    with nogil:
        memcpy(high, &padded[0, 0], length)
        memcpy(low, &padded[0, 0], length)
        for y in range(rows):
            _bends(&padded[BORDER + 1 + 2 * y, BORDER + 1], pitch, &measures[0, y, 0], width)
        for step in range(1, 4):
            _widen(high, low, &scratch[2, 0], length, step)
            _widen(high, low, &scratch[2, 0], length, step * pitch)
            reach += step
            for y in range(rows):
                at = (BORDER + 1 - reach) * (pitch + 1) + 2 * y * pitch
                _ranges(high + at, low + at, &measures[step, y, 0], width)
            _shares(&measures[0, 0, 0], &measures[step, 0, 0], rows * width, &out[step - 1, 0])
        _shares(&measures[2, 0, 0], &measures[3, 0, 0], rows * width, &out[3, 0])

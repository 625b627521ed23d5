# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True
"""Bare kernels that turn pixels into one-byte codes and count them over windows.

Bounds checks are off: `liveness.kernels.codes` and `liveness.features.histograms` are the only
guards. Images arrive as rows of interleaved channels, so a horizontal step of one pixel is `channels`
bytes. The coding loops are branch-free byte arithmetic, which the C compiler vectorises.
"""

from libc.math cimport sqrtf
from libc.string cimport memcpy, memset

from liveness.kernels._targets cimport wide

ctypedef unsigned char byte

cdef enum:
    MAX_CHANNELS = 4
    RUN = 32


cdef inline void _lbp_run(const byte* up, const byte* middle, const byte* down, byte* out,
                          Py_ssize_t length, Py_ssize_t step) noexcept nogil:
    # Top-left is bit 7, then clockwise. A bit is set where neighbour >= centre.
    cdef Py_ssize_t x
    cdef byte centre
    for x in range(length):
        centre = middle[x + step]
        out[x] = (
            <byte>(128 if up[x] >= centre else 0)
            | <byte>(64 if up[x + step] >= centre else 0)
            | <byte>(32 if up[x + 2 * step] >= centre else 0)
            | <byte>(16 if middle[x + 2 * step] >= centre else 0)
            | <byte>(8 if down[x + 2 * step] >= centre else 0)
            | <byte>(4 if down[x + step] >= centre else 0)
            | <byte>(2 if down[x] >= centre else 0)
            | <byte>(1 if middle[x] >= centre else 0)
        )


cdef wide _lbp_row(const byte* up, const byte* middle, const byte* down, byte* out,
                   Py_ssize_t length, Py_ssize_t step) noexcept nogil:
    """Code whole vectors, then the last one again where it overlaps, so no byte goes singly."""
    cdef Py_ssize_t last = max(length - RUN, 0)
    _lbp_run(up, middle, down, out, length - length % RUN, step)
    _lbp_run(up + last, middle + last, down + last, out + last, length - last, step)


def lbp(const byte[:, :] image, byte[:, ::1] codes, Py_ssize_t radius, Py_ssize_t channels):
    cdef Py_ssize_t y
    with nogil:
        for y in range(codes.shape[0]):
            _lbp_row(&image[y, 0], &image[y + radius, 0], &image[y + 2 * radius, 0], &codes[y, 0],
                     codes.shape[1], radius * channels)


cdef inline void _tally_row(const byte* codes, Py_ssize_t length, Py_ssize_t channels,
                            const byte* bin_of, unsigned int[256]* tallies) noexcept nogil:
    # Neighbours often share a code. Separate tallies keep each increment from waiting on the last.
    cdef Py_ssize_t x = 0
    cdef Py_ssize_t channel
    if channels == 1 or channels == 3:
        while x + 3 <= length:
            tallies[0][bin_of[codes[x]]] += 1
            tallies[1][bin_of[codes[x + 1]]] += 1
            tallies[2][bin_of[codes[x + 2]]] += 1
            x += 3
    while x < length:
        for channel in range(channels):
            tallies[channel][bin_of[codes[x + channel]]] += 1
        x += channels


def count(const byte[:, :] codes, const byte[::1] bin_of, const Py_ssize_t[:, ::1] windows,
          unsigned int[:, :, ::1] counts):
    """Fill counts[window, channel, bin]. A window is top, bottom, left, right."""
    cdef unsigned int[MAX_CHANNELS][256] tallies
    cdef Py_ssize_t channels = counts.shape[1], bins = counts.shape[2]
    cdef Py_ssize_t window, y, channel, index, left, length
    with nogil:
        for window in range(windows.shape[0]):
            for channel in range(MAX_CHANNELS):
                memset(tallies[channel], 0, bins * sizeof(int))
            left = windows[window, 2] * channels
            length = windows[window, 3] * channels - left
            for y in range(windows[window, 0], windows[window, 1]):
                _tally_row(&codes[y, left], length, channels, &bin_of[0], tallies)
            if channels == 1:
                for index in range(bins):
                    tallies[0][index] += tallies[1][index] + tallies[2][index]
            for channel in range(channels):
                memcpy(&counts[window, channel, 0], tallies[channel], bins * sizeof(int))


def roots(const unsigned int[::1] counts, float[::1] out):
    cdef Py_ssize_t i
    for i in range(counts.shape[0]):
        out[i] = sqrtf(<int>counts[i])

# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True
"""Bare kernels that turn pixels into one-byte codes and count them over windows.

Bounds checks are off: `liveness.kernels.codes` and `liveness.features.histograms` are the only
guards. Images arrive as rows of interleaved channels, so a horizontal step of one pixel is `channels`
bytes. The coding loops are branch-free byte arithmetic, which the C compiler vectorises.
"""

from libc.math cimport sqrtf
from libc.string cimport memset

ctypedef unsigned char byte

cdef enum:
    MAX_CHANNELS = 4


cdef inline void _lbp_row(const byte* up, const byte* middle, const byte* down, byte* out,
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


def lbp(const byte[:, :] image, byte[:, ::1] codes, Py_ssize_t radius, Py_ssize_t channels):
    cdef Py_ssize_t y
    with nogil:
        for y in range(codes.shape[0]):
            _lbp_row(&image[y, 0], &image[y + radius, 0], &image[y + 2 * radius, 0], &codes[y, 0],
                     codes.shape[1], radius * channels)


cdef inline void _tally_row(const byte* codes, Py_ssize_t length, Py_ssize_t channels,
                            unsigned int[256]* tallies) noexcept nogil:
    # Neighbours often share a code. Separate tallies keep each increment from waiting on the last.
    cdef Py_ssize_t x = 0
    cdef Py_ssize_t channel
    if channels == 1:
        while x + 2 <= length:
            tallies[0][codes[x]] += 1
            tallies[1][codes[x + 1]] += 1
            x += 2
    elif channels == 3:
        while x < length:
            tallies[0][codes[x]] += 1
            tallies[1][codes[x + 1]] += 1
            tallies[2][codes[x + 2]] += 1
            x += 3
    while x < length:
        for channel in range(channels):
            tallies[channel][codes[x + channel]] += 1
        x += channels


def count(const byte[:, :] codes, const byte[::1] bin_of, const Py_ssize_t[:, ::1] windows,
          unsigned int[:, :, ::1] counts):
    """Fill counts[window, channel, bin]. A window is top, bottom, left, right."""
    cdef unsigned int[MAX_CHANNELS][256] tallies
    cdef Py_ssize_t channels = counts.shape[1]
    cdef Py_ssize_t window, y, channel, code, left, length
    with nogil:
        memset(&counts[0, 0, 0], 0, counts.shape[0] * counts.strides[0])
        for window in range(windows.shape[0]):
            memset(tallies, 0, max(channels, 2) * sizeof(tallies[0]))
            left = windows[window, 2] * channels
            length = windows[window, 3] * channels - left
            for y in range(windows[window, 0], windows[window, 1]):
                _tally_row(&codes[y, left], length, channels, tallies)
            if channels == 1:
                for code in range(256):
                    tallies[0][code] += tallies[1][code]
            for channel in range(channels):
                for code in range(256):
                    counts[window, channel, bin_of[code]] += tallies[channel][code]


def roots(const unsigned int[::1] counts, float[::1] out):
    cdef Py_ssize_t i
    for i in range(counts.shape[0]):
        out[i] = sqrtf(<int>counts[i])

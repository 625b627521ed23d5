# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True
"""A bare kernel for how abruptly levels change.

Bounds checks are off: `liveness.features.crispness` is the only guard.
"""

from libc.math cimport sqrtf
from libc.stdlib cimport abs
from libc.string cimport memset

ctypedef unsigned char byte

cdef enum:
    BINS = 8
    PAIRS = 4


cdef inline void _vote(long long* votes, int part, int whole, const int* over) noexcept nogil:
    votes[min((part * over[whole]) >> 16, BINS - 1)] += whole * whole


def ratios(const byte[:, ::1] image, const byte[:, ::1] near, const byte[:, ::1] middle,
           const byte[:, ::1] far, const int[::1] over, float[:, ::1] out):
    """Fill out[pair, bin] from the inner pixels of every other row.

    `near`, `middle` and `far` are ranges of levels around each pixel. (part * over[whole]) >> 16 is
    the bin of a part in a whole.
    """
    cdef long long[PAIRS][BINS] votes
    cdef long long total
    cdef Py_ssize_t y, x, pair
    cdef int bend
    with nogil:
        memset(votes, 0, sizeof(votes))
        for y in range(1, image.shape[0] - 1, 2):
            for x in range(1, image.shape[1] - 1):
                bend = abs(image[y - 1, x] + image[y + 1, x] + image[y, x - 1] + image[y, x + 1]
                           - 4 * image[y, x])
                _vote(votes[0], bend, near[y, x], &over[0])
                _vote(votes[1], bend, middle[y, x], &over[0])
                _vote(votes[2], bend, far[y, x], &over[0])
                _vote(votes[3], middle[y, x], far[y, x], &over[0])
        for pair in range(PAIRS):
            total = 1
            for x in range(BINS):
                total += votes[pair][x]
            for x in range(BINS):
                out[pair, x] = sqrtf(<float>votes[pair][x] / total)

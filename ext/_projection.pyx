# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True
"""The bare kernel that projects one face's features, in 16 bits: reading the axes is the cost.

Bounds checks are off: `liveness.model.svm` is the only guard.
"""


def project(const short[:, ::1] axes, const short[::1] features, int[::1] out):
    """Both the features and each axis are at most 32767 long, so that no sum overflows."""
    cdef const short* axis
    cdef const short* values = &features[0]
    cdef Py_ssize_t row, i
    cdef int total
    with nogil:
        for row in range(axes.shape[0]):
            axis, total = &axes[row, 0], 0
            for i in range(axes.shape[1]):
                total += axis[i] * values[i]
            out[row] = total

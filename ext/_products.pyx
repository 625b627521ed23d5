# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True
"""The bare kernel for a matrix of bytes times one vector.

Bounds checks are off: `liveness.kernels.products` is the only guard.
"""

from liveness.kernels._targets cimport wide


cdef wide _multiply(const signed char* rows, Py_ssize_t count, Py_ssize_t width, const float* vector,
                    float scale, short* whole, float* out) noexcept nogil:
    cdef Py_ssize_t row, i
    cdef int first, second, third, fourth
    for i in range(width):
        whole[i] = <short>(vector[i] * scale + (<float>0.5 if vector[i] > 0 else <float>-0.5))
    for row in range(0, count, 4):
        first = second = third = fourth = 0
        for i in range(width):
            first += <short>rows[i] * whole[i]
            second += <short>rows[width + i] * whole[i]
            third += <short>rows[2 * width + i] * whole[i]
            fourth += <short>rows[3 * width + i] * whole[i]
        out[row], out[row + 1], out[row + 2], out[row + 3] = first, second, third, fourth
        rows += 4 * width


def multiply(const signed char[:, ::1] rows, const float[::1] vector, float scale, short[::1] whole,
             float[::1] out):
    """Multiply by the vector times `scale`, which is rounded into `whole`. Rows come in fours."""
    _multiply(&rows[0, 0], rows.shape[0], rows.shape[1], &vector[0], scale, &whole[0], &out[0])

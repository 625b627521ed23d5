ctypedef unsigned char byte

cdef enum:
    LEVELS = 12

cdef struct Level:
    byte* pixels
    Py_ssize_t width, height, pitch
    int* made  # for each row, the first and past-the-last column that are filled in
    int halvings  # from the level that it is made of


cdef inline byte luma(unsigned short blue, unsigned short green, unsigned short red) noexcept nogil:
    return <unsigned short>(29 * blue + 150 * green + 77 * red + 128) >> 8  # BT.601


cdef inline Py_ssize_t mirrored_once(Py_ssize_t index, Py_ssize_t length) noexcept nogil:
    return -index if index < 0 else 2 * length - 2 - index if index >= length else index


cdef class Pyramid:
    cdef Level levels[LEVELS]
    cdef list arrays
    cdef Py_ssize_t depth, bar_x, bar_y

    cdef Py_ssize_t level_for(self, double shrink, double most) except -1
    cdef int cut(self, double complex corner, double complex step, byte* out, Py_ssize_t width,
                 Py_ssize_t height, bint grey) except -1

# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True
"""Bare kernels that average blocks, and slide a cascade of LBP look-up tables over their codes.

Bounds checks are off: `liveness.detection.proposals` is the only guard.
"""

from liveness.kernels._targets cimport wide

ctypedef unsigned char byte
ctypedef unsigned short word


cdef wide _block_means(const byte* up, Py_ssize_t width, byte* fours, byte* nines, Py_ssize_t count) noexcept nogil:
    cdef const byte* middle = up + width
    cdef const byte* down = middle + width
    cdef Py_ssize_t x
    cdef word four
    for x in range(count):
        fours[x] = <word>(up[x] + up[x + 1] + middle[x] + middle[x + 1] + 2) >> 2
    for x in range(count):
        four = up[x] + up[x + 1] + middle[x] + middle[x + 1]
        nines[x] = <word>(four + up[x + 2] + middle[x + 2] + down[x] + down[x + 1] + down[x + 2] + 4) // <word>9


def block_means(const byte[:, ::1] image, byte[:, ::1] fours, byte[:, ::1] nines):
    """Average the 2x2 and the 3x3 pixels from each one's top left neighbour on, except at the edges."""
    cdef Py_ssize_t width = image.shape[1]
    with nogil:
        _block_means(&image[0, 0], width, &fours[1, 1], &nines[1, 1], (image.shape[0] - 2) * width - 2)


def sift(const byte[::1] codes, const int[::1] offsets, const signed char[:, ::1] tables,
         const int[::1] floors, int[::1] places, int[::1] scores):
    """Keep the `places` whose sum of tables[k, codes[place + offsets[k]]] stays above the floors.

    Each floor follows eight tables. Survivors move to the front, and their number is returned. Going
    stage by stage, not place by place, leaves no branch to mispredict.
    """
    cdef Py_ssize_t count = places.shape[0], stage, index, kept, k
    cdef const signed char* table
    cdef const byte* window
    cdef Py_ssize_t[8] at
    cdef int score, floor, place
    with nogil:
        for stage in range(floors.shape[0]):
            table, floor, kept = &tables[8 * stage, 0], floors[stage], 0
            for k in range(8):
                at[k] = offsets[8 * stage + k]
            for index in range(count):
                place, score = places[index], scores[index]
                window = &codes[place]
                for k in range(8):
                    score += table[256 * k + window[at[k]]]
                places[kept], scores[kept] = place, score
                kept += score >= floor
            count = kept
    return count

# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True
"""The bare kernel that slides a cascade of LBP look-up tables over a picture's codes.

Bounds checks are off: `liveness.faces.sieve` is the only guard.
"""

ctypedef unsigned char byte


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

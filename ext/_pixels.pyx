# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True
"""Bare kernels that cut turned and scaled patches from a BGR frame.

Bounds checks are off: `liveness.detection.frame` is the only guard. Only the parts of the halved copies
that a patch touches are ever made, and the quarter-size copy of a `LARGE` frame averages four staggered
pixels of each sixteen, so a large frame costs little more than a small one. Sampling is bilinear in
sixteenths of a pixel, in integers, so every machine gives the same bytes.
"""

from libc.math cimport floor
from libc.stdint cimport int64_t, uint32_t
from libc.string cimport memcpy

from liveness.kernels._targets cimport wide

import numpy as np

cdef extern from *:
    void __builtin_prefetch(const void*) nogil

cdef enum:
    CHUNK = 128
    RUN = 32  # bytes of a vector
    AHEAD = 4  # rows
    LARGE = 960  # pixels on the shorter side
    ONE = 1 << 24  # a pixel, in fixed point

ctypedef unsigned short word

cdef struct Neighbours:  # of a run of samples: two words for each
    word[4][2 * CHUNK] pixels
    word[2 * CHUNK] across
    word[2 * CHUNK] along


cdef inline void _pack(const byte* pixels, Py_ssize_t stride, byte* out, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t x = 0, k
    while x + 4 < count:
        for k in range(x, x + 4):
            memcpy(out + 3 * k, pixels + stride * k, 4)  # the next pixel overwrites the fourth byte
        x += 4
    for k in range(x, count):
        memcpy(out + 3 * k, pixels + stride * k, 3)


cdef inline byte _mean(byte a, byte b) noexcept nogil:
    return (a + b + 1) >> 1


cdef inline void _average(const byte* up, const byte* down, Py_ssize_t gap, byte* out,
                          Py_ssize_t length) noexcept nogil:
    """Give (a + b + c + d + 2) >> 2 within bytes: means of means round up, which the odd bits undo."""
    cdef Py_ssize_t x
    cdef byte upper, lower, odd
    for x in range(length):
        upper, lower = _mean(up[x], up[x + gap]), _mean(down[x], down[x + gap])
        odd = (up[x] ^ up[x + gap]) | (down[x] ^ down[x + gap])
        out[x] = _mean(upper, lower) - (odd & (upper ^ lower) & 1)


cdef wide _shrink(const byte* up, const byte* down, Py_ssize_t gap, byte* out, Py_ssize_t count) noexcept nogil:
    """Average pairs of pixels that are `gap` bytes apart in two rows."""
    # Averaging at every byte and keeping some is quicker than skipping, because it vectorises.
    cdef byte[12 * CHUNK] means
    cdef Py_ssize_t pixels, length, last
    while count > 0:
        pixels = min(count, <Py_ssize_t>CHUNK)
        length = 2 * gap * (pixels - 1) + 3
        last = max(length - RUN, 0)
        _average(up, down, gap, means, length // RUN * RUN)
        _average(up + last, down + last, gap, means + last, length - last)
        _pack(means, 2 * gap, out, pixels)
        up, down, out, count = up + 2 * gap * pixels, down + 2 * gap * pixels, out + 3 * pixels, count - pixels


cdef void _need(Level* level, Py_ssize_t y, Py_ssize_t left, Py_ssize_t right) noexcept nogil:
    """Make sure that a part of one row is filled in. The frame itself has no `made`."""
    if level.made == NULL:
        return
    cdef int* made = level.made + 2 * y
    if made[0] == made[1]:
        made[0] = made[1] = left
    if left < made[0]:
        _fill(level, y, left, made[0])
        made[0] = left
    if right > made[1]:
        _fill(level, y, made[1], right)
        made[1] = right


cdef void _fill(Level* level, Py_ssize_t y, Py_ssize_t left, Py_ssize_t right) noexcept nogil:
    cdef Level* larger = level - level.halvings
    cdef Py_ssize_t ahead, factor = 1 << level.halvings, gap = factor // 2
    cdef const byte* up = larger.pixels + factor * (y * larger.pitch + 3 * left)
    cdef const byte* down = up + gap * larger.pitch + 3 * (gap - 1)
    _need(larger, factor * y, factor * left, factor * right)
    _need(larger, factor * y + gap, factor * left, factor * right)
    if larger.made == NULL and y + AHEAD < level.height:  # short runs of a frame fool the prefetcher
        for ahead in range(0, 3 * factor * (right - left), 64):
            __builtin_prefetch(up + AHEAD * factor * larger.pitch + ahead)
            __builtin_prefetch(down + AHEAD * factor * larger.pitch + ahead)
    _shrink(up, down, 3 * gap, level.pixels + y * level.pitch + 3 * left, right - left)


cdef inline Py_ssize_t _mirrored(int64_t index, Py_ssize_t length) noexcept nogil:
    if <size_t>index < <size_t>length:
        return index
    cdef int64_t period = max(2 * length - 2, 1)
    index = -index if index < 0 else index
    if index >= period:
        index %= period
    return index if index < length else period - index


cdef inline (Py_ssize_t, Py_ssize_t) _reach(double start, double first, double second,
                                            Py_ssize_t length) noexcept nogil:
    """Return the span of pixels, mirrored ones included, under a parallelogram with these sides."""
    cdef double low = floor(start + min(first, 0) + min(second, 0)) - 1
    cdef double high = floor(start + max(first, 0) + max(second, 0)) + 3
    return (<Py_ssize_t>max(min(low, 2 * length - 2 - high), 0),
            <Py_ssize_t>min(max(high, 1 - low), length))


cdef inline word _between(word first, word second, word sixteenths) noexcept nogil:
    return 16 * first + (second - first) * sixteenths


cdef inline word _bilinear(word a, word b, word c, word d, word across, word along) noexcept nogil:
    return <word>(_between(_between(a, b, across), _between(c, d, across), along) + 128) >> 8


cdef inline void _blend(Neighbours* near, Py_ssize_t length) noexcept nogil:
    """Blend the four neighbours into the first. Each word holds two channels; this vectorises."""
    cdef word a, b, c, d, across, along
    cdef Py_ssize_t i
    for i in range(2 * length):
        a, b, c, d = near.pixels[0][i], near.pixels[1][i], near.pixels[2][i], near.pixels[3][i]
        across, along = near.across[i], near.along[i]
        near.pixels[0][i] = (_bilinear(a & 255, b & 255, c & 255, d & 255, across, along)
                             | _bilinear(a >> 8, b >> 8, c >> 8, d >> 8, across, along) << 8)


cdef inline bint _inside(const Level* source, int64_t x, int64_t y) noexcept nogil:
    return 0 <= x >> 24 < source.width and 0 <= y >> 24 < source.height


cdef inline void _weigh(uint32_t place, uint32_t step, word* sixteenths, Py_ssize_t length) noexcept nogil:
    cdef Py_ssize_t i
    cdef uint32_t both
    for i in range(length):
        both = (place >> 20 & 15) | (place >> 4 & 15 << 16)
        memcpy(sixteenths + 2 * i, &both, 4)
        place += step


cdef inline (int64_t, int64_t, Py_ssize_t) _folded(int64_t place, int64_t step, Py_ssize_t length) noexcept nogil:
    """Return the place and step within the picture, and which way the next pixel lies from there."""
    cdef int64_t pixel = _mirrored(place >> 24, length), way = _mirrored((place >> 24) + 1, length) - pixel
    return pixel << 24 | ((~place if way < 0 else place) & ONE - 1), step * way, way


cdef inline Py_ssize_t _steps(int64_t place, int64_t step, int64_t stop, Py_ssize_t most) noexcept nogil:
    """Count the samples in a row that lie from pixel 1 up to `stop`."""
    if not 1 <= place >> 24 < stop:
        return 0
    if 1 <= (place + most * step) >> 24 < stop:
        return most
    return min(((stop * ONE - 1 if step > 0 else ONE) - place) // step + 1, most)


cdef inline void _gather(const Level* source, int64_t x, int64_t y, int64_t dx, int64_t dy,
                         Neighbours* near, Py_ssize_t length) noexcept nogil:
    """Go in runs from edge to edge, within each of which the picture is mirrored one way."""
    cdef const byte* pixels = source.pixels
    cdef const byte* at
    cdef Py_ssize_t i, start = 0, run, k, right, down, pitch = source.pitch
    cdef int64_t u, v, du, dv
    while start < length:
        u, du, right = _folded(x + start * dx, dx, source.width)
        v, dv, down = _folded(y + start * dy, dy, source.height)
        # In a run pixels are read as four bytes, so one more column has to follow.
        run = _steps(v, dv, source.height - 1, _steps(u, du, source.width - 2, length - start))
        right, down = 3 * right, pitch * down
        for i in range(start, start + run):
            at = pixels + (v >> 24) * pitch + 3 * (u >> 24)
            for k in range(4):
                memcpy(&near.pixels[k][2 * i], at + (k >> 1) * down + (k & 1) * right, 4)
            u, v = u + du, v + dv
        if not run:
            at, run = pixels + (v >> 24) * pitch + 3 * (u >> 24), 1
            for k in range(4):
                memcpy(&near.pixels[k][2 * start], at + (k >> 1) * down + (k & 1) * right, 3)
        start += run


cdef wide _sample_row(const Level* source, int64_t x, int64_t y, int64_t dx, int64_t dy, byte* out,
                      Py_ssize_t length, bint grey) noexcept nogil:
    cdef Neighbours near
    cdef const word* colours = near.pixels[0]
    cdef Py_ssize_t i, pixels
    if (not grey and dx == ONE and dy == 0 and not (x | y) >> 20 & 15
            and _inside(source, x, y) and _inside(source, x + length * dx, y)):
        memcpy(out, source.pixels + (y >> 24) * source.pitch + 3 * (x >> 24), 3 * length)
        return
    while length > 0:
        pixels = min(length, <Py_ssize_t>CHUNK)
        _weigh(<uint32_t>x, <uint32_t>dx, near.across, pixels)
        _weigh(<uint32_t>y, <uint32_t>dy, near.along, pixels)
        _gather(source, x, y, dx, dy, &near, pixels)
        _blend(&near, pixels)
        if grey:
            for i in range(pixels):
                out[i] = luma(colours[2 * i] & 255, colours[2 * i] >> 8, colours[2 * i + 1] & 255)
        else:
            _pack(<const byte*>colours, 4, out, pixels)
        x, y, length = x + pixels * dx, y + pixels * dy, length - pixels
        out += pixels if grey else 3 * pixels


cdef class Pyramid:
    """A frame and its halved copies. Patches leave out `bar_x` and `bar_y` pixels on each side."""

    def __init__(self, const byte[:, :, :] image, Py_ssize_t bar_x, Py_ssize_t bar_y):
        self.arrays, self.depth, self.bar_x, self.bar_y = [(image.base, image)], 1, bar_x, bar_y
        self.levels[0] = Level(<byte*>&image[0, 0, 0], image.shape[1], image.shape[0], image.strides[0], NULL, 0)

    cdef Py_ssize_t level_for(self, double shrink, double most) except -1:
        """Halve until what is left of `shrink` is at most `most`."""
        cdef Py_ssize_t index = 0, width, height
        cdef byte[:, :, ::1] pixels
        cdef int[::1] made
        while shrink > most * (1 << index) and index + 1 < LEVELS:
            width, height = self.levels[index].width // 2, self.levels[index].height // 2
            if not (width and height):
                break
            index += 1
            if index == self.depth:
                self.arrays.append((np.empty((height, width, 3), np.uint8), np.zeros(2 * height, np.intc)))
                pixels, made = self.arrays[index]
                sparse = index == 2 and min(self.levels[0].width, self.levels[0].height) >= LARGE
                self.levels[index] = Level(&pixels[0, 0, 0], width, height, 3 * width, &made[0], 1 + sparse)
                self.depth += 1
        return index

    cdef int cut(self, double complex corner, double complex step, byte* out, Py_ssize_t width,
                 Py_ssize_t height, bint grey) except -1:
        if not abs(corner) + abs(step) * (width + height) < 1e9:
            raise ValueError("the patch is nowhere near the frame")
        cdef Py_ssize_t index = self.level_for(abs(step), 1.5), size = 1 << index
        cdef Level* level = &self.levels[index]
        cdef Level source = level[0]
        cdef Py_ssize_t bar_x = (self.bar_x + size - 1) >> index, bar_y = (self.bar_y + size - 1) >> index
        if min(source.width, source.height) <= 2 * max(bar_x, bar_y):
            bar_x = bar_y = 0
        source.pixels += bar_y * source.pitch + 3 * bar_x
        source.width, source.height = source.width - 2 * bar_x, source.height - 2 * bar_y
        cdef double higher = 0.5 if index >= 2 and self.levels[2].halvings == 2 else 0  # rows 0 and 2 of four
        cdef double x = (corner.real + 0.5) / size - 0.5 - bar_x
        cdef double y = (corner.imag + 0.5 + higher) / size - 0.5 - bar_y
        cdef double dx = step.real / size, dy = step.imag / size
        cdef int64_t fixed_x = <int64_t>((x + 1.0 / 32) * ONE), fixed_y = <int64_t>((y + 1.0 / 32) * ONE)
        cdef int64_t fixed_dx = <int64_t>(dx * ONE), fixed_dy = <int64_t>(dy * ONE)
        cdef Py_ssize_t left, right, top, bottom, row
        with nogil:
            left, right = _reach(x, dx * width, -dy * height, source.width)
            top, bottom = _reach(y, dy * width, dx * height, source.height)
            for row in range(top, bottom):
                _need(level, row + bar_y, left + bar_x, right + bar_x)
            for row in range(height):
                _sample_row(&source, fixed_x, fixed_y, fixed_dx, fixed_dy, out, width, grey)
                out += width if grey else 3 * width
                fixed_x, fixed_y = fixed_x - fixed_dy, fixed_y + fixed_dx
        return 0

    def patch(self, double complex corner, double complex step, Py_ssize_t width, Py_ssize_t height,
              bint grey):
        patch = np.empty([height, width] if grey else [height, width, 3], np.uint8)
        cdef byte[::1] out = patch.ravel()
        self.cut(corner, step, &out[0], width, height, grey)
        return patch

    def fill(self, double complex corner, double complex step, byte[:, :, ::1] out not None):
        if out.shape[2] != 3:
            raise ValueError("need three channels")
        self.cut(corner, step, &out[0, 0, 0], out.shape[1], out.shape[0], False)

    def halved(self, double shrink, double most):
        """Return the whole of the copy that `level_for` picks."""
        cdef Py_ssize_t index = self.level_for(shrink, most), row
        cdef Level* level = &self.levels[index]
        with nogil:
            for row in range(level.height):
                _need(level, row, 0, level.width)
        return self.arrays[index][0]

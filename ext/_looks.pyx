# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True
"""Bare kernels on the 32x32 thumbnail of an aligned face: comparing, following and measuring it.

`liveness.faces.appearance` says what they are for. A thumbnail's pixel p lies at corner + step * p.
"""

from libc.math cimport sqrt

from liveness.kernels._pixels cimport Pyramid, byte, luma

cdef enum:
    SIDE = 32
    AREA = SIDE * SIDE
    EFFECTS = 6  # right, down, growth, turn, contrast, brightness
    LANES = 8

cdef double complex CENTRE = (SIDE - 1) * (0.5 + 0.5j)


cdef inline float _dot(const float* a, const float* b) noexcept nogil:
    # Separate sums fix the order of the additions, which lets the compiler vectorise them.
    cdef float[LANES] sums = [0, 0, 0, 0, 0, 0, 0, 0]
    cdef Py_ssize_t block, lane
    for block in range(AREA // LANES):
        for lane in range(LANES):
            sums[lane] += a[block * LANES + lane] * b[block * LANES + lane]
    return sums[0] + sums[1] + sums[2] + sums[3] + sums[4] + sums[5] + sums[6] + sums[7]


cdef inline Py_ssize_t _mirrored(Py_ssize_t index) noexcept nogil:
    return -index if index < 0 else 2 * SIDE - 2 - index if index >= SIDE else index


cdef void _blur(const float* image, Py_ssize_t radius, float* out) noexcept nogil:
    """Average over squares, with the edges mirrored. The radius is at most 8."""
    cdef float[SIDE + 16] padded
    cdef float* row = padded + 8
    cdef float[SIDE] total
    cdef const float* source
    cdef float scale = 1.0 / ((2 * radius + 1) * (2 * radius + 1))
    cdef Py_ssize_t y, x, offset
    for y in range(SIDE):
        for x in range(SIDE):
            row[x] = total[x] = 0
        for offset in range(-radius, radius + 1):
            source = image + SIDE * _mirrored(y + offset)
            for x in range(SIDE):
                row[x] += source[x]
        for x in range(1, radius + 1):
            row[-x], row[SIDE - 1 + x] = row[x], row[SIDE - 1 - x]
        for offset in range(-radius, radius + 1):
            for x in range(SIDE):
                total[x] += row[x + offset]
        for x in range(SIDE):
            out[SIDE * y + x] = scale * total[x]


cdef void _solve(double[EFFECTS + 1]* system, double* solution) noexcept nogil:
    """Eliminate without pivots, which a positive definite system allows."""
    cdef Py_ssize_t pivot, row, column
    cdef double ratio
    for pivot in range(EFFECTS):
        for row in range(EFFECTS):
            if row != pivot:
                ratio = system[row][pivot] / system[pivot][pivot]
                for column in range(pivot, EFFECTS + 1):
                    system[row][column] -= ratio * system[pivot][column]
    for row in range(EFFECTS):
        solution[row] = system[row][EFFECTS] / system[row][row]


cdef class Thumbnail:
    cdef byte[3 * AREA] colour
    cdef float[AREA] levels
    cdef float[AREA] smooth
    cdef float[AREA] detail
    cdef float strength
    cdef readonly double complex corner, step

    def __init__(self, Pyramid frame not None, double complex corner, double complex step):
        cdef Py_ssize_t i
        self.corner, self.step = corner, step
        frame.cut(corner, step, self.colour, SIDE, SIDE, False)
        for i in range(AREA):
            self.levels[i] = luma(self.colour[3 * i], self.colour[3 * i + 1], self.colour[3 * i + 2])
        _blur(self.levels, 1, self.smooth)
        # Without its broad shading, one face no longer resembles every other.
        _blur(self.levels, 4, self.detail)
        for i in range(AREA):
            self.detail[i] = self.smooth[i] - self.detail[i]
        self.strength = sqrt(_dot(self.detail, self.detail)) + 1e-3

    def likeness(self, Thumbnail other not None):
        return _dot(self.detail, other.detail) / (self.strength * other.strength)

    def brightness(self, float blown):
        """Return the mean level, and the share of pixels at `blown` or more."""
        cdef int total = 0, count = 0
        cdef Py_ssize_t i
        for i in range(AREA):
            total += <int>self.levels[i]
            count += self.levels[i] >= blown
        return total / <double>AREA, count / <double>AREA

    def colour_covariance(self):
        """Return the variances of blue, green and red, then the covariances bg, br and gr."""
        cdef int b, g, r, bs = 0, gs = 0, rs = 0, bb = 0, gg = 0, rr = 0, bg = 0, br = 0, gr = 0
        cdef Py_ssize_t i
        for i in range(AREA):
            b, g, r = self.colour[3 * i], self.colour[3 * i + 1], self.colour[3 * i + 2]
            bs, gs, rs = bs + b, gs + g, rs + r
            bb, gg, rr, bg, br, gr = bb + b * b, gg + g * g, rr + r * r, bg + b * g, br + b * r, gr + g * r
        cdef double n = AREA, blue = bs / n, green = gs / n, red = rs / n
        return (bb / n - blue * blue, gg / n - green * green, rr / n - red * red,
                bg / n - blue * green, br / n - blue * red, gr / n - green * red)

    def change(self, Pyramid frame not None):
        """Return the deviation, in levels, of its difference from the same place in a frame."""
        cdef byte[AREA] now
        cdef int difference, total = 0, squares = 0
        cdef Py_ssize_t i
        frame.cut(self.corner, self.step, now, SIDE, SIDE, True)
        for i in range(AREA):
            difference = now[i] - <int>self.levels[i]
            total, squares = total + difference, squares + difference * difference
        return sqrt(<double>squares * AREA - <double>total * total) / AREA


cdef class Follower:
    """Lucas-Kanade, inverse compositional, over shift, turn and scale; blind to exposure."""

    cdef Thumbnail key
    cdef float[EFFECTS][AREA] effects
    cdef double[EFFECTS][EFFECTS] normal

    def __init__(self, Thumbnail key not None):
        cdef Py_ssize_t y, x, i, j
        cdef float dx, dy, right, down, middle = (SIDE - 1) / 2.0
        cdef float mean = key.brightness(0)[0]
        cdef const float* smooth = key.smooth
        self.key = key
        for y in range(SIDE):
            for x in range(SIDE):
                i, right, down = SIDE * y + x, x - middle, y - middle
                dx = (smooth[SIDE * y + _mirrored(x + 1)] - smooth[SIDE * y + _mirrored(x - 1)]) / 2
                dy = (smooth[SIDE * _mirrored(y + 1) + x] - smooth[SIDE * _mirrored(y - 1) + x]) / 2
                self.effects[0][i], self.effects[1][i] = dx, dy
                self.effects[2][i], self.effects[3][i] = dx * right + dy * down, dy * right - dx * down
                self.effects[4][i], self.effects[5][i] = smooth[i] - mean, 1
        for i in range(EFFECTS):
            for j in range(i + 1):
                self.normal[i][j] = self.normal[j][i] = _dot(self.effects[i], self.effects[j]) + (i == j)

    def follow(self, Pyramid frame not None, double complex corner, double complex step, int steps):
        """Return the nearby corner and step at which the frame shows the key's face."""
        cdef byte[AREA] now
        cdef float[AREA] difference
        cdef double[EFFECTS][EFFECTS + 1] system
        cdef double[EFFECTS] motion
        cdef double complex shift, scale
        cdef Py_ssize_t i, j
        for _ in range(steps):
            frame.cut(corner, step, now, SIDE, SIDE, True)
            for i in range(AREA):
                difference[i] = now[i] - self.key.levels[i]
            for i in range(EFFECTS):
                for j in range(EFFECTS):
                    system[i][j] = self.normal[i][j]
                system[i][EFFECTS] = _dot(self.effects[i], difference)
            _solve(system, motion)
            shift, scale = motion[0] + 1j * motion[1], 1 - motion[2] - 1j * motion[3]
            if not (abs(shift) <= SIDE / 4 and abs(scale - 1) <= 0.25):
                break
            corner, step = corner + step * (CENTRE * (1 - scale) - shift), step * scale
            if abs(shift) < 0.2:
                break
        return corner, step

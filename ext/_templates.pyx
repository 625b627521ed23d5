# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True
"""Bare kernels on thumbnails of an aligned face: comparing, following and measuring them.

`liveness.detection.templates` and `quality` say what they are for. A thumbnail's pixel p lies
at corner + step * p.
"""

from libc.math cimport M_PI, acos, cos, fabsf, logf, sqrt

from liveness.kernels._pixels cimport Pyramid, byte, luma, mirrored_once
from liveness.kernels._targets cimport wide

cdef enum:
    SIDE = 32
    AREA = SIDE * SIDE
    EFFECTS = 6  # right, down, growth, turn, contrast, brightness
    LANES = 8
    EYES_WIDTH = 56
    EYES_HEIGHT = 20
    CLIPPED = 240
    CELL = 4
    CELLS = SIDE // CELL

cdef double complex CENTRE = (SIDE - 1) * (0.5 + 0.5j)


cdef inline float _dot(const float* a, const float* b) noexcept nogil:
    # Separate sums fix the order of the additions, which lets the compiler vectorise them.
    cdef float[LANES] sums = [0, 0, 0, 0, 0, 0, 0, 0]
    cdef Py_ssize_t block, lane
    for block in range(AREA // LANES):
        for lane in range(LANES):
            sums[lane] += a[block * LANES + lane] * b[block * LANES + lane]
    return sums[0] + sums[1] + sums[2] + sums[3] + sums[4] + sums[5] + sums[6] + sums[7]


cdef inline void _blur(const float* image, Py_ssize_t width, Py_ssize_t height, Py_ssize_t radius,
                       float* out) noexcept nogil:
    """Average over squares, with the edges mirrored. The radius is at most 8."""
    cdef float[EYES_WIDTH + 16] padded
    cdef float* row = padded + 8
    cdef float scale = 1.0 / ((2 * radius + 1) * (2 * radius + 1)), total
    cdef const float* entering
    cdef const float* leaving
    cdef Py_ssize_t y, x, offset
    for x in range(width):
        row[x] = 0
    for offset in range(-radius, radius + 1):
        for x in range(width):
            row[x] += image[width * mirrored_once(offset - 1, height) + x]
    for y in range(height):
        entering = image + width * mirrored_once(y + radius, height)
        leaving = image + width * mirrored_once(y - radius - 1, height)
        for x in range(width):
            row[x] += entering[x] - leaving[x]
        for x in range(1, radius + 1):
            row[-x], row[width - 1 + x] = row[x], row[width - 1 - x]
        for x in range(width):
            total = 0
            for offset in range(-radius, radius + 1):
                total += row[x + offset]
            out[width * y + x] = scale * total


cdef wide _separate(const byte* colour, float* levels, float* smooth, float* detail) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(AREA):
        levels[i] = luma(colour[3 * i], colour[3 * i + 1], colour[3 * i + 2])
    _blur(levels, SIDE, SIDE, 1, smooth)
    # Without its broad shading, one face no longer resembles every other.
    _blur(levels, SIDE, SIDE, 4, detail)
    for i in range(AREA):
        detail[i] = smooth[i] - detail[i]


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


cdef double _middle_eigenvalue(double a, double b, double c, double ab, double ac, double bc) noexcept:
    """Of a symmetric 3x3 matrix, by the trigonometric solution of its cubic."""
    cdef double mean = (a + b + c) / 3
    a, b, c = a - mean, b - mean, c - mean
    cdef double spread = sqrt((a * a + b * b + c * c + 2 * (ab * ab + ac * ac + bc * bc)) / 6) + 1e-30
    cdef double determinant = a * b * c + 2 * ab * ac * bc - a * bc * bc - b * ac * ac - c * ab * ab
    cdef double angle = acos(min(max(determinant / (2 * spread * spread * spread), -1), 1)) / 3
    return mean + 2 * spread * cos(angle - 2 * M_PI / 3)


cdef class Template:
    cdef byte[3 * AREA] colour
    cdef float[AREA] levels
    cdef float[AREA] smooth
    cdef float[AREA] detail
    cdef float[CELLS][CELLS][3] tints
    cdef float strength

    def __init__(self, Pyramid frame not None, double complex corner, double complex step):
        frame.cut(corner, step, self.colour, SIDE, SIDE, False)
        _separate(self.colour, self.levels, self.smooth, self.detail)
        self.strength = sqrt(_dot(self.detail, self.detail)) + 1e-3
        self.average_cells()

    cdef void average_cells(self) noexcept:
        cdef unsigned short[3 * SIDE] sums
        cdef Py_ssize_t row, y, x, channel
        cdef int total
        for row in range(CELLS):
            for x in range(3 * SIDE):
                sums[x] = 0
            for y in range(CELL * row, CELL * row + CELL):
                for x in range(3 * SIDE):
                    sums[x] += self.colour[3 * SIDE * y + x]
            for x in range(CELLS):
                for channel in range(3):
                    total = 0
                    for y in range(CELL):
                        total += sums[3 * (CELL * x + y) + channel]
                    self.tints[row][x][channel] = logf(total / <float>(CELL * CELL) + 15)

    def colour_distance(self, Template other not None):
        """Return by how much the logarithms of 8x8 cells' levels differ, on average."""
        cdef const float* mine = &self.tints[0][0][0]
        cdef const float* theirs = &other.tints[0][0][0]
        cdef float total = 0
        cdef Py_ssize_t i
        for i in range(3 * CELLS * CELLS):
            total += fabsf(mine[i] - theirs[i])
        return total / (3 * CELLS * CELLS)

    def likeness(self, Template other not None):
        return _dot(self.detail, other.detail) / (self.strength * other.strength)

    def brightness(self, float blown):
        """Return the mean level, and the share of pixels at `blown` or more."""
        cdef int total = 0, count = 0
        cdef Py_ssize_t i
        for i in range(AREA):
            total += <int>self.levels[i]
            count += self.levels[i] >= blown
        return total / <double>AREA, count / <double>AREA

    def colourfulness(self):
        """Return the levels of spread along the second principal axis of the colours.

        Pixels at or beside a clipped channel are left out: clipping bends one tint into several.
        """
        cdef int b, g, r, bs = 0, gs = 0, rs = 0, bb = 0, gg = 0, rr = 0, bg = 0, br = 0, gr = 0
        cdef Py_ssize_t i, count = 0
        cdef int kept
        cdef float[AREA] clipped, near
        for i in range(AREA):
            clipped[i] = max(self.colour[3 * i], self.colour[3 * i + 1], self.colour[3 * i + 2]) >= CLIPPED
        _blur(clipped, SIDE, SIDE, 1, near)
        for i in range(AREA):
            b, g, r = self.colour[3 * i], self.colour[3 * i + 1], self.colour[3 * i + 2]
            kept = near[i] < 0.05
            b, g, r, count = b * kept, g * kept, r * kept, count + kept
            bs, gs, rs = bs + b, gs + g, rs + r
            bb, gg, rr, bg, br, gr = bb + b * b, gg + g * g, rr + r * r, bg + b * g, br + b * r, gr + g * r
        cdef double n = max(count, 1), blue = bs / n, green = gs / n, red = rs / n
        return sqrt(abs(_middle_eigenvalue(
            bb / n - blue * blue, gg / n - green * green, rr / n - red * red,
            bg / n - blue * green, br / n - blue * red, gr / n - green * red)))


cdef wide _contrasts(const byte* eyes, int* squares) noexcept nogil:
    """Sum the squares of the finest detail, and of the coarser."""
    cdef float[EYES_WIDTH * EYES_HEIGHT] levels, broad
    cdef Py_ssize_t y, i
    cdef int bend, fine = 0, coarse = 0
    for i in range(EYES_WIDTH * EYES_HEIGHT):
        levels[i] = eyes[i]
    _blur(levels, EYES_WIDTH, EYES_HEIGHT, 4, broad)
    for i in range(EYES_WIDTH * EYES_HEIGHT):
        bend = eyes[i] - <int>(broad[i] + <float>0.5)
        coarse += bend * bend
    for y in range(1, EYES_HEIGHT - 1):
        for i in range(y * EYES_WIDTH + 1, (y + 1) * EYES_WIDTH - 1):
            bend = eyes[i - 1] + eyes[i + 1] + eyes[i - EYES_WIDTH] + eyes[i + EYES_WIDTH] - 4 * eyes[i]
            fine += bend * bend
    squares[0], squares[1] = fine, coarse


def sharpness(Pyramid frame not None, double complex corner, double complex step):
    """Return the finest detail of a 56x20 patch against the coarser."""
    cdef byte[EYES_WIDTH * EYES_HEIGHT] eyes
    cdef int[2] squares
    frame.cut(corner, step, eyes, EYES_WIDTH, EYES_HEIGHT, True)
    _contrasts(eyes, squares)
    return sqrt(squares[0]) / (sqrt(squares[1]) + 1)


cdef class FlowTracker:
    """Lucas-Kanade, inverse compositional, over shift, turn and scale; blind to exposure."""

    cdef Template key
    cdef float[EFFECTS][AREA] effects
    cdef double[EFFECTS][EFFECTS] normal

    def __init__(self, Template key not None):
        cdef Py_ssize_t y, x, i, j
        cdef float dx, dy, right, down, middle = (SIDE - 1) / 2.0
        cdef float mean = key.brightness(0)[0]
        cdef const float* smooth = key.smooth
        self.key = key
        for y in range(SIDE):
            for x in range(SIDE):
                i, right, down = SIDE * y + x, x - middle, y - middle
                dx = (smooth[SIDE * y + mirrored_once(x + 1, SIDE)] - smooth[SIDE * y + mirrored_once(x - 1, SIDE)]) / 2
                dy = (smooth[SIDE * mirrored_once(y + 1, SIDE) + x] - smooth[SIDE * mirrored_once(y - 1, SIDE) + x]) / 2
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

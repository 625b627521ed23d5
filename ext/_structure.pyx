# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True
"""Bare kernels for fine detail at several scales, and for straight edges.

Bounds checks are off: `liveness.features.structure` is the only guard.
"""

from libc.math cimport logf, sqrt
from libc.string cimport memset

from liveness.kernels._pixels cimport mirrored_once
from liveness.kernels._targets cimport wide

ctypedef unsigned char byte
ctypedef unsigned short word


cdef inline void _binomial(const word* a, const word* b, const word* c, const word* d,
                           const word* e, word* out, Py_ssize_t length) noexcept nogil:
    # Levels are sixteenths, at most 4080, so the weighted sum still fits a word.
    cdef Py_ssize_t x
    for x in range(length):
        out[x] = <word>(a[x] + e[x] + 4 * (b[x] + d[x]) + 6 * c[x] + 8) >> 4


cdef inline short _size(short value) noexcept nogil:
    return -value if value < 0 else value


cdef inline void _distance(const word* a, const word* b, word* out, Py_ssize_t length) noexcept nogil:
    cdef Py_ssize_t x
    cdef short difference
    for x in range(length):
        difference = _size(<short>(a[x] - b[x])) >> 1
        out[x] = 255 if difference > 255 else difference


cdef wide _octave(const word* image, Py_ssize_t height, Py_ssize_t width, word* halved,
                  word* rows, unsigned int[256]* tallies) noexcept nogil:
    """Tally how far every other row is from its blurred self, and keep every other blurred pixel."""
    cdef Py_ssize_t length = 3 * width
    cdef word* upright = rows + 6
    cdef word* blurred = rows + length + 12
    cdef Py_ssize_t y, x, channel
    for y in range(0, height, 2):
        _binomial(image + mirrored_once(y - 2, height) * length, image + mirrored_once(y - 1, height) * length,
                  image + y * length, image + mirrored_once(y + 1, height) * length,
                  image + mirrored_once(y + 2, height) * length, upright, length)
        for x in range(1, 3):
            for channel in range(3):
                upright[channel - 3 * x] = upright[channel + 3 * x]
                upright[length - 3 + channel + 3 * x] = upright[length - 3 + channel - 3 * x]
        _binomial(upright - 6, upright - 3, upright, upright + 3, upright + 6, blurred, length)
        _distance(image + y * length, blurred, upright, length)
        for x in range(0, length, 3):
            tallies[0][upright[x]] += 1
            tallies[1][upright[x + 1]] += 1
            tallies[2][upright[x + 2]] += 1
        for x in range(0, length, 6):
            halved[0], halved[1], halved[2] = blurred[x], blurred[x + 1], blurred[x + 2]
            halved += 3


def band_quantiles(const byte[:, :, ::1] image, const double[::1] shares, word[::1] scratch,
                   float[:, :, ::1] quantiles):
    """Fill quantiles[octave, channel, share], in eighths of a level. Needs three channels."""
    cdef Py_ssize_t height = image.shape[0], width = image.shape[1]
    cdef const byte* pixels = &image[0, 0, 0]
    cdef word* rows = &scratch[0]
    cdef word* level = rows + 6 * width + 12
    cdef unsigned int[3][256] tallies
    cdef Py_ssize_t index, octave, channel, code, below
    cdef double wanted
    with nogil:
        for index in range(3 * height * width):
            level[index] = pixels[index] << 4
        for octave in range(quantiles.shape[0]):
            memset(tallies, 0, sizeof(tallies))
            _octave(level, height, width, level + 3 * height * width, rows, tallies)
            for channel in range(3):
                code = below = 0
                for index in range(shares.shape[0]):
                    wanted = shares[index] * ((height + 1) // 2 * width)
                    while below + tallies[channel][code] < wanted:
                        below += tallies[channel][code]
                        code += 1
                    quantiles[octave, channel, index] = code + (wanted - below) / tallies[channel][code]
            level += 3 * height * width
            height, width = (height + 1) // 2, (width + 1) // 2


def against_contrast(const byte[:, :, ::1] image, const float[::1] quantiles, float[::1] out):
    """Take logarithms of the quantiles over the first channel's deviation in every other row."""
    cdef Py_ssize_t y, x
    cdef long long total = 0, squares = 0
    cdef double count = (image.shape[0] + 1) // 2 * image.shape[1]
    for y in range(0, image.shape[0], 2):
        for x in range(image.shape[1]):
            total, squares = total + image[y, x, 0], squares + image[y, x, 0] * image[y, x, 0]
    cdef float contrast = sqrt(max(squares * count - <double>total * total, 0)) / count
    for x in range(quantiles.shape[0]):
        out[x] = logf((quantiles[x] + 0.5) / (contrast + 3))


cdef wide _sobel(const byte* up, Py_ssize_t width, short* steep, short* excess, Py_ssize_t count) noexcept nogil:
    """Find the slope across, and twice that less three times the slope along. Rows run on."""
    cdef const byte* middle = up + width
    cdef const byte* down = middle + width
    cdef Py_ssize_t x
    cdef short across, along
    for x in range(1, count - 1):
        across = _size(up[x + 1] - up[x - 1] + 2 * (middle[x + 1] - middle[x - 1]) + down[x + 1] - down[x - 1])
        along = _size(down[x - 1] - up[x - 1] + 2 * (down[x] - up[x]) + down[x + 1] - up[x + 1])
        steep[x], excess[x] = across, 2 * across - 3 * along


cdef wide _add_crests(const short* steep, const short* excess, float* out, Py_ssize_t width) noexcept nogil:
    """Add to `out` how clearly each pixel is on the crest of an upright edge, from 0 to 1."""
    cdef Py_ssize_t x
    cdef short kept
    for x in range(width):
        kept = excess[x] & -((excess[x] > 0) & (steep[x] >= steep[x - 1]) & (steep[x] >= steep[x + 1]))
        out[x] += kept / <float>(2 * steep[x] + 40)


cdef inline void _add(const float* row, float* total, Py_ssize_t width) noexcept nogil:
    cdef Py_ssize_t x
    for x in range(width):
        total[x] += row[x]


cdef inline void _keep_best(const float* total, float scale, float* best, Py_ssize_t width) noexcept nogil:
    cdef Py_ssize_t x
    cdef float value
    for x in range(width - 1):
        value = scale * (total[x] + total[x + 1])  # a line may waver between two columns
        best[x] = value if value > best[x] else best[x]


cdef wide _sweep(const float* bands, Py_ssize_t count, Py_ssize_t pitch, const Py_ssize_t* starts,
                 float* total, float* best, Py_ssize_t width) noexcept nogil:
    cdef Py_ssize_t band, last, quarter = count // 4
    memset(total, 0, width * sizeof(float))
    for band in range(quarter, count - quarter):
        _add(bands + band * pitch + starts[band], total, width)
    _keep_best(total, <float>0.25 / (count - 2 * quarter), best, width)
    for band in range(quarter):
        last = count - 1 - band
        _add(bands + band * pitch + starts[band], total, width)
        _add(bands + last * pitch + starts[last], total, width)
    _keep_best(total, <float>0.25 / count, best + width, width)


def upright_lines(const byte[:, ::1] image, const Py_ssize_t[:, ::1] starts, short[:, :, ::1] edges,
                  float[:, ::1] bands, float[:, ::1] best):
    """Find the best straight line through each column, over the middle half and the whole height.

    Edges are first summed over bands of four rows, in the middle of the wider `bands`, whose last
    row is spare. A line of slope s passes through column x + starts[s, band] of each.
    """
    cdef Py_ssize_t height = image.shape[0], width = image.shape[1], count = starts.shape[1]
    cdef Py_ssize_t margin = (bands.shape[1] - width) // 2, y, slope
    with nogil:
        memset(&bands[0, 0], 0, count * bands.strides[0])
        memset(&best[0, 0], 0, 2 * best.strides[0])
        _sobel(&image[0, 0], width, &edges[0, 1, 0], &edges[1, 1, 0], (height - 2) * width)
        for y in range(height):
            edges[0, y, 0] = edges[0, y, width - 1] = edges[1, y, 0] = edges[1, y, width - 1] = 0
        for y in range(1, min(height - 1, 4 * count)):
            _add_crests(&edges[0, y, 0], &edges[1, y, 0], &bands[y // 4, margin], width)
        for slope in range(starts.shape[0]):
            _sweep(&bands[0, 0], count, bands.shape[1], &starts[slope, 0], &bands[count, 0], &best[0, 0], width)


def enclosure(const float[:, ::1] upright, const float[:, ::1] level, float[::1] out):
    """Pool the best lines of both directions into 32 figures by distance and 8 by side.

    Each side has four parts, outermost first. Left and right are interchangeable, so the weaker comes
    first. The last figures are the sides without their innermost parts, weakest first.
    """
    cdef float[4][4] parts  # left, right, above, below
    cdef float[4] sides
    cdef const float* best
    cdef Py_ssize_t extent, side, part, width, x
    for extent in range(2):
        for side in range(4):
            width = (level.shape[1] if side >> 1 else upright.shape[1]) // 8
            for part in range(4):
                best = &level[extent, 0] if side >> 1 else &upright[extent, 0]
                best += width * (7 - part if side & 1 else part)
                parts[side][part] = 0
                for x in range(width):
                    parts[side][part] = max(parts[side][part], best[x])
            sides[side] = max(parts[side][0], parts[side][1], parts[side][2])
            for x in range(side, 0, -1):
                sides[x - 1], sides[x] = min(sides[x - 1], sides[x]), max(sides[x - 1], sides[x])
        for x in range(4):
            out[4 * extent + x] = min(parts[0][x], parts[1][x])
            out[8 + 4 * extent + x] = max(parts[0][x], parts[1][x])
            out[16 + 4 * extent + x], out[24 + 4 * extent + x] = parts[2][x], parts[3][x]
            out[32 + 2 * x + extent] = 1.5 * sides[x]

"""Multi-block LBP: checked wrappers around the kernels in ext/."""

from functools import lru_cache

import numpy as np

from liveness.images import Array, Image
from liveness.kernels import _codes
from liveness.kernels.codes import as_rows, lbp_codes
from liveness.kernels.plan import ONCE, CallPlan


class Bins:
    """A map from the 256 codes to histogram bins."""

    def __init__(self, bin_of_code: Array) -> None:
        self.of_code = np.array(bin_of_code, np.uint8).reshape(256)
        self.count = int(self.of_code.max()) + 1


def _uniform_bins() -> Bins:
    """Give each code with at most two 0-1 changes around its circle a bin; the rest share one."""
    codes = np.arange(256, dtype=np.uint8)
    uniform = np.bitwise_count(codes ^ (codes << 1 | codes >> 7)) <= 2
    return Bins(np.where(uniform, np.cumsum(uniform) - 1, uniform.sum()))


ALL_PATTERNS = Bins(np.arange(256))
UNIFORM_PATTERNS = _uniform_bins()


def block_histograms(
    codes: Image, bins: Bins, grid: tuple[int, int], overlap: bool = False, plan: CallPlan = ONCE
) -> Array:
    """Count codes over a grid of (rows, columns) blocks, as uint32 (window, channel, bin).

    Windows run row by row. With `overlap` they keep a block's size and step by half of it.
    """
    rows, channels = as_rows(codes, plan)
    windows = _windows(codes.shape[:2], grid, overlap)
    counts = np.empty((len(windows), channels, bins.count), np.uint32)
    plan.kernel(_codes.count, rows, bins.of_code, windows, counts)
    return counts


def multi_block_lbp(
    image: Image,
    grid: tuple[int, int] = (4, 4),
    uniform: bool = True,
    radius: int = 1,
    overlap: bool = False,
    plan: CallPlan = ONCE,
) -> Array:
    """Count `lbp_codes` by `block_histograms`, in 59 uniform bins or all 256."""
    bins = UNIFORM_PATTERNS if uniform else ALL_PATTERNS
    return block_histograms(lbp_codes(image, radius, plan), bins, grid, overlap, plan)


def roots(counts: Array, plan: CallPlan = ONCE) -> Array:
    """Return the counts' square roots in one row, which makes their distance Hellinger's."""
    out = np.empty(counts.size, np.float32)
    plan.kernel(_codes.roots, counts.ravel(), out)
    return out


@lru_cache(maxsize=256)
def _windows(shape: tuple[int, int], grid: tuple[int, int], overlap: bool) -> Array:
    if not (1 <= grid[0] <= shape[0] and 1 <= grid[1] <= shape[1]):
        raise ValueError(f"a grid of {grid} does not fit {shape} codes")
    steps = 2 if overlap else 1

    def spans(length: int, blocks: int) -> list[tuple[int, int]]:
        edges = [length * i // (blocks * steps) for i in range(blocks * steps + 1)]
        return list(zip(edges, edges[steps:], strict=False))

    rows, columns = spans(shape[0], grid[0]), spans(shape[1], grid[1])
    return np.array([(*row, *column) for row in rows for column in columns], np.intp)

"""A feature recipe, as data, and the one function that follows it.

Every cue turns a region into one-byte codes and counts them over blocks. A stored model depends on
the exact meaning of each kind, so tests pin them; a changed cue needs a new name.
"""

from collections.abc import Callable
from typing import Annotated, Literal

import cv2
import msgspec
import numpy as np

from liveness.faces.frame import Frame
from liveness.faces.pose import Pose
from liveness.faces.regions import Region
from liveness.features import histograms
from liveness.features.histograms import Bins
from liveness.images import Array, Image

Blocks = Annotated[int, msgspec.Meta(ge=1, le=8)]

_COLOURS = {"grey": cv2.COLOR_BGR2GRAY, "ycrcb": cv2.COLOR_BGR2YCrCb, "hsv": cv2.COLOR_BGR2HSV_FULL}
_LEVELS = Bins(np.arange(256) // 8)
_OCTAVES = Bins(np.searchsorted([0, 1, 2, 3, 4, 6, 9, 13, 19, 28, 42], np.arange(256)))


class Cue(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """One family of histograms."""

    kind: Literal["lbp", "gradients", "levels", "detail"]
    region: str
    grid: tuple[Blocks, Blocks] = (1, 1)
    colours: Literal["grey", "ycrcb", "hsv"] = "grey"
    radius: Annotated[int, msgspec.Meta(ge=1, le=8)] = 1
    uniform: bool = True
    overlap: bool = False


class Recipe(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    regions: dict[str, Region]
    cues: Annotated[tuple[Cue, ...], msgspec.Meta(min_length=1, max_length=32)]

    def cut(self, frame: Frame, pose: Pose) -> dict[str, Image]:
        return {name: region.cut(frame, pose) for name, region in self.regions.items()}

    def families(self, patches: dict[str, Image]) -> list[Array]:
        """Return each cue's counts, as (window, channel, bin)."""
        converted: dict[tuple[str, str], Image] = {}
        found = []
        for cue in self.cues:
            key = cue.region, cue.colours
            if key not in converted:
                converted[key] = cv2.cvtColor(patches[cue.region], _COLOURS[cue.colours])
            codes, bins = _CODERS[cue.kind](converted[key], cue)
            found.append(histograms.block_histograms(codes, bins, cue.grid, cue.overlap))
        return found

    def describe(self, patches: dict[str, Image]) -> Array:
        """Return the square roots of all counts, which makes distances Hellinger's."""
        counts = np.concatenate(self.families(patches), axis=None, dtype=np.float32)
        return np.sqrt(counts, out=counts)

    def sizes(self) -> list[int]:
        """Return the number of features of each cue. Raises if the cues do not fit the regions."""
        blank = {n: np.zeros((r.height, r.width, 3), np.uint8) for n, r in self.regions.items()}
        return [family.size for family in self.families(blank)]


def _lbp(image: Image, cue: Cue) -> tuple[Image, Bins]:
    bins = histograms.UNIFORM_PATTERNS if cue.uniform else histograms.ALL_PATTERNS
    return histograms.lbp_codes(image, cue.radius), bins


def _detail(image: Image, cue: Cue) -> tuple[Image, Bins]:
    """How far each pixel is from a blurred copy: what recapture adds or takes away."""
    side = 2 * cue.radius + 1
    return cv2.absdiff(image, cv2.blur(image, (side, side))), _OCTAVES


_CODERS: dict[str, Callable[[Image, Cue], tuple[Image, Bins]]] = {
    "lbp": _lbp,
    "detail": _detail,
    "gradients": lambda image, _: (histograms.gradient_codes(image), histograms.GRADIENTS),
    "levels": lambda image, _: (image, _LEVELS),
}

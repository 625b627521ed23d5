"""A feature recipe, as data, and the one function that follows it.

A stored model depends on the exact meaning of each kind of cue, so tests pin them; a changed cue
needs a new name.
"""

from collections.abc import Callable
from typing import Annotated, Literal

import cv2
import msgspec
import numpy as np

from liveness.faces.frame import Frame
from liveness.faces.pose import Pose
from liveness.faces.regions import Region
from liveness.features import histograms, structure
from liveness.images import Array, Image
from liveness.kernels.codes import gradient_codes

Blocks = Annotated[int, msgspec.Meta(ge=1, le=8)]

_COLOURS = {"grey": cv2.COLOR_BGR2GRAY, "ycrcb": cv2.COLOR_BGR2YCrCb, "hsv": cv2.COLOR_BGR2HSV_FULL}
_LOG_LEVELS = (np.log1p(np.arange(256) / 12) / np.log1p(255 / 12) * 255).astype(np.uint8)
"""Edges are measured on the levels' logarithm, so that exposure changes them little."""


class Cue(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """One family of features. `grid` is for `lbp` and `gradients`, and the next three for `lbp`."""

    kind: Literal["lbp", "gradients", "bands", "lines", "palette", "zones"]
    region: str
    grid: tuple[Blocks, Blocks] = (1, 1)
    colours: Literal["grey", "ycrcb", "hsv", "bgr"] = "grey"
    radius: Annotated[int, msgspec.Meta(ge=1, le=8)] = 1
    uniform: bool = True
    overlap: bool = False
    halvings: Annotated[int, msgspec.Meta(ge=0, le=3)] = 0
    """How often the region's pixels are first averaged two by two."""
    weight: Annotated[float, msgspec.Meta(gt=0, le=100)] = 1.0
    """The family's spread beside the others', when a model is fitted."""


class Recipe(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    regions: Annotated[dict[str, Region], msgspec.Meta(max_length=16)]
    cues: Annotated[tuple[Cue, ...], msgspec.Meta(min_length=1, max_length=32)]

    def cut(self, frame: Frame, pose: Pose) -> dict[str, Image]:
        return {name: region.cut(frame, pose) for name, region in self.regions.items()}

    def families(self, patches: dict[str, Image]) -> list[Array]:
        """Return each cue's counts (unsigned) or measures (float), from the regions' patches."""
        views = {(name, 0, "bgr"): patch for name, patch in patches.items()}
        return [_CUES[c.kind](_view(views, c.region, c.halvings, c.colours), c) for c in self.cues]

    def describe(self, patches: dict[str, Image]) -> Array:
        """Join all features. Counts are square-rooted, which makes their distance Hellinger's."""
        parts = [
            np.sqrt(f, dtype=np.float32) if f.dtype.kind == "u" else f
            for f in self.families(patches)
        ]
        return np.concatenate(parts, axis=None, dtype=np.float32)

    def sizes(self) -> list[int]:
        """Return the number of features of each cue. Raises if the cues do not fit the regions."""
        blank = {n: np.zeros((r.height, r.width, 3), np.uint8) for n, r in self.regions.items()}
        return [family.size for family in self.families(blank)]


def _view(
    views: dict[tuple[str, int, str], Image], region: str, halvings: int, colours: str
) -> Image:
    """Make each size and colour space of a region once."""
    key = region, halvings, colours
    if key not in views:
        if colours != "bgr":
            views[key] = cv2.cvtColor(_view(views, region, halvings, "bgr"), _COLOURS[colours])
        elif halvings:
            larger = _view(views, region, halvings - 1, "bgr")
            views[key] = cv2.resize(larger, None, None, 0.5, 0.5, cv2.INTER_AREA)
    return views[key]


def _lbp(image: Image, cue: Cue) -> Array:
    return histograms.multi_block_lbp(image, cue.grid, cue.uniform, cue.radius, cue.overlap)


def _gradients(image: Image, cue: Cue) -> Array:
    codes = gradient_codes(cv2.LUT(image, _LOG_LEVELS))
    return histograms.block_histograms(codes, histograms.GRADIENTS, cue.grid)


_CUES: dict[str, Callable[[Image, Cue], Array]] = {
    "lbp": _lbp,
    "gradients": _gradients,
    "bands": lambda image, _: structure.bands(image),
    "lines": lambda image, _: structure.lines(cv2.LUT(image, _LOG_LEVELS)),
    "zones": lambda image, _: structure.zones(image),
    "palette": lambda image, _: structure.palette(image),
}

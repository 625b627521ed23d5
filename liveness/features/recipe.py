"""A feature recipe, as data, and the one class that follows it.

A stored model depends on the exact meaning of each kind of cue, so tests pin them; a changed cue
needs a new name.
"""

from collections.abc import Callable, Mapping
from typing import Annotated, Literal

import cv2
import msgspec
import numpy as np

from liveness.faces.frame import Frame
from liveness.faces.pose import Pose
from liveness.faces.regions import Region
from liveness.features import histograms, relief, structure
from liveness.features.colours import palette
from liveness.features.crispness import crispness
from liveness.images import Array, Image
from liveness.kernels.tape import Tape

Blocks = Annotated[int, msgspec.Meta(ge=1, le=8)]
Weight = Annotated[float, msgspec.Meta(ge=0, le=100)]

_COLOURS = {"grey": cv2.COLOR_BGR2GRAY, "ycrcb": cv2.COLOR_BGR2YCrCb, "hsv": cv2.COLOR_BGR2HSV_FULL}
_HALF = {"fx": 0.5, "fy": 0.5, "interpolation": cv2.INTER_AREA}
_LOG_LEVELS = (np.log1p(np.arange(256) / 12) / np.log1p(255 / 12) * 255).astype(np.uint8)


class Cue(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """One family of features. `grid` is for `lbp` and `focus`; `radius` to `overlap` for `lbp`."""

    kind: Literal["lbp", "bands", "crispness", "focus", "lines", "palette", "shading"]
    region: str
    grid: tuple[Blocks, Blocks] = (1, 1)
    colours: Literal["grey", "ycrcb", "hsv", "bgr"] = "grey"
    radius: Annotated[int, msgspec.Meta(ge=1, le=8)] = 1
    uniform: bool = True
    overlap: bool = False
    halvings: Annotated[int, msgspec.Meta(ge=0, le=3)] = 0
    """How often the region's pixels are first averaged two by two."""
    weight: Weight = 1.0
    """The family's spread beside the others', when a model is fitted."""
    veto_weight: Weight = 0.0
    """The same for a second machine, which sees only these cues and can only lower a score."""


class Recipe(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    regions: Annotated[dict[str, Region], msgspec.Meta(max_length=16)]
    cues: Annotated[tuple[Cue, ...], msgspec.Meta(min_length=1, max_length=32)]

    def sizes(self) -> list[int]:
        """Return the number of features of each cue. Raises if the cues do not fit the regions."""
        return [family.size for family in Describer(self).families]


class Describer:
    """Follows a recipe. The work is planned once, so it serves one thread."""

    def __init__(self, recipe: Recipe) -> None:
        self.recipe, self._tape = recipe, Tape()
        self._views = {
            (name, 0, "bgr"): np.zeros((region.height, region.width, 3), np.uint8)
            for name, region in recipe.regions.items()
        }
        # The widest goes first, so that the frame is halved in long runs.
        regions = sorted(recipe.regions.items(), key=lambda named: -named[1].span)
        self._patches = [(n, r, self._views[n, 0, "bgr"].data) for n, r in regions]
        self.families = [
            _CUES[cue.kind](self._view(cue.region, cue.halvings, cue.colours), cue, self._tape)
            for cue in recipe.cues
        ]
        """Each cue's counts (unsigned) or measures (float), for the last face."""
        self._parts = [
            histograms.roots(family, self._tape) if family.dtype.kind == "u" else family.ravel()
            for family in self.families
        ]

    def __call__(self, frame: Frame, pose: Pose, special: Mapping[str, Pose] = {}) -> Array:
        """Return a face's features. A region that is named in `special` takes that pose."""
        for name, region, patch in self._patches:
            frame.pyramid.fill(*region.placement(special.get(name, pose)), patch)
        self._tape.replay()
        return np.concatenate(self._parts)

    def __reduce__(self) -> tuple[type["Describer"], tuple[Recipe]]:
        return Describer, (self.recipe,)  # copied arrays would no longer be views of each other

    def _view(self, region: str, halvings: int, colours: str) -> Image:
        """Make each size and colour space of a region once."""
        key, make = (region, halvings, colours), self._tape.opencv
        if key not in self._views:
            if colours != "bgr":
                source = self._view(region, halvings, "bgr")
                # As one long row, because OpenCV converts the end of each row pixel by pixel.
                row = make(cv2.cvtColor, source.reshape(1, -1, 3), _COLOURS[colours])
                self._views[key] = row.reshape(*source.shape[:2], *row.shape[2:])
            elif halvings:
                source = self._view(region, halvings - 1, "bgr")
                self._views[key] = make(cv2.resize, source, None, **_HALF)
        return self._views[key]


def _lbp(image: Image, cue: Cue, tape: Tape) -> Array:
    return histograms.multi_block_lbp(image, cue.grid, cue.uniform, cue.radius, cue.overlap, tape)


def _logarithm(image: Image, tape: Tape) -> Image:
    """Exposure changes differences of these levels little."""
    return tape.opencv(cv2.LUT, image, _LOG_LEVELS)


_CUES: dict[str, Callable[[Image, Cue, Tape], Array]] = {
    "lbp": _lbp,
    "bands": lambda image, _, tape: structure.bands(image, tape),
    "crispness": lambda image, _, tape: crispness(image, tape),
    "focus": lambda image, cue, tape: relief.focus(_logarithm(image, tape), cue.grid, tape),
    "lines": lambda image, _, tape: structure.lines(_logarithm(image, tape), tape),
    "palette": lambda image, _, tape: palette(image, tape),
    "shading": lambda image, _, tape: relief.shading(_logarithm(image, tape), tape),
}

"""A feature config, as data, and the one class that follows it.

A stored model depends on the exact meaning of each kind of descriptor, so tests pin them; a changed
one needs a new name.
"""

from collections.abc import Callable, Mapping
from typing import Annotated, Literal

import cv2
import msgspec
import numpy as np

from liveness.detection.frame import Frame
from liveness.detection.pose import Pose
from liveness.detection.regions import Region
from liveness.features import histograms, shading, structure
from liveness.features.colours import palette
from liveness.features.crispness import crispness
from liveness.images import Array, Image
from liveness.kernels.plan import CallPlan

Blocks = Annotated[int, msgspec.Meta(ge=1, le=8)]
Weight = Annotated[float, msgspec.Meta(ge=0, le=100)]

_STORED_NAMES = {"descriptors": "cues", "face_weight": "veto_weight"}
_COLOURS = {"grey": cv2.COLOR_BGR2GRAY, "ycrcb": cv2.COLOR_BGR2YCrCb, "hsv": cv2.COLOR_BGR2HSV_FULL}
_HALF = {"fx": 0.5, "fy": 0.5, "interpolation": cv2.INTER_AREA}
_LOG_LEVELS = (np.log1p(np.arange(256) / 12) / np.log1p(255 / 12) * 255).astype(np.uint8)


class Descriptor(msgspec.Struct, frozen=True, forbid_unknown_fields=True, rename=_STORED_NAMES):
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
    face_weight: Weight = 0.0
    """The same for the second SVM that models of format 1 have. Fitting does not use it."""


class FeatureConfig(msgspec.Struct, frozen=True, forbid_unknown_fields=True, rename=_STORED_NAMES):
    regions: Annotated[dict[str, Region], msgspec.Meta(max_length=16)]
    descriptors: Annotated[tuple[Descriptor, ...], msgspec.Meta(min_length=1, max_length=32)]

    def sizes(self) -> list[int]:
        """Return the number of features of each descriptor. Raises if one does not fit."""
        return [family.size for family in FeatureExtractor(self).families]


class FeatureExtractor:
    """Follows a feature config. The work is planned once, so it serves one thread."""

    def __init__(self, config: FeatureConfig) -> None:
        self.config, self._plan = config, CallPlan()
        self._views = {
            (name, 0, "bgr"): np.zeros((region.height, region.width, 3), np.uint8)
            for name, region in config.regions.items()
        }
        # The widest goes first, so that the frame is halved in long runs.
        regions = sorted(config.regions.items(), key=lambda named: -named[1].span)
        self._patches = [(n, r, self._views[n, 0, "bgr"].data) for n, r in regions]
        self.families = [
            _DESCRIPTORS[descriptor.kind](
                self._view(descriptor.region, descriptor.halvings, descriptor.colours),
                descriptor,
                self._plan,
            )
            for descriptor in config.descriptors
        ]
        """Each descriptor's counts (unsigned) or measures (float), for the last face."""
        self._parts = [
            histograms.roots(family, self._plan) if family.dtype.kind == "u" else family.ravel()
            for family in self.families
        ]

    def __call__(self, frame: Frame, pose: Pose, special: Mapping[str, Pose] = {}) -> Array:
        """Return a face's features. A region that is named in `special` takes that pose."""
        for name, region, patch in self._patches:
            frame.pyramid.fill(*region.placement(special.get(name, pose)), patch)
        self._plan.replay()
        return np.concatenate(self._parts)

    def __reduce__(self) -> tuple[type["FeatureExtractor"], tuple[FeatureConfig]]:
        return FeatureExtractor, (
            self.config,
        )  # copied arrays would no longer be views of each other

    def _view(self, region: str, halvings: int, colours: str) -> Image:
        """Make each size and colour space of a region once."""
        key, make = (region, halvings, colours), self._plan.opencv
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


def _lbp(image: Image, descriptor: Descriptor, plan: CallPlan) -> Array:
    return histograms.multi_block_lbp(
        image, descriptor.grid, descriptor.uniform, descriptor.radius, descriptor.overlap, plan
    )


def _logarithm(image: Image, plan: CallPlan) -> Image:
    """Exposure changes differences of these levels little."""
    return plan.opencv(cv2.LUT, image, _LOG_LEVELS)


_DESCRIPTORS: dict[str, Callable[[Image, Descriptor, CallPlan], Array]] = {
    "lbp": _lbp,
    "bands": lambda image, _, plan: structure.bands(image, plan),
    "crispness": lambda image, _, plan: crispness(image, plan),
    "focus": lambda image, descriptor, plan: shading.focus(
        _logarithm(image, plan), descriptor.grid, plan
    ),
    "lines": lambda image, _, plan: structure.lines(_logarithm(image, plan), plan),
    "palette": lambda image, _, plan: palette(image, plan),
    "shading": lambda image, _, plan: shading.shading(_logarithm(image, plan), plan),
}

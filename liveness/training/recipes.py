"""The feature recipe that `liveness train` uses."""

from liveness.faces.regions import REGIONS, Region
from liveness.features.recipe import Cue, Recipe

RECIPE = Recipe(
    regions={
        **{name: REGIONS[name] for name in ("wide_face", "eyes", "nose", "surroundings")},
        "skin": Region(1.0, 0.45, 64, 64, native=True),
        "small_face": Region(2.0, 0.5, 40, 40),
    },
    cues=(
        Cue("lbp", "wide_face", (4, 4)),
        Cue("lbp", "eyes", (2, 2)),
        Cue("lbp", "nose"),
        Cue("lbp", "surroundings", (4, 4)),
        Cue("gradients", "surroundings", (6, 6)),
        Cue("lbp", "small_face", (2, 2), "hsv"),
        Cue("lbp", "skin", colours="ycrcb"),
        Cue("levels", "small_face", colours="hsv"),
    ),
)

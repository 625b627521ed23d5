"""The feature recipe that `liveness train` uses. docs/accuracy.md says how it was chosen."""

from msgspec.structs import replace

from liveness.faces.regions import REGIONS, Region
from liveness.features.recipe import Cue, Recipe

CORE = (
    Cue("lbp", "wide_face", (4, 4), veto_weight=1.0),
    Cue("lbp", "eyes", (2, 2), weight=0.65, veto_weight=0.65),
    Cue("lbp", "nose", weight=0.5),
)
RECIPE = Recipe(
    regions={
        "wide_face": replace(REGIONS["wide_face"], width=96, height=96),
        **{name: REGIONS[name] for name in ("eyes", "nose", "surroundings")},
        "coarse_face": Region(1.87, 0.48, 16, 16),
        "skin": Region(1.0, 0.45, 64, 64, native=True),
        "middle": Region(1.0, 0.45, 96, 96, native=True),
    },
    cues=(
        *CORE,
        Cue("lbp", "surroundings", colours="ycrcb", halvings=1, weight=0.8),
        Cue("lbp", "surroundings", (2, 2), "hsv", halvings=1),
        Cue("crispness", "middle", weight=0.8, veto_weight=0.9),
        Cue("bands", "skin", colours="ycrcb"),
        Cue("bands", "eyes", colours="ycrcb", weight=0.75, veto_weight=1.0),
        Cue("lines", "surroundings", weight=1.3),
        Cue("palette", "surroundings", colours="bgr", halvings=2, weight=1.35),
        Cue("focus", "wide_face", (4, 4), weight=0, veto_weight=0.8),
        Cue("shading", "coarse_face", halvings=1, weight=0, veto_weight=0.7),
    ),
)

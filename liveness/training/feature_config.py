"""The feature config that `liveness train` uses. docs/accuracy.md says how it was chosen."""

from msgspec.structs import replace

from liveness.detection.regions import REGIONS, Region
from liveness.features.extractor import Descriptor, FeatureConfig

CORE = (
    Descriptor("lbp", "wide_face", (4, 4), face_weight=1.0),
    Descriptor("lbp", "eyes", (2, 2), weight=0.65, face_weight=0.65),
    Descriptor("lbp", "nose", weight=0.5),
)
FEATURES = FeatureConfig(
    regions={
        "wide_face": replace(REGIONS["wide_face"], width=96, height=96),
        **{name: REGIONS[name] for name in ("eyes", "nose", "surroundings")},
        "coarse_face": Region(1.87, 0.48, 16, 16),
        "skin": Region(1.0, 0.45, 64, 64, native=True),
        "middle": Region(1.0, 0.45, 96, 96, native=True),
    },
    descriptors=(
        *CORE,
        Descriptor("lbp", "surroundings", colours="ycrcb", halvings=1, weight=0.8),
        Descriptor("lbp", "surroundings", (2, 2), "hsv", halvings=1),
        Descriptor("crispness", "middle", weight=0.8, face_weight=0.9),
        Descriptor("bands", "skin", colours="ycrcb"),
        Descriptor("bands", "eyes", colours="ycrcb", weight=0.75, face_weight=1.0),
        Descriptor("lines", "surroundings", weight=1.3),
        Descriptor("palette", "surroundings", colours="bgr", halvings=2, weight=1.35),
        Descriptor("focus", "wide_face", (4, 4), weight=0, face_weight=0.8),
        Descriptor("shading", "coarse_face", halvings=1, weight=0, face_weight=0.7),
    ),
)

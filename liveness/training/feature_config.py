"""The feature config that `liveness train` uses. docs/accuracy.md says how it was chosen."""

from msgspec.structs import replace

from liveness.detection.regions import REGIONS, Region
from liveness.features.extractor import Descriptor, FeatureConfig

CORE = (
    Descriptor("lbp", "wide_face", (4, 4)),
    Descriptor("lbp", "eyes", (2, 2), weight=0.65),
    Descriptor("lbp", "nose", weight=0.5),
)
FEATURES = FeatureConfig(
    regions={
        "wide_face": replace(REGIONS["wide_face"], width=96, height=96),
        **{name: REGIONS[name] for name in ("eyes", "nose", "surroundings")},
        "coarse_face": Region(1.87, 0.48, 16, 16),
        "middle": Region(1.0, 0.45, 96, 96, native=True),
    },
    descriptors=(
        *CORE,
        Descriptor("crispness", "middle", weight=0.8),
        Descriptor("focus", "wide_face", (4, 4), weight=0.8),
        Descriptor("shading", "coarse_face", halvings=1, weight=0.8),
        Descriptor("lines", "surroundings", weight=1.3),
    ),
)

"""Regional multi-block LBP, PCA and an RBF SVM: the first paper."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from liveness.detection.frame import Frame
from liveness.detection.pose import Pose
from liveness.detection.regions import REGIONS
from liveness.features.extractor import Descriptor, FeatureConfig, FeatureExtractor
from liveness.features.histograms import UNIFORM_PATTERNS
from liveness.images import Array
from liveness.papers.faces import Faces
from liveness.papers.regions68 import region_poses
from liveness.training.jobs import code_stamp

PARTS = ("wide_face", "cropped_face", "eyes", "nose", "mouth")
PAPER_REGIONS = (*PARTS, "eyes+nose")
BLOCKS = (1, 2, 4)
_FINEST, _CODES = max(BLOCKS), 256


@dataclass(frozen=True)
class Configuration:
    """The default is the paper's final choice."""

    region: str = "wide_face"
    blocks: int = 4
    uniform: bool = False
    pca: bool = True

    @property
    def parts(self) -> tuple[str, ...]:
        return tuple(self.region.split("+"))

    @property
    def feature_config(self) -> FeatureConfig:
        grid = (self.blocks, self.blocks)
        descriptors = tuple(
            Descriptor("lbp", part, grid, uniform=self.uniform) for part in self.parts
        )
        return FeatureConfig({part: REGIONS[part] for part in self.parts}, descriptors)

    def features(self, finest: Array) -> Array:
        """Add up the rows of `finest_counts` to the features of the same faces."""
        merged = _FINEST // self.blocks
        shape = (len(finest), -1, self.blocks, merged, self.blocks, merged, _CODES)
        counts = finest.reshape(shape).sum(axis=(3, 5), dtype=np.float32).reshape(-1, _CODES)
        if self.uniform:
            bins = UNIFORM_PATTERNS
            counts = counts @ np.eye(bins.count, dtype=np.float32)[bins.of_code]
        return np.asarray(np.sqrt(counts, out=counts).reshape(len(finest), -1))

    def __str__(self) -> str:
        patterns = "uniform" if self.uniform else "all"
        pca = ", PCA" if self.pca else ""
        return f"{self.region}, {self.blocks}x{self.blocks} blocks, {patterns} patterns{pca}"


def finest_counts(
    faces: Faces, parts: Sequence[str], landmarks: int = 5, cached_parts: Sequence[str] = ()
) -> Array:
    """Count all patterns in the finest blocks, from which every configuration follows.

    A sweep names all its `cached_parts`, so that it decodes each frame once.
    """
    counted = tuple(cached_parts or parts)
    key = code_stamp("detection/*.py", "features/*.py", "papers/mblbp.py", "papers/regions68.py")
    columns = np.array([counted.index(part) for part in parts])
    return faces.describe(
        FinestCounter(FeatureExtractor(Configuration("+".join(counted)).feature_config), landmarks),
        key,
        columns,
    )


@dataclass(frozen=True)
class FinestCounter:
    describe: FeatureExtractor
    landmarks: int

    def __call__(self, frame: Frame, pose: Pose) -> Array:
        self.describe(frame, pose, region_poses(frame, pose) if self.landmarks == 68 else {})
        return np.array([family.ravel() for family in self.describe.families], np.uint16)

"""What every kind of model has in common."""

from typing import Annotated, Any, Protocol

import msgspec

from liveness.detection.frame import Frame
from liveness.detection.pose import Pose
from liveness.images import Array

Finite = Annotated[float, msgspec.Meta(ge=-1e9, le=1e9)]


class Bounds(msgspec.Struct, frozen=True):
    """Below `threshold` is a spoof, from `live_bound` up may be live, and between is undecided."""

    threshold: Finite
    live_bound: Finite

    def __post_init__(self) -> None:
        if self.live_bound < self.threshold:
            raise ValueError("the live bound is below the threshold")


class Fusion(msgspec.Struct, frozen=True):
    """With a second opinion, the score gains `weight` times its log-odds and has its own bounds."""

    weight: Finite
    bounds: Bounds


class Binding(msgspec.Struct, frozen=True):
    """The one camera that a calibrated model is for."""

    camera: str
    width: int
    height: int
    rotation: int
    pipeline: str


class Classifier(Protocol):
    """From a face to a score. Each kind is listed in `file.CLASSIFIERS`."""

    @property
    def kind(self) -> str: ...

    def judge(self, frame: Frame, pose: Pose) -> tuple[float, Array]:
        """Return the score, higher for more live, and the float32 vector that it came from."""
        ...

    def to_stored(self) -> tuple[dict[str, Any], dict[str, Array]]:
        """Return the settings, for JSON, and the arrays."""
        ...


class Model(msgspec.Struct, frozen=True):
    """Everything in a model file."""

    classifier: Classifier
    bounds: Bounds
    fusion: Fusion | None = None
    binding: Binding | None = None
    notes: dict[str, Any] = {}
    """How it was made and what was measured; nothing here affects a score."""

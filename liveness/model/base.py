"""What every kind of model has in common."""

from typing import Any, NamedTuple, Protocol

import msgspec

from liveness.detection.frame import Frame
from liveness.detection.pose import Pose
from liveness.images import Array
from liveness.model.bounds import Bounds, Finite
from liveness.model.confirmer import Confirmer


class Networks(NamedTuple):
    """Which of the optional networks a pipeline runs."""

    detector: bool
    second_opinion: bool


PIPELINES = {
    Networks(False, False): "dlib",
    Networks(False, True): "dlib+minifasnet",
    Networks(True, False): "yunet",
    Networks(True, True): "yunet+minifasnet",
}
"""Their names, in stored files and in the status."""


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

    def __post_init__(self) -> None:
        if self.pipeline not in PIPELINES.values():
            raise ValueError(f"no pipeline is named {self.pipeline!r}")

    @property
    def networks(self) -> Networks:
        return next(networks for networks, name in PIPELINES.items() if name == self.pipeline)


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
    """For the classifier alone. With a confirmer, the whole score has that one's bounds."""
    fusion: Fusion | None = None
    binding: Binding | None = None
    notes: dict[str, Any] = {}
    """How it was made and what was measured; nothing here affects a score."""
    confirmer: Confirmer | None = None
    """Without one, as in format 1, a face must pass the shipped model's too."""
    attachments: dict[str, Array] = {}
    """What a calibration keeps of its takes. Nothing here affects a score."""
    night: "Model | None" = None
    """A calibration for monochrome pictures, which are not judged without one."""

    @property
    def bound_to(self) -> Binding | None:
        """The camera that it is calibrated for, by day or by night."""
        return self.binding or (self.night.binding if self.night else None)

    @property
    def is_from_a_paper(self) -> bool:
        return "method" in self.notes

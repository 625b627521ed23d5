"""The classifier on the network's embedding, and how its score and texture's combine."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

import msgspec
import numpy as np

from liveness.features.embedding import EMBEDDING_SIZE
from liveness.images import Array
from liveness.model.bounds import Bounds
from liveness.model.rbf import Ensemble
from liveness.model.svm import Anchors, Projection, SvmSettings, read_svm, svm_arrays

TEXTURE_RANGE = -1.5, 0.25
"""How far under and over its threshold texture counts. It can refuse more than it can grant."""


class _Settings(SvmSettings):
    network: Literal["dinov2-small-int8"]
    texture_weight: Annotated[float, msgspec.Meta(ge=0, le=100)]
    bounds: Bounds


@dataclass(frozen=True)
class Confirmer:
    """PCA and an RBF SVM, as for texture."""

    projection: Projection
    ensemble: Ensemble
    penalty: float
    anchors: Anchors
    face_axis: Array
    """Weights on the embedding and a bias, for `faceness`."""
    texture_weight: float
    bounds: Bounds
    """For the combined score."""

    def judge(self, embedding: Array) -> tuple[float, Array]:
        """Return the network's score, and the float32 vector that it came from."""
        vector = self.projection(embedding)
        return float(self.ensemble(vector)), vector

    def faceness(self, embedding: Array) -> float:
        """Return under 0 for what is surely no face, and 1 or more for what clearly is one."""
        return float(embedding @ self.face_axis[:-1] + self.face_axis[-1])

    def to_stored(self) -> tuple[dict[str, Any], dict[str, Array]]:
        svms = [(svm.member, svm.intercept) for svm in self.ensemble.svms]
        settings = _Settings(
            svms, self.penalty, "dinov2-small-int8", self.texture_weight, self.bounds
        )
        arrays = svm_arrays(self.projection, self.ensemble, self.anchors)
        return msgspec.to_builtins(settings), arrays | {"face_axis": self.face_axis}

    @classmethod
    def from_stored(cls, stored: dict[str, Any], arrays: dict[str, Array]) -> "Confirmer":
        """Raises ValueError or KeyError unless all the parts fit together."""
        settings, face_axis = msgspec.convert(stored, _Settings), arrays["face_axis"]
        if face_axis.shape != (EMBEDDING_SIZE + 1,):
            raise ValueError("its array 'face_axis' does not fit the rest")
        return cls(
            *read_svm(settings, arrays, EMBEDDING_SIZE),
            face_axis.astype(np.float32),
            settings.texture_weight,
            settings.bounds,
        )


def combined(network: Any, texture_margin: Any, texture_weight: float) -> Any:
    """Add texture's distance from its own threshold to the network's score. Takes arrays too."""
    low, high = TEXTURE_RANGE
    return network + texture_weight * np.minimum(np.maximum(texture_margin, low), high)

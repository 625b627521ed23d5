"""Projection and support vector machines, scored with NumPy alone."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Annotated, Any

import msgspec
import numpy as np

from liveness.detection.frame import Frame
from liveness.detection.pose import Pose
from liveness.features.extractor import FeatureConfig, FeatureExtractor
from liveness.images import Array
from liveness.model.bounds import Finite
from liveness.model.rbf import Ensemble, Member, RbfSvm

STORED = np.float16
"""Fitting rounds to this type first, so a model scores the same before and after it is saved."""


@dataclass(frozen=True)
class Projection:
    """From features to the few components that the SVM sees. With no `axes`, only scaling."""

    mean: Array
    scale: Array
    axes: Array
    """(components, features)."""

    def __call__(self, features: Array) -> Array:
        scaled: Array = (features - self.mean) * self.scale
        return scaled @ self.axes.T if len(self.axes) else scaled


@dataclass(frozen=True)
class Anchors:
    """Projected training samples, which calibration refits with. Each array has a row a sample."""

    vectors: Array
    kinds: Array
    """`live` or the attack's kind; simulated attacks begin with `simulated`."""
    groups: Array
    """A number for each camera or person: what has to be left out together."""
    weights: Array
    opinions: Array
    """The second opinion's log-odds, or zeros if the model has no fusion."""

    @property
    def live(self) -> Array:
        return np.asarray(self.kinds == "live")

    def rows(self, chosen: Array) -> "Anchors":
        return Anchors(*(getattr(self, each.name)[chosen] for each in fields(self)))


class SvmSettings(msgspec.Struct, rename={"feature_config": "recipe", "svms": "machines"}):
    svms: Annotated[list[tuple[Member, Finite]], msgspec.Meta(min_length=1, max_length=8)]
    """Each one's member and intercept. Its arrays' names end in its index."""
    penalty: Annotated[float, msgspec.Meta(gt=0, le=1e9)]


class _Settings(SvmSettings):
    feature_config: FeatureConfig


@dataclass(frozen=True)
class SvmClassifier:
    """Multi-block LBP and the other descriptors, then PCA and RBF SVMs."""

    feature_config: FeatureConfig
    projection: Projection
    ensemble: Ensemble
    penalty: float
    """The SVM's C, which multiplies each anchor's weight."""
    anchors: Anchors
    kind: str = "svm"

    @cached_property
    def _describe(self) -> FeatureExtractor:
        return FeatureExtractor(self.feature_config)

    def judge(self, frame: Frame, pose: Pose) -> tuple[float, Array]:
        vector = self.projection(self._describe(frame, pose))
        return float(self.ensemble(vector)), vector

    def to_stored(self) -> tuple[dict[str, Any], dict[str, Array]]:
        svms = [(svm.member, svm.intercept) for svm in self.ensemble.svms]
        settings = msgspec.to_builtins(_Settings(svms, self.penalty, self.feature_config))
        return settings, svm_arrays(self.projection, self.ensemble, self.anchors)

    @classmethod
    def from_stored(cls, stored: dict[str, Any], arrays: dict[str, Array]) -> "SvmClassifier":
        """Raises ValueError or KeyError unless all the parts fit together."""
        settings = msgspec.convert(stored, _Settings)
        config = settings.feature_config
        return cls(config, *read_svm(settings, arrays, sum(config.sizes())))


def svm_arrays(projection: Projection, ensemble: Ensemble, anchors: Anchors) -> dict[str, Array]:
    svms = list(enumerate(ensemble.svms))
    return {
        "mean": projection.mean,
        "scale": projection.scale,
        "axes": projection.axes.astype(STORED),
        **{f"support{index}": svm.support.astype(STORED) for index, svm in svms},
        **{f"weights{index}": svm.weights for index, svm in svms},
        **{f"anchor_{name}": array for name, array in vars(anchors).items()},
        "anchor_vectors": anchors.vectors.astype(STORED),
    }


def read_svm(
    settings: SvmSettings, arrays: dict[str, Array], features: int
) -> tuple[Projection, Ensemble, float, Anchors]:
    """Undo `svm_arrays`, and give the penalty too. Raises ValueError or KeyError."""
    samples, components = arrays["anchor_vectors"].shape
    shapes = {
        "mean": (features,),
        "scale": (features,),
        "axes": (components if len(arrays["axes"]) or components != features else 0, features),
        "anchor_vectors": (samples, components),
        **{f"anchor_{name}": (samples,) for name in ("kinds", "groups", "weights", "opinions")},
    }
    for index, (member, _) in enumerate(settings.svms):
        count, seen = len(arrays[f"weights{index}"]), member.view(np.empty(components)).size
        shapes |= {f"support{index}": (count, seen), f"weights{index}": (count,)}
    for name, shape in shapes.items():
        if arrays[name].shape != shape or (arrays[name].dtype.kind == "U") != ("kinds" in name):
            raise ValueError(f"its array '{name}' does not fit the rest")
    svms = [
        RbfSvm(arrays[f"support{index}"], arrays[f"weights{index}"], intercept, member)
        for index, (member, intercept) in enumerate(settings.svms)
    ]
    return (
        Projection(*(arrays[name].astype(np.float32) for name in ("mean", "scale", "axes"))),
        Ensemble(svms),
        settings.penalty,
        Anchors(*(arrays[f"anchor_{each.name}"] for each in fields(Anchors))),
    )

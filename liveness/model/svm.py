"""Projection and RBF support vector machine, scored with NumPy alone."""

import math
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Annotated, Any

import msgspec
import numpy as np

from liveness.faces.frame import Frame
from liveness.faces.pose import Pose
from liveness.features.recipe import Describer, Recipe
from liveness.images import Array
from liveness.kernels._projection import project
from liveness.model.base import Finite

STORED = np.float16
"""Fitting rounds to this type first, so a model scores the same before and after it is saved."""
_LONGEST = 32_000


@dataclass(frozen=True)
class Projection:
    """From features to the few components that the machine sees. With no `axes`, only scaling."""

    mean: Array
    scale: Array
    axes: Array
    """(components, features)."""

    def __call__(self, features: Array) -> Array:
        scaled: Array = (features - self.mean) * self.scale
        return scaled @ self.axes.T if len(self.axes) else scaled

    def of_one(self, features: Array) -> Array:
        """Project one face as `__call__` does to about four digits, in half the time."""
        if not len(self.axes):
            return self(features)
        (axes, unit), scaled = self._whole_axes, (features - self.mean) * self.scale
        own_unit = math.sqrt(scaled @ scaled) / _LONGEST or 1.0
        sums = np.empty(len(axes), np.intc)
        project(axes, np.rint(scaled / own_unit).astype(np.int16), sums)
        return np.multiply(sums, unit * own_unit, dtype=np.float32)

    @cached_property
    def _whole_axes(self) -> tuple[Array, float]:
        if self.axes.shape[1:] != self.mean.shape:
            raise ValueError("the axes do not fit the features")
        unit = float(np.linalg.norm(self.axes, axis=1).max()) / _LONGEST or 1.0
        return np.rint(self.axes / unit).astype(np.int16, order="C"), unit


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


class Ceiling(msgspec.Struct, frozen=True):
    """A machine's first support vectors, as a machine of their own that it never scores above."""

    count: Annotated[int, msgspec.Meta(ge=0)]
    intercept: Finite


class Machine:
    """The decision function, sum of weight * exp(-gamma * distance^2) plus an intercept."""

    def __init__(
        self,
        support: Array,
        weights: Array,
        intercept: float,
        gamma: float,
        ceiling: Ceiling | None = None,
    ) -> None:
        self.support, self.weights = support.astype(np.float32), weights.astype(np.float32)
        self.intercept, self.gamma, self.ceiling = intercept, gamma, ceiling
        self._lengths = np.einsum("ij,ij->i", self.support, self.support)

    def __call__(self, vectors: Array) -> Array:
        """Score one vector, or a row of scores for rows of vectors."""
        kernel = self.kernel(vectors)
        scores = kernel @ self.weights + self.intercept
        if self.ceiling:
            first = slice(self.ceiling.count)
            most = kernel[..., first] @ self.weights[first] + self.ceiling.intercept
            scores = np.minimum(scores, most)
        return np.asarray(scores)

    def kernel(self, vectors: Array) -> Array:
        exponent: Array = vectors @ self.support.T
        exponent *= 2
        exponent -= self._lengths
        exponent -= (vectors * vectors).sum(axis=-1, keepdims=True)
        exponent *= self.gamma
        np.exp(exponent, out=exponent)
        return exponent


class _Settings(msgspec.Struct):
    recipe: Recipe
    gamma: Annotated[float, msgspec.Meta(gt=0, le=1e9)]
    intercept: Finite
    penalty: Annotated[float, msgspec.Meta(gt=0, le=1e9)]
    ceiling: Ceiling | None = None


@dataclass(frozen=True)
class SvmClassifier:
    """Multi-block LBP and the other cues, then PCA and an RBF SVM."""

    recipe: Recipe
    projection: Projection
    machine: Machine
    penalty: float
    """The SVM's C, which multiplies each anchor's weight."""
    anchors: Anchors
    kind: str = "svm"

    @cached_property
    def _describe(self) -> Describer:
        return Describer(self.recipe)

    def judge(self, frame: Frame, pose: Pose) -> tuple[float, Array]:
        vector = self.projection.of_one(self._describe(frame, pose))
        return float(self.machine(vector)), vector

    def to_stored(self) -> tuple[dict[str, Any], dict[str, Array]]:
        machine = self.machine
        settings = _Settings(
            self.recipe, machine.gamma, machine.intercept, self.penalty, machine.ceiling
        )
        return msgspec.to_builtins(settings), {
            "mean": self.projection.mean,
            "scale": self.projection.scale,
            "axes": self.projection.axes.astype(STORED),
            "support": self.machine.support.astype(STORED),
            "weights": self.machine.weights,
            **{f"anchor_{name}": array for name, array in vars(self.anchors).items()},
            "anchor_vectors": self.anchors.vectors.astype(STORED),
        }

    @classmethod
    def from_stored(cls, stored: dict[str, Any], arrays: dict[str, Array]) -> "SvmClassifier":
        """Raises ValueError or KeyError unless all the parts fit together."""
        settings = msgspec.convert(stored, _Settings)
        features, components = sum(settings.recipe.sizes()), arrays["support"].shape[-1]
        samples = len(arrays["anchor_vectors"])
        shapes = {
            "mean": (features,),
            "scale": (features,),
            "axes": (components if len(arrays["axes"]) or components != features else 0, features),
            "support": (len(arrays["weights"]), components),
            "weights": (len(arrays["support"]),),
            "anchor_vectors": (samples, components),
            **{f"anchor_{name}": (samples,) for name in ("kinds", "groups", "weights", "opinions")},
        }
        for name, shape in shapes.items():
            if arrays[name].shape != shape or (arrays[name].dtype.kind == "U") != ("kinds" in name):
                raise ValueError(f"its array '{name}' does not fit the rest")
        return cls(
            settings.recipe,
            Projection(*(arrays[name].astype(np.float32) for name in ("mean", "scale", "axes"))),
            Machine(
                arrays["support"],
                arrays["weights"],
                settings.intercept,
                settings.gamma,
                settings.ceiling,
            ),
            settings.penalty,
            Anchors(*(arrays[f"anchor_{each.name}"] for each in fields(Anchors))),
        )

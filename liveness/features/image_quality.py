"""Full-reference image quality measures, as Galbally, Marcel and Fierrez (2014) define them.

Each compares one grey face with a stack of references of the same size, on levels from 0 to 255.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from liveness.images import Array, Image

_PEAK = 255.0
_TINY = 1e-6
"""Keeps a ratio finite for identical or black pictures."""
_WINDOW = 7
_PIXELS = (1, 2)


class References:
    """A stack of (count, H, W) pictures. Each measure returns one value for each of them."""

    def __init__(self, pictures: Array) -> None:
        self._levels = pictures.astype(np.float32)

    def mse(self, face: Image) -> Array:
        """Mean squared error."""
        difference = self._levels - face
        return np.asarray(np.einsum("nij,nij->n", difference, difference) / face.size)

    def psnr(self, face: Image) -> Array:
        """Peak signal-to-noise ratio, in decibels."""
        return np.asarray(10 * np.log10(_PEAK**2 / np.maximum(self.mse(face), _TINY)))

    def md(self, face: Image) -> Array:
        """Maximum difference."""
        return np.asarray(np.abs(self._levels - face).max(_PIXELS))

    def nae(self, face: Image) -> Array:
        """Normalised absolute error."""
        total = np.maximum(self._levels.sum(_PIXELS), _TINY)
        return np.asarray(np.abs(self._levels - face).sum(_PIXELS) / total)

    def ad(self, face: Image) -> Array:
        """Average difference, with its sign."""
        return np.asarray(self._levels.mean(_PIXELS) - face.mean())

    def nxc(self, face: Image) -> Array:
        """Normalised cross-correlation."""
        energy = np.maximum((self._levels**2).sum(_PIXELS), _TINY)
        return np.asarray((self._levels * face).sum(_PIXELS) / energy)

    def ssim(self, face: Image) -> Array:
        """Structural similarity (Wang and others, 2004), averaged over 7x7 windows."""
        levels = face.astype(np.float32)[None]
        (mean, variance), (own_mean, own_variance) = self._moments, _moments(levels)
        means = mean * own_mean
        covariance = _unbiased(_window_means(self._levels * levels) - means)
        c1, c2 = (0.01 * _PEAK) ** 2, (0.03 * _PEAK) ** 2
        brightness = (2 * means + c1) / (mean**2 + (own_mean**2 + c1))
        structure = (2 * covariance + c2) / (variance + (own_variance + c2))
        return np.asarray((brightness * structure).mean(_PIXELS))

    @cached_property
    def _moments(self) -> tuple[Array, Array]:
        return _moments(self._levels)


@dataclass(frozen=True)
class Measure:
    compare: Callable[[References, Image], Array]
    ideal: float
    """Its value for identical pictures."""

    def distances(self, references: References, face: Image) -> Array:
        return np.asarray(np.abs(self.compare(references, face) - self.ideal))


MEASURES = {
    "mse": Measure(References.mse, 0),
    "psnr": Measure(References.psnr, float(10 * np.log10(_PEAK**2 / _TINY))),
    "md": Measure(References.md, 0),
    "nae": Measure(References.nae, 0),
    "ad": Measure(References.ad, 0),
    "ssim": Measure(References.ssim, 1),
    "nxc": Measure(References.nxc, 1),
}


def _window_means(stack: Array) -> Array:
    """Blur the stack as one tall picture, and keep the windows that lie inside one of its own."""
    tall = cv2.blur(stack.reshape(-1, stack.shape[2]), (_WINDOW, _WINDOW))
    edge = _WINDOW // 2
    return tall.reshape(stack.shape)[:, edge:-edge, edge:-edge]


def _moments(stack: Array) -> tuple[Array, Array]:
    mean = _window_means(stack)
    return mean, _unbiased(_window_means(stack**2) - mean**2)


def _unbiased(moment: Array) -> Array:
    return moment * (_WINDOW**2 / (_WINDOW**2 - 1))

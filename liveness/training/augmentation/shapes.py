"""Rough outlines of a person, for drawing over and around one."""

import cv2
import numpy as np
from numpy.random import Generator

from liveness.detection.pose import Pose
from liveness.images import Array, Image

_ROUND = np.exp(1j * np.linspace(0, 2 * np.pi, 20))
_FRACTION_BITS = 3


def as_pairs(points: Array) -> Array:
    """Turn complex points into the rows of x and y that OpenCV takes."""
    return np.stack([points.real, points.imag], axis=1).astype(np.float32)


def fill(image: Image, corners: Array, colour: list[float] | int) -> None:
    pairs = as_pairs(corners) * 2**_FRACTION_BITS
    cv2.fillPoly(image, [pairs.astype(np.int32)], colour, cv2.LINE_AA, _FRACTION_BITS)


def oval(pose: Pose, centre: complex, across: float, down: float) -> Array:
    """Return the corners of an ellipse on a face. Its place and radii are in eye distances."""
    return np.asarray(
        pose.origin + pose.axis * (centre + across * _ROUND.real + 1j * down * _ROUND.imag)
    )


def person_mask(shape: tuple[int, ...], pose: Pose, rng: Generator, shoulders: bool) -> Array:
    """Return 1 within a rough outline of the head, and perhaps the shoulders, and 0 around it."""
    mask, size = np.zeros(shape, np.uint8), rng.uniform(1, 1.12)
    fill(mask, oval(pose, 0.1j, 1.22 * size, 1.85 * size), 255)
    if shoulders:
        wide, neck = rng.uniform(2.4, 3.4), rng.uniform(1.6, 2.1)
        side = np.array([0.85, 0.95, 0.8 * wide, wide, 1.1 * wide]) + 1j * np.array(
            [-0.5, neck - 1.5, neck - 0.9, neck - 0.1, 20]
        )
        # The shoulders stay level when the head tilts.
        fill(mask, pose.at(1.5j) + pose.size * np.r_[side, -side[::-1].conj()], 255)
    return mask.astype(np.float32) / 255

"""Other backgrounds for a live person, with the straight edges that doors and posters have.

Most recorded people sit before a plain wall, so without these any edge near a head means a picture.
"""

import cv2
import numpy as np
from numpy.random import Generator

from liveness.detection.pose import Pose
from liveness.images import Image
from liveness.training.augmentation.shapes import fill, person_mask

_CORNERS = np.array([-1 - 1j, 1 - 1j, 1 + 1j, -1 + 1j])


def another_room(image: Image, pose: Pose, rng: Generator) -> Image:
    """Keep a rough outline of head and shoulders, and put rectangles behind it."""
    person = person_mask(image.shape[:2], pose, rng, shoulders=True)
    person = cv2.GaussianBlur(person, (0, 0), rng.uniform(0.5, 2))
    return cv2.blendLinear(image, _wall(image, pose.size, rng), person, 1 - person)


def _wall(own: Image, eye_distance: float, rng: Generator) -> Image:
    height, width = own.shape[:2]
    if rng.random() < 0.5:
        wall, count, colour = own.copy(), rng.integers(1, 6), np.array(cv2.mean(own)[:3])
    else:
        colour = np.exp(rng.uniform(3.3, 5.4) + rng.normal(0, 0.07, 3))
        wall, count = np.full_like(own, colour.clip(max=255)), rng.integers(14)
    lean = np.exp(1j * rng.normal(0, 0.04))
    for _ in range(count):
        across, down = eye_distance * np.exp(rng.uniform(-2.7, 1.6, 2))
        corners = lean * (across * _CORNERS.real + 1j * down * _CORNERS.imag)
        tint = rng.normal(0, 0.55) + rng.normal(0, 0.06 if rng.random() < 0.7 else 0.3, 3)
        centre = complex(rng.uniform(0, width), rng.uniform(0, height))
        fill(wall, centre + corners, (colour * np.exp(tint)).tolist())
    light = np.exp(0.15 * rng.standard_normal((3, 3), np.float32))
    light = cv2.resize(cv2.merge([light] * 3), (width, height), interpolation=cv2.INTER_CUBIC)
    return cv2.GaussianBlur(cv2.multiply(wall, light, dtype=cv2.CV_8U), (0, 0), rng.uniform(0.6, 2))

"""The views of a recorded frame that a model is fitted on, and what each weighs."""

import cmath
from collections.abc import Iterator

import cv2
import numpy as np
from numpy.random import Generator

from liveness.detection.pose import Pose
from liveness.images import Image
from liveness.training.augmentation import recapture
from liveness.training.augmentation.cameras import another_camera, mirror, without_bars
from liveness.training.augmentation.conditions import any_condition, privacy_masked
from liveness.training.augmentation.rooms import another_room

REAL, NO_FACE = "real", "no face"
SIMULATED = {
    "held print": (recapture.held_print, 0.4),
    "photo beside": (recapture.photo_beside, 0.14),
    "cut-out": (recapture.cut_out, 0.18),
    "worn print": (recapture.worn_print, 0.14),
    "edgeless print": (recapture.edgeless_print, 0.14),
}
"""The attacks that are made from live frames, and how often each is."""
SHARES = {
    REAL: 1.0,
    "varied": 1.0,
    "another room": 0.05,
    "toned": 0.05,
    "held print": 0.5,
    "photo beside": 0.08,
    "cut-out": 0.1,
    "worn print": 0.08,
    "edgeless print": 0.05,
}
"""What each view of a camera's frames weighs in a fit."""
_LARGEST_EYE_DISTANCE = 100
"""Larger faces are shrunk before they are varied, which saves time and changes nothing."""

View = tuple[str, Image, Pose]


def variations(image: Image, pose: Pose, live: bool, rng: Generator) -> Iterator[View]:
    """Yield a frame through other cameras and, if it is live, as simulated attacks."""
    image, pose = without_bars(image, pose)
    if (zoom := _LARGEST_EYE_DISTANCE / pose.size) < 1:
        image = cv2.resize(image, None, None, zoom, zoom, cv2.INTER_AREA)
        pose = pose.moved(zoom, 0)
    sides = [(image, pose), mirror(image, pose)]
    for side in sides:
        yield _filmed("varied", *side, rng)
    if not live:
        return
    side = sides[rng.integers(2)]
    for _ in range(1 + (rng.random() < 0.4)):
        name = str(rng.choice(list(SIMULATED), p=[odds for _, odds in SIMULATED.values()]))
        yield _filmed(name, *SIMULATED[name][0](*side, rng), rng)
    if (chance := rng.random()) < 0.2:
        yield _filmed("another room", another_room(*side, rng), side[1], rng)
    elif chance < 0.4:
        yield _filmed("toned", *recapture.toned(*side, rng), rng)


def no_face(image: Image, pose: Pose, rng: Generator) -> Iterator[View]:
    """Yield what a detector may take for a face: a sleeve, a wall, or a face upside down."""
    height, width = image.shape[:2]
    if rng.random() < 0.25:
        turned = pose.moved(-1, complex(width - 1, height - 1))
        size = pose.size * rng.uniform(0.6, 1.1)
        place = turned.centre + pose.size * complex(*rng.normal(0, 0.2, 2))
        yield NO_FACE, cv2.flip(image, -1), Pose.of_square(place, 2.2 * size)
        return
    size = np.exp(rng.uniform(np.log(18), np.log(max(pose.size, 19))))
    place = complex(rng.uniform(0.05, 0.95) * width, rng.uniform(0.05, 0.95) * height)
    if rng.random() < 0.5:  # neck, chest and shoulders
        place = pose.centre + pose.size * cmath.rect(rng.uniform(1.7, 3.5), rng.uniform(0.5, 2.6))
    inside = 0 < place.real < width and 0 < place.imag < height
    if inside and abs(place - pose.centre) > 1.3 * pose.size + 0.5 * size:
        yield NO_FACE, image, Pose.of_square(place, 2.2 * size)


def _filmed(view: str, image: Image, pose: Pose, rng: Generator) -> View:
    distant = rng.random() < (0.5 if view == "photo beside" else 0.12)
    image, pose = another_camera(any_condition(image, pose, rng), pose, rng, distant)
    return view, privacy_masked(image, pose, rng) if rng.random() < 0.15 else image, pose

"""What a door camera meets. Each is applied to both classes alike, so it tells nothing."""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.random import Generator

from liveness.detection.pose import Pose
from liveness.images import Image
from liveness.training.augmentation.cameras import another_light, tone
from liveness.training.augmentation.shapes import fill, person_mask

Condition = Callable[[Image, Pose, Generator], Image]

_MASK_OUTLINE = np.array([0.3j, 0.35 + 0.42j, 1.02 + 0.5j, 0.98 + 1.15j, 0.55 + 1.75j, 1.92j])
"""The right half of a face mask, in eye distances."""
_MASK_COLOURS = np.array([[225, 190, 150], [225, 225, 225], [35, 35, 35], [170, 185, 140]])


def backlit(image: Image, pose: Pose, rng: Generator) -> Image:
    """Dim the person and brighten the rest, with the glow that a bright sky gives."""
    person = person_mask(image.shape[:2], pose, rng, shoulders=rng.random() < 0.6)
    small = cv2.resize(person, None, None, 1 / 8, 1 / 8, cv2.INTER_AREA)
    small = cv2.GaussianBlur(small, (0, 0), pose.size * rng.uniform(0.01, 0.06))
    person = cv2.resize(small, image.shape[1::-1])
    dim = tone(image, rng.uniform(0.35, 0.8), 1.0, rng.uniform(0, 0.08), 1.0)
    bright = tone(image, rng.uniform(1.2, 2.2), 1.0, rng.uniform(0, 0.25), 1.0)
    return cv2.blendLinear(dim, bright, person, 1 - person)


def darkened(image: Image, pose: Pose, rng: Generator) -> Image:
    return tone(image, rng.uniform(0.3, 0.6), rng.uniform(0.9, 1.25), 0.0, 1.0)


def defocused(image: Image, pose: Pose, rng: Generator) -> Image:
    return cv2.GaussianBlur(image, (0, 0), pose.size * rng.uniform(0.012, 0.035))


def face_masked(image: Image, pose: Pose, rng: Generator) -> Image:
    """Draw a pleated mask over nose and mouth, lit as the face is."""
    half = _MASK_OUTLINE * rng.uniform(0.95, 1.08) + 1j * rng.uniform(-0.05, 0.15)
    cover = np.zeros(image.shape[:2], np.uint8)
    fill(cover, pose.origin + pose.axis * np.r_[half, -half[::-1].conj()], 255)
    light = cv2.mean(image, cover)[1] / 120
    colour = _MASK_COLOURS[rng.integers(len(_MASK_COLOURS))] * np.exp(rng.normal(0, 0.08, 3))
    cloth = np.full_like(image, (colour * min(light, 1.1)).clip(0, 255))
    for down in rng.uniform(0.7, 1.6, rng.integers(4)):
        pleat = np.array([-1, 1, 1 + 0.05j, -1 + 0.05j]) + 1j * down
        fill(cloth, pose.origin + pose.axis * pleat, (0.85 * cloth[0, 0]).tolist())
    shading = cv2.cvtColor(cv2.blur(image, (int(pose.size / 2) + 1,) * 2), cv2.COLOR_BGR2GRAY)
    shaded = cv2.multiply(cloth, cv2.merge([shading] * 3), scale=1 / (120 * light + 1))
    share = rng.uniform(0, 0.7)
    cloth = cv2.addWeighted(shaded, share, cloth, 1 - share, 0)
    weight = cv2.blur(cover, (3, 3)).astype(np.float32) / 255
    return cv2.blendLinear(cloth, image, weight, 1 - weight)


def privacy_masked(image: Image, pose: Pose, rng: Generator) -> Image:
    """Black out parts beside the head, as a camera does for a neighbour's window or the street."""
    masked, level = image.copy(), 0 if rng.random() < 0.8 else int(rng.integers(90, 140))
    for outwards in rng.choice([1, -1, -1j], rng.integers(1, 4), replace=False, p=[0.4, 0.4, 0.2]):
        near = rng.uniform(1.3, 3.0) + (0.6 if outwards == -1j else 0)
        far = near + (rng.uniform(0.8, 3) if rng.random() < 0.4 else 20)
        ends = (-20, 20) if rng.random() < 0.4 else rng.normal(0, 1.5) + rng.uniform(0.7, 3) * _BOTH
        corners = np.array([near, far, far, near]) + 1j * np.repeat(ends, 2)
        fill(masked, pose.centre + pose.size * outwards * corners, [level] * 3)
    return masked


_BOTH = np.array([-1, 1])

_CONDITIONS: list[tuple[Condition, float]] = [
    (lambda image, pose, rng: image, 0.36),
    (lambda image, pose, rng: another_light(image, rng), 0.2),
    (backlit, 0.14),
    (darkened, 0.08),
    (defocused, 0.12),
    (face_masked, 0.1),
]


def any_condition(image: Image, pose: Pose, rng: Generator) -> Image:
    chosen = rng.choice(len(_CONDITIONS), p=[odds for _, odds in _CONDITIONS])
    return _CONDITIONS[chosen][0](image, pose, rng)

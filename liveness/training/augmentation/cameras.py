"""The same scene through another camera. Applied to both classes alike, so it tells nothing."""

import cmath
from functools import cache
from typing import SupportsInt

import cv2
import numpy as np
from numpy.random import Generator

from liveness.detection.frame import Frame
from liveness.detection.pose import Pose
from liveness.images import Array, Image

_LEVELS = np.linspace(0, 1, 256)[:, None]
_NOISE_SIDE = 1024
_REACH = 4.5
"""Eye distances around a face that any descriptor can see."""
_NEAR_EYES, _DISTANT_EYES = (28, 85), (15, 28)
"""Pixels between the eyes of a face that is judged, and of one further back."""


def another_camera(
    image: Image, pose: Pose, rng: Generator, distant: bool = False
) -> tuple[Image, Pose]:
    """Change size, framing, exposure, white balance, focus, noise and compression."""
    image, pose = _reframe(image, pose, rng, _DISTANT_EYES if distant else _NEAR_EYES)
    gain = np.exp(rng.normal(-0.1, 0.3)) * np.exp(rng.normal(0, 0.04, 3))
    haze = rng.uniform(0, 0.15) if rng.random() < 0.25 else 0.0
    image = tone(image, gain, np.exp(rng.normal(0, 0.15)), haze, 1.0)
    image = saturate(image, np.exp(rng.normal(0, 0.2)))
    chance = rng.random()
    if chance < 0.25:
        image = cv2.GaussianBlur(image, (0, 0), rng.uniform(0.4, 1.2))
    elif chance < 0.45:
        amount = rng.uniform(0.3, 1.2)
        image = cv2.addWeighted(image, 1 + amount, cv2.GaussianBlur(image, (5, 5), 0), -amount, 0)
    return compress(add_noise(image, rng.uniform(0, 2) ** 2, rng), rng), _misplaced(pose, rng)


def another_light(image: Image, rng: Generator) -> Image:
    """Give a colour cast, a veil and other saturation, well beyond what `another_camera` does."""
    veil = rng.uniform(0, 0.2) * np.exp(rng.normal(0, 0.15, 3)) if rng.random() < 0.4 else 0.0
    image = tone(image, np.exp(rng.normal(0, 0.09, 3)), np.exp(rng.normal(0, 0.2)), veil, 1.0)
    return saturate(image, np.exp(rng.normal(-0.1, 0.25)))


def _misplaced(pose: Pose, rng: Generator) -> Pose:
    """Err as landmarks do."""
    scale, shift = 1 + complex(*rng.normal(0, 0.04, 2)), complex(*rng.normal(0, 0.05, 2))
    return pose.moved(scale, pose.centre * (1 - scale) + pose.size * shift)


def without_bars(image: Image, pose: Pose) -> tuple[Image, Pose]:
    bars = Frame(image).bars
    x, y = int(bars.real), int(bars.imag)
    return image[y : image.shape[0] - y, x : image.shape[1] - x], pose.moved(1, -bars)


def _framing(rng: Generator) -> Array:
    """Choose how far the picture reaches to the left, up, to the right and down from the face."""
    reach, chance = rng.uniform(2.4, 3 * _REACH, 4).clip(max=_REACH), rng.random()
    if chance < 0.4:  # a doorbell's tall picture
        reach[::2] = rng.uniform(1.35, 2.6) + rng.normal(0, 0.15, 2)
    if chance < 0.2:  # a face that fills the picture
        reach[1::2] = rng.uniform(1.7, 2.7) + rng.normal(0, 0.15, 2)
    return reach


def _reframe(image: Image, pose: Pose, rng: Generator, eyes: tuple[int, int]) -> tuple[Image, Pose]:
    zoom = min(np.exp(rng.uniform(*np.log(eyes))) / pose.size, 1.35)
    reach = _framing(rng) * pose.size
    left, top = max(pose.centre.real - reach[0], 0), max(pose.centre.imag - reach[1], 0)
    right = min(pose.centre.real + reach[2], image.shape[1])
    bottom = min(pose.centre.imag + reach[3], image.shape[0])
    size = max(round((right - left) * zoom), 16), max(round((bottom - top) * zoom), 16)
    step = cmath.rect(1 / zoom, rng.normal(0, 0.02))
    corner = complex(left, top)
    return Frame(image).patch(corner, step, size), pose.moved(1 / step, -corner / step)


def mirror(image: Image, pose: Pose) -> tuple[Image, Pose]:
    edge = image.shape[1] - 1
    points = [edge - pose.points[i].conjugate() for i in (2, 3, 0, 1, 4)]
    return cv2.flip(image, 1), Pose.of_landmarks(points)


def tone(
    image: Image, gain: Array | float, gamma: float, black: Array | float, white: Array | float
) -> Image:
    """Amplify, clip, bend and squeeze each channel between new black and white levels (0-1)."""
    curve = black + (white - black) * np.minimum(_LEVELS * gain * np.ones(3), 1) ** gamma
    return cv2.LUT(image, (curve * 255).round().clip(0, 255).astype(np.uint8)[None])


def saturate(image: Image, amount: float) -> Image:
    return cv2.transform(image, amount * np.eye(3) + (1 - amount) * np.array([0.114, 0.587, 0.299]))


def add_noise(image: Image, deviation: float, rng: Generator) -> Image:
    """The image is at most `2 * _REACH` eye distances wide, which fits the stock of noise."""
    y, x = (rng.integers(_NOISE_SIDE - length) for length in image.shape[:2])
    part = _noise(_NOISE_SIDE)[y : y + image.shape[0], x : x + image.shape[1]]
    return cv2.addWeighted(image, 1, part, deviation / 32, -4 * deviation)


@cache
def _noise(side: int) -> Image:
    """Mostly grey grain around 128, with a deviation of about 32."""
    rng = np.random.default_rng(0)
    grain = rng.standard_normal((side, side, 1), np.float32) + 0.4 * rng.standard_normal(
        (side, side, 3), np.float32
    )
    grain = cv2.GaussianBlur(grain, (3, 3), 0.6)
    return np.asarray((128 + 32 * grain / grain.std()).clip(0, 255).round(), np.uint8)


def compress(image: Image, rng: Generator) -> Image:
    if rng.random() < 0.3:
        return _webp(image, rng.integers(5, 70))
    return _through(".jpg", image, cv2.IMWRITE_JPEG_QUALITY, rng.integers(55, 98))


def _webp(image: Image, quality: SupportsInt) -> Image:
    """Its block prediction and deblocking smooth a picture as H.264 does."""
    return _through(".webp", image, cv2.IMWRITE_WEBP_QUALITY, quality)


def _through(extension: str, image: Image, setting: int, quality: SupportsInt) -> Image:
    coded = cv2.imencode(extension, image, [setting, int(quality)])[1]
    return np.asarray(cv2.imdecode(coded, cv2.IMREAD_COLOR))

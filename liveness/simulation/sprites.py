"""Cut-out pictures for the simulated scene, and how they are laid over a frame."""

import json
from dataclasses import dataclass, replace
from functools import cached_property
from importlib.resources import files

import cv2
import numpy as np

from liveness.images import Array, Image

Point = tuple[float, float]
_ASSETS = files("liveness.simulation") / "assets"


@dataclass(frozen=True)
class Sprite:
    """BGRA pixels, premultiplied by alpha so that warping leaves no fringe."""

    pixels: Image
    anchor: Point
    """The point between the eyes of the face that it shows."""
    eye_distance: float

    def draw(self, frame: Image, at: Point, degrees: float = 0.0, scale: float = 1.0) -> None:
        """Lay the sprite over `frame`, with its anchor at `at`."""
        matrix = cv2.getRotationMatrix2D(self.anchor, degrees, scale)
        matrix[:, 2] += np.subtract(at, self.anchor)
        height, width = self.pixels.shape[:2]
        corners = matrix @ [[0, width, 0, width], [0, 0, height, height], [1, 1, 1, 1]]
        left, top = np.maximum(corners.min(axis=1), 0).astype(int)
        right, bottom = np.minimum(corners.max(axis=1) + 1, frame.shape[1::-1]).astype(int)
        if right <= left or bottom <= top:
            return
        matrix[:, 2] -= left, top
        warped = cv2.warpAffine(self.pixels, matrix, (right - left, bottom - top))
        clear = cv2.cvtColor(cv2.bitwise_not(cv2.extractChannel(warped, 3)), cv2.COLOR_GRAY2BGR)
        behind = frame[top:bottom, left:right]
        shown = cv2.multiply(behind, clear, scale=1 / 255)
        cv2.add(shown, cv2.cvtColor(warped, cv2.COLOR_BGRA2BGR), dst=behind)

    def turned(self, right: float, down: float) -> "Sprite":
        """Turn the head on its neck, by so many radians: the nose moves most, the shoulders not."""
        window, columns, rows, depth = self._relief
        pixels = self.pixels.copy()
        sources = columns - right * depth, rows - down * depth
        pixels[window] = cv2.remap(self.pixels, *sources, cv2.INTER_LINEAR)
        return replace(self, pixels=pixels)

    def by_a_window(self) -> "Sprite":
        """Dim the middle of the face, where the flash was brightest, and its right side."""
        rows, columns = np.indices(self.pixels.shape[:2])[..., None]
        across = (columns - self.anchor[0]) / self.eye_distance
        below_eyes = (rows - self.anchor[1]) / self.eye_distance
        flash = np.exp(-(across**2) / 0.8 - (below_eyes - 0.3) ** 2 / 2.5)
        light = (1.2 - 0.72 * flash) * (1 - 0.28 * np.tanh(1.2 * across))
        colour, alpha = np.split(self.pixels, [3], axis=2)
        lit = np.minimum(colour * light, alpha).astype(np.uint8)
        return replace(self, pixels=np.dstack([lit, alpha]))

    @cached_property
    def _relief(self) -> tuple[tuple[slice, slice], Array, Array, Array]:
        """The head's window, the window's coordinates, and how far each lies before the neck."""
        unit = self.eye_distance
        x, y = self.anchor[0], self.anchor[1] + 0.45 * unit
        height, width = self.pixels.shape[:2]
        window = np.s_[: min(int(y + 2.4 * unit), height), :width]
        rows, columns = np.mgrid[window].astype(np.float32)
        across, down = (columns - x) / unit, (rows - y) / unit
        dome = np.maximum(1 - (across / 1.3) ** 2 - (down / 1.6) ** 2, 0)
        skull = np.clip(2.4 - down, 0, 1) * np.clip(2.6 - abs(across), 0, 1)
        return window, columns, rows, (unit * (dome + 0.7 * skull)).astype(np.float32)


def with_alpha(colour: Array, mask: Image) -> Image:
    """Return the premultiplied BGRA of a BGR picture, which may be float and out of range."""
    straight = np.dstack([colour.clip(0, 255).astype(np.uint8), mask])
    return cv2.cvtColor(straight, cv2.COLOR_RGBA2mRGBA)


def portrait(name: str, eye_distance: float) -> Sprite:
    """Cut `person` or `stranger` out, with the eyes so many pixels apart."""
    facts = json.loads((_ASSETS / "portraits.json").read_bytes())[name]
    encoded = np.frombuffer((_ASSETS / f"{name}.jpg").read_bytes(), np.uint8)
    photo = cv2.imdecode(encoded, cv2.IMREAD_COLOR)
    assert photo is not None
    mask = np.zeros(photo.shape[:2], np.uint8)
    cv2.fillPoly(mask, [np.array(facts["outline"])], 255, cv2.LINE_AA)
    mask = cv2.GaussianBlur(cv2.erode(mask, np.ones((3, 3), np.uint8)), (0, 0), 1.2)
    scale = eye_distance / facts["eye_distance"]
    method = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
    photo, mask = (
        cv2.resize(layer, None, fx=scale, fy=scale, interpolation=method) for layer in (photo, mask)
    )
    x, y = (scale * side for side in facts["between_eyes"])
    below_eyes = (np.arange(len(photo), dtype=np.float32)[:, None, None] - y) / eye_distance
    lit = _indoors(photo, below_eyes, facts["saturation"])
    return Sprite(with_alpha(lit, mask), (x, y), eye_distance)


def _indoors(photo: Image, below_eyes: Array, saturation: float) -> Array:
    """Trade a studio's flash and film grain for a ceiling lamp and a webcam's soft colours."""
    colour: Array = cv2.bilateralFilter(photo, 5, 25, 2).astype(np.float32)
    grey = cv2.cvtColor(colour, cv2.COLOR_BGR2GRAY)[..., None]
    colour = grey + saturation * (colour - grey)
    # Film has crushed dark clothes to black; give them back a colour and some folds.
    warmth = cv2.blur(colour[..., 2] - colour[..., 0], (5, 5))[..., None]  # skin, even in shadow
    cloth = np.clip((150 - grey) / 125, 0, 1) * np.clip((14 - warmth) / 10, 0, 1)
    cloth *= np.clip(4 * (below_eyes - 1.4), 0, 1)
    folds = 1 + 0.2 * mottle(photo, np.random.default_rng(3), (26, 66))
    colour += cloth * folds * np.array([78, 64, 54], np.float32)
    lit: Array = 4 + 0.64 * colour * (1 - 0.18 * np.tanh(0.85 * below_eyes - 0.2))
    return lit


def mottle(like: Array, random: np.random.Generator, blotch: tuple[int, int]) -> Array:
    """Smooth noise of about unit deviation, in blotches of this width and height."""
    height, width = like.shape[:2]
    coarse = random.standard_normal((height // blotch[1], width // blotch[0]), np.float32)
    return cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC)[..., None]

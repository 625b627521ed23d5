"""The room, the print and the phone of the simulated scene, drawn in code."""

import cv2
import numpy as np

from liveness.images import Array, Image
from liveness.simulation.sprites import Sprite, mottle, portrait, with_alpha

STAGE_HEIGHT = 480
"""The scene is drawn this many pixels high, and then resized."""
EYE_DISTANCE = 66.0
_HAND_ROOM = 90
"""Pixels beside a held object that its hand needs; the arm gets four times as many below."""

# BGR colour and corners of what stands in the room, back to front, on a stage 640 wide.
_FURNITURE = (
    ((184, 186, 190), ((0, 0), (118, 34), (122, 480), (0, 480))),  # side wall
    ((208, 213, 215), ((0, 0), (640, 0), (640, 12), (118, 34))),  # ceiling
    ((214, 218, 220), ((0, 66), (74, 84), (77, 318), (0, 330))),  # window frame
    ((244, 238, 228), ((0, 78), (64, 93), (67, 196), (0, 194))),  # upper pane
    ((212, 228, 214), ((0, 202), (67, 204), (68, 308), (0, 318))),  # lower pane
    ((70, 98, 132), ((548, 128), (640, 122), (640, 480), (552, 480))),  # bookcase
    *(
        ((38, 52, 70), ((557, top), (640, top - 4), (640, top + 70), (557, top + 72)))
        for top in (140, 222, 304, 386)
    ),
)


def room(width: int) -> Image:
    """Draw a hall with a window on the left and a bookcase on the right."""
    random = np.random.default_rng(1)
    hall = np.full((STAGE_HEIGHT, 640, 3), (194, 195, 198), np.uint8)
    for colour, corners in _FURNITURE:
        cv2.fillPoly(hall, [np.array(corners)], colour, cv2.LINE_AA)
    for shelf in (211, 293, 375, 457):
        for left in range(560, 640, 11):
            cover = (random.integers(50, 150) + random.integers(-25, 45, 3)).tolist()
            top = shelf - int(random.integers(42, 64))
            cv2.rectangle(hall, (left, top), (left + 9, shelf), cover, cv2.FILLED)
    from_ceiling = np.linspace(1.0, 0.58, STAGE_HEIGHT, dtype=np.float32)[:, None, None]
    light = from_ceiling + 0.14 * _glow(hall, 0.1, 0.3, 0.6) - 0.1 * _glow(hall, 0.7, 0.75, 0.3)
    # A bare wall would not show that it stays put when the head moves.
    plaster = 1 + 0.014 * mottle(hall, random, (12, 12))
    lit = cv2.GaussianBlur(hall, (0, 0), 1.1) * light * plaster
    return cv2.resize(lit.clip(0, 255).astype(np.uint8), (width, STAGE_HEIGHT))


def paper_print() -> Sprite:
    """Draw the person's photo on paper: a white border, a narrow gamut, grain and a sheen."""
    photo = _snapshot(250, 330, EYE_DISTANCE)
    ink = cv2.GaussianBlur(photo.pixels, (0, 0), 1.0).astype(np.float32)
    grey = cv2.cvtColor(ink, cv2.COLOR_BGR2GRAY)[..., None]
    ink = 62 + 0.66 * (grey + 0.6 * (ink - grey)) * (0.94, 1.0, 1.0)
    border = 18
    sheet = _framed(ink, border, (224, 229, 231))
    sheet += 2.5 * mottle(sheet, np.random.default_rng(2), (2, 2))
    sheet += 0.25 * (255 - sheet) * _glow(sheet, 0.25, 0.2, 0.3)
    return _held(sheet, np.full(sheet.shape[:2], 255, np.uint8), photo, border)


def phone() -> Sprite:
    """Draw the person's photo on a phone: a bezel, a blue cast, moire and glare."""
    photo = _snapshot(190, 370, 0.8 * EYE_DISTANCE)
    rows, columns = np.indices(photo.pixels.shape[:2])[..., None]
    beat = 0.9 * columns + 0.35 * rows + 0.0012 * (rows - 120) ** 2 + np.array([0, 0.7, 1.4])
    soft = cv2.GaussianBlur(photo.pixels, (0, 0), 0.8)
    screen = (soft * (1.36, 1.26, 1.16) + (34, 16, 6)) * (1 + 0.045 * np.sin(beat))
    bezel = 13
    glass = _framed(screen.clip(0, 255), bezel, (20, 18, 18))
    height, width = glass.shape[:2]
    cv2.line(glass, (width // 2 - 22, bezel + 6), (width // 2 + 22, bezel + 6), (20, 18, 18), 14)
    glass += (255 - glass) * (0.55 * _glow(glass, 0.85, 0.2, 0.16) + 0.03)
    body = np.zeros((height, width), np.uint8)
    corner = 20
    cv2.rectangle(body, (corner, corner), (width - corner, height - corner), 255, 2 * corner - 2)
    body[corner:-corner, corner:-corner] = 255
    return _held(glass, body, photo, bezel)


def _snapshot(width: int, height: int, eye_distance: float) -> Sprite:
    """Photograph the person in the room, a little brighter. These pixels are plain BGR."""
    eyes = width / 2, 0.44 * height
    left = (640 - width) // 2
    picture = room(640)[40 : 40 + height, left : left + width].copy()
    portrait("person", eye_distance).draw(picture, eyes)
    return Sprite(cv2.convertScaleAbs(picture, alpha=1.15), eyes, eye_distance)


def _framed(picture: Array, width: int, colour: tuple[int, int, int]) -> Array:
    return cv2.copyMakeBorder(
        picture, width, width, width, width, cv2.BORDER_CONSTANT, None, colour
    )


def _held(thing: Array, shape: Image, photo: Sprite, margin: int) -> Sprite:
    """Put a hand round the lower right of `thing`, which shows `photo` inside a margin."""
    height, width = shape.shape
    canvas = np.zeros((height + 4 * _HAND_ROOM, width + 2 * _HAND_ROOM, 4), np.uint8)
    skin, sleeve = (108, 122, 160), (84, 70, 58)
    behind = [((-6, -150 + 27 * finger), (24, -112 + 27 * finger), 27) for finger in range(3)]
    behind += [((14, -62), (34, 10), 78), ((36, 20), (62, 110), 66)]
    _paint_limbs(canvas, (width, height), behind, skin)
    _paint_limbs(canvas, (width, height), [((62, 112), (120, 340), 92)], sleeve)
    _lay(canvas[:height, :width], with_alpha(thing, cv2.GaussianBlur(shape, (3, 3), 0)))
    thumb = [((22, -8), (-6, -44), 36), ((-6, -44), (-28, -74), 27)]
    _paint_limbs(canvas, (width, height), thumb, skin)
    return Sprite(canvas, (photo.anchor[0] + margin, photo.anchor[1] + margin), photo.eye_distance)


def _paint_limbs(
    canvas: Image,
    origin: tuple[int, int],
    limbs: list[tuple[tuple[int, int], tuple[int, int], int]],
    colour: tuple[int, int, int],
) -> None:
    """Paint thick lines, each a start, an end and a width, shaded to look round."""
    mask = np.zeros(canvas.shape[:2], np.uint8)
    for start, end, thickness in limbs:
        ends = np.add([start, end], origin).tolist()
        cv2.line(mask, ends[0], ends[1], 255, thickness, cv2.LINE_AA)
    x, y, width, height = cv2.boundingRect(mask)
    window = np.s_[y : y + height, x : x + width]
    inside = cv2.distanceTransform(mask, cv2.DIST_L2, 3)[window]
    shade = 1 - 0.35 * np.exp(-inside / 7)
    _lay(canvas[window], with_alpha(shade[..., None] * colour, mask[window]))


def _lay(canvas: Image, layer: Image) -> None:
    canvas[:] = layer + canvas * (1 - layer[..., 3:] / np.float32(255))


def _glow(like: Array, x: float, y: float, radius: float) -> Array:
    """A round patch of light from 0 to 1. Place and size are shares of the picture."""
    height, width = like.shape[:2]
    down, across = (
        np.exp(-(((np.arange(count, dtype=np.float32) - share * count) / (radius * height)) ** 2))
        for count, share in ((height, y), (width, x))
    )
    return np.outer(down, across)[..., None]

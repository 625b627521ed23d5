"""Simulated prints, made from a camera's own live frames.

Few cameras have real prints, and with these, person and room no longer predict the label.
They only ever train a model: no error rate is measured on them.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from liveness.detection.frame import Frame
from liveness.detection.pose import Pose
from liveness.images import Array, Image
from liveness.training.augmentation.cameras import saturate, tone
from liveness.training.augmentation.shapes import as_pairs, fill, oval, person_mask

_EYE_PIXELS = 56


@dataclass
class _Picture:
    image: Image
    pose: Pose
    paper: Array | None = None
    """1 where there is paper and 0 where it is cut away, unless it is the whole rectangle."""

    def border(self, sides: Array, colour: Array) -> None:
        """Add margins of (top, bottom, left, right) eye distances."""
        top, bottom, left, right = (int(side * self.pose.size) for side in sides)
        self.image = cv2.copyMakeBorder(
            self.image, top, bottom, left, right, cv2.BORDER_CONSTANT, value=colour.tolist()
        )
        self.pose = self.pose.moved(1, complex(left, top))


def held_print(image: Image, pose: Pose, rng: Generator) -> tuple[Image, Pose]:
    """Show a live frame's face on paper, held up in that frame's own room."""
    return _hold_up(_portrait(image, pose, rng), image, pose, rng, rng.uniform(0.65, 1.15), 0.4)


def photo_beside(image: Image, pose: Pose, rng: Generator) -> tuple[Image, Pose]:
    """Show a small photo beside the live face, and return the photo's pose."""
    scale, side = rng.uniform(0.3, 0.7), -1 if 2 * pose.centre.real > image.shape[1] else 1
    away = side * (1.1 + scale * rng.uniform(1.5, 3.5)) + 1j * rng.uniform(-1, 1.5)
    centre = pose.centre + pose.size * away
    margin = 1.2 * scale * pose.size
    x, y = np.clip([centre.real, centre.imag], margin, np.subtract(image.shape[1::-1], margin))
    place = pose.moved(1, complex(x, y) - pose.centre)
    return _hold_up(_portrait(image, pose, rng), image, place, rng, scale, 0.0)


def cut_out(image: Image, pose: Pose, rng: Generator) -> tuple[Image, Pose]:
    """Show a print that is cut round the head, so that it has no straight edge."""
    picture = _photograph(image, pose, rng)
    _print(picture, rng)
    picture.image, inner = _light(picture.image, rng), picture.pose
    snug = Pose(inner.origin, inner.axis * rng.uniform(0.85, 1))
    picture.paper = person_mask(picture.image.shape[:2], snug, rng, rng.random() < 0.3)
    return _hold_up(picture, image, pose, rng, rng.uniform(0.8, 1.25), 0.35)


def worn_print(image: Image, pose: Pose, rng: Generator) -> tuple[Image, Pose]:
    """Show a printed face that is worn over the live one, often with holes for the eyes."""
    picture = _photograph(image, pose, rng)
    _print(picture, rng)
    picture.image, inner = _light(picture.image, rng), picture.pose
    paper = np.zeros(picture.image.shape[:2], np.uint8)
    fill(paper, oval(inner, 0.35j, rng.uniform(1, 1.25), rng.uniform(1.35, 1.7)), 255)
    for eye in (-0.5, 0.5) if rng.random() < 0.5 else ():
        fill(paper, oval(inner, eye, 0.26, 0.14), 0)
    picture.paper = paper.astype(np.float32) / 255
    return _hold_up(picture, image, pose, rng, rng.uniform(0.95, 1.12), 0.05)


def edgeless_print(image: Image, pose: Pose, rng: Generator) -> tuple[Image, Pose]:
    """Show a print that fills the view."""
    picture = _Picture(image, pose)
    _print(picture, rng)
    return _light(picture.image, rng), pose


def toned(image: Image, pose: Pose, rng: Generator) -> tuple[Image, Pose]:
    picture = _Picture(image, pose)
    _print(picture, rng)
    return picture.image, pose


def printed_portrait(image: Image, pose: Pose, rng: Generator) -> tuple[Image, Pose]:
    """Return the print alone, as `held_print` would hold it up."""
    picture = _portrait(image, pose, rng)
    return picture.image, picture.pose


def _portrait(image: Image, pose: Pose, rng: Generator) -> _Picture:
    picture = _photograph(image, pose, rng)
    if rng.random() < 0.35:  # as from a studio
        person = person_mask(picture.image.shape[:2], picture.pose, rng, shoulders=True)
        person = cv2.GaussianBlur(person, (0, 0), 2)
        colour = rng.uniform(90, 240) * np.exp(rng.normal(0, rng.choice([0.03, 0.35]), 3))
        backdrop = np.full_like(picture.image, colour.clip(max=255))
        picture.image = cv2.blendLinear(picture.image, backdrop, person, 1 - person)
    if rng.random() < 0.8:
        _print(picture, rng)
    _add_margin(picture, rng)
    picture.image = _light(picture.image, rng)
    return picture


def _photograph(image: Image, pose: Pose, rng: Generator) -> _Picture:
    """Cut a portrait around the face."""
    side = rng.uniform(1.25, 3.0)
    reach = np.array([side, rng.uniform(1.6, 3.0), side, rng.uniform(1.7, 3.6)])
    reach *= pose.size * rng.uniform(0.9, 1.2, 4)
    left, top = max(pose.centre.real - reach[0], 0), max(pose.centre.imag - reach[1], 0)
    right = min(pose.centre.real + reach[2], image.shape[1])
    bottom = min(pose.centre.imag + reach[3], image.shape[0])
    zoom, corner = _EYE_PIXELS / pose.size, complex(left, top)
    size = max(round((right - left) * zoom), 16), max(round((bottom - top) * zoom), 16)
    cut = Frame(image).patch(corner, 1 / zoom, size)
    # Photos that people show are well exposed, whatever this camera's light is like.
    level = np.mean(cv2.mean(Frame(image).patch(pose.at(-0.6), pose.axis / 8, (10, 10)))[:3])
    gain = np.clip(rng.uniform(100, 170) / (level + 1), 0.8, 2.5) ** rng.uniform(0, 1)
    return _Picture(tone(cut, gain, 1.0, 0.0, 1.0), pose.moved(zoom, -corner * zoom))


def _print(picture: _Picture, rng: Generator) -> None:
    """Ink has no deep black, paper no bright white, and both have a tint."""
    black = rng.uniform(0, 0.26) + rng.normal(0, 0.018, 3)
    white = rng.uniform(0.7, 1.08) * np.exp(rng.normal(0, 0.06, 3))
    image = tone(picture.image, rng.uniform(0.9, 1.5), np.exp(rng.normal(0, 0.25)), black, white)
    image = saturate(image, rng.uniform(0.45, 1.4))
    picture.image = cv2.GaussianBlur(image, (0, 0), rng.uniform(0.35, 1.6))


def _add_margin(picture: _Picture, rng: Generator) -> None:
    if rng.random() < 0.45:
        brightest = np.percentile(picture.image[::8, ::8], 98)
        paper = min(brightest * rng.uniform(1, 1.4), 250) * np.exp(rng.normal(0, 0.03, 3))
        picture.border(rng.uniform(0.08, 0.9) * rng.uniform(0.6, 1.4, 4), paper)


def _light(image: Image, rng: Generator) -> Image:
    """A flat surface is shaded smoothly, and a glossy one mirrors a lamp or a window."""
    y, x = np.mgrid[-1:1:16j, -1:1:16j]
    shade = (
        1
        - rng.uniform(0, 0.3) * (1 + x * rng.uniform(-1, 1) + y * rng.uniform(-1, 1)).clip(0, 2) / 2
    )
    spot = np.exp(
        -(((x - rng.uniform(-1, 1)) / rng.uniform(0.15, 1)) ** 2)
        - ((y - rng.uniform(-1, 1)) / rng.uniform(0.15, 1.5)) ** 2
    )
    glare = spot * (rng.uniform(0, 0.5) if rng.random() < 0.4 else 0)

    def spread(field: Array) -> Image:
        return cv2.resize(cv2.merge([(field * 255).astype(np.uint8)] * 3), image.shape[1::-1])

    return cv2.add(cv2.multiply(image, spread(shade * (1 - glare)), scale=1 / 255), spread(glare))


def _hold_up(
    picture: _Picture, room: Image, holder: Pose, rng: Generator, scale: float, slip: float
) -> tuple[Image, Pose]:
    """Put the picture before the holder's face, in perspective.

    Its face is `scale` times the holder's, and misses that by about `slip` eye distances.
    """
    height, width = picture.image.shape[:2]
    corners = np.array([0, width, width + height * 1j, height * 1j])
    turn = holder.size * scale / picture.pose.size * np.exp(1j * rng.normal(0, slip / 4 + 0.02))
    centre = holder.centre + holder.size * complex(*rng.normal(0, slip, 2))
    placed = centre + turn * (corners - picture.pose.centre)
    placed += abs(turn) * width * (0.01 + slip / 25) * (rng.normal(size=(4, 2)) @ [1, 1j])
    matrix = cv2.getPerspectiveTransform(as_pairs(corners), as_pairs(placed))
    paper = np.ones((height, width), np.float32) if picture.paper is None else picture.paper
    shown, cover = (
        cv2.warpPerspective(part, matrix, room.shape[1::-1]) for part in (picture.image, paper)
    )
    view = cv2.blendLinear(shown, room, cover, 1 - cover)
    if picture.paper is None:
        _add_fingers(view, placed, room, holder, rng)
    points = cv2.perspectiveTransform(as_pairs(np.array(picture.pose.points))[None], matrix)[0]
    return cv2.GaussianBlur(view, (3, 3), 0.5), Pose.of_landmarks([complex(*p) for p in points])


def _add_fingers(view: Image, placed: Array, room: Image, holder: Pose, rng: Generator) -> None:
    skin = cv2.mean(Frame(room).patch(holder.at(-0.6 + 0.4j), holder.axis / 8, (10, 3)))
    for edge in rng.permutation(4)[: rng.integers(0, 3)]:
        along = placed[(edge + 1) % 4] - placed[edge]
        first, thick = (
            placed[edge] + along * rng.uniform(0.2, 0.7),
            holder.size * rng.uniform(0.15, 0.28),
        )
        along /= abs(along)
        for finger in range(rng.integers(1, 5)):
            tip = first + along * thick * (2 * finger + 1j * rng.uniform(-0.5, 1))
            ends = (
                as_pairs(np.array([tip, tip - along * thick * (6j + rng.normal())]))
                .astype(int)
                .tolist()
            )
            colour = np.multiply(skin, rng.uniform(0.7, 1.2)).tolist()
            cv2.line(view, ends[0], ends[1], colour, max(int(2 * thick), 1), cv2.LINE_AA)

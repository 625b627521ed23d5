"""Fitting the proposal cascades: GentleBoost, with ever harder negatives."""

import cmath
import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from liveness.detection.frame import Frame
from liveness.detection.pose import BOX_CENTRE, Pose
from liveness.detection.proposals import TABLES_PER_STAGE, Cascade
from liveness.detection.pyramid import (
    EYE_PIXELS,
    MARGIN,
    SCALE_STEP,
    SIDE,
    STRIDE,
    CodePyramid,
    code_planes,
)
from liveness.images import Array, Image

TILTS = [cmath.rect(1, math.radians(angle)) for angle in (0, -30, 30)]
_TILT_SPREAD = math.radians(17)
_SPOTS_TRIED = 96
_POINTS = 60
"""A table's points for one unit of the boosted score."""
_RATE, _PRIOR = 0.35, 3e-4
_LOST_FIRST, _LOST_LATER = 0.002, 0.0002
"""The share of the varied faces that a floor gives up. A face has many windows to pass by, and the
first floors save the most work."""
_FROM_ONE_PICTURE = 150


@dataclass(frozen=True)
class Picture:
    """A grey picture at the cascade's first level, and what is known of its faces."""

    image: Image
    faces: list[Pose]
    complete: bool
    """Whether it is known to hold no other face."""


def face_windows(
    frame: Frame, pose: Pose, tilt: complex, count: int, rng: Generator
) -> list[Array]:
    """Return a face's codes, as misplaced as a scan's grid leaves it, and in poorer light."""
    windows, side = [], SIDE + 2 * MARGIN
    for _ in range(count):
        scale = SCALE_STEP ** rng.uniform(-0.6, 0.6) / EYE_PIXELS
        step = pose.axis / tilt * cmath.rect(scale, rng.uniform(-1, 1) * _TILT_SPREAD)
        middle = (side - 1) / 2 + rng.uniform(-0.55, 0.55, 2) * STRIDE
        patch = frame.patch(pose.at(BOX_CENTRE) - step * complex(*middle), step, (side, side), True)
        shading = np.linspace(1, rng.uniform(0.5, 1), side)[:: rng.choice([-1, 1])]
        levels = patch * shading * rng.uniform(0.45, 1) ** 2
        levels += rng.normal(0, rng.uniform(0, 1), levels.shape)
        windows.append(code_planes(cv2.convertScaleAbs(levels)).ravel())
    return windows


def boost(
    tilt: complex, faces: Array, pictures: Sequence[Picture], stages: int, rng: Generator
) -> Cascade:
    """Fit one cascade to rows of `face_windows`, against windows of the pictures."""
    spots: list[int] = []
    tables: list[Array] = []
    floors: list[int] = []
    wanted, codes, scores = len(faces), faces.T, np.zeros(len(faces), np.intc)
    is_face = np.ones(len(faces), bool)

    def so_far() -> Cascade:
        table_rows = np.array(tables, np.int8).reshape(-1, 256)
        return Cascade(tilt, np.array(spots, np.intp), table_rows, np.array(floors, np.intc))

    exhausted = False
    for stage in range(stages):
        missing = wanted - int(np.count_nonzero(~is_face))
        if missing > wanted / 3 and not exhausted:
            windows, points = _false_alarms(so_far(), pictures, missing, rng)
            if exhausted := len(points) < missing:  # all were found, the old ones among them
                codes, scores, is_face = codes[:, is_face], scores[is_face], is_face[is_face]
            codes, scores = np.hstack([codes, windows.T]), np.append(scores, points)
            is_face = np.append(is_face, np.zeros(len(points), bool))
        if is_face.all():
            break
        codes = np.ascontiguousarray(codes)
        for _ in range(TABLES_PER_STAGE):
            spot, table = _best_table(codes, is_face, scores, rng)
            scores += table[codes[spot]]
            spots.append(spot)
            tables.append(table)
        lost = max(_LOST_FIRST / (1 + stage / 2), _LOST_LATER)
        floors.append(int(np.quantile(scores[is_face], lost, method="lower")))
        kept = scores >= floors[-1]
        codes, scores, is_face = codes.compress(kept, axis=1), scores[kept], is_face[kept]
    return so_far()


def _best_table(codes: Array, is_face: Array, scores: Array, rng: Generator) -> tuple[int, Array]:
    # Clipping keeps a few wrong labels from taking all the weight.
    losses = np.where(is_face, -scores, scores) / _POINTS
    weights = np.zeros(len(scores))
    for side in (is_face, ~is_face):
        odds = np.exp(np.minimum(losses[side] - np.quantile(losses[side], 0.99), 0))
        weights[side] = odds / odds.sum()
    fits, classes = [], 256 * is_face
    for spot in rng.choice(len(codes), _SPOTS_TRIED, replace=False):
        other, face = np.bincount(classes + codes[spot], weights, 512).reshape(2, 256)
        table = (face - other) / (face + other + _PRIOR)
        fits.append((table @ (face - other), spot, table))
    _, spot, table = max(fits, key=lambda fit: fit[0])
    return spot, np.rint(_RATE * _POINTS * table).astype(np.int8)


def _false_alarms(
    cascade: Cascade, pictures: Sequence[Picture], count: int, rng: Generator
) -> tuple[Array, Array]:
    """Collect passing windows without a face. On its side or head, no picture holds one."""
    windows, scores, total = [], [], 0
    for index in rng.permutation(4 * len(pictures)):
        picture, upright = pictures[index // 4], index % 4 == 0
        if upright and not picture.complete:
            continue
        pyramid = CodePyramid(np.ascontiguousarray(np.rot90(picture.image, index % 4)))
        places, points = cascade.sift(pyramid)
        (centres, sizes), free = pyramid.faces_at(places), np.ones(len(places), bool)
        for face in picture.faces if upright else ():
            alike = np.abs(np.log(sizes / face.size)) < np.log(1.8)
            free &= ~alike | (np.abs(centres - face.centre) > 0.7 * face.size)
        chosen = rng.permutation(np.flatnonzero(free))[:_FROM_ONE_PICTURE]
        windows.append(pyramid.windows(places[chosen]))
        scores.append(points[chosen])
        total += len(chosen)
        if total >= count:
            break
    return np.concatenate(windows), np.concatenate(scores)

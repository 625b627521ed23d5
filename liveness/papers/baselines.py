"""The second paper's stages and baselines, each a nearest-neighbour classifier of 60x60 faces."""

from collections.abc import Callable
from functools import partial

import cv2
import numpy as np

from liveness.errors import LivenessError
from liveness.features.image_quality import MEASURES, References
from liveness.images import Array, Image
from liveness.model.cascade import GRID, CascadeClassifier, lbp_windows
from liveness.papers.extra import papers_extra

with papers_extra():
    from scipy.spatial.distance import cdist
    from sklearn.linear_model import RidgeClassifier

_ORIENTATIONS = 9
_CLIP, _EPSILON = 0.2, 1e-5
_CHUNK = 512
_SHRINKAGE = 0.1


def hog(face: Image) -> Array:
    """Dalal and Triggs' descriptor: 9 orientations, 10x10 cells, 2x2 blocks, L2-Hys."""
    levels = cv2.equalizeHist(face).astype(np.float64)
    down, right = np.zeros((2, *face.shape))
    down[1:-1], right[:, 1:-1] = levels[2:] - levels[:-2], levels[:, 2:] - levels[:, :-2]
    bins = (np.degrees(np.arctan2(down, right)) % 180 // (180 / _ORIENTATIONS)).astype(int)
    row, column = np.indices(face.shape) // (len(face) // GRID[0])
    places = ((row * GRID[1] + column) * _ORIENTATIONS + bins).ravel()
    sums = np.bincount(places, np.hypot(down, right).ravel(), GRID[0] * GRID[1] * _ORIENTATIONS)
    cells = sums.reshape(*GRID, _ORIENTATIONS)
    blocks = np.dstack([cells[:-1, :-1], cells[:-1, 1:], cells[1:, :-1], cells[1:, 1:]])
    return _unit(np.minimum(_unit(blocks), _CLIP)).ravel().astype(np.float32)


TEXTURES: dict[str, Callable[[Image], Array]] = {
    "lbp": partial(lbp_windows, overlap=False),
    "hog": hog,
    "ovlbp": lbp_windows,
}


def distances(method: str, faces: Array, references: Array) -> Array:
    """Return (faces, references) distances by a quality measure, or Manhattan's by a texture."""
    if method in MEASURES:
        stack = References(references)
        return np.array([MEASURES[method].distances(stack, face) for face in faces])
    known = _textures(method, references)
    chunks = np.array_split(faces, len(faces) // _CHUNK + 1)
    return np.concatenate([cdist(_textures(method, part), known, "cityblock") for part in chunks])


def fit_cascade(references: Array, live: Array, measure: str) -> CascadeClassifier:
    """Fit the second stage's LDA.

    With far more features than references it needs shrinkage. For two classes, ridge regression
    on the labels gives the same axis, without a scatter matrix of features by features.
    """
    windows = _textures("ovlbp", references)
    if not (variance := windows.var(axis=0).sum()):
        raise LivenessError("the frames are all alike; record takes with a moving face")
    lda = RidgeClassifier(_SHRINKAGE * variance).fit(windows, live)
    return CascadeClassifier(references, live, measure, lda.coef_.ravel())


def _textures(method: str, faces: Array) -> Array:
    return np.array([TEXTURES[method](face) for face in faces])


def _unit(blocks: Array) -> Array:
    return np.asarray(blocks / np.sqrt((blocks**2).sum(axis=-1, keepdims=True) + _EPSILON**2))

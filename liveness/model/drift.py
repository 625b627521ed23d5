"""Noticing that a camera no longer shows what it was calibrated on."""

from collections import deque

import numpy as np

from liveness.images import Array
from liveness.model.base import Model
from liveness.model.svm import Anchors, SvmClassifier
from liveness.verdict.sighting import Sighting

SITE_GROUPS_FROM = 10_000
"""Anchors recorded at the door have group numbers from here up; lower ones came with the model."""
_EVERY = 1.0
_WINDOW = 60
_BEGINS, _ENDS = 0.8, 0.5
"""Shares of the window. They differ so that the status does not flicker."""
_MOST_ANCHORS = 400
_OF_AWAY, _OF_APART = 0.75, 3.0


class DriftWatch:
    """Says `drifted` when most of the last minute of faces lay far from every recorded take.

    Far is nearly as far as other cameras' faces are, or much further than the takes lie apart.
    """

    def __init__(self, model: Model) -> None:
        self.drifted = False
        self._far: deque[bool] = deque(maxlen=_WINDOW)
        self._due = -np.inf
        self._site = np.empty((0, 0), np.float32)
        if model.binding and isinstance(model.classifier, SvmClassifier):
            anchors = model.classifier.anchors
            own = anchors.groups >= SITE_GROUPS_FROM
            site, elsewhere = _some(anchors, own), _some(anchors, ~own & anchors.live)
            if len(set(site.groups)) > 1 and len(elsewhere.groups):
                self._site = site.vectors.astype(np.float32)
                apart = [
                    self._distances(vector)[site.groups != group].min()
                    for vector, group in zip(self._site, site.groups, strict=True)
                ]
                away = [self._distances(vector).min() for vector in elsewhere.vectors]
                self._reach = min(_OF_AWAY * np.median(away), _OF_APART * np.quantile(apart, 0.9))

    def is_far(self, vector: Array) -> bool:
        return bool(self._distances(vector).min() > self._reach)

    def see(self, sighting: Sighting) -> None:
        """A face that is too poor to judge, or is seen at night, is skipped."""
        face = sighting.faces[0] if sighting.faces and not sighting.faces[0].night else None
        if len(self._site) and face and not face.gate and sighting.captured >= self._due:
            self._due = sighting.captured + _EVERY
            self._far.append(self.is_far(np.frombuffer(face.vector, np.float32)))
            self.drifted = sum(self._far) >= (_ENDS if self.drifted else _BEGINS) * _WINDOW

    def _distances(self, vector: Array) -> Array:
        return np.asarray(np.linalg.norm(self._site - vector, axis=1))


def _some(anchors: Anchors, chosen: Array) -> Anchors:
    rows = np.flatnonzero(chosen)
    return anchors.rows(rows[:: len(rows) // _MOST_ANCHORS + 1])

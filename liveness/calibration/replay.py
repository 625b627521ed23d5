"""A take's attempts, through the scoring and the rules that the daemon runs."""

from concurrent.futures import Future
from dataclasses import dataclass, fields

import numpy as np

from liveness.calibration.footage import Timeline
from liveness.images import Array
from liveness.model.base import Model
from liveness.model.confirmer import Confirmer
from liveness.model.file import shipped_confirmer
from liveness.model.scoring import Scored, Scoring
from liveness.verdict.camera import CameraRules
from liveness.verdict.sighting import FaceSighting, Sighting

_BOX = 0, 0, 100, 100
_JUST_BEFORE = 1e-3


@dataclass(frozen=True)
class TakeScores:
    texture: Array
    """For each frame, with the second opinion if the camera has one."""
    network: Array
    """For each embedding."""


class _Known(Confirmer):
    """Is handed each answer's score in place of its embedding."""

    def judge(self, embedding: Array) -> tuple[float, Array]:
        return float(embedding), embedding

    def faceness(self, embedding: Array) -> float:
        return 1.0


def attempts_opened(model: Model, timeline: Timeline, scores: TakeScores) -> list[bool]:
    """Say of each attempt whether it ever turns `live`. Only the model's bounds are used."""
    confirmer = model.confirmer or shipped_confirmer()
    known = _Known(*(getattr(confirmer, each.name) for each in fields(Confirmer)))
    network = scores.network[timeline.nearest_embeddings]
    return [
        _opens(Scoring(model, known, None), timeline, rows, scores.texture, network)
        for rows in timeline.attempt_rows()
    ]


def _opens(
    scoring: Scoring, timeline: Timeline, rows: Array, texture: Array, network: Array
) -> bool:
    def ask(row: int) -> Future[Array]:
        answer: Future[Array] = Future()
        answer.set_result(network[row])
        return answer

    rules, faces = CameraRules(repeatable=True), dict[int, Scored]()
    bounds, began = (scoring.bounds.threshold, scoring.bounds.live_bound), timeline.times[rows[0]]
    for row in rows.tolist():
        now, track = float(timeline.times[row]), int(timeline.tracks[row])
        gate, depth = str(timeline.gates[row]) or None, float(timeline.depth_seen[row])
        scanned = max(float(timeline.scanned[row]), float(began))  # a fresh pipeline scans at once
        if row > rows[0] and timeline.breaks[row] != timeline.breaks[row - 1]:
            rules.step(Sighting(now - _JUST_BEFORE, (), *bounds, scanned), now - _JUST_BEFORE)
        face = faces.setdefault(track, Scored())
        face.clean = gate is None
        scoring.set_texture(face, float(texture[row]))
        scoring.confirm([(face, row)], now, ask)
        seen = FaceSighting(
            track,
            _BOX,
            scoring.score(face),
            gate,
            confirmed=face.confirmation.time(clean=True),
            assessed=face.confirmation.time(clean=False),
            depth_seen=depth if depth > began else -np.inf,
        )
        if rules.step(Sighting(now, (seen,), *bounds, scanned), now).state == "live":
            return True
    return False

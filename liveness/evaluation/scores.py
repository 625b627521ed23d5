"""Scores of frames and outcomes of attempts: all that a report needs, and no pixels."""

import csv
import io
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from liveness.files import write_atomically
from liveness.images import Array
from liveness.training.takes import Take

NO_FACE = -np.inf
_COLUMNS = ("camera", "label", "person", "take", "frame", "score", "threshold", "accepted")
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


@dataclass(frozen=True)
class Outcomes:
    """Decisions, on frames or on whole attempts."""

    take: Array
    """Indices into the list of takes."""
    accepted: Array
    reasons: Sequence[str] = ()
    """Of attempts: the reason code that was given most often, or "" for one that was accepted."""


@dataclass(frozen=True)
class Scores:
    """Each array has a row a frame."""

    takes: Sequence[Take]
    take: Array
    """Indices into `takes`."""
    frame: Array
    score: Array
    """Of the largest face, or NO_FACE, which is a rejection."""
    threshold: Array | float
    attempts: Outcomes | None = None
    """None if the takes were not replayed."""
    video_threshold: float | None = None
    """For a whole video's mean score, if a development set gives one apart from the frames'."""

    @classmethod
    def joined(cls, parts: Sequence["Scores"]) -> "Scores":
        """Pool the frames of several splits of one list of takes, each with its own threshold."""
        columns = [(p.take, p.frame, p.score, p.thresholds) for p in parts]
        take, frame, score, threshold = map(np.concatenate, zip(*columns, strict=True))
        return cls(parts[0].takes, take, frame, score, threshold)

    def frames_of(self, takes: Sequence[Take]) -> "Scores":
        """Keep the frames of some takes, and no attempts."""
        wanted = set(takes)
        rows = np.array([take in wanted for take in self.takes])[self.take]
        take, frame, score = self.take[rows], self.frame[rows], self.score[rows]
        return Scores(self.takes, take, frame, score, self.thresholds[rows])

    @property
    def live(self) -> Array:
        return np.asarray(np.array([take.live for take in self.takes])[self.take])

    @property
    def thresholds(self) -> Array:
        return np.broadcast_to(self.threshold, self.score.shape)

    @property
    def margin(self) -> Array:
        """How far each score lies above its threshold."""
        return np.asarray(self.score - self.thresholds)


def write_csv(scores: Scores, path: Path) -> None:
    """Write a row a frame. A frame with no face has an empty score."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(_COLUMNS)
    columns = (scores.take, scores.frame, scores.score, scores.thresholds)
    for index, frame, score, threshold in zip(*(c.tolist() for c in columns), strict=True):
        take = scores.takes[index]
        names = map(_as_text, (take.camera, take.kind, take.person, take.name))
        shown = "" if score == NO_FACE else score
        writer.writerow((*names, frame, shown, threshold, int(score >= threshold)))
    write_atomically(path, text.getvalue().encode(errors="replace"))


def _as_text(name: str) -> str:
    """Keep a spreadsheet from running a folder's name as a formula."""
    return "'" + name if name.startswith(_FORMULA_STARTS) else name

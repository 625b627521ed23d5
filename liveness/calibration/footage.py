"""From the sightings of one take to the feature vectors that are kept of it."""

import hashlib
import re
from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from liveness.evaluation.recordings import attempt_number, ends_with_an_attempt
from liveness.images import Array
from liveness.model.svm import STORED
from liveness.training.folds import evenly
from liveness.training.takes import LIVE
from liveness.verdict.reasons import explain
from liveness.verdict.sighting import FaceSighting, Sighting

FEWEST_FRAMES = 5
_MOST_FRAMES, _MOST_IN_AN_ATTEMPT, _MOST_EMBEDDINGS = 200, 20, 70
"""Neighbouring frames are near copies, so a long take keeps only some attempts, each thinned."""
_NEVER, _TOO_SHORT = -1.0, -1
_ADVICE = {
    "other_face": "More than one face is in view. Keep every other face out of the picture.",
    "monochrome": "The picture has no colour. For night infrared, give --night.",
    "in_colour": "The picture has colour, and --night is for night infrared.",
}
_KIND_WORDS = {"print": "print|paper", "screen": "screen|phone|tablet|replay|monitor"}


@dataclass(frozen=True)
class Timeline:
    """What a replay needs beside scores. Times are seconds from the take's start."""

    times: Array
    attempts: Array
    """Each frame's attempt, or a negative number in a last piece that is too short for one."""
    tracks: Array
    gates: Array
    depth_seen: Array
    scanned: Array
    breaks: Array
    """How many unusable frames came before each frame."""
    embedded: Array
    """The time of each embedding. The arrays above have a row a frame."""
    embeddings: Array
    """As the network gave them, so they suit any later model."""

    @property
    def nearest_embeddings(self) -> Array:
        """For each frame, the embedding that is nearest in time."""
        return np.asarray(np.abs(self.times[:, None] - self.embedded).argmin(axis=1))

    def attempt_rows(self) -> list[Array]:
        return [np.flatnonzero(self.attempts == n) for n in np.unique(self.attempts) if n >= 0]


@dataclass(frozen=True)
class Footage:
    """What is kept of one take. It holds no pixels."""

    name: str
    kind: str
    """`live`, or the attack's kind."""
    recorded: str
    vectors: Array
    opinions: Array
    timeline: Timeline | None = None
    """Takes of model format 1 have none, and count for texture alone."""

    @property
    def live(self) -> bool:
        return self.kind == LIVE

    @property
    def id(self) -> str:
        """The same for the same recording, whatever it is called and however it is labelled."""
        return hashlib.sha256(self.vectors.tobytes()).hexdigest()[:8]


class Collector:
    """Gathers the largest face of each usable frame, and counts why the others are not."""

    def __init__(self, name: str, kind: str, strict: bool, night: bool = False) -> None:
        """`strict` is for a take that can be repeated: only a lone face that the door would judge.

        Otherwise the label is the largest face's, and a poor picture of an attack still counts.
        """
        self._name, self._kind, self._strict, self._night = name, kind, strict, night
        self._times: list[float] = []
        self._kept: dict[float, tuple[FaceSighting, float, int]] = {}
        """By time: the face, when the picture was last scanned, and the problems so far."""
        self._embeddings: dict[float, bytes] = {}
        self._problems: Counter[str] = Counter()

    def add(self, sighting: Sighting) -> str | None:
        """Keep the frame, or return the reason code for why it is of no use."""
        self._times.append(sighting.captured)
        face = sighting.faces[0] if sighting.faces else None
        if face and face.night and self._night:
            face = replace(face, gate=face.night_gate)
        if problem := self._problem(sighting, face):
            self._problems[problem] += 1
        elif face:
            self._kept[sighting.captured] = face, sighting.scanned, self._problems.total()
        # In the daemon an answer comes some frames after the one that it is about.
        asked = face and face.raw_embedding and self._kept.get(face.assessed)
        if face and asked and asked[0].track == face.track:
            self._embeddings[face.assessed] = face.raw_embedding
        return problem

    def _problem(self, sighting: Sighting, face: FaceSighting | None) -> str | None:
        if face is None:
            return "no_face"
        if self._strict and (len(sighting.faces) > 1 or sighting.crowded):
            return "other_face"
        if face.night != self._night:
            return "in_colour" if self._night else "monochrome"
        if not face.vector:
            return face.gate or "no_face"
        # A face that is `moving` may not be in its box at all.
        return face.gate if self._strict or self._kind == LIVE or face.gate == "moving" else None

    @property
    def usable(self) -> bool:
        return len(self._kept) >= FEWEST_FRAMES and bool(self._embeddings)

    @property
    def trouble(self) -> str:
        """What most often kept a frame out."""
        if len(self._kept) >= FEWEST_FRAMES and not self._embeddings:
            return "The network has judged none of its frames."
        if not self._problems:
            return f"It has fewer than {FEWEST_FRAMES} frames."
        return advice(self._problems.most_common(1)[0][0])

    def footage(self) -> Footage:
        start, kept = self._times[0], list(self._kept.values())
        times = np.array(list(self._kept)) - start
        attempts = np.array([attempt_number(time) for time in times])
        rows = _thinned(attempts)
        faces, scanned, breaks = zip(*(kept[row] for row in rows), strict=True)
        embedded = np.array(list(self._embeddings))
        near = np.isin([attempt_number(time - start) for time in embedded], attempts[rows])
        embedded = evenly(embedded[near] if near.any() else embedded, _MOST_EMBEDDINGS)
        span = self._times[-1] - start
        if not ends_with_an_attempt(span, len(self._times)):
            attempts[attempts == attempt_number(span)] = _TOO_SHORT
        timeline = Timeline(
            times[rows],
            attempts[rows],
            np.array([face.track for face in faces]),
            np.array([face.gate or "" for face in faces]),
            np.array([max(face.depth_seen - start, _NEVER) for face in faces]),
            np.maximum(np.array(scanned) - start, _NEVER),
            np.array(breaks),
            embedded - start,
            _stacked([self._embeddings[time] for time in embedded]),
        )
        return Footage(
            self._name,
            self._kind,
            datetime.now().strftime("%Y-%m-%d %H:%M"),
            _stacked([face.vector for face in faces]),
            np.array([face.opinion for face in faces], np.float32),
            timeline,
        )


def _thinned(attempts: Array) -> Array:
    """Return the rows to keep."""
    pieces = [
        evenly(np.flatnonzero(attempts == n), _MOST_IN_AN_ATTEMPT) for n in np.unique(attempts)
    ]
    count = _MOST_FRAMES * len(pieces) // sum(map(len, pieces))
    return np.concatenate([pieces[index] for index in evenly(np.arange(len(pieces)), count)])


def _stacked(rows: list[bytes]) -> Array:
    return np.array([np.frombuffer(row, np.float32) for row in rows], STORED)


def is_print(kind: str) -> bool:
    return bool(re.search(_KIND_WORDS["print"], kind))


def advice(problem: str) -> str:
    return _ADVICE.get(problem) or explain(problem)


def attack_kind(path: Path) -> str:
    """Take the kind from the layout <camera>/<label>/<take>, or else from a word in the path."""
    folder = path.absolute().parent
    label = folder.name.casefold()
    if label not in (LIVE, "") and (folder.parent / LIVE).is_dir():
        return label
    for name in (path.name, label):
        for kind, words in _KIND_WORDS.items():
            if re.search(words, name, re.IGNORECASE):
                return kind
    return "attack"

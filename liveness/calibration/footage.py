"""From the sightings of one take to the feature vectors that are kept of it."""

import hashlib
import re
from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import numpy as np

from liveness.images import Array
from liveness.model.svm import STORED
from liveness.training.folds import evenly
from liveness.training.takes import LIVE
from liveness.verdict.reasons import explain
from liveness.verdict.sighting import FaceSighting, Sighting

FEWEST_FRAMES = 5
MOST_FRAMES = 150
"""Neighbouring frames are near copies, so a longer take is thinned evenly."""
_KIND_WORDS = {"print": "print|paper", "screen": "screen|phone|tablet|replay|monitor"}


@dataclass(frozen=True)
class Footage:
    """What is kept of one take. It holds no pixels."""

    name: str
    kind: str
    """`live`, or the attack's kind."""
    recorded: str
    vectors: Array
    opinions: Array

    @property
    def live(self) -> bool:
        return self.kind == LIVE

    @property
    def id(self) -> str:
        """The same for the same recording, whatever it is called and however it is labelled."""
        return hashlib.sha256(self.vectors.tobytes()).hexdigest()[:8]


class Collector:
    """Gathers the largest face of each usable frame, and counts why the others are not."""

    def __init__(self, name: str, kind: str, strict: bool) -> None:
        """`strict` is for a take that can be repeated: only a lone face that the door would judge.

        Otherwise the label is the largest face's, and a poor picture of an attack still counts.
        """
        self._name, self._kind, self._strict = name, kind, strict
        self._faces: list[FaceSighting] = []
        self._problems: Counter[str] = Counter()

    def add(self, sighting: Sighting) -> str | None:
        """Keep the frame, or return the reason code for why it is of no use."""
        if not sighting.faces:
            problem: str | None = "no_face"
        elif self._strict and (len(sighting.faces) > 1 or sighting.crowded):
            problem = "other_face"
        else:
            gate = sighting.faces[0].gate
            # A face that is `moving` may not be in its box at all.
            problem = gate if self._strict or self._kind == LIVE or gate == "moving" else None
        if problem:
            self._problems[problem] += 1
        else:
            self._faces.append(sighting.faces[0])
        return problem

    @property
    def usable(self) -> bool:
        return len(self._faces) >= FEWEST_FRAMES

    @property
    def trouble(self) -> str:
        """What most often kept a frame out."""
        if not self._problems:
            return f"It has fewer than {FEWEST_FRAMES} frames."
        return advice(self._problems.most_common(1)[0][0])

    def footage(self) -> Footage:
        faces = [self._faces[row] for row in evenly(np.arange(len(self._faces)), MOST_FRAMES)]
        return Footage(
            self._name,
            self._kind,
            datetime.now().strftime("%Y-%m-%d %H:%M"),
            np.array([np.frombuffer(face.vector, np.float32) for face in faces], STORED),
            np.array([face.opinion for face in faces], np.float32),
        )


def is_print(kind: str) -> bool:
    return bool(re.search(_KIND_WORDS["print"], kind))


def advice(problem: str) -> str:
    if problem == "other_face":
        return "More than one face is in view. Keep every other face out of the picture."
    return explain(problem)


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

"""What the network has said of one track, and when it is asked again."""

import math
from collections import deque
from dataclasses import dataclass

from liveness.model.bounds import Bounds
from liveness.verdict.policy import Settings

_KEPT = 3
_VALID = Settings.confirmation_age
# Seconds between questions.
_WHILE_UNCLEAR, _AFTER_MANY, _WHILE_REFUSED = 0.3, 0.6, 1.0
_WHILE_CLEAR = _VALID - 0.25
_MANY = 6
_CLEAR = 0.25
"""How far beyond a bound a score must lie for the network to be asked seldom."""
_TEXTURE_FALL = 1.0
"""A texture score that falls so far, and under its threshold, may be another face's."""


@dataclass(frozen=True, slots=True)
class Answer:
    captured: float
    texture: float
    """The frame's texture score, less its threshold."""
    clean: bool
    """Whether the frame passed the quality gates."""
    score: float = 0.0
    faceness: float = 1.0
    """As `Confirmer.faceness`."""


class Confirmation:
    """Answers on frames that failed a gate can count against a face, but never confirm it."""

    def __init__(self) -> None:
        self._every: deque[Answer] = deque(maxlen=_KEPT)
        self._clean: deque[Answer] = deque(maxlen=_KEPT)
        self._count, self._delay = 0, 0.0

    def add(self, answer: Answer, now: float) -> None:
        self._every.append(answer)
        if answer.clean:
            self._clean.append(answer)
        self._count, self._delay = self._count + 1, now - answer.captured

    def follow_texture(self, texture: float) -> None:
        """Forget a confirmation as soon as texture says that the face is no longer the same."""
        if self._clean and texture < min(self._clean[-1].texture - _TEXTURE_FALL, 0):
            self._clean.clear()

    def forget_before(self, time: float) -> None:
        """Let no frame from before this time confirm the face."""
        while self._clean and self._clean[0].captured < time:
            self._clean.popleft()

    def is_face(self, doubted: bool) -> bool:
        """A second face that the detector doubts too has to be clearly one."""
        return not self._every or self._every[-1].faceness >= doubted

    def time(self, clean: bool) -> float:
        """When the newest frame that the network has judged was captured."""
        answers = self._clean if clean else self._every
        return answers[-1].captured if answers else -math.inf

    def score(self, clean: bool) -> float | None:
        """Return the mean of the last few answers, if there are any."""
        answers = (self._clean if clean else None) or self._every
        recent = [a.score for a in answers if a.captured >= answers[-1].captured - _VALID]
        return sum(recent) / len(recent) if recent else None

    def due(self, clean: bool, is_face: bool, score: float, bounds: Bounds) -> float:
        """Return when to ask again, given the face's whole score."""
        if score >= bounds.live_bound + _CLEAR or not is_face:
            pause = _WHILE_CLEAR - self._delay  # a slow network is asked earlier
        elif score < bounds.threshold - _CLEAR:
            pause = _WHILE_REFUSED
        else:
            pause = _WHILE_UNCLEAR if clean and self._count < _MANY else _AFTER_MANY
        return self.time(clean) + pause

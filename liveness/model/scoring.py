"""A model's scores for one camera's tracks: texture on every frame, the network now and then."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from typing import TypeVar

from liveness.detection.frame import Frame
from liveness.detection.pose import Pose
from liveness.images import Array
from liveness.model.base import Model
from liveness.model.confirmation import Answer, Confirmation
from liveness.model.confirmer import Confirmer, combined
from liveness.model.second_opinion import Opinions, SecondOpinion

Place = TypeVar("Place")
"""Where the network is to look: a pose in a picture, or a moment of a recorded take."""
_EAGER_EVERY = 0.3


@dataclass(slots=True)
class Scored:
    """One track, with its scores in the latest frame. `FaceSighting` explains the bytes."""

    confirmation: Confirmation = field(default_factory=Confirmation)
    opinions: Opinions = field(default_factory=Opinions)
    clean: bool = False
    """Whether the face passes the quality gates."""
    lit: bool = True
    """Whether the light is such that the network can tell a face from anything else."""
    night: bool = False
    """Whether the face is seen in night infrared."""
    texture: float = 0.0
    """With the second opinion, if there is one."""
    vector: bytes = b""
    embedding: bytes = b""
    raw_embedding: bytes = b""
    doubted: bool = False
    """Whether it is a second face, of which the detector was never sure."""
    changed: float = -math.inf
    """As in `Track`."""

    @property
    def is_face(self) -> bool:
        return self.confirmation.is_face(self.doubted)


class Scoring:
    """`confirmer` is the model's own or, for one that has none, the shipped model's."""

    def __init__(
        self, model: Model, confirmer: Confirmer | None, second_opinion: SecondOpinion | None
    ) -> None:
        self._classifier, self._confirmer = model.classifier, confirmer
        self._own = model.confirmer is not None
        fusion = model.fusion if second_opinion else None
        self._second_opinion = second_opinion if fusion else None
        self._opinion_weight = fusion.weight if fusion else 0.0
        self._texture_bounds = fusion.bounds if fusion else model.bounds
        self.bounds = model.confirmer.bounds if model.confirmer else self._texture_bounds
        self.eager = False
        """Whether to ask the network a few times a second whatever it says, for calibration."""
        self._asked: tuple[Scored, Answer, Future[Array]] | None = None

    def reset(self) -> None:
        """Give up waiting for an answer."""
        self._asked = None

    def judge_texture(self, face: Scored, frame: Frame, pose: Pose, now: float) -> None:
        score, vector = self._classifier.judge(frame, pose)
        opinion = face.opinions.mean
        if self._second_opinion:
            margin = score + self._opinion_weight * opinion - self._texture_bounds.live_bound
            if face.clean and face.opinions.is_due(now, margin):
                face.opinions.add(self._second_opinion(frame, pose), now)
            opinion = face.opinions.mean if face.clean else 0.0
        face.vector = vector.tobytes()
        self.set_texture(face, score + self._opinion_weight * opinion)

    def set_texture(self, face: Scored, score: float) -> None:
        """Take a score that is already known, as calibration does when it replays a take."""
        face.texture = score
        self._drop_outdated(face)

    def skip_texture(self, face: Scored) -> None:
        """Leave the face to the network: texture speaks neither for it nor against it."""
        bounds = self._texture_bounds
        face.texture, face.vector = bounds.threshold if self._own else bounds.live_bound + 1, b""

    def confirm(
        self,
        faces: Sequence[tuple[Scored, Place]],
        now: float,
        ask: Callable[[Place], Future[Array]],
    ) -> None:
        """Take in the network's answer, and ask about the faces that are due, one at a time."""
        self._collect(now)
        if self._asked:
            return
        due = [(self._due(face), index) for index, (face, _) in enumerate(faces)]
        for time, index in sorted(due):
            if time > now + 1e-6 or self._asked:
                return
            face, place = faces[index]
            texture = face.texture - self._texture_bounds.threshold
            question = Answer(now, texture, face.clean, faceness=-math.inf if face.lit else 1)
            self._asked = face, question, ask(place)
            self._collect(now)

    def score(self, face: Scored) -> float:
        """Return the whole model's score. Until the network has answered, it is texture's part."""
        if (confirmer := self._confirmer) is None:
            return face.texture
        network = face.confirmation.score(face.clean)
        margin = face.texture - self._texture_bounds.threshold
        whole = float(
            combined(
                confirmer.bounds.threshold if network is None else network,
                margin,
                confirmer.texture_weight,
            )
        )
        if self._own:
            return whole
        return min(face.texture, confirmer.bounds.translated(whole, self.bounds))

    def _drop_outdated(self, face: Scored) -> None:
        face.confirmation.forget_before(face.changed)
        if face.clean:
            face.confirmation.follow_texture(face.texture - self._texture_bounds.threshold)

    def _due(self, face: Scored) -> float:
        if self.eager:
            return face.confirmation.time(face.clean) + _EAGER_EVERY
        return face.confirmation.due(face.clean, face.is_face, self.score(face), self.bounds)

    def _collect(self, now: float) -> None:
        if not (self._confirmer and self._asked and self._asked[2].done()):
            return
        (face, question, answer), self._asked = self._asked, None
        embedding = answer.result()
        score, vector = self._confirmer.judge(embedding)
        faceness = max(question.faceness, self._confirmer.faceness(embedding))
        face.confirmation.add(replace(question, score=score, faceness=faceness), now)
        self._drop_outdated(face)  # the face may have been swapped while the network worked
        if question.clean or not face.clean:
            face.embedding = vector.tobytes()
            face.raw_embedding = embedding.tobytes() if self.eager else b""

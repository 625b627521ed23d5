"""The product's own descriptors, trained and tested by a dataset's protocol."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from liveness.detection.frame import Frame
from liveness.detection.pose import Pose
from liveness.evaluation.tables import Table
from liveness.evaluation.videos import video_threshold
from liveness.images import Array
from liveness.model.base import Model
from liveness.model.second_opinion import SecondOpinion
from liveness.papers.descriptor_choice import choose_descriptors, has_sessions
from liveness.papers.experiment import Experiment, Result
from liveness.papers.faces import find_faces
from liveness.papers.folds import among_cameras, require_both_classes
from liveness.training import metrics
from liveness.training.feature_config import FEATURES
from liveness.training.fit import fit_model
from liveness.training.samples import Sampling, collect
from liveness.training.takes import Take

_FRAMES = 400
"""For each label of a public dataset, which counts as one camera."""
_second_opinion = cache(SecondOpinion)


@dataclass(frozen=True)
class _Judge:
    model: Model
    second_opinion: Path | None

    @property
    def threshold(self) -> float:
        return (self.model.fusion or self.model).bounds.threshold

    def __call__(self, frame: Frame, pose: Pose) -> Array:
        score = self.model.classifier.judge(frame, pose)[0]
        if self.model.fusion and self.second_opinion:
            score += self.model.fusion.weight * _second_opinion(self.second_opinion)(frame, pose)
        return np.array([score])


def evaluate(
    experiment: Experiment, second_opinion: Path | None = None, all_descriptors: bool = False
) -> Result:
    """Fit as `liveness train` does. With several sessions, first choose the descriptors."""
    splits, parts, choices, rows = experiment.splits, [], [], []
    held = list(dict.fromkeys(take for split in splits for take in (*split.dev, *split.test)))
    faces = find_faces(held, experiment.selection, experiment.detector, experiment.jobs)
    frames = _FRAMES if experiment.dataset else Sampling(FEATURES).frames
    whole = Sampling(FEATURES, frames, True, experiment.detector, second_opinion)
    for split in splits:
        model, sampling = _train(experiment, split.train, whole, all_descriptors)
        judge = _Judge(model, second_opinion)
        scores = faces.describe(judge, only=[*split.dev, *split.test])[:, 0]
        threshold, for_videos, test = judge.threshold, None, faces.among(split.test)
        if split.dev:
            dev = faces.among(split.dev) & faces.found
            require_both_classes(faces.live[dev], "the development set")
            threshold = metrics.eer_threshold(scores[dev], faces.live[dev])
            for_videos = video_threshold(faces.take[dev], scores[dev], faces.live[dev])
        parts.append(faces.scored(test, scores[test], threshold, for_videos))
        descriptors = [
            f"{descriptor.kind} {descriptor.colours} {descriptor.region}"
            for descriptor in sampling.feature_config.descriptors
            if descriptor.weight
        ]
        choices.append({"cues": descriptors, "augmented": sampling.augment})
        rows.append(["yes" if sampling.augment else "no", ", ".join(descriptors)])
    table = Table("Descriptors of each split", ["augmented", "descriptors"], rows)
    return experiment.pooled(f"liveness on {experiment.name}", parts, {"recipes": choices}, [table])


def _train(
    experiment: Experiment, takes: Sequence[Take], sampling: Sampling, all_descriptors: bool
) -> tuple[Model, Sampling]:
    if not all_descriptors and has_sessions(takes):
        sampling = choose_descriptors(takes, collect(takes, sampling, experiment.jobs), sampling)
    samples = collect(takes, sampling, experiment.jobs)
    together = among_cameras(experiment.together, takes)
    return fit_model(takes, samples, sampling.feature_config, together), sampling

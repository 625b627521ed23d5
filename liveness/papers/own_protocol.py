"""The product's own model, trained and tested by a dataset's protocol."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from liveness.detection.frame import Frame
from liveness.detection.pose import Pose
from liveness.detection.quality import is_too_small
from liveness.evaluation.videos import video_threshold
from liveness.features.embedding import Window
from liveness.images import Array
from liveness.model.base import Model
from liveness.model.confirmer import combined
from liveness.model.embedder import at_once
from liveness.model.scoring import Scored, Scoring
from liveness.model.second_opinion import SecondOpinion
from liveness.model.svm import SvmClassifier
from liveness.papers.experiment import Experiment, Result
from liveness.papers.faces import find_faces
from liveness.papers.folds import among_cameras, require_both_classes
from liveness.training import metrics
from liveness.training.embeddings import embed_cached
from liveness.training.feature_config import FEATURES
from liveness.training.fit import fit_model
from liveness.training.samples import FRAMES, Samples, Sampling, collect
from liveness.training.takes import Take

_DATASET_FRAMES = 200
"""To train on, for each label of a public dataset, which counts as one camera."""
_second_opinion = cache(SecondOpinion)


@dataclass(frozen=True)
class _Judge:
    """Gives the whole model's score for a face that is seen for the first time."""

    model: Model
    second_opinion: Path | None

    def scoring(self) -> Scoring:
        opinion = _second_opinion(self.second_opinion) if self.second_opinion else None
        return Scoring(self.model, self.model.confirmer, opinion)

    def __call__(self, frame: Frame, pose: Pose) -> Array:
        scoring, face = self.scoring(), Scored(clean=True)
        if is_too_small(pose):
            scoring.skip_texture(face)
        else:
            scoring.judge_texture(face, frame, pose, 0.0)
        window = Window.around(frame.image, pose)
        scoring.confirm([(face, window)], 0.0, lambda asked: at_once(embed_cached, asked))
        return np.array([scoring.score(face)])


def evaluate(experiment: Experiment, second_opinion: Path | None = None) -> Result:
    """Fit as `liveness train` does, on each split's training set alone."""
    splits, parts = experiment.splits, []
    held = list(dict.fromkeys(take for split in splits for take in (*split.dev, *split.test)))
    faces = find_faces(held, experiment.selection, experiment.detector, experiment.jobs)
    frames = _DATASET_FRAMES if experiment.dataset else FRAMES
    sampling = Sampling(FEATURES, frames, True, experiment.detector, second_opinion)
    for split in splits:
        samples = collect(split.train, sampling, experiment.jobs)
        together = among_cameras(experiment.together, split.train)
        judge = _Judge(fit_model(split.train, samples, FEATURES, together), second_opinion)
        scores = faces.describe(judge, only=[*split.dev, *split.test])[:, 0]
        threshold, for_videos = judge.scoring().bounds.threshold, None
        if not (split.dev or second_opinion) and _has_sessions(split.train):
            threshold = _session_threshold(split.train, samples)
        if split.dev:
            dev = faces.among(split.dev) & faces.found
            require_both_classes(faces.live[dev], "the development set")
            threshold = metrics.eer_threshold(scores[dev], faces.live[dev])
            for_videos = video_threshold(faces.take[dev], scores[dev], faces.live[dev])
        test = faces.among(split.test)
        parts.append(faces.scored(test, scores[test], threshold, for_videos))
    return experiment.pooled(f"liveness on {experiment.name}", parts, {}, [])


def _session_threshold(takes: Sequence[Take], samples: Samples) -> float:
    """Return the EER point of recorded frames, each scored by a model that left its session out.

    The model's own threshold leaves out people, who share their session's light with the rest.
    """
    sessions = np.array([take.session for take in takes])[samples.takes]
    scores = np.zeros(len(sessions))
    for held in np.unique(sessions)[:, None] == sessions:
        model = fit_model(takes, samples.rows(~held), FEATURES)
        scores[held] = whole_scores(model, samples.rows(held))
    return metrics.eer_threshold(scores[samples.real], samples.live[samples.real])


def whole_scores(model: Model, samples: Samples) -> Array:
    """Score training samples with both classifiers, without a second opinion."""
    texture, confirmer = model.classifier, model.confirmer
    assert isinstance(texture, SvmClassifier) and confirmer
    margin = texture.ensemble(texture.projection(samples.features)) - model.bounds.threshold
    network = confirmer.ensemble(confirmer.projection(samples.embeddings))
    return np.asarray(
        combined(network, np.where(samples.small, 0, margin), confirmer.texture_weight)
    )


def _has_sessions(takes: Sequence[Take]) -> bool:
    """Whether there are several sessions, each with enough takes of both classes to fit on."""
    counts = Counter((take.session, take.live) for take in takes)
    sessions = {take.session for take in takes}
    return len(sessions) > 1 and all(
        counts[s, live] >= 2 for s in sessions for live in (True, False)
    )

"""Error rates of whole videos, as OULU-NPU's figures are published.

A video's score is the mean over its frames with a face. Each split has its own APCER, that of its
worst species, and a protocol of several splits is given as their mean and deviation.
"""

from collections.abc import Sequence

import msgspec
import numpy as np

from liveness.errors import LivenessError
from liveness.evaluation.scores import NO_FACE, Scores
from liveness.images import Array
from liveness.training import metrics
from liveness.training.takes import LIVE


class SplitErrors(msgspec.Struct, frozen=True):
    apcer: float
    bpcer: float
    acer: float
    species: dict[str, float]
    """The share of each one's videos that is accepted."""
    videos: int


class VideoErrors(msgspec.Struct, frozen=True):
    """The means over the splits."""

    apcer: float
    bpcer: float
    acer: float
    splits: list[SplitErrors]


def video_errors(splits: Sequence[Scores]) -> VideoErrors:
    each = [_split_errors(scores) for scores in splits]
    apcer, bpcer, acer = np.mean([(s.apcer, s.bpcer, s.acer) for s in each], axis=0).tolist()
    return VideoErrors(apcer, bpcer, acer, each)


def video_threshold(take: Array, score: Array, live: Array) -> float:
    """Return the EER point of a development set's videos. Each array has a row a frame."""
    first_rows = np.unique(take, return_index=True)[1]
    return metrics.eer_threshold(_video_scores(take, score), live[first_rows])


def _video_scores(take: Array, score: Array) -> Array:
    """Return a score for each of `np.unique(take)`: NO_FACE if none of its frames has a face."""
    index, found = np.unique(take, return_inverse=True)[1], score != NO_FACE
    sums, counts = np.bincount(index, np.where(found, score, 0)), np.bincount(index, found)
    return np.where(counts > 0, sums / np.maximum(counts, 1), NO_FACE)


def _split_errors(scores: Scores) -> SplitErrors:
    threshold = scores.threshold if scores.video_threshold is None else scores.video_threshold
    accepted = _video_scores(scores.take, scores.score - threshold) >= 0
    kinds = np.array([scores.takes[index].kind for index in np.unique(scores.take)])
    shares = {kind: float(accepted[kinds == kind].mean()) for kind in np.unique(kinds).tolist()}
    if LIVE not in shares or len(shares) < 2:
        raise LivenessError("a test list of the protocol lacks live videos or attacks")
    bpcer = 1 - shares.pop(LIVE)
    apcer = max(shares.values())
    return SplitErrors(apcer, bpcer, (apcer + bpcer) / 2, shares, len(kinds))

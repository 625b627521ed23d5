import numpy as np
import pytest

from liveness.evaluation.scores import NO_FACE, Scores
from liveness.evaluation.summary import summarise
from liveness.evaluation.tables import frame_tables
from liveness.evaluation.videos import video_errors, video_threshold
from liveness.training.takes import Take


def split(*videos, threshold=None):
    takes = [Take("phone", kind, str(n), ()) for n, (kind, _) in enumerate(videos)]
    take = np.repeat(range(len(videos)), [len(frames) for _, frames in videos])
    score = np.concatenate([frames for _, frames in videos]).astype(float)
    return Scores(takes, take, np.arange(len(take)), score, 0.0, None, threshold)


VIDEOS = (
    ("live", [3, -1, -1, NO_FACE]),
    ("live", [NO_FACE]),
    ("print", [1, 1, -3]),
    ("print", [2]),
    ("replay", [-1, -1]),
)


def test_a_video_counts_once_by_the_mean_of_its_faces():
    scores = split(*VIDEOS)
    summary = summarise(scores, video_errors([scores]))
    assert summary.videos.splits[0].species == {"print": 0.5, "replay": 0}
    assert (summary.apcer, summary.bpcer, summary.acer) == (0.5, 0.5, 0.5)
    assert summary.hter == pytest.approx((4 / 5 + 3 / 6) / 2)  # still of frames
    assert video_errors([split(*VIDEOS, threshold=2.5)]).apcer == 0


def test_each_split_has_its_own_worst_species():
    one = split(("live", [1]), ("print", [1]), ("replay", [-1]))
    other = split(("live", [-1]), ("print", [-1]), ("replay", [1]))
    errors = video_errors([one, other])
    assert (errors.apcer, errors.bpcer, errors.acer) == (1, 0.5, 0.75)
    assert "50.00% ± 70.71" in str(frame_tables(summarise(one, errors))[0])


def test_the_threshold_lies_between_videos_not_frames():
    scores = split(("live", [9, 1, 2]), ("print", [0, 3, 3]))
    assert video_threshold(scores.take, scores.score, scores.live) == 3

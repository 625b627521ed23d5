"""The largest face in every selected frame of many takes, and whatever a method makes of it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from liveness.detection.detectors import FAIR
from liveness.detection.frame import Frame
from liveness.detection.pose import Pose
from liveness.detection.track import Track
from liveness.detection.tracker import Tracker
from liveness.errors import LivenessError
from liveness.evaluation.scores import NO_FACE, Scores
from liveness.evaluation.selection import Selection
from liveness.images import Array
from liveness.pipeline import make_detector
from liveness.training.jobs import cached, code_stamp, file_stamp, in_parallel
from liveness.training.takes import Take

Describe = Callable[[Frame, Pose], Array]
Poses = dict[int, Pose | None]
_TRACKED_FPS = 100
"""The tracker's clock. Nobody walks into a take, so it need seldom search for newcomers."""


@dataclass(frozen=True)
class Faces:
    """Each array has a row a frame, with or without a face."""

    takes: Sequence[Take]
    poses: Sequence[Poses]
    """For each take, by frame number."""
    take: Array
    frame: Array
    found: Array
    live: Array
    jobs: int

    def among(self, takes: Sequence[Take]) -> Array:
        """Return the mask of the frames of some takes."""
        wanted = set(takes)
        return np.asarray(np.array([take in wanted for take in self.takes])[self.take])

    def describe(
        self,
        describe: Describe,
        key: object = None,
        columns: Array | slice = slice(None),
        only: Sequence[Take] | None = None,
    ) -> Array:
        """Return `describe(frame, pose)[columns]` for each frame, or zeros where there is no face.

        With a `key` the results are cached, so give none for pictures. Frames outside the takes
        in `only` get zeros too.
        """
        rows = self.found & self.among(self.takes if only is None else only)
        calls = [(self.takes[i], self.poses[i], describe, key) for i in np.unique(self.take[rows])]
        if not calls:
            raise LivenessError("no face was found in a whole part of the data")
        described = in_parallel(_describe_job, calls, "features", self.jobs)
        values = np.concatenate([part[:, columns].copy() for part in described])
        everything = np.zeros((len(rows), *values.shape[1:]), values.dtype)
        everything[rows] = values
        return everything

    def scored(
        self, rows: Array, scores: Array, threshold: float, video_threshold: float | None = None
    ) -> Scores:
        """Label the `scores` of the frames in the mask `rows`."""
        scores = np.where(self.found[rows], scores.astype(np.float64), NO_FACE)
        take, frame = self.take[rows], self.frame[rows]
        return Scores(self.takes, take, frame, scores, threshold, None, video_threshold)


def find_faces(
    takes: Sequence[Take], selection: Selection, detector: Path | None = None, jobs: int = -1
) -> Faces:
    """Follow the face through each take, in parallel and through the cache."""
    _tracker(detector)  # a bad file fails here, before any work
    calls = [(t, n, detector) for t, n in zip(takes, selection.numbers(takes), strict=True)]
    poses = list(in_parallel(_follow_job, calls, "faces", jobs))
    take = np.repeat(np.arange(len(takes)), [len(each) for each in poses])
    found = np.array([pose is not None for each in poses for pose in each.values()])
    if not found.any():
        raise LivenessError("no face was found in any take")
    numbers = np.array([number for each in poses for number in each])
    return Faces(takes, poses, take, numbers, found, np.array([t.live for t in takes])[take], jobs)


def _follow_job(take: Take, numbers: list[int] | None, detector: Path | None) -> Poses:
    key = (
        take.stamp(),
        file_stamp(detector),
        code_stamp("detection/*.py", "papers/faces.py"),
    )
    return cached(_follow, key, take, numbers, detector)


def _follow(take: Take, numbers: list[int] | None, detector: Path | None) -> Poses:
    """Track the face, and search a frame alone when the tracker loses it."""
    tracker, poses = _tracker(detector), {}
    tracks: list[Track] = []
    for count, recorded in enumerate(take.frames(numbers)):
        frame, now = Frame(recorded.image), count / _TRACKED_FPS
        if tracks:
            tracker.update(frame, now)
            tracker.catch_up()
            tracks = tracker.tracks
        if not tracks or tracks[0].confidence < FAIR:
            tracker.reset()
            tracks = tracker.update(frame, now)
        poses[recorded.number] = tracks[0].pose if tracks else None
    return poses


@cache
def _tracker(detector: Path | None) -> Tracker:
    return Tracker(make_detector(detector))


def _describe_job(take: Take, poses: Poses, describe: Describe, key: object) -> Array:
    found = {number: pose for number, pose in poses.items() if pose}
    if key is None:
        return _describe(take, found, describe)
    return cached(_describe, (take.stamp(), key), take, found, describe)


def _describe(take: Take, poses: dict[int, Pose], describe: Describe) -> Array:
    return np.array([describe(Frame(f.image), poses[f.number]) for f in take.frames(list(poses))])

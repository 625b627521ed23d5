"""From takes to weighted training samples: frames, their variations and simulated attacks."""

import zlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cache
from pathlib import Path

import numpy as np

from liveness.detection.frame import Frame
from liveness.detection.pose import Pose
from liveness.detection.quality import is_too_small
from liveness.detection.tracker import Tracker
from liveness.errors import LivenessError
from liveness.features.embedding import Window
from liveness.features.extractor import FeatureConfig, FeatureExtractor
from liveness.images import Array
from liveness.model import network_store
from liveness.model.second_opinion import SecondOpinion
from liveness.pipeline import make_detector
from liveness.training.augmentation.views import REAL, SIMULATED, no_face, variations
from liveness.training.embeddings import embed_cached
from liveness.training.jobs import cached, code_stamp, file_stamp, in_parallel
from liveness.training.takes import LIVE, Take

FRAMES = 80
_OWN_CODE = "training/samples.py", "training/augmentation/*.py"
_NO_FACE_ODDS = 0.6
_FRAMES_PER_JOB = 60


@dataclass(frozen=True)
class Samples:
    """Each array has a row a sample."""

    takes: Array
    """Indices into the list of takes."""
    features: Array
    embeddings: Array
    kinds: Array
    views: Array
    """How it was made from its frame, as `views` names it."""
    opinions: Array
    small: Array
    """Whether the face is too small for texture, so that only the network judges it."""

    def rows(self, chosen: Array) -> "Samples":
        return Samples(*(getattr(self, each.name)[chosen] for each in fields(self)))

    @property
    def real(self) -> Array:
        """Only frames as recorded set a threshold or measure an error."""
        return np.asarray(self.views == REAL)

    @property
    def live(self) -> Array:
        return np.asarray(self.kinds == LIVE)


@dataclass(frozen=True)
class Sampling:
    feature_config: FeatureConfig
    frames: int = FRAMES
    """How many to use for each camera and label, spread over the takes."""
    augment: bool = True
    detector: Path | None = None
    second_opinion: Path | None = None


def collect(takes: Sequence[Take], sampling: Sampling, jobs: int = -1) -> Samples:
    """Extract samples from all takes, in parallel and through the cache."""
    network_store.obtain()
    calls = [
        (index, takes[index], numbers[start : start + _FRAMES_PER_JOB], sampling)
        for index, numbers in enumerate(spread_frames(takes, sampling.frames))
        for start in range(0, len(numbers), _FRAMES_PER_JOB)
    ]
    parts = [part for part in in_parallel(_job, calls, "features", jobs) if part]
    if not parts:
        raise LivenessError("no face was found in any take")
    return Samples(*(np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(Samples)))


def spread_frames(takes: Sequence[Take], budget: int) -> list[list[int]]:
    """Share out frames by the square root of each take's length, evenly within the take."""
    lengths = [take.length() for take in takes]
    totals: Counter[tuple[str, str]] = Counter()
    for take, length in zip(takes, lengths, strict=True):
        totals[take.camera, take.kind] += int(100 * length**0.5)
    chosen = []
    for take, length in zip(takes, lengths, strict=True):
        share = budget * 100 * length**0.5 / max(totals[take.camera, take.kind], 1)
        count = min(length, max(1, round(share)))
        chosen.append([int((i + 0.5) * length / count) for i in range(count)])
    return chosen


def largest_faces(take: Take, numbers: Sequence[int], detector: Path | None) -> dict[int, Pose]:
    """Find the largest face in each of the frames, as `score` does. Cached."""
    key = take.stamp(), file_stamp(detector), code_stamp("detection/*.py")
    return cached(_largest_faces, key, take, numbers, detector)


def _largest_faces(take: Take, numbers: Sequence[int], detector: Path | None) -> dict[int, Pose]:
    tracker, poses = _tracker(detector), {}
    for frame in take.frames(numbers):
        tracker.reset()
        if tracks := tracker.update(Frame(frame.image), 0.0):
            poses[frame.number] = tracks[0].pose
    return poses


@cache
def _tracker(detector: Path | None) -> Tracker:
    return Tracker(make_detector(detector))


_second_opinion = cache(SecondOpinion)


def _job(index: int, take: Take, numbers: list[int], sampling: Sampling) -> Samples | None:
    sources = "detection/*.py", "features/*.py", "model/second_opinion.py", *_OWN_CODE
    networks = file_stamp(sampling.detector), file_stamp(sampling.second_opinion)
    key = take.stamp(), networks, network_store.NAME, code_stamp(*sources)
    columns = cached(_extract, key, take, numbers, sampling)
    return Samples(np.full(len(columns[0]), index), *columns) if columns else None


def _extract(take: Take, numbers: list[int], sampling: Sampling) -> list[Array]:
    poses = largest_faces(take, numbers, sampling.detector)
    describe, ask = FeatureExtractor(sampling.feature_config), sampling.second_opinion
    rows = []
    for recorded in take.frames(sorted(poses)):
        seed = repr((take.camera, take.kind, take.name, recorded.number))
        rng = np.random.default_rng(zlib.crc32(seed.encode()))
        source = recorded.image, poses[recorded.number]
        made = [(REAL, *source), *(variations(*source, take.live, rng) if sampling.augment else ())]
        if take.live and rng.random() < _NO_FACE_ODDS:
            made += no_face(*source, rng)
        for view, image, pose in made:
            frame, embedding = Frame(image), embed_cached(Window.around(image, pose))
            kind = "simulated print" if view in SIMULATED else take.kind
            opinion = np.float32(_second_opinion(ask)(frame, pose) if ask else 0.0)
            rows.append((describe(frame, pose), embedding, kind, view, opinion, is_too_small(pose)))
    return [np.array(column) for column in zip(*rows, strict=True)]

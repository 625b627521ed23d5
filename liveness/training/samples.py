"""From takes to weighted training samples: frames, their variations and simulated attacks."""

import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from liveness.detection.frame import Frame
from liveness.detection.pose import Pose
from liveness.detection.tracker import Tracker
from liveness.errors import LivenessError
from liveness.features.extractor import FeatureConfig, FeatureExtractor
from liveness.images import Array, Image
from liveness.model.second_opinion import SecondOpinion
from liveness.pipeline import make_detector
from liveness.training.augment import another_camera, another_light, mirror, streamed, without_bars
from liveness.training.jobs import cached, code_stamp, file_stamp, in_parallel
from liveness.training.recapture import as_print
from liveness.training.rooms import another_room
from liveness.training.takes import LIVE, Take

SHARES = {"real": 1.0, "varied": 0.3, "streamed": 0.4, "printed": 0.2}
"""What each view of a camera's frames weighs in a fit."""
_OWN_CODE = [f"training/{name}.py" for name in ("augment", "recapture", "rooms", "samples")]
_FRAMES_PER_JOB = 60
_LARGEST_EYE_DISTANCE = 100
"""Larger faces are shrunk before they are varied, which saves time and changes nothing."""


@dataclass(frozen=True)
class Samples:
    """Each array has a row a sample."""

    features: Array
    takes: Array
    """Indices into the list of takes."""
    kinds: Array
    views: Array
    """How it was made from its frame: a key of `SHARES`."""
    opinions: Array

    @property
    def real(self) -> Array:
        """Only frames as recorded set a threshold or measure an error."""
        return np.asarray(self.views == "real")

    @property
    def live(self) -> Array:
        return np.asarray(self.kinds == LIVE)


@dataclass(frozen=True)
class Sampling:
    feature_config: FeatureConfig
    frames: int = 200
    """How many to use for each camera and label, spread over the takes."""
    augment: bool = True
    detector: Path | None = None
    second_opinion: Path | None = None


def collect(takes: Sequence[Take], sampling: Sampling, jobs: int = -1) -> Samples:
    """Extract samples from all takes, in parallel and through the cache."""
    calls = [
        (index, takes[index], numbers[start : start + _FRAMES_PER_JOB], sampling)
        for index, numbers in enumerate(spread_frames(takes, sampling.frames))
        for start in range(0, len(numbers), _FRAMES_PER_JOB)
    ]
    parts = [part for part in in_parallel(_job, calls, "features", jobs) if len(part.kinds)]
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


def _job(index: int, take: Take, numbers: list[int], sampling: Sampling) -> Samples:
    sources = "detection/*.py", "features/*.py", "model/second_opinion.py", *_OWN_CODE
    networks = file_stamp(sampling.detector), file_stamp(sampling.second_opinion)
    features, kinds, views, opinions = cached(
        _extract, (take.stamp(), networks, code_stamp(*sources)), take, numbers, sampling
    )
    return Samples(features, np.full(len(kinds), index), kinds, views, opinions)


def _extract(
    take: Take, numbers: list[int], sampling: Sampling
) -> tuple[Array, Array, Array, Array]:
    poses, describe = (
        largest_faces(take, numbers, sampling.detector),
        FeatureExtractor(sampling.feature_config),
    )
    rng = np.random.default_rng(zlib.crc32(repr((take.camera, take.name, numbers)).encode()))
    features, kinds, views, opinions = [], [], [], []
    for recorded in take.frames(sorted(poses)):
        source = recorded.image, poses[recorded.number]
        variations = _variations(*source, take.live, rng) if sampling.augment else ()
        for view, image, pose in [("real", *source), *variations]:
            frame = Frame(image)
            features.append(describe(frame, pose))
            kinds.append("simulated print" if view == "printed" else take.kind)
            views.append(view)
            ask = sampling.second_opinion
            opinions.append(_second_opinion(ask)(frame, pose) if ask else 0.0)
    return np.array(features), np.array(kinds), np.array(views), np.array(opinions, np.float32)


def _variations(
    image: Image, pose: Pose, live: bool, rng: np.random.Generator
) -> Iterator[tuple[str, Image, Pose]]:
    image, pose = without_bars(image, pose)
    if (zoom := _LARGEST_EYE_DISTANCE / pose.size) < 1:
        image = cv2.resize(image, None, None, zoom, zoom, cv2.INTER_AREA)
        pose = pose.moved(zoom, 0)
    for relit, side in enumerate([mirror(image, pose), (image, pose)]):
        made = [("varied", *side)]
        if live:
            made.append(("printed", *as_print(*side, rng)))
        for view, shown, placed in made:
            yield view, *another_camera(another_light(shown, rng) if relit else shown, placed, rng)
    if live:
        yield "varied", *another_camera(another_room(image, pose, rng), pose, rng)
    yield "streamed", *streamed(image, pose, rng)

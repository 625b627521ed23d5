"""Takes through a model as it is: each frame as `score` sees it, each attempt as `replay` does."""

import itertools
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from liveness.checker import replay, see_alone
from liveness.evaluation.scores import NO_FACE, Outcomes, Scores
from liveness.evaluation.selection import Selection
from liveness.model import network_store
from liveness.model.file import shipped_model_path
from liveness.pipeline import ModelFiles, Pipeline
from liveness.training.embeddings import embed_cached
from liveness.training.jobs import cached, code_stamp, file_stamp, in_parallel
from liveness.training.takes import Take

ATTEMPT_SECONDS = 2.0
SHORTEST_ATTEMPT = 1.0
_ROUNDING = 1e-6
_SOURCES = (
    *("detection/*.py", "features/*.py", "model/*.py", "verdict/*.py"),
    *("capture/recording.py", "pipeline.py", "checker.py", "evaluation/recordings.py"),
)


def score_takes(
    takes: Sequence[Take], files: ModelFiles, selection: Selection, jobs: int = -1
) -> tuple[Scores, str]:
    """Score the selected frames and replay every attempt, in parallel and through the cache.

    Also returns the description of the pipeline that ran.
    """
    pipeline = _load(files)
    if not pipeline.model.is_from_a_paper:
        network_store.obtain()  # once, and not in every process
    used = (files.model or shipped_model_path(), files.detector, files.second_opinion)
    version = repr([pipeline.description, code_stamp(*_SOURCES), *map(file_stamp, used)])
    calls = [(t, n, files, version) for t, n in zip(takes, selection.numbers(takes), strict=True)]
    scored, refusals = zip(*in_parallel(_job, calls, "takes", jobs), strict=True)
    indices, reasons = np.arange(len(takes)), [reason for each in refusals for reason in each]
    scores = Scores(
        takes,
        np.repeat(indices, [len(each) for each in scored]),
        np.array([number for each in scored for number in each]),
        np.array([score for each in scored for score in each.values()]),
        pipeline.bounds.threshold,
        Outcomes(
            np.repeat(indices, [len(each) for each in refusals]),
            np.array([not reason for reason in reasons], bool),
            reasons,
        ),
    )
    return scores, pipeline.description


def attempts(pipeline: Pipeline, take: Take) -> list[str]:
    """Cut a take into attempts, and replay each from fresh state.

    Returns "" for each that ever turns `live`, and for the others the reason given most often.
    """
    refusals, span, count = [], 0.0, 0
    for _, frames in itertools.groupby(take.frames(), lambda frame: attempt_number(frame.time)):
        opened, reasons = False, Counter[str]()
        for frame, _, decision in replay(pipeline, frames):
            opened |= decision.state == "live"
            reasons[decision.reason] += 1
            span, count = frame.time, frame.number + 1
        refusals.append("" if opened else reasons.most_common(1)[0][0])
    return refusals if ends_with_an_attempt(span, count) else refusals[:-1]


def attempt_number(seconds: float) -> int:
    """Say which attempt a frame belongs to, from its time in its take."""
    return int((seconds + _ROUNDING) / ATTEMPT_SECONDS)


def ends_with_an_attempt(span: float, frames: int) -> bool:
    """Whether a take's last piece is long enough. `span` is the time of its last frame."""
    end = span + span / max(frames - 1, 1)
    return end - attempt_number(span) * ATTEMPT_SECONDS + _ROUNDING >= SHORTEST_ATTEMPT


def _job(
    take: Take, numbers: list[int] | None, files: ModelFiles, version: str
) -> tuple[dict[int, float], list[str]]:
    return cached(_measure, take.stamp(), take, numbers, files, version)


def _measure(
    take: Take, numbers: list[int] | None, files: ModelFiles, version: str
) -> tuple[dict[int, float], list[str]]:
    pipeline, scores = _pipeline(files, version), {}
    for frame in take.frames(numbers):
        faces = see_alone(pipeline, frame.image).faces
        scores[frame.number] = faces[0].score if faces else NO_FACE
    return scores, attempts(pipeline, take)


@lru_cache(maxsize=1)
def _pipeline(files: ModelFiles, version: str) -> Pipeline:
    """Load once in each process, and again when `version` says that a file has changed."""
    return _load(files)


def _load(files: ModelFiles) -> Pipeline:
    return Pipeline(files, pure_papers=True, embed=embed_cached)

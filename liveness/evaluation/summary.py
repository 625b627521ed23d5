"""From scores to error rates: in all, and by camera, attack kind and person."""

from collections.abc import Callable
from pathlib import Path

import msgspec
import numpy as np

from liveness.capture.recording import natural_order
from liveness.evaluation.intervals import Rate, mean_rate, rate
from liveness.evaluation.scores import NO_FACE, Outcomes, Scores
from liveness.evaluation.videos import VideoErrors
from liveness.images import Array
from liveness.training import metrics
from liveness.training.takes import Take


class Errors(msgspec.Struct, frozen=True):
    """A rate is None where there is nothing to measure it on."""

    attacks_accepted: Rate | None
    live_rejected: Rate | None
    hter: Rate | None


class Group(msgspec.Struct, frozen=True):
    name: str
    frames: Errors
    attempts: Errors
    no_face: Rate | None


class Summary(msgspec.Struct, frozen=True):
    """The plain figures are shares of frames, in the terms of ISO/IEC 30107-3.

    Where there are `videos`, APCER, BPCER and ACER are theirs.
    """

    hter: float | None
    """With all attacks pooled."""
    apcer: float | None
    """Of the worst attack kind."""
    bpcer: float | None
    acer: float | None
    eer: float | None
    auc: float | None
    accuracy: float
    no_face: float
    mean_camera_hter: float | None
    overall: Group
    cameras: list[Group]
    kinds: list[Group]
    """Attack kinds, worst first."""
    people: list[Group]
    short_takes: list[str]
    """Those that gave no attempt."""
    videos: VideoErrors | None


def summarise(scores: Scores, videos: VideoErrors | None = None) -> Summary:
    margin, live = scores.margin, scores.live
    (overall,) = _groups(scores, lambda _: "all")
    cameras = _groups(scores, lambda take: take.camera)
    kinds = _groups(scores, lambda take: "" if take.live else take.kind)
    kinds.sort(key=lambda kind: -(_value(kind.frames.attacks_accepted) or 0))
    apcer = _value(kinds[0].frames.attacks_accepted) if kinds else None
    bpcer = _value(overall.frames.live_rejected)
    if videos:
        apcer, bpcer = videos.apcer, videos.bpcer
    by_camera = [camera.frames.hter.value for camera in cameras if camera.frames.hter]
    ranked = overall.frames.hter is not None and (scores.score != NO_FACE).any()
    return Summary(
        hter=_value(overall.frames.hter),
        apcer=apcer,
        bpcer=bpcer,
        acer=None if apcer is None or bpcer is None else (apcer + bpcer) / 2,
        eer=metrics.equal_error_rate(margin, live) if ranked else None,
        auc=metrics.area_under_curve(margin, live) if ranked else None,
        accuracy=float(np.mean((margin >= 0) == live)),
        no_face=float(np.mean(scores.score == NO_FACE)),
        mean_camera_hter=float(np.mean(by_camera)) if by_camera else None,
        overall=overall,
        cameras=cameras,
        kinds=kinds,
        people=_groups(scores, lambda take: take.person and f"{take.camera}/{take.person}"),
        short_takes=_short_takes(scores),
        videos=videos,
    )


def _short_takes(scores: Scores) -> list[str]:
    if scores.attempts is None:
        return []
    replayed = set(scores.attempts.take.tolist())
    return [take.path for index, take in enumerate(scores.takes) if index not in replayed]


def _groups(scores: Scores, name_of: Callable[[Take], str]) -> list[Group]:
    """Measure the takes of each name together. Takes with an empty name are left out."""
    names = np.array([name_of(take) for take in scores.takes])
    live = np.array([take.live for take in scores.takes])
    frames = Outcomes(scores.take, scores.margin >= 0)
    attempts = scores.attempts or Outcomes(np.zeros(0, int), np.zeros(0, bool))
    groups = []
    present = set(names[np.unique(scores.take)].tolist()) - {""}
    for name in sorted(present, key=lambda each: (natural_order(Path(each)), each)):
        chosen = names == name
        rows = chosen[scores.take]
        no_face = rate(scores.score[rows] == NO_FACE, scores.take[rows])
        groups.append(
            Group(name, _errors(frames, chosen, live), _errors(attempts, chosen, live), no_face)
        )
    return groups


def _errors(outcomes: Outcomes, chosen: Array, live: Array) -> Errors:
    wrong = outcomes.accepted != live[outcomes.take]
    rows = [(chosen & side)[outcomes.take] for side in (~live, live)]
    attacks, people = ((wrong[side], outcomes.take[side]) for side in rows)
    return Errors(rate(*attacks), rate(*people), mean_rate(attacks, people))


def _value(measured: Rate | None) -> float | None:
    return measured.value if measured else None

"""What a method is trained and tested on, and what comes of it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from liveness.errors import LivenessError
from liveness.evaluation.scores import Scores
from liveness.evaluation.selection import Selection
from liveness.evaluation.tables import Table
from liveness.evaluation.videos import VideoErrors, video_errors
from liveness.images import Array
from liveness.papers.faces import Faces, find_faces
from liveness.papers.folds import left_out_splits, require_both_classes
from liveness.training import metrics
from liveness.training.datasets import load_dataset
from liveness.training.datasets.base import Dataset, Split
from liveness.training.takes import Take, own_recordings


@dataclass(frozen=True)
class Result:
    title: str
    scores: Scores
    details: dict[str, Any] = field(default_factory=dict)
    """Further figures, for JSON."""
    tables: Sequence[Table] = ()
    """The same, for people."""
    videos: VideoErrors | None = None


@dataclass(frozen=True)
class Experiment:
    data: Path
    scenario: str | None = None
    """Of a public dataset. None means its default."""
    attacks: Sequence[str] = ()
    """The attack kinds to keep. Empty means all."""
    frames: int | None = None
    fps: float | None = None
    folds: str = "person"
    together: Sequence[Sequence[str]] = ()
    detector: Path | None = None
    jobs: int = -1

    @cached_property
    def dataset(self) -> Dataset | None:
        dataset = load_dataset(self.data)
        if self.scenario and not dataset:
            raise LivenessError(f"{self.data}: only a public dataset has scenarios")
        return dataset

    @property
    def name(self) -> str:
        if self.dataset:
            return f"{self.dataset.name} ({self.dataset.scenario(self.scenario)[0]})"
        return self.data.resolve().name

    @property
    def selection(self) -> Selection:
        return Selection(self.dataset.every if self.dataset else None, self.frames)

    @cached_property
    def takes(self) -> list[Take]:
        if self.dataset:
            splits = self.dataset.scenario(self.scenario)[1]
            takes = list(dict.fromkeys(take for split in splits for take in split.takes))
        else:
            takes = own_recordings(self.data, self.fps)
        for wanted, present, what in (
            ([kind.casefold() for kind in self.attacks], {t.kind for t in takes}, "attack kind"),
            ([n for names in self.together for n in names], {t.camera for t in takes}, "camera"),
        ):
            if unknown := set(wanted) - present:
                raise LivenessError(f"{self.data}: there is no {what} named {min(unknown)!r}")
        return list(filter(self._wanted, takes))

    @property
    def test_takes(self) -> list[Take]:
        """What a finished model is measured on."""
        if self.dataset:
            return list(dict.fromkeys(take for split in self.splits for take in split.test))
        return self.takes

    @cached_property
    def splits(self) -> list[Split]:
        takes = self.takes
        if self.dataset:
            return [split.only(self._wanted) for split in self.dataset.scenario(self.scenario)[1]]
        return left_out_splits(takes, self.together)

    @cached_property
    def faces(self) -> Faces:
        return find_faces(self.takes, self.selection, self.detector, self.jobs)

    def with_faces(self, takes: Sequence[Take], where: str) -> Array:
        """Return the mask of these takes' frames that have a face, which both classes must."""
        rows = np.asarray(self.faces.among(takes) & self.faces.found)
        require_both_classes(self.faces.live[rows], where)
        return rows

    def pooled(
        self, title: str, parts: Sequence[Scores], details: dict[str, Any], tables: Sequence[Table]
    ) -> Result:
        """Pool the splits of a scenario. If there are several, add the spread of their HTERs."""
        each = [hter(p.margin, p.live) for p in parts if p.live.any() and not p.live.all()]
        if len(each) > 1:
            details = {**details, "splits": {"hters": each, **spread(each)}}
            row = [str(len(each)), shown(spread(each))]
            tables = [*tables, Table("Splits", ["count", "HTER"], [row])]
        videos = video_errors(parts) if self._by_video else None
        return Result(title, Scores.joined(parts), details, tables, videos)

    def measured(self, title: str, scores: Scores) -> Result:
        """Make the result of a finished model, which has scored all of `test_takes` at once."""
        if not self._by_video:
            return Result(title, scores)
        videos = video_errors([scores.frames_of(split.test) for split in self.splits])
        return Result(title, scores, videos=videos)

    @property
    def _by_video(self) -> bool:
        return bool(self.dataset and self.dataset.by_video)

    def _wanted(self, take: Take) -> bool:
        return take.live or not self.attacks or take.kind in map(str.casefold, self.attacks)


def hter(scores: Array, live: Array, threshold: float = 0.0) -> float:
    return sum(metrics.error_rates(scores, live, threshold)) / 2


def spread(values: Sequence[float]) -> dict[str, float]:
    """Return the mean and the sample deviation."""
    return {"mean": float(np.mean(values)), "deviation": float(np.std(values, ddof=1))}


def shown(measured: dict[str, float]) -> str:
    return f"{measured['mean']:.2%} ± {100 * measured['deviation']:.2f}"

"""CASIA-FASD (Zhang and others, 2012): twelve clips of each of 50 people."""

from functools import partial
from pathlib import Path

from liveness.training.datasets.base import Dataset, Split, require
from liveness.training.takes import LIVE, Take

NAME = "CASIA-FASD"
MARKS = ("train_release", "test_release")
_KINDS = (LIVE, "warped photo", "cut photo", "video")
_CLIPS = {
    "low": ("2", "4", "6", "8"),
    "normal": ("1", "3", "5", "7"),
    "high": ("HR_1", "HR_2", "HR_3", "HR_4"),
}
"""For each quality, the clip of each kind."""
_TRAIN_PEOPLE, _TEST_PEOPLE = 20, 30


def load(root: Path) -> Dataset:
    require(NAME, [root / mark for mark in MARKS])
    whole = Split(
        _takes(root / "train_release", _TRAIN_PEOPLE, 0),
        [],
        _takes(root / "test_release", _TEST_PEOPLE, _TRAIN_PEOPLE),
    )
    require(NAME, (take.files[0] for take in whole.takes))
    scenarios = {"overall": whole}
    scenarios |= {quality: whole.only(partial(_has_quality, quality)) for quality in _CLIPS}
    scenarios |= {kind.split()[0]: whole.only(partial(_live_or, kind)) for kind in _KINDS[1:]}
    return Dataset(NAME, whole, {name: [split] for name, split in scenarios.items()})


def _takes(folder: Path, people: int, people_before: int) -> list[Take]:
    """Both parts number their people from 1, though they are different people."""
    return [
        Take(
            "casia-fasd",
            kind,
            f"{folder.name}/{person}/{clip}",
            (folder / str(person) / f"{clip}.avi",),
            f"p{people_before + person}",
        )
        for person in range(1, people + 1)
        for clips in _CLIPS.values()
        for kind, clip in zip(_KINDS, clips, strict=True)
    ]


def _has_quality(quality: str, take: Take) -> bool:
    return take.files[0].stem in _CLIPS[quality]


def _live_or(kind: str, take: Take) -> bool:
    return take.kind in (LIVE, kind)

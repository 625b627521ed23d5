"""Recognising a folder as a public dataset, or else as own recordings."""

from collections.abc import Callable, Sequence
from pathlib import Path

from liveness.capture.recording import visible_entries
from liveness.errors import LivenessError
from liveness.training.datasets import casia, nuaa, oulu, replay_attack
from liveness.training.datasets.base import Dataset
from liveness.training.takes import Take, own_recordings

_LOADERS: list[tuple[Sequence[str], Callable[[Path], Dataset]]] = [
    (nuaa.MARKS, nuaa.load),
    (casia.MARKS, casia.load),
    (replay_attack.MARKS, replay_attack.load),
    (oulu.MARKS, oulu.load),
]


def load_takes(path: Path, training_part: bool = False, fps: float | None = None) -> list[Take]:
    """List the takes of a public dataset or of own recordings.

    `training_part` keeps only a dataset's official training set. `fps` is the rate of own
    recordings that are folders of frames.
    """
    if dataset := load_dataset(path):
        return list(dataset.whole.train) if training_part else dataset.whole.takes
    return own_recordings(path, fps)


def load_dataset(path: Path) -> Dataset | None:
    """Load the dataset in `path`, or in the one folder that its archive unpacked to."""
    if not path.is_dir():
        raise LivenessError(f"{path}: no such folder")
    folders = [path, *(entry for entry in visible_entries(path) if entry.is_dir())]
    found = [(load, at) for at in folders for marks, load in _LOADERS if _holds_any(at, marks)]
    if len(found) > 1 and found[0][1] != path:
        names = ", ".join(folder.name for _, folder in found)
        raise LivenessError(f"{path}: holds several datasets ({names}); name each one's folder")
    if found:
        load, folder = found[0]
        return load(folder)
    if _holds_any(path, nuaa.CROPPED_MARKS):
        raise LivenessError(f"{path}: NUAA's `raw` folder is missing; cropped faces will not do")
    return None


def _holds_any(folder: Path, patterns: Sequence[str]) -> bool:
    return any(any(folder.glob(pattern)) for pattern in patterns)

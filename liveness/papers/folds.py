"""Development folds within a training set, and test splits for data that comes with none."""

from collections.abc import Sequence

import numpy as np

from liveness.errors import LivenessError
from liveness.images import Array
from liveness.training.datasets.base import Split
from liveness.training.folds import group_takes
from liveness.training.takes import Take

FOLDS = 5


def development_folds(
    takes: Sequence[Take], take: Array, by: str, together: Sequence[Sequence[str]] = ()
) -> Array:
    """Give a fold to each frame, of which `take` holds the index into `takes`.

    By `person`, no person is on both sides, nor any camera if there are several. By `frame`, near
    copies are on both sides, so the development error says little about new recordings.
    """
    if by == "frame":
        return np.asarray(np.random.default_rng(0).permutation(len(take)) % FOLDS)
    seen, index = np.unique(take, return_inverse=True)
    return np.asarray(_take_folds([takes[each] for each in seen], together)[index])


def left_out_splits(takes: Sequence[Take], together: Sequence[Sequence[str]] = ()) -> list[Split]:
    """Test every take once, after training without its camera, else its person, else itself."""
    folds = _take_folds(takes, together)
    return [
        Split(
            [take for take, own in zip(takes, folds, strict=True) if own != fold],
            [],
            [take for take, own in zip(takes, folds, strict=True) if own == fold],
        )
        for fold in np.unique(folds)
    ]


def among_cameras(together: Sequence[Sequence[str]], takes: Sequence[Take]) -> list[list[str]]:
    """Drop from `together` the cameras that a part of the data lacks."""
    cameras = {take.camera for take in takes}
    return [kept for names in together if (kept := [name for name in names if name in cameras])]


def _take_folds(takes: Sequence[Take], together: Sequence[Sequence[str]]) -> Array:
    groups, _ = group_takes(takes, among_cameras(together, takes))
    # Deal out the groups with live takes first and those with attacks last, to spread both.
    live = np.array([take.live for take in takes])
    sides = (np.bincount(groups, ~live) > 0).astype(int) - (np.bincount(groups, live) > 0)
    return np.asarray(np.argsort(np.argsort(sides, kind="stable"))[groups] % FOLDS)


def require_both_classes(live: Array, where: str) -> None:
    if live.all() or not live.any():
        raise LivenessError(
            f"{where} has no face in its {'attack' if live.any() else 'live'} takes"
        )

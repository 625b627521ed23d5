"""What has to be left out together. Frames of one take never fall on both sides of a split."""

from collections.abc import Sequence

import numpy as np

from liveness.errors import LivenessError
from liveness.images import Array
from liveness.training.takes import Take


def group_takes(takes: Sequence[Take], together: Sequence[Sequence[str]] = ()) -> tuple[Array, str]:
    """Number the takes by camera if there are enough cameras, else by person, else by take.

    Cameras in one list of `together` count as one. Returns the numbers and what they stand for.
    """
    cameras = {take.camera for take in takes}
    alias = {camera: camera for camera in cameras}
    for names in together:
        if unknown := set(names) - cameras:
            raise LivenessError(f"there is no camera named {min(unknown)!r}")
        merged = {alias[name] for name in names}
        alias = {camera: min(merged) if to in merged else to for camera, to in alias.items()}
    live = np.array([take.live for take in takes])
    for unit, least, keys in (
        ("camera", 3, [alias[take.camera] for take in takes]),
        ("person", 3, [f"{alias[t.camera]}/{t.person or (t.kind, t.name)}" for t in takes]),
        ("take", 2, [str(index) for index in range(len(takes))]),
    ):
        groups = np.unique(keys, return_inverse=True)[1]
        if min(len(set(groups[live])), len(set(groups[~live]))) >= least:
            return groups, unit if unit != "person" or any(t.person for t in takes) else "take"
    raise LivenessError(
        f"need at least 2 live takes and 2 attack takes, found {live.sum()} and {(~live).sum()}"
    )


def evenly(rows: Array, most: int) -> Array:
    """Keep at most `most` rows, evenly spaced."""
    count = min(len(rows), most)
    return np.asarray(rows[(2 * np.arange(count) + 1) * len(rows) // (2 * count)])

"""Which frames of each take are measured."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from liveness.capture.recording import frame_rate
from liveness.training.samples import spread_frames
from liveness.training.takes import Take


@dataclass(frozen=True)
class Selection:
    every: float | None = None
    """Seconds between frames, where a dataset's protocol says so."""
    budget: int | None = None
    """Frames for each camera and label, spread over the takes. It overrides `every`."""

    def numbers(self, takes: Sequence[Take]) -> Sequence[list[int] | None]:
        """Return each take's frame numbers, or None for all of them."""
        if self.budget:
            return spread_frames(takes, self.budget)
        return [_at_intervals(take, self.every) if self.every else None for take in takes]


def _at_intervals(take: Take, seconds: float) -> list[int]:
    step = max(1.0, seconds * (take.fps or frame_rate(take.files[0])))
    return [int(position) for position in np.arange(0, take.length(), step)]

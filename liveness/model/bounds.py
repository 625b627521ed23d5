"""The scores at which a verdict changes."""

from typing import Annotated

import msgspec

Finite = Annotated[float, msgspec.Meta(ge=-1e9, le=1e9)]


class Bounds(msgspec.Struct, frozen=True):
    """Below `threshold` is a spoof, from `live_bound` up may be live, and between is undecided."""

    threshold: Finite
    live_bound: Finite

    def __post_init__(self) -> None:
        if self.live_bound < self.threshold:
            raise ValueError("the live bound is below the threshold")

    def translated(self, score: float, to: "Bounds") -> float:
        """Return the score that stands to other bounds as this one does to these."""
        if score >= self.live_bound:
            return score - self.live_bound + to.live_bound
        if score < self.threshold:
            return score - self.threshold + to.threshold
        share = (score - self.threshold) / (self.live_bound - self.threshold)
        return to.threshold + share * (to.live_bound - to.threshold)

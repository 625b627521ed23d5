"""The last half minute of one camera, for apps whose own stream lags differently."""

from collections import deque
from itertools import pairwise
from typing import NamedTuple

from liveness.client.clock import Span, now
from liveness.client.protocol import LIFETIME, Box

MEMORY = 30.0


class _Entry(NamedTuple):
    captured: Span
    identity: object
    box: Box | None
    """None unless exactly one face was there, and live."""


class History:
    """Entries stay in the order of their arrival, which is the order in which they were sent."""

    def __init__(self) -> None:
        self._entries: deque[_Entry] = deque()

    def add(self, captured: Span, identity: object = None, box: Box | None = None) -> None:
        """Note a frame with one live face in `box`, or with no box anything else."""
        self._entries.append(_Entry(captured, identity, box))
        while self._entries[0].captured.latest < captured.latest - MEMORY:
            self._entries.popleft()

    def interrupt(self, at: float) -> None:
        """Note that something was missed, or could not be trusted."""
        self.add(Span(at, at))

    def was_live(self, box: Box | None, start: float, end: float) -> bool | None:
        """Whether one track was live and alone from `start` to `end`, and in `box` if given.

        That takes a frame from before the span and one from after it. None means that the
        later one may yet come.
        """
        entries = self._covering(start, end)
        if not entries or entries[-1].captured.earliest < end:
            return None if now() < end + 2 * LIFETIME else False
        return all(
            entry.box and entry.identity == entries[0].identity and _same_face(entry.box, box)
            for entry in entries
        ) and all(
            b.captured.earliest - a.captured.earliest < LIFETIME for a, b in pairwise(entries)
        )

    def _covering(self, start: float, end: float) -> list[_Entry]:
        """Return the entries from the last before `start` up to the first after `end`."""
        entries: list[_Entry] = []
        for entry in self._entries:
            if entry.captured.latest <= start:
                entries = [entry]
            elif entries:
                entries.append(entry)
            if entries and entry.captured.earliest >= end:
                break
        return entries


def _same_face(judged: Box, asked: Box | None) -> bool:
    """Detectors frame a face differently, so allow twice the size and half the overlap."""
    if asked is None:
        return True
    overlap = 1
    for axis in (0, 1):
        far = min(judged[axis] + judged[axis + 2], asked[axis] + asked[axis + 2])
        overlap *= max(far - max(judged[axis], asked[axis]), 0)
    smaller, larger = sorted(box[2] * box[3] for box in (judged, asked))
    return smaller > 0 and 2 * overlap >= smaller and larger <= 4 * smaller

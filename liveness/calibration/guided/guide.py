"""The guided takes: what to ask the installer for, and when a take is good."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Protocol

import cv2
import numpy as np

from liveness.calibration.footage import Collector, Footage, advice
from liveness.calibration.guided.sources import Source
from liveness.errors import LivenessError
from liveness.service.worker.messages import FrameResult
from liveness.service.worker.pictures import Crop
from liveness.training.takes import LIVE

_PATIENCE = 2.0
"""Seconds of unusable frames, beyond the usable ones, after which a take is given up."""
_FOR_THE_NETWORK = 10.0
"""Seconds for which a full take goes on while the network has not answered."""
_LONGEST_INTERVAL = 0.5
_PICTURE_EVERY = 0.25
_NEAR, _FAR = "as near as people stand at the door", "a step or two further back"
_THINGS = {"print": "a printed photo of a face", "screen": "a phone that shows a face"}


class Dialog(Protocol):
    def say(self, text: str) -> None: ...

    def progress(self, text: str) -> None:
        """Show a line that the next one replaces."""

    def confirm(self, question: str, default: bool) -> bool: ...

    def agrees(self, question: str) -> bool:
        """Ask, and take it as a no if nobody is there to answer."""


@dataclass(frozen=True)
class Timing:
    seconds: float
    countdown: float
    """Time to get in place. Without it, the installer's own face would begin every attack."""


@dataclass
class Guide:
    source: Source
    dialog: Dialog
    timing: Timing
    night: bool = False
    takes: list[Footage] = field(default_factory=list)
    pictures: dict[str, list[bytes]] = field(default_factory=dict)
    """JPEG files of the faces by take id, if the source was asked for faces."""

    def record_round(self) -> None:
        """Ask what is at hand, and record it near and far."""
        ask = self.dialog.confirm
        person = ask("Record a live person?", True)
        kinds = [kind for kind, thing in _THINGS.items() if ask(f"Do you have {thing}?", True)]
        while person:
            self._record_pair(LIVE, "Stand {}. Look at the camera, and move your head a little.")
            person = ask("Record another person, or this one in other light?", False)
        for kind in kinds:
            how = (
                f"Hold {_THINGS[kind]} {{}}, and tilt it a little. Keep your own face out of view."
            )
            self._record_pair(kind, how)

    def _record_pair(self, kind: str, instruction: str) -> None:
        for name, where in (("near", _NEAR), ("far", _FAR)):
            self.dialog.say(f"\n{kind.capitalize()}, {name}. {instruction.format(where)}")
            question = "Ready? (n skips this take)"
            while self.dialog.confirm(question, True):
                try:
                    self._record(name, kind)
                    break
                except LivenessError as error:
                    self.dialog.say(f"That take is unusable: {error}")
                    question = "Try again?"

    def _record(self, name: str, kind: str) -> None:
        collector = Collector(name, kind, strict=True, night=self.night)
        pictures: list[bytes] = []
        good = bad = 0.0
        for seen, interval in self._after_countdown():
            if problem := collector.add(seen.sighting):
                bad += interval
            else:
                good += interval
                if seen.face and good >= len(pictures) * _PICTURE_EVERY:
                    pictures.append(_jpeg(seen.face))
            self.dialog.progress(f"{_bar(good / self.timing.seconds)} {_hint(problem)}")
            if good >= self.timing.seconds and collector.usable:
                break
            if bad > good + _PATIENCE or good > self.timing.seconds + _FOR_THE_NETWORK:
                raise LivenessError(collector.trouble)
        self.takes.append(take := collector.footage())
        if pictures:
            self.pictures[take.id] = pictures
        self.dialog.say(f"Good: {len(take.vectors)} frames.")

    def _after_countdown(self) -> Iterator[tuple[FrameResult, float]]:
        """Yield each frame with the seconds that it stands for."""
        start = last = None
        for seen in self.source.take():
            now = seen.sighting.captured
            start = now + self.timing.countdown if start is None else start
            if now < start:
                self.dialog.progress(f"Starting in {math.ceil(start - now)}")
            else:
                yield seen, 0.0 if last is None else min(now - last, _LONGEST_INTERVAL)
                last = now


def _bar(share: float, width: int = 20) -> str:
    return f"[{'#' * int(min(share, 1) * width):.<{width}}]"


def _hint(problem: str | None) -> str:
    return advice(problem) if problem else "Recording."


def _jpeg(face: Crop) -> bytes:
    rgb = np.frombuffer(face.rgb, np.uint8).reshape(face.size[1], face.size[0], 3)
    return cv2.imencode(".jpg", cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR))[1].tobytes()

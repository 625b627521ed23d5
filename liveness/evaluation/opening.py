"""The few plain sentences with which every report begins."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from liveness.evaluation.intervals import in_percent

_NAMED = 3


@dataclass(frozen=True)
class Point:
    label: str
    text: str
    commands: Sequence[str] = ()
    """Shell commands that the text leads up to."""


@dataclass(frozen=True)
class Opening:
    conclusion: str
    points: Sequence[Point]
    tone: Literal["good", "mixed", "bad", "plain"] = "plain"

    def __str__(self) -> str:
        lines = [self.conclusion, ""]
        for point in self.points:
            lines += [f"{point.label}: {point.text}", *(f"    {c}" for c in point.commands)]
        return "\n".join(lines)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def share(part: int, whole: int, noun: str) -> str:
    """Say `3 of 40 frames (7.5%)`."""
    return f"{part:,} of {counted(whole, noun)} ({in_percent(part / whole)})"


def some(names: Sequence[str]) -> str:
    """List the first few names, and count the rest."""
    more = f" and {len(names) - _NAMED:,} more" if len(names) > _NAMED else ""
    return ", ".join(names[:_NAMED]) + more

"""Timing contenders in turn, so that a machine whose speed drifts treats them alike."""

import os
import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from tqdm import tqdm


@dataclass(frozen=True)
class Contender:
    name: str
    run: Callable[[], int]
    """Does the work once, and returns how many faces it judged."""
    frames: int


@dataclass(frozen=True)
class Result:
    comparison: str
    name: str
    milliseconds: float
    """Median CPU time a frame."""
    speed: float
    """Median over the rounds of how many times as fast it was as the first contender."""
    faces: float
    """How many were judged in a frame, on average."""


@contextmanager
def pinned(cores: int) -> Iterator[None]:
    """Keep this thread, and whatever it starts, to a few cores, where the system can."""
    if not hasattr(os, "sched_setaffinity"):
        yield
        return
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(allowed)[-cores:])
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


def compare(title: str, contenders: list[Contender], rounds: int) -> list[Result]:
    faces = [contender.run() / contender.frames for contender in contenders]  # also warms up
    costs: list[list[float]] = [[] for _ in contenders]
    for _ in tqdm(range(rounds), title, leave=False, disable=None):
        for contender, cost in zip(contenders, costs, strict=True):
            began = time.process_time()
            contender.run()
            cost.append((time.process_time() - began) * 1000 / contender.frames)
    return [
        Result(
            title,
            contender.name,
            statistics.median(cost),
            statistics.median(first / own for first, own in zip(costs[0], cost, strict=True)),
            share,
        )
        for contender, cost, share in zip(contenders, costs, faces, strict=True)
    ]

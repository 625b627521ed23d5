"""What a door gets from the real daemon: start, latency, memory, waiting and cameras."""

import logging
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from liveness.capture.recording import DEFAULT_FPS
from liveness.checker import replay
from liveness.evaluation.bench.cameras import LIVENESS, Door, mjpeg_server
from liveness.evaluation.bench.clips import Clip, as_jpeg, simulated, there_and_back
from liveness.pipeline import ModelFiles, Pipeline
from liveness.verdict.policy import Decision
from liveness.verdict.sighting import Sighting

log = logging.getLogger(__name__)
_KEEPING_UP = 0.97
"""The share of its frames that every camera must have scored."""
_SETTLING = 3.0


@dataclass(frozen=True)
class Figure:
    measure: str
    value: float
    unit: str


def seconds_to_live(story: Iterable[tuple[Sighting, Decision]]) -> float:
    """From the first face that passes the gates to the first `live`; infinite if none comes."""
    usable = np.inf
    for sighting, decision in story:
        if sighting.faces and not sighting.faces[0].gate:
            usable = min(usable, sighting.captured)
        if decision.state == "live":
            return sighting.captured - usable
    return np.inf


def one_camera(clips: list[Clip], files: ModelFiles, rounds: int) -> Iterator[Figure]:
    """The daemon plays the clips, decoding each frame ahead of its time, for 8 s a round."""
    pipeline = Pipeline(files, use_fetched=False)
    waits = [
        seconds_to_live((seen, said) for _, seen, said in replay(pipeline, clip[start:]))
        for clip in clips
        for start in range(0, max(len(clip) // 2, 1), 15)
    ]
    if np.isfinite(wait := statistics.median(waits)):
        yield Figure("first usable face to live, median", 1000 * wait, "ms")
    with tempfile.TemporaryDirectory() as folder:
        for number, image in enumerate(there_and_back(clips)):
            Path(folder, f"{number}.jpg").write_bytes(as_jpeg(image))
        starts = []
        for _ in range(rounds):
            with Door([folder], files) as door:
                door.await_every_camera()
                starts.append(time.time() - door.started)
        yield Figure("start to first judged frame", statistics.median(starts), "s")
        with Door([folder], files) as door:
            door.await_every_camera()
            delays = [1000 * (v["arrived"] - v["captured_at"]) for v in door.judged(8 * rounds)]
            for title, share in ("median", 50), ("99th percentile", 99):
                value = float(np.percentile(delays, share))
                yield Figure(f"decoded frame to subscriber, {title}", value, "ms")
            yield from _memory(door.process.pid, "daemon and worker")
            check = ["check", "--connect", door.endpoint, "--allow-recording", "--timeout", "0"]
            for command in ["--help"], check:
                times = [_wall_seconds(command) for _ in range(rounds)]
                yield Figure(f"liveness {command[0]}", statistics.median(times), "s")


def many_cameras(
    clips: list[Clip], files: ModelFiles, rounds: int, counts: Sequence[int]
) -> Iterator[Figure]:
    """Try more and more cameras until one falls behind: all with a visitor, then only two."""
    seconds = 2 * rounds
    with (
        mjpeg_server([as_jpeg(image) for image in there_and_back(clips)]) as visited,
        mjpeg_server([as_jpeg(frame.image) for frame in simulated("empty")]) as empty,
    ):
        for who, most in ("all", max(counts)), ("two", 2):
            for count in counts:
                with Door(([visited] * most + [empty] * count)[:count], files) as door:
                    door.await_every_camera()
                    for _ in door.judged(_SETTLING):
                        pass
                    scored = Counter(verdict["camera"] for verdict in door.judged(seconds))
                    title = f"{count} MJPEG cameras, {who} with a visitor"
                    memory = list(_memory(door.process.pid, title))
                rate = min(scored[str(number)] for number in range(count)) / seconds
                yield Figure(f"{title}, the slowest", rate, "scored frames a second")
                yield from memory
                if rate < _KEEPING_UP * DEFAULT_FPS:
                    break


def _memory(pid: int, title: str) -> Iterator[Figure]:
    try:
        import psutil
    except ImportError:
        log.warning("no memory figure: psutil is not installed")
        return
    if sys.platform == "linux":
        family = psutil.Process(pid), *psutil.Process(pid).children(recursive=True)
        memory = [process.memory_full_info() for process in family]
        # This process maps the same libraries, which lowers the daemon's share of them.
        yield Figure(f"{title}, PSS", sum(each.pss for each in memory) / 1e6, "MB")
        if len(family) == 2:
            yield Figure(f"{title}, RSS", sum(each.rss for each in memory) / 1e6, "MB")


def _wall_seconds(arguments: list[str]) -> float:
    began = time.perf_counter()
    subprocess.run([*LIVENESS, *arguments], capture_output=True)
    return time.perf_counter() - began

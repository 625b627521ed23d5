"""Time and peak memory of `liveness log` on a full trail of the default size, and on ten times it.

    python benchmarks/log.py

The trail is made up: a visit a minute, up to now, at three cameras. Times include Python's start.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from liveness.client.protocol import Outcome, Scores, Visit
from liveness.config.outputs import AuditConfig
from liveness.service.audit.records import VisitRecord, encode

RUNS = ("", "--json", "--summary", "--since 1d", "--camera gate --outcome attack")
CAMERAS = ("door", "gate", "shed")
RESULTS: tuple[tuple[Outcome, str], ...] = (
    *[("live", "passed")] * 8,
    ("undecided", "too_dark"),
    ("attack", "low_score"),
)


def line(number: int, start: float) -> bytes:
    camera, name = CAMERAS[number % len(CAMERAS)], f"0123456789ab-{number}"
    result, scores = RESULTS[number % len(RESULTS)], Scores(0.412, 1.027, 1.533)
    visit = Visit(camera, name, start, 4.321, *result, scores, 0.654, "0123456789ab", "camera")
    return encode(VisitRecord.of(visit, None))


def write_trail(path: Path, megabytes: float) -> int:
    now = time.time()
    count = int(megabytes * 1e6 / len(line(10_000, now)))
    with path.open("wb") as file:
        file.writelines(line(number, now - 60 * (count - number)) for number in range(count))
    return count


def measure(path: Path, options: str) -> str:
    command = [sys.executable, "-m", "liveness", "log", str(path), *options.split()]
    began = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"liveness log {options} failed")
    return f"{time.perf_counter() - began:6.2f} s, peak {usage.ru_maxrss / 1024:.0f} MB"


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        path, usual = Path(folder, "audit.jsonl"), AuditConfig().max_megabytes
        for megabytes in (usual, 10 * usual):
            print(f"{megabytes:.0f} MB, {write_trail(path, megabytes):,} visits")
            for options in RUNS:
                print(f"  liveness log {options:32}{measure(path, options)}")


if __name__ == "__main__":
    main()

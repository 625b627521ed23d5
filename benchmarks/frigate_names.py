"""How many of Frigate's names pass, on recordings: python benchmarks/frigate_names.py CAMERAS

CAMERAS holds <camera>/<live|screen|print>/<take>. Each take is cut into attempts of 4 s, judged
from fresh state after an empty room. Frigate is played as its source behaves with a face that it
knows: it tries each frame of a 5 fps stream, names it six times, and then stops. It recognises
every photo too. In a swap, the photo is shown until Frigate has stopped, and a live take follows.
"""

import argparse
import csv
import itertools
import json
import statistics
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path

from liveness.checker import Checker
from liveness.config.mqtt import MqttConfig
from liveness.mqtt.names import ClaimReader, NameGate
from liveness.training.datasets import load_takes
from liveness.verdict.policy import Decision

ATTEMPT_SECONDS, SWAP_SECONDS = 4.0, 1.2
FRIGATE_FPS, FRIGATE_ATTEMPTS, FRIGATE_LAG = 5, 6, 0.2


def attempts(take, limit):
    """Yield the frames of each attempt, timed from 0. A last one under half as long is dropped."""
    groups = itertools.groupby(take.frames(), lambda frame: frame.time // ATTEMPT_SECONDS)
    for _, group in itertools.islice(groups, limit):
        frames = list(group)
        if frames[-1].time - frames[0].time >= ATTEMPT_SECONDS / 2:
            yield [replace(frame, time=frame.time - frames[0].time) for frame in frames]


def play(checker, frames, objections):
    """Return whether the attempt turned live, and whether the name passed."""
    gate, reader, went_live = NameGate(MqttConfig().window), ClaimReader(), False
    due = [FRIGATE_LAG + attempt / FRIGATE_FPS for attempt in range(FRIGATE_ATTEMPTS)]
    empty = (Decision("no_face", "no_face", tenth / 10) for tenth in range(-20, 0))
    for decision in itertools.chain(empty, (decision for *_, decision in checker.replay(frames))):
        while due and due[0] <= decision.captured:
            at = due.pop(0)
            name = {
                "id": 1,
                "camera": "door",
                "name": "ada",
                "score": 1 - at / 100,
                "timestamp": at,
            }
            gate.hear(reader.read(json.dumps(name).encode(), at, at))
        gate.note(decision.message("door", "run", 0, "recording", False, 0.0), decision.captured)
        went_live |= decision.state == "live"
        for _, objection in gate.settle(decision.state == "live"):
            if objection is None:
                return True, True
            objections[objection] += 1
    return went_live, False


def trials(takes, limit):
    """Yield the kind and the frames of each attempt at one camera."""
    own_face = None
    for take in sorted(takes, key=lambda take: not take.live):
        for frames in attempts(take, limit):
            yield "resident" if take.live else "photo", frames
            if take.live:
                own_face = frames
            elif own_face:
                photo = [frame for frame in frames if frame.time < SWAP_SECONDS]
                yield "swap", photo + [replace(f, time=f.time + SWAP_SECONDS) for f in own_face]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cameras", type=Path)
    parser.add_argument("--rates", type=Path, help="a table with the columns camera and fps")
    parser.add_argument("--models", type=Path, help="judge only cameras with a <camera>.npz here")
    parser.add_argument("--only", action="append", metavar="CAMERA")
    parser.add_argument("--attempts", type=int, help="at most this many of each take")
    args = parser.parse_args()
    table = args.rates.read_text(encoding="utf-8").splitlines() if args.rates else []
    rates = {row["camera"]: float(row["fps"] or 0) for row in csv.DictReader(table, delimiter="\t")}
    cameras, results, objections = defaultdict(list), defaultdict(dict), defaultdict(Counter)
    for take in load_takes(args.cameras):
        cameras[take.camera].append(replace(take, fps=rates.get(take.camera) or take.fps))
    for camera, takes in cameras.items():
        model = args.models and args.models / f"{camera}.npz"
        if (args.only and camera not in args.only) or (model and not model.exists()):
            continue
        checker = Checker(model)
        for kind, frames in trials(takes, args.attempts):
            results[kind].setdefault(camera, []).append(play(checker, frames, objections[kind]))
    for kind, by_camera in results.items():
        live, named = (
            statistics.mean(statistics.mean(row[i] for row in rows) for rows in by_camera.values())
            for i in (0, 1)
        )
        count = sum(map(len, by_camera.values()))
        print(f"{kind}: {count} attempts at {len(by_camera)} cameras, as the mean of cameras")
        print(f"  turned live: {live:.1%}; name passed: {named:.1%}")
        for objection, times in objections[kind].most_common():
            print(f"  {times} names held back: {objection}")


if __name__ == "__main__":
    main()

"""Visits, hints and the challenge on left-out cameras: python benchmarks/visits.py CATALOGUE MODELS

CATALOGUE holds cameras/ and nuaa/, and MODELS a <camera>.npz that was fitted without that camera.
The pipeline sees each take or piece of one from fresh state. What it saw is then played to one
camera's rules, alone or after another piece and a pause with nobody in view.
"""

import argparse
import csv
import itertools
import math
import pickle
import random
import statistics
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
from msgspec import structs

from liveness.checker import Checker
from liveness.pipeline import ModelFiles, Pipeline
from liveness.training.datasets import load_takes
from liveness.verdict import challenge
from liveness.verdict.camera import CameraRules

PERSON_SECONDS, ATTACK_SECONDS, LONGEST_TAKE = 3.0, 5.0, 30.0
PIECES = 3
NUAA_FPS = 20
BENDS = {"flat": math.inf, "bent to a radius of 3": 3.0, "bent to a radius of 1.5": 1.5}
"""In eye distances, of about 6 cm in a life-size print."""
REACHES = 25, 35, 45
"""Degrees to each side."""


@dataclass
class Footage:
    """What the pipeline saw of one camera, as lists of sightings. People come with their label."""

    takes: list
    people: list
    attacks: list
    prints: dict


def seen(pipeline, frames):
    """As at a door that always challenges, where every face's turn is measured."""
    return [sighting for _, sighting, _ in Checker(pipeline, challenge="always").replay(frames)]


def pieces(take, seconds):
    """Return the frame numbers of each whole piece."""
    length = round(seconds * (take.fps or 30))
    return [range(end - length, end) for end in range(length, take.length() + 1, length)]


def spread(items):
    return items[:: max(len(items) // PIECES, 1)][:PIECES]


def observe(takes, model):
    pipeline = Pipeline(ModelFiles(model), use_fetched=False)
    live = [take for take in takes if take.live and pieces(take, PERSON_SECONDS)]
    attacks = [(t, p) for t in takes if not t.live for p in pieces(t, ATTACK_SECONDS)]
    whole = (
        itertools.takewhile(lambda frame: frame.time < LONGEST_TAKE, take.frames())
        for take in live
        if take.person
    )
    return Footage(
        [seen(pipeline, frames) for frames in whole],
        [
            (take.person, seen(pipeline, take.frames(piece)))
            for take in live
            for piece in spread(pieces(take, PERSON_SECONDS))
        ],
        [seen(pipeline, take.frames(piece)) for take, piece in spread(attacks)],
        drawn_prints(next(live[0].frames()).image, model) if live else {},
    )


def unscored(model):
    """Pose and depth need no network. Without scores, every face counts as good enough."""
    pipeline = Pipeline(ModelFiles(model), use_fetched=False, background=True)
    pipeline.always_challenges = True
    return pipeline


def drawn_prints(image, model):
    """Return whether each bent sheet met each of its challenges."""
    pipeline, chance = unscored(model), random.Random(0)
    faces = pipeline.see(image, 0.0).faces
    return {
        name: [
            steer(pipeline, sheet(image, faces[0].box, bend), reach, chance) for reach in REACHES
        ]
        for name, bend in BENDS.items()
        if faces
    }


def sheet(image, box, radius):
    """Return a function that draws a picture, bent round its face, as turned by some degrees."""
    (height, width), unit = image.shape[:2], box[2] / 2.3
    x, y, distance = box[0] + box[2] / 2, box[1] + box[3] / 2, 8 * unit
    along = np.arange(width) - x
    angles = np.clip(along / (radius * unit), -0.8, 0.8)  # beyond the face it runs straight on
    across, behind = (np.cumsum(part(angles)) for part in (np.cos, np.sin))
    across, behind = across - across[int(x)], behind - behind[int(x)]

    def draw(degrees):
        cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
        depth = np.maximum(distance + behind * cos + across * sin, unit)
        shown = (across * cos - behind * sin) * distance / depth
        columns = np.interp(along, np.maximum.accumulate(shown), np.arange(width))
        rows = y + (np.arange(height)[:, None] - y) * depth[columns.astype(int)] / distance
        places = np.float32(np.broadcast_to(columns, rows.shape)), np.float32(rows)
        return cv2.remap(image, *places, cv2.INTER_LINEAR)

    return draw


def steer(pipeline, draw, reach, chance):
    """Turn a sheet as one challenge asks, by 30 degrees a second. Return whether it passes."""
    pipeline.reset()
    faces = pipeline.see(draw(0), 0.0).faces
    if not faces:
        return False
    attempt = challenge.Attempt(challenge.STEPS, challenge.rest([faces[0].turn]), chance, 0.0)
    degrees, track = 0.0, faces[0].track
    for now in itertools.count(1 / 15, 1 / 15):
        degrees += np.clip({"left": reach, "right": -reach}.get(attempt.asked, 0) - degrees, -2, 2)
        faces = pipeline.see(draw(degrees), now).faces
        if not faces or faces[0].track != track:
            return False
        if (met := attempt.follow(faces[0], now, True)) is not None:
            return met


def play(*parts, pause=1.0):
    """Return the decisions on the last part, and all visits."""
    rules, start = CameraRules(repeatable=True), 0.0
    for number, part in enumerate(parts):
        moved = [shifted(each, start - part[0].captured, number * 10**6) for each in part]
        decisions = [rules.step(each, each.captured) for each in moved]
        end = moved[-1].captured
        for tick in range(1, round(pause * 10)):
            rules.step(
                structs.replace(moved[-1], captured=end + tick / 10, faces=()), end + tick / 10
            )
        start = end + pause
    rules.end_visit()
    return decisions, rules.finished_visits()


def shifted(sighting, seconds, tracks):
    def later(item, *names):
        return {name: getattr(item, name) + seconds for name in names}

    faces = tuple(
        structs.replace(
            f, track=f.track + tracks, **later(f, "confirmed", "assessed", "depth_seen")
        )
        for f in sighting.faces
    )
    return structs.replace(sighting, faces=faces, **later(sighting, "captured", "scanned"))


def is_live(decisions):
    return any(decision.state == "live" for decision in decisions)


def tracks(sightings):
    """Return the time and face of each frame, for each unbroken track of the largest face."""
    runs = itertools.groupby(sightings, lambda each: each.faces[0].track if each.faces else None)
    return [[(s.captured, s.faces[0]) for s in run] for track, run in runs if track is not None]


def blind_challenges(sightings, chance):
    """Begin 20 challenges in each half second in which the face looks ahead. Yield which pass."""
    for track in tracks(sightings):
        due = -math.inf
        for start, (now, face) in enumerate(track):
            rest = challenge.rest([each.turn for _, each in track[: start + 1][-30:]])
            if now < due or face.gate or challenge.facing(face.turn - rest) != "ahead":
                continue
            due = now + 0.5
            for _ in range(20):
                attempt = challenge.Attempt(challenge.STEPS, rest, chance, now)
                answers = (attempt.follow(each, time, True) for time, each in track[start:])
                yield next((answer for answer in answers if answer is not None), False)


def could_obey(sightings):
    """Whether any track shows both sides with depth, in any order and at any time."""
    for track in tracks(sightings):
        turns = [face.turn for now, face in track if now - face.depth_seen < challenge.STEP_LIMIT]
        if turns and max(turns) - min(turns) >= 2 * challenge.TURNED:
            return True
    return False


def turns_kept(sightings):
    """For each turn to or from a side, yield whether the track lasted."""
    faces = [each.faces[0] for each in sightings if each.faces]
    rest = challenge.rest([face.turn for face in faces] or [0])
    looks = [(way, f.track) for f in faces if (way := challenge.facing(f.turn - rest))]
    return (a[1] == b[1] for a, b in itertools.pairwise(looks) if a[0] != b[0])


def with_a_loss(take):
    """Yield a take in two parts, with a second missing before each later answer of the network."""
    for number, sighting in enumerate(take):
        before = [each for each in take[:number] if each.captured <= sighting.captured - 1]
        answered = sighting.faces and sighting.faces[0].embedding and not sighting.faces[0].gate
        if answered and sighting.captured >= 3:
            yield before, take[number : number + 1]


def measure(footage, chance):
    """Yield the name and the answer of each trial at one camera."""
    for take in footage.takes:
        yield "a live take gives one visit", len(play(take)[1]) == 1
        for before, after in spread(list(with_a_loss(take))):
            kept = len(play(before, after)[1]) == len(play(before)[1])
            yield "a visit survives 1 s with no face", kept
        yield from (
            ("a live take meets a challenge blindly", m) for m in blind_challenges(take, chance)
        )
        yield from (("a real turn keeps its track", kept) for kept in turns_kept(take))
    for (one, first), (other, second) in itertools.permutations(footage.people, 2):
        for pause in (0.1, 1.0, 2.0) if one and other and one != other else ():
            yield (
                f"two people {pause} s apart give two",
                len(play(first, second, pause=pause)[1]) == 2,
            )
    for _, person in footage.people if footage.attacks else ():
        yield "a person alone is live within 3 s", is_live(play(person)[0])
        for attack in footage.attacks:
            decisions, visits = play(attack, person)
            yield "a person 1 s after a 5 s attack is live within 3 s", is_live(decisions)
            if is_live(decisions):
                yield (
                    "and the attack is still a visit's outcome",
                    "attack" in [v.outcome for v in visits],
                )
    for attack in footage.attacks:
        yield "an attack alone is live", is_live(play(attack)[0])
    for name, passes in footage.prints.items():
        yield from ((f"a drawn print, {name}, turned as asked, passes", met) for met in passes)


def report_changes(parts):
    changes, shortest = Counter(), math.inf
    for decisions, _ in map(play, parts):
        for name in ("hint", "reason", "state"):
            pairs = itertools.pairwise(decisions)
            times = [b.captured for a, b in pairs if getattr(a, name) != getattr(b, name)]
            changes[name] += len(times)
            if name == "hint":
                shortest = min([shortest, *np.diff(times)])
    seconds = sum(part[-1].captured - part[0].captured for part in parts)
    rates = ", ".join(f"{name} {count / seconds:.2f}" for name, count in changes.items())
    print(f"changes a second, in {seconds:.0f} s: {rates}; hints at least {shortest:.2f} s apart")


def real_prints(catalogue, model):
    pipeline = unscored(model)
    takes = (replace(t, fps=NUAA_FPS) for t in load_takes(catalogue / "nuaa") if not t.live)
    return [seen(pipeline, take.frames()) for take in takes]


def stored(path, function, *arguments):
    if path and path.exists():
        return pickle.loads(path.read_bytes())
    result = function(*arguments)
    if path:
        path.write_bytes(pickle.dumps(result))
    return result


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("catalogue", type=Path)
    parser.add_argument("models", type=Path)
    parser.add_argument("rates", type=Path, help="a table with the columns camera and fps")
    parser.add_argument("--only", nargs="+", metavar="CAMERA", help="nuaa is its prints")
    parser.add_argument("--keep", type=Path, help="keep sightings here, and reuse those there")
    args = parser.parse_args()
    table = csv.DictReader(args.rates.read_text(encoding="utf-8").splitlines(), delimiter="\t")
    rates = {row["camera"]: float(row["fps"] or 0) or None for row in table}
    takes = [replace(t, fps=rates[t.camera]) for t in load_takes(args.catalogue / "cameras")]
    answers, parts, chance = defaultdict(lambda: defaultdict(list)), [], random.Random(0)
    for camera in args.only or sorted(path.stem for path in args.models.glob("*.npz")):
        model, store = args.models / f"{camera}.npz", args.keep and args.keep / f"{camera}.pickle"
        if camera == "nuaa":
            for take in stored(store, real_prints, args.catalogue, model):
                answers["a real print shows both sides"][camera].append(could_obey(take))
                answers["a real print meets a challenge"][camera] += blind_challenges(take, chance)
            continue
        footage = stored(store, observe, [t for t in takes if t.camera == camera], model)
        parts += footage.takes + footage.attacks
        for name, answer in measure(footage, chance):
            answers[name][camera].append(answer)
    for name, cameras in answers.items():
        mean = statistics.mean(map(statistics.mean, cameras.values()))
        every = list(itertools.chain(*cameras.values()))
        print(f"{name}: {sum(every)} of {len(every)}; {mean:.1%}, mean of {len(cameras)} cameras")
    if parts:
        report_changes(parts)


if __name__ == "__main__":
    main()

"""The figures of docs/accuracy.md: errors on cameras that the model never saw.

python benchmarks/accuracy.py CATALOGUE RATES.tsv MODELS [--only PART]
"""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from footage import at_five_fps, changed, doorbell
from left_out import BENCH, Catalogue, finder, fit_left_out, run_parts
from msgspec.structs import replace

from liveness.capture.recording import RecordedFrame, read_image
from liveness.checker import replay, see_alone
from liveness.evaluation.bench.door import seconds_to_live
from liveness.evaluation.recordings import ATTEMPT_SECONDS, SHORTEST_ATTEMPT
from liveness.training.jobs import in_parallel
from liveness.training.takes import Take
from liveness.verdict.camera import CameraRules
from liveness.verdict.sighting import Sighting

PERSISTENCE_SECONDS, ABSENCE_SECONDS = 60, 0.5
STREAMS = {"5 fps": at_five_fps, "H.264": doorbell}
LIVE_CHANGES = "privacy masks", "blurred", "9:16", "face mask"
ATTACK_CHANGES = "9:16", "1.8 faces square", "1.8 faces wide"


def judge_frames(catalogue: Catalogue, take: Take, paths: list[Path]) -> list[tuple[bool, float]]:
    """Return whether each frame is accepted, and its face's mean level."""
    pipeline, rows = catalogue.pipeline(take), []
    for image in map(read_image, paths):
        if faces := see_alone(pipeline, image).faces:
            x, y, w, h = faces[0].box
            level = np.mean(cv2.mean(image[y + h // 4 : y + h - h // 4, x + w // 4 : x + w])[:3])
            rows.append((faces[0].score >= pipeline.bounds.threshold, level))
        else:
            rows.append((False, np.nan))
    return rows


def per_frame(catalogue: Catalogue) -> None:
    listed, takes = catalogue.bench_files(), catalogue.takes()
    chosen = [(t, [p for p in t.files if p in listed]) for t in takes if t.camera in BENCH]
    chosen += [(take, list(take.files[::8])) for take in catalogue.nuaa()]
    chosen += [(take, list(take.files)) for take in takes if take.camera == "cam40"]
    calls = [(catalogue, take, paths) for take, paths in chosen if paths]
    accepted, level = np.concatenate(list(in_parallel(judge_frames, calls, "frames"))).T
    of = [take for _, take, paths in calls for _ in paths]
    camera, kind = np.array([[take.camera, take.kind] for take in of]).T
    live, wrong = kind == "live", accepted != (kind == "live")
    errors = {
        c: [wrong[side & (camera == c)].mean() for side in (live, ~live)] for c in set(camera)
    }
    print(f"mean HTER {np.mean([errors[c] for c in BENCH]):.2%} on {np.isin(camera, BENCH).sum()}")
    print("rejected/accepted:", *(f"{c} {r:.1%}/{a:.1%}" for c, (r, a) in sorted(errors.items())))
    print(f"NUAA HTER {np.mean(errors['nuaa']):.2%} on {(camera == 'nuaa').sum()}")
    print(f"cam40's prints accepted {wrong[(camera == 'cam40') & (kind == 'print')].mean():.0%}")
    thirds = np.searchsorted(np.nanquantile(level[live], [1 / 3, 2 / 3]), level)
    field = np.array([t.name.split("_")[1] if t.camera == "nuaa" else "" for t in of])
    groups = {f"third {n} by level": (thirds == n) & np.isfinite(level) for n in range(3)}
    groups |= {f"NUAA, glasses field {flag}": field == flag for flag in set(field) - {""}}
    for name, rows in groups.items():
        if (rows := rows & live).any():
            print(f"  {name}: {wrong[rows].mean():.1%} of {rows.sum()} live frames rejected")


def pieces(take: Take, change: str, seconds: float) -> Iterator[list[RecordedFrame]]:
    frames = STREAMS[change](take.frames(), take.fps) if change in STREAMS else take.frames()
    for number, piece in itertools.groupby(frames, lambda f: int((f.time + 1e-6) / seconds)):
        if change in LIVE_CHANGES and take.live and number % 2:
            continue  # every second attempt is enough for these
        if take.length() / take.fps - number * seconds + 1e-6 >= SHORTEST_ATTEMPT * seconds / 2:
            piece = list(piece)
            yield (
                piece if change in ("as recorded", *STREAMS) else changed(piece, change, finder())
            )


def replay_attempts(catalogue: Catalogue, take: Take, change: str, seconds: float) -> list[list]:
    """Return the sightings and decisions of each attempt, up to its first `live`."""
    stories = []
    for piece in pieces(take, change, seconds):
        stories.append([])
        for _, seen, decision in replay(catalogue.pipeline(take), piece):
            faces = tuple(replace(face, vector=b"") for face in seen.faces)
            stories[-1].append((replace(seen, faces=faces), decision))
            if decision.state == "live":
                break
    return stories


def played_on(stories: list[list], interval: float) -> Iterator[Sighting]:
    """Repeat a take's attempts for a minute, with an empty view between them."""
    start = 0.0
    for number, story in enumerate(itertools.cycle(stories)):
        shift = start - story[0][0].captured
        for seen, _ in story:
            faces = tuple(
                replace(
                    face,
                    track=face.track + number * 10**6,
                    **{
                        t: getattr(face, t) + shift for t in ("confirmed", "assessed", "depth_seen")
                    },
                )
                for face in seen.faces
            )
            yield replace(
                seen, captured=seen.captured + shift, scanned=seen.scanned + shift, faces=faces
            )
        start = seen.captured + shift + interval
        yield replace(seen, captured=start, faces=())
        if (start := start + ABSENCE_SECONDS) >= PERSISTENCE_SECONDS:
            return


def opens(sightings: Iterable[Sighting]) -> bool:
    rules = CameraRules(repeatable=True)
    return any(rules.step(seen, seen.captured).state == "live" for seen in sightings)


def attempts(
    catalogue: Catalogue, takes: list[Take], change: str, seconds: float = ATTEMPT_SECONDS
) -> None:
    calls = [(catalogue, take, change, seconds) for take in takes]
    opened, waits, reasons = defaultdict(lambda: defaultdict(list)), [], Counter()
    for take, stories in zip(takes, in_parallel(replay_attempts, calls, change), strict=True):
        passed = [story[-1][1].state == "live" for story in stories]
        opened["live attempts" if take.live else "attack attempts"][take.camera] += passed
        if take.live:
            waits += map(seconds_to_live, stories)
            for story in itertools.compress(stories, np.logical_not(passed)):
                reasons[Counter(decision.reason for _, decision in story).most_common()[0][0]] += 1
        elif stories and change in ("as recorded", *STREAMS):
            opened["attacks for 60 s"][take.camera].append(opens(played_on(stories, 1 / take.fps)))
    for measure, cameras in opened.items():
        shares = {camera: np.mean(passed) for camera, passed in cameras.items() if passed}
        print(
            f"{change}, {seconds:.0f} s: {measure} open {np.mean(list(shares.values())):.1%} of",
            f"{sum(map(len, cameras.values()))} on {len(shares)} cameras;",
            *(f"{c} {s:.0%}" for c, s in shares.items() if s != (measure == "live attempts")),
        )
    if waits:
        print(f"  median to live {np.median(waits):.2f} s; refused for {dict(reasons)}", flush=True)


def of_class(live: bool, change: str, catalogue: Catalogue, seconds: float = ATTEMPT_SECONDS):
    attempts(catalogue, [t for t in catalogue.filmed() if t.live == live], change, seconds)


PARTS = {
    "fit": fit_left_out,
    "frames": per_frame,
    **{s: lambda c, s=s: attempts(c, c.filmed(), s) for s in ("as recorded", *STREAMS)},
    "4 s": partial(of_class, True, "as recorded", seconds=4.0),
    "prints": lambda catalogue: attempts(catalogue, catalogue.nuaa(), "as recorded"),
    **{f"live, {change}": partial(of_class, True, change) for change in LIVE_CHANGES},
    **{f"attacks, {change}": partial(of_class, False, change) for change in ATTACK_CHANGES},
}

if __name__ == "__main__":
    run_parts(PARTS, __doc__)

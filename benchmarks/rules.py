"""What the depth rule and the search for second faces stop, on pictures made from live frames.

    python benchmarks/rules.py CATALOGUE RATES.tsv MODELS [--only PART]

These pictures are simulated. They test the rules, and say nothing about real prints.
"""

import itertools
from collections import Counter
from dataclasses import replace

import cv2
import numpy as np
from accuracy import pieces
from footage import encoded, still
from left_out import Catalogue, finder, run_parts

from liveness.capture.recording import RecordedFrame, read_image
from liveness.checker import replay, see_alone
from liveness.detection.pose import Pose
from liveness.pipeline import Pipeline
from liveness.training.augmentation.recapture import printed_portrait
from liveness.training.jobs import in_parallel
from liveness.training.takes import Take

STILLS, STILL_FRAMES = 102, 300
MOTIONS = {"swayed": (True, False), "flickered": (False, True), "both": (True, True)}
KILOBITS, KEY_FRAMES = (64, 96, 128, 200, 300), (8, 15, 30)
HEIGHTS, SECOND_FACES = (480, 720, 1080, 2160), (50, 70, 90, 110)


def spread(catalogue: Catalogue, count: int) -> list[tuple[Take, int]]:
    """Take turns among the cameras, and give each live take a seed."""
    rng, takes = np.random.default_rng(1), [t for t in catalogue.filmed() if t.live]
    cameras = [list(own) for _, own in itertools.groupby(takes, lambda take: take.camera)]
    cameras = [own for own in cameras if own[0].fps >= 10]
    turns = itertools.islice(itertools.cycle(cameras), count)
    return [(own[rng.integers(len(own))], seed) for seed, own in enumerate(turns)]


def timed(images, fps: float = 30):
    return (RecordedFrame(image, n, n / fps) for n, image in enumerate(images))


def opens(pipeline: Pipeline, frames) -> bool:
    return any(decision.state == "live" for *_, decision in replay(pipeline, frames))


def one_still(catalogue: Catalogue, take: Take, seed: int, coded: bool) -> tuple[str, bool]:
    rng, motion = np.random.default_rng(seed), list(MOTIONS)[seed % 3]
    image = read_image(take.files[rng.integers(len(take.files))])
    images = still(image, STILL_FRAMES, *MOTIONS[motion], seed)
    coding = int(rng.choice(KILOBITS)), int(rng.choice(KEY_FRAMES))
    frames = encoded(images, 30, *coding) if coded else timed(images)
    return motion, opens(catalogue.pipeline(take), frames)


def stills(catalogue: Catalogue, coded: bool) -> None:
    calls = [(catalogue, take, seed, coded) for take, seed in spread(catalogue, STILLS)]
    opened = [motion for motion, opened in in_parallel(one_still, calls, "stills") if opened]
    print(f"stills{' after H.264' * coded}: {len(opened)} of {len(calls)} open", *opened)


def one_freeze(catalogue: Catalogue, take: Take, seed: int) -> float | None:
    """Return for how long `live` outlasts a freeze before an encoder, if it was live by then."""
    moving = [frame.image for frame in itertools.islice(take.frames(), round(2 * take.fps))]
    frames = encoded(moving + moving[-1:] * round(7 * take.fps), take.fps, 128, 15)
    live = [f.time for f, _, d in replay(catalogue.pipeline(take), frames) if d.state == "live"]
    return live[-1] - len(moving) / take.fps if live and live[-1] * take.fps > len(moving) else None


def freezes(catalogue: Catalogue) -> None:
    calls = [(catalogue, *each) for each in spread(catalogue, 36)]
    lasted = [seconds for seconds in in_parallel(one_freeze, calls, "freezes") if seconds]
    print(f"{len(lasted)} freezes: live for {np.median(lasted):.1f} s, at most {max(lasted):.1f} s")


def depth_alone(catalogue: Catalogue, take: Take) -> list[bool]:
    return [
        any(f.depth_seen > -np.inf for _, seen, _ in replay(finder(), piece) for f in seen.faces)
        for piece in pieces(take, "as recorded", 2.0)
    ]


def prints(catalogue: Catalogue) -> None:
    for live in (True, False):
        calls = [(catalogue, take) for take in catalogue.nuaa() if take.live == live]
        seen = list(itertools.chain(*in_parallel(depth_alone, calls, "NUAA")))
        print(f"NUAA, {'live' if live else 'prints'}: depth in {np.mean(seen):.0%} of {len(seen)}")


def beside(catalogue: Catalogue, take: Take, seed: int, photo: bool) -> tuple[int, bool] | None:
    """Widen an attempt that opens, and put a small copy of a face into the new part.

    The copy is a photo with its border, or the same person moving, with all their surroundings.
    """
    pipeline, rng = catalogue.pipeline(take), np.random.default_rng(seed)
    height, wanted = HEIGHTS[seed % 4], SECOND_FACES[seed // 4 % 4]
    piece = next(pieces(take, "as recorded", 2.0), [])
    face = next(iter(see_alone(pipeline, piece[0].image).faces), None) if piece else None
    if not face or not opens(pipeline, piece):
        return None
    pose = Pose.of_landmarks([complex(*point) for point in face.points])
    picture, placed = printed_portrait(piece[0].image, pose, rng)
    if photo and not [f for f in see_alone(finder(), picture).faces if not f.gate]:
        return None  # no recogniser could use it
    zoom = wanted / face.box[2] * (pose.size / placed.size if photo else 1)

    def composed(frame: RecordedFrame) -> RecordedFrame:
        small = cv2.resize(
            picture if photo else frame.image, None, None, zoom, zoom, cv2.INTER_AREA
        )
        width = frame.image.shape[1] * height // len(frame.image)
        small, main = small[:height], cv2.resize(frame.image, (width, height))
        above = (height - len(small)) // 2
        if photo:  # it hangs before a blurred copy of the room
            side = cv2.resize(cv2.resize(frame.image, (4, 3)), (small.shape[1] + 120, height))
            side[above : above + len(small), 60:-60] = small
        else:
            below = height - len(small) - above
            side = cv2.copyMakeBorder(small, above, below, 0, 0, cv2.BORDER_REPLICATE)
        return replace(frame, image=np.hstack([main, side]))

    return height, opens(pipeline, map(composed, piece))


def second_faces(catalogue: Catalogue, photo: bool) -> None:
    calls = [(catalogue, take, seed, photo) for take, seed in spread(catalogue, 80)]
    tried = Counter(filter(None, in_parallel(beside, calls, "second faces")))
    print(
        f"with a {'photo' if photo else 'live bystander'}, open:",
        f"{sum(n for (_, opened), n in tried.items() if opened)} of {tried.total()};",
        *(f"{h}p {tried[h, True]}/{tried[h, True] + tried[h, False]}" for h in HEIGHTS),
    )


PARTS = {
    "stills": lambda catalogue: stills(catalogue, coded=False),
    "H.264 stills": lambda catalogue: stills(catalogue, coded=True),
    "freezes": freezes,
    "prints": prints,
    "photos": lambda catalogue: second_faces(catalogue, photo=True),
    "bystanders": lambda catalogue: second_faces(catalogue, photo=False),
}

if __name__ == "__main__":
    run_parts(PARTS, __doc__)

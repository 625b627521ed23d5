"""Fit the face proposals, and compare it with dlib's scan of whole frames on cameras left out.

python benchmarks/proposals.py CATALOGUE --out models/proposals.npz
"""

import argparse
from pathlib import Path

import numpy as np

from liveness.detection.detectors import FAINT, FAIR, SURE, Detection, DlibDetector, HogDetector
from liveness.detection.frame import Frame, grey
from liveness.detection.pose import Pose
from liveness.detection.proposals import Cascade, ProposalCascades
from liveness.detection.search import Scanner, examine, settle
from liveness.training.augmentation.cameras import mirror
from liveness.training.boosting import TILTS, Picture, boost, face_windows
from liveness.training.datasets import load_takes
from liveness.training.jobs import in_parallel
from liveness.training.samples import spread_frames
from liveness.training.takes import Take

LEFT_OUT = {"cam07", "cam10", "cam19", "cam22", "cam24", "cam31"}
STAGES = 44, 48, 48
HEIGHT, FRAMES = 480, 90

Labelled = tuple[Take, list[int], list[list[Detection]]]


def frames(take: Take, numbers: list[int]) -> list[Frame]:
    return [Frame(Frame(each.image).resized(HEIGHT)) for each in take.frames(numbers)]


def whole_scans(take: Take, numbers: list[int]) -> list[list[Detection]]:
    """Model-label the faces of some frames."""
    whole, close = HogDetector(tiles=4), DlibDetector(ProposalCascades([]))
    return [[settle(close, f, each) for each in whole.find(f.image)] for f in frames(take, numbers)]


def fit(labelled: list[Labelled], tilt: complex, stages: int) -> Cascade:
    rng, pictures, windows = np.random.default_rng(0), [], []
    for take, numbers, faces in labelled:
        for frame, found in zip(frames(take, numbers), faces, strict=True):
            zoom = DlibDetector.scan_height / HEIGHT
            known = [each.pose.moved(zoom, 0) for each in found if each.confidence > -0.6]
            alone = take.live and sum(each.confidence >= SURE for each in found) == 1
            pictures.append(Picture(grey(frame.resized(DlibDetector.scan_height)), known, alone))
            best = max((each.confidence for each in found), default=0)
            for each in found:
                if each.confidence >= max(FAIR, min(best, 0.1)):
                    count = 6 if each.confidence > 0.8 else 16  # the faint ones are rarer
                    for image, pose in (frame.image, each.pose), mirror(frame.image, each.pose):
                        windows += face_windows(Frame(image), pose, tilt, count, rng)
    return boost(tilt, np.array(windows), pictures, stages, rng)


def compare(labelled: list[Labelled], proposals: ProposalCascades) -> None:
    detector, rows, spare = DlibDetector(proposals), [], []
    for take, numbers, faces in labelled:
        for frame, known in zip(frames(take, numbers), faces, strict=True):
            proposed = Scanner(detector).scan(frame, whole=True)
            examined = [examine(detector, frame, each) for each in proposed]
            settled = [settle(detector, frame, e) for e in examined if e.confidence >= FAINT]
            poses: list[Pose] = [each.pose for each in settled if each.confidence >= FAIR]
            spare.append(len(proposed) - len(poses))
            sure = sorted((k.pose for k in known if k.confidence >= SURE), key=lambda p: -p.size)
            rows += [(rank > 0, any(map(p.same_place, poses))) for rank, p in enumerate(sure)]
    further, found = np.array(rows).T
    for title, chosen in ("largest faces", ~further), ("further faces", further):
        print(f"{title}: {found[chosen].sum()} of {chosen.sum()} found")
    print(f"{np.mean(spare):.1f} proposals a frame are no face")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("catalogue", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    given = parser.parse_args()
    takes = load_takes(given.catalogue / "cameras")
    takes += [take for take in load_takes(given.catalogue / "nuaa") if take.session != "3"]
    chosen = spread_frames(takes, FRAMES)
    calls = list(zip(takes, chosen, strict=True))
    labelled = list(zip(takes, chosen, in_parallel(whole_scans, calls, "faces"), strict=True))
    known = [each for each in labelled if each[0].camera not in LEFT_OUT]
    calls = [(known, tilt, stages) for tilt, stages in zip(TILTS, STAGES, strict=True)]
    proposals = ProposalCascades(list(in_parallel(fit, calls, "cascades")))
    proposals.save(given.out)
    compare([each for each in labelled if each[0].camera in LEFT_OUT], proposals)


if __name__ == "__main__":
    main()

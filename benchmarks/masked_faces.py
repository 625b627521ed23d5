"""Compare eyes plus nose with the wide face on people who wear a mask.

    python benchmarks/masked_faces.py DATA cam02 cam14:6-13 --together cam23,cam30

Both MB-LBP models are trained on the other cameras of DATA. `cam14:6-13` says that live takes 6
to 13 are the masked ones. With no numbers, a live face counts as masked when its mouth region has
much less of the skin's redness than the band across its eyes.
"""

import argparse
import re
from collections import Counter
from pathlib import Path

import cv2
import numpy as np

from liveness.detection.regions import REGIONS
from liveness.evaluation.selection import Selection
from liveness.evaluation.tables import Table, percent
from liveness.papers import mblbp_protocol
from liveness.papers.faces import find_faces
from liveness.papers.mblbp import Configuration
from liveness.training import metrics
from liveness.training.datasets import load_takes

MASKED_BELOW = 0.4


def mouth_redness(frame, pose):
    """Return the mouth region's red chroma as a share of the eyes'."""
    mouth, eyes = (
        np.median(cv2.cvtColor(REGIONS[name].cut(frame, pose), cv2.COLOR_BGR2YCrCb)[..., 1]) - 128
        for name in ("mouth", "eyes")
    )
    return np.array([mouth / max(eyes, 1)])


def masked_rows(faces, ranges):
    """`ranges` maps each camera to its masked takes, such as `6-13`, or to nothing."""
    masked = faces.describe(mouth_redness)[:, 0] < MASKED_BELOW
    for index, take in enumerate(faces.takes):
        if ranges[take.camera]:
            first, last = map(int, ranges[take.camera].split("-"))
            masked[faces.take == index] = first <= int(re.search(r"\d+", take.name)[0]) <= last
    return masked & faces.found & faces.live


def compare(model, faces, masked, rows):
    """Return the shares of masked and bare live faces rejected, attacks accepted, HTER and EER."""
    scores = faces.describe(lambda frame, pose: np.array([model.classifier.judge(frame, pose)[0]]))
    for chosen in rows:
        kept, threshold = chosen & (masked | ~faces.live), model.bounds.threshold
        accepted, rejected = metrics.error_rates(scores[kept, 0], masked[kept], threshold)
        bare = np.mean(scores[chosen & faces.live & ~masked, 0] < threshold)
        eer = metrics.equal_error_rate(scores[kept, 0], masked[kept])
        yield [
            percent(share) for share in (rejected, bare, accepted, (accepted + rejected) / 2, eer)
        ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("cameras", nargs="+", help="the cameras that show masks")
    parser.add_argument("--together", action="append", default=[], type=lambda x: x.split(","))
    parser.add_argument("--frames", type=int, default=60, help="to train on, a camera and label")
    parser.add_argument("--jobs", type=int, default=-1)
    given = parser.parse_args()

    takes = load_takes(given.data)
    ranges = dict(camera.partition(":")[::2] for camera in given.cameras)
    others = [take for take in takes if take.camera not in ranges]
    known = find_faces(others, Selection(budget=given.frames), jobs=given.jobs)
    faces = find_faces([t for t in takes if t.camera in ranges], Selection(), jobs=given.jobs)
    masked = masked_rows(faces, ranges)
    for index, count in sorted(Counter(faces.take[masked]).items()):
        take, found = faces.takes[index], np.sum(faces.found & (faces.take == index))
        print(
            f"{take.camera}/{take.name}: {count} masked of {found} faces in {take.length()} frames"
        )

    cameras = np.array([take.camera for take in faces.takes])[faces.take]
    rows = [faces.found & (cameras == camera) for camera in ranges]
    lines = []
    for region in ("wide_face", "eyes+nose"):
        model = mblbp_protocol.train(known, Configuration(region), given.together)
        for camera, figures in zip(ranges, compare(model, faces, masked, rows), strict=True):
            lines.append([camera, region, *figures])
    columns = ["masked rejected", "bare rejected", "attacks accepted", "HTER", "EER"]
    print(Table("Masked live faces against attacks", ["camera", "region", *columns], sorted(lines)))


if __name__ == "__main__":
    main()

"""What calibration gains on cameras that the base model never saw.

    python benchmarks/calibration.py CATALOGUE RATES LEFT_OUT_MODELS [--only PART]

`left_out.py` describes the arguments. Each camera is calibrated on its early takes. Its later ones
test: their bench frames, each judged alone, and all their attempts through the whole pipeline. A
refusal counts as no gain.
"""

import os
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OPENCV_FOR_THREADS_NUM", "1")

import numpy as np
from left_out import BENCH, Catalogue, run_parts

from liveness.calibration.calibrate import calibrate
from liveness.calibration.comparison import Refusal
from liveness.calibration.contents import Contents
from liveness.calibration.recordings import extract
from liveness.checker import see_alone
from liveness.evaluation.recordings import attempts
from liveness.images import Array
from liveness.model.base import Binding, Model
from liveness.model.confirmer import combined
from liveness.model.file import save_model
from liveness.pipeline import ModelFiles, Pipeline
from liveness.training.embeddings import embed_cached
from liveness.training.takes import Take
from liveness.verdict.sighting import FaceSighting

NUAA_TRIO = ("p1", "p2", "p3")
EVERY = 12
"""Of the frames of NUAA's session 3, and of the screens that were not recorded."""
NUAA_ATTEMPT_FRAMES = {True: 100, False: 10}
"""From the start of a live take, and of a print's, which are many."""
MOST_EARLY_TAKES = 6
EARLY_SHARE = 0.4
"""Of a label's only take: this much of its start calibrates, and as much of its end tests."""


@dataclass(frozen=True)
class Case:
    name: str
    early: Sequence[Take]
    for_frames: Sequence[Take]
    for_attempts: Sequence[Take]


def split(takes: Sequence[Take]) -> tuple[list[Take], list[Take]]:
    """Part each label's takes in half by their order. A lone early take is cut in two."""
    early, later = [], []
    for kind in sorted({take.kind for take in takes}):
        own = [take for take in takes if take.kind == kind]
        half = (len(own) + 1) // 2
        first, last = own[:half][:MOST_EARLY_TAKES], own[half:]
        if not last:
            count = int(EARLY_SHARE * len(own[0].files))
            first = [replace(own[0], files=own[0].files[:count])]
            last = [replace(own[0], files=own[0].files[-count:])]
        if len(first) == 1:
            files, middle = first[0].files, len(first[0].files) // 2
            first = [replace(first[0], files=part) for part in (files[:middle], files[middle:])]
        early += first
        later += last
    return early, later


def camera_case(catalogue: Catalogue, camera: str) -> Case:
    early, later = split([take for take in catalogue.takes() if take.camera == camera])
    bench = catalogue.bench_files()
    tested = [replace(take, files=tuple(f for f in take.files if f in bench)) for take in later]
    return Case(camera, early, [take for take in tested if take.files], later)


def measure(catalogue: Catalogue, case: Case) -> Array:
    """Print one case, and return its errors as (before or after, figure)."""
    before = after = catalogue.pipeline(case.early[0])
    footage = extract(case.early, before, lambda image: image).takes
    before.scoring.eager, refusal = False, ""
    try:
        model = calibrate(
            Contents.of(before.model), footage, Binding("door", 0, 0, 0, "dlib")
        ).model()
    except Refusal as error:
        refusal = str(error)
    else:
        with tempfile.TemporaryDirectory() as folder:
            save_model(model, path := Path(folder, "door.npz"))
            after = Pipeline(ModelFiles(path), embed=embed_cached)
    seen = [(t.live, see_alone(before, f.image).faces) for t in case.for_frames for f in t.frames()]
    live = np.array([each for each, _ in seen])
    known = {take.person for take in case.early if take.live}
    strangers: dict[str, list[list[bool]]] = defaultdict(lambda: [[], []])
    figures, counts, replayed = [], [], {}
    for side, pipeline in enumerate((before, after)):
        accepted = np.array(
            [bool(faces) and _accepts(pipeline.model, faces[0]) for _, faces in seen]
        )
        opened: dict[bool, list[bool]] = {True: [], False: []}
        for take in case.for_attempts:
            if (take, pipeline) not in replayed:
                replayed[take, pipeline] = [not reason for reason in attempts(pipeline, take)]
            opened[take.live] += replayed[take, pipeline]
            if take.live and take.person and take.person not in known:
                strangers[take.person][side] += replayed[take, pipeline]
        errors = accepted[~live].mean(), 1 - accepted[live].mean()
        shares = [np.mean(each) if each else np.nan for each in opened.values()]
        figures.append([np.mean(errors), *errors, *shares])
        counts.append("live {}, attack {}".format(*map(_count, opened.values())))
    print(f"{case.name}: {_frames(np.array(figures))}; attempts {' > '.join(counts)} {refusal}")
    for person, sides in strangers.items():
        print(f"  {person}, not recorded: {' > '.join(map(_count, sides))}", flush=True)
    return np.array(figures)


def _accepts(model: Model, face: FaceSighting) -> bool:
    """Calibration keeps both projections, so a face's vectors serve before and after."""
    confirmer, margin = model.confirmer, 0.0
    if face.vector:
        texture = model.classifier.ensemble(np.frombuffer(face.vector, np.float32))
        margin = texture - model.bounds.threshold
    network = confirmer.ensemble(np.frombuffer(face.embedding, np.float32))
    return combined(network, margin, confirmer.texture_weight) >= confirmer.bounds.threshold


def _count(opened: Sequence[bool]) -> str:
    return f"{sum(opened)}/{len(opened)}"


def _frames(figures: Array) -> str:
    names = "HTER", "attacks accepted", "live rejected"
    return ", ".join(f"{n} {a:.2%} > {b:.2%}" for n, a, b in zip(names, *figures, strict=False))


def cameras(catalogue: Catalogue) -> None:
    mean = np.nanmean([measure(catalogue, camera_case(catalogue, name)) for name in BENCH], axis=0)
    opened = "live {:.1%} > {:.1%}, attack {:.1%} > {:.1%}".format(*mean[:, 3:].T.ravel())
    print(f"mean: {_frames(mean)}; attempts {opened}")


def nuaa(catalogue: Catalogue) -> None:
    takes = [take for take in catalogue.takes() if take.camera == "nuaa"]
    early = [take for take in takes if take.person in NUAA_TRIO and take.session != "3"]
    later = [take for take in takes if take.person not in NUAA_TRIO and take.session == "3"]
    for_frames = [replace(take, files=take.files[::EVERY]) for take in later]
    starts = [replace(take, files=take.files[: NUAA_ATTEMPT_FRAMES[take.live]]) for take in later]
    measure(catalogue, Case("nuaa", early, for_frames, starts))


def other_kind(catalogue: Catalogue) -> None:
    """Calibrate with one kind of attack, and test on all takes of the other."""
    case = camera_case(catalogue, "cam23")
    for kind, step in (("screen", 1), ("print", EVERY)):
        early = [take for take in case.early if take.live or take.kind == kind]
        later = [take for take in case.for_frames if take.live]
        for take in catalogue.takes():
            if take.camera == case.name and not take.live and take.kind != kind:
                later.append(replace(take, files=take.files[::step]))
        measure(catalogue, Case(f"cam23, only {kind}s recorded", early, later, []))


if __name__ == "__main__":
    run_parts({"cameras": cameras, "nuaa": nuaa, "other-kind": other_kind}, __doc__)

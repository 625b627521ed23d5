"""What calibration gains on cameras that the base model never saw.

    python benchmarks/calibration.py CATALOGUE LEFT_OUT_MODELS

LEFT_OUT_MODELS holds <camera>.npz and nuaa.npz, each trained without that camera. Each camera is
calibrated on its early takes and tested on the bench frames of its later ones, each frame judged
alone. A refusal counts as no gain. Sightings are cached in $LIVENESS_CACHE.
"""

import argparse
import csv
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OPENCV_FOR_THREADS_NUM", "1")

import numpy as np

from liveness.calibration.calibrate import calibrate
from liveness.calibration.comparison import Refusal
from liveness.calibration.contents import Contents
from liveness.calibration.footage import Footage
from liveness.calibration.recordings import extract
from liveness.calibration.refit import Settings
from liveness.checker import see_alone
from liveness.evaluation.tables import Table
from liveness.images import Array
from liveness.model.base import Binding, Model
from liveness.model.drift import DriftWatch
from liveness.model.file import load_model
from liveness.pipeline import ModelFiles, Pipeline
from liveness.training.datasets import load_takes
from liveness.training.jobs import cached, code_stamp, file_stamp
from liveness.training.takes import Take, own_recordings
from liveness.verdict.sighting import FaceSighting

FPS = {
    "cam01": 31, "cam02": 31, "cam05": 31, "cam07": 23, "cam08": 20, "cam09": 29, "cam13": 20,
    "cam19": 27, "cam21": 31, "cam22": 31, "cam23": 11, "cam26": 26, "cam31": 31,
}  # fmt: skip
GROUPS = {
    "Split by take": ("cam01", "cam02", "cam08", "cam22", "cam23"),
    "One live take, split by time": ("cam05", "cam21", "cam31"),
    "Used to choose the settings": ("cam07", "cam09", "cam13", "cam19", "cam26"),
}
WITH_OTHER_PEOPLE = ("cam01", "cam02", "cam23")
NUAA_TRIO = ("p1", "p2", "p3")
NUAA_EVERY = 6
MOST_EARLY_TAKES = 6
EARLY_SHARE = 0.4
"""Of a label's only take: this much of its start calibrates, and as much of its end tests."""


@dataclass(frozen=True)
class Case:
    name: str
    files: ModelFiles
    early: Sequence[Take]
    later: Sequence[Take]


@dataclass(frozen=True)
class Result:
    """A row for each test frame. `before` and `after` have a column for each bound."""

    name: str
    live: Array
    strangers: Array
    """The person in each live frame if no early take shows them, and else nothing."""
    before: Array
    after: Array
    far: float
    """The share of live faces that count towards drift."""
    refusal: str

    def errors(self, rows: Array, bound: int = 0) -> Array:
        """Return the shares of these frames that are judged wrongly, before and after."""
        sides = self.before, self.after
        return np.array([np.mean(side[rows, bound] != self.live[rows]) for side in sides])

    @property
    def hter(self) -> Array:
        return (self.errors(self.live) + self.errors(~self.live)) / 2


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


def camera_case(catalogue: Path, camera: str, files: ModelFiles) -> Case:
    takes, bench = _catalogue(catalogue)
    early, later = split([replace(t, fps=FPS[camera]) for t in takes if t.camera == camera])
    tested = [replace(take, files=tuple(f for f in take.files if f in bench)) for take in later]
    return Case(camera, files, early, [take for take in tested if take.files])


@lru_cache
def _catalogue(root: Path) -> tuple[list[Take], set[Path]]:
    with (root / "index.tsv").open(encoding="utf-8") as index:
        rows = csv.DictReader(index, delimiter="\t")
        bench = {root / row["file"] for row in rows if row["silent_face"]}
    return own_recordings(root / "cameras"), bench


def nuaa_case(catalogue: Path, trio: Sequence[str], files: ModelFiles) -> Case:
    takes = load_takes(catalogue / "nuaa")
    early = [take for take in takes if take.person in trio and take.session != "3"]
    later = [
        replace(take, files=take.files[::NUAA_EVERY])
        for take in takes
        if take.person not in trio and take.session == "3"
    ]
    return Case(f"NUAA {'+'.join(trio)}", files, early, later)


def one_kind_recorded(catalogue: Path, case: Case, kind: str) -> Case:
    """Calibrate with this kind of attack alone, and test on all takes of the other."""
    early = [take for take in case.early if take.live or take.kind == kind]
    later = [take for take in case.later if take.live]
    for take in _catalogue(catalogue)[0]:
        if take.camera == case.name and not take.live and take.kind != kind:
            later.append(replace(take, files=take.files[:: 1 if take.kind == "print" else 4]))
    return Case(f"{case.name}, only {kind}s recorded", case.files, early, later)


def measure(case: Case, fused: bool, settings: Settings | None = None) -> Result:
    version = (
        file_stamp(case.files.model),
        code_stamp("detection/*.py", "features/*.py", "pipeline.py"),
    )
    early = [kept for take in case.early for kept in cached(_footage, version, take, case.files)]
    seen = [cached(_faces, version, take, case.files) for take in case.later]
    faces, sizes = [face for take in seen for face in take], [len(take) for take in seen]
    base = model = load_model(case.files.model)
    binding, refusal = Binding(case.name, 0, 0, 0, "any+opinion" if fused else "any"), ""
    try:
        model = calibrate(Contents.of(base), early, binding, settings=settings).model()
    except Refusal as error:
        refusal = str(error)
    people = [
        np.frombuffer(face.vector, np.float32)
        for take, found in zip(case.later, seen, strict=True)
        for face in found
        if take.live and face and not face.gate
    ]
    known = {take.person for take in case.early}
    strangers = [t.person if t.live and t.person not in known else "" for t in case.later]
    return Result(
        case.name,
        np.repeat([take.live for take in case.later], sizes),
        np.repeat(strangers, sizes),
        _accepted(base, faces, fused),
        _accepted(model, faces, fused),
        np.nan if refusal else np.mean(list(map(DriftWatch(model).is_far, people))),
        refusal,
    )


_pipeline = lru_cache(maxsize=1)(Pipeline)


def _footage(take: Take, files: ModelFiles) -> list[Footage]:
    return extract([take], _pipeline(files), lambda image: image).takes


def _faces(take: Take, files: ModelFiles) -> list[FaceSighting | None]:
    return [next(iter(see_alone(_pipeline(files), f.image).faces), None) for f in take.frames()]


def _accepted(model: Model, faces: Sequence[FaceSighting | None], fused: bool) -> Array:
    weight, bounds = (model.fusion.weight, model.fusion.bounds) if fused else (0, model.bounds)
    scores = [
        model.classifier.ensemble(np.frombuffer(face.vector, np.float32)) + weight * face.opinion
        if face
        else -np.inf
        for face in faces
    ]
    return np.array(scores)[:, None] >= [bounds.threshold, bounds.live_bound]


def change(shares: Array) -> str:
    return "{:.1%} > {:.1%}".format(*shares)


def error_table(title: str, results: Sequence[Result], mean: bool = True) -> Table:
    names = ["HTER", "attacks accepted", "live rejected", "attacks at live bound", "live below it"]
    figures = np.array(
        [
            [r.hter, *(r.errors(rows, bound) for bound in (0, 1) for rows in (~r.live, r.live))]
            for r in results
        ]
    )
    rows = [
        [r.name, *map(change, f), r.refusal or f"{r.far:.0%} of live faces count towards drift"]
        for r, f in zip(results, figures, strict=True)
    ]
    if mean:
        refused = f"{sum(bool(result.refusal) for result in results)} refused"
        rows.append(["mean", *map(change, figures.mean(axis=0)), refused])
    return Table(f"\n{title} (before > after)", ["", *names, ""], rows)


def stranger_table(results: Sequence[Result]) -> Table:
    rows = []
    for result in results:
        people = sorted(set(result.strangers) - {""})
        everyone = result.strangers != ""
        worst = max((result.errors(result.strangers == p, 1) for p in people), key=np.diff)
        figures = result.errors(everyone), result.errors(everyone, 1), worst
        rows.append([result.name, str(len(people)), *map(change, figures)])
    columns = ["", "people", "rejected", "below the live bound", "the same, who lost most"]
    return Table("\nPeople who were not recorded", columns, rows)


def report(catalogue: Path, models: Path, networks: ModelFiles, fused: bool) -> None:
    def case_of(camera: str) -> Case:
        return camera_case(catalogue, camera, replace(networks, model=models / f"{camera}.npz"))

    results = {}
    for title, cameras in GROUPS.items():
        results |= {camera: measure(case_of(camera), fused) for camera in cameras}
        print(error_table(title, [results[camera] for camera in cameras]), flush=True)
    files = replace(networks, model=models / "nuaa.npz")
    nuaa = [measure(nuaa_case(catalogue, NUAA_TRIO, files), fused)]
    print(
        error_table("Three people of sessions 1 and 2; the others in session 3", nuaa, mean=False)
    )
    print(stranger_table([*(results[camera] for camera in WITH_OTHER_PEOPLE), *nuaa]))
    kinds = [
        measure(one_kind_recorded(catalogue, case_of("cam23"), k), fused)
        for k in ("screen", "print")
    ]
    print(error_table("The kind of attack that was not recorded", kinds, mean=False))


def tune(catalogue: Path, models: Path, networks: ModelFiles, weights: Sequence[float]) -> None:
    cases = [
        camera_case(catalogue, camera, replace(networks, model=models / f"{camera}.npz"))
        for camera in GROUPS["Used to choose the settings"]
    ]
    for weight in weights:
        results = [measure(case, False, Settings(site_weight=weight)) for case in cases]
        print(error_table(f"Site weight {weight}", results), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("catalogue", type=Path)
    parser.add_argument("models", type=Path)
    parser.add_argument("--detector", type=Path)
    parser.add_argument("--second-opinion", type=Path, help="Also measure with it.")
    parser.add_argument("--tune", type=float, nargs="+", metavar="WEIGHT", help="Try site weights.")
    given = parser.parse_args()
    networks = ModelFiles(None, given.detector, given.second_opinion)
    if given.tune:
        tune(given.catalogue, given.models, networks, given.tune)
        return
    for fused in (False, True) if given.second_opinion else (False,):
        print(f"\n== {'With' if fused else 'Without'} the second opinion ==")
        report(given.catalogue, given.models, networks, fused)


if __name__ == "__main__":
    main()

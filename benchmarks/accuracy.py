"""The figures of docs/accuracy.md: errors on cameras that the model never saw.

python benchmarks/accuracy.py CATALOGUE RATES.tsv MODELS --second-opinion F.onnx [--only PART]
"""

import argparse
import itertools
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from left_out import BENCH, SET_ASIDE, STREAMS, Catalogue, fit_left_out, observe, pieces, stills
from msgspec.structs import replace

from liveness.evaluation.bench.door import seconds_to_live
from liveness.evaluation.recordings import SHORTEST_ATTEMPT
from liveness.model.base import Bounds
from liveness.model.file import load_model
from liveness.pipeline import ModelFiles
from liveness.training.jobs import in_parallel
from liveness.training.takes import Take
from liveness.verdict.policy import Decision, Policy
from liveness.verdict.sighting import Sighting

SET_UPS = ("built-in", "second opinion")
PERSISTENCE_SECONDS, ABSENCE_SECONDS = 60, 0.5


@dataclass(frozen=True)
class Study:
    catalogue: Catalogue
    models: Path
    files: ModelFiles

    def files_for(self, take: Take) -> ModelFiles:
        return ModelFiles(self._model(take.camera), self.files.detector, self.files.second_opinion)

    @cache  # noqa: B019 - one lives as long as the process
    def rule(self, camera: str, set_up: str) -> tuple[float, Bounds]:
        """Return the second opinion's weight, and the bounds."""
        model = load_model(self._model(camera))
        return (
            (0, model.bounds)
            if set_up == SET_UPS[0]
            else (model.fusion.weight, model.fusion.bounds)
        )

    def _model(self, camera: str) -> Path:
        return self.models / f"{self.catalogue.folds()[camera]}.npz"

    def frames(
        self, chosen: Iterable[tuple[Take, list[Path]]], spoiler: str = "as recorded"
    ) -> "Frames":
        chosen = [(take, paths) for take, paths in chosen if paths]
        calls = [(stills, take, self.files_for(take), paths, spoiler) for take, paths in chosen]
        rows = np.concatenate(list(in_parallel(observe, calls, "frames")))
        takes = [take for take, paths in chosen for _ in paths]
        accepted = {}
        for set_up in SET_UPS:
            rules = [self.rule(take.camera, set_up) for take in takes]
            weights, thresholds = np.array([(w, bounds.threshold) for w, bounds in rules]).T
            accepted[set_up] = rows[:, 0] + weights * rows[:, 1] >= thresholds
        return Frames(takes, accepted, rows[:, 2], rows[:, 3:])

    def bench(self, step: int = 1, live_only: bool = False) -> list[tuple[Take, list[Path]]]:
        listed = self.catalogue.bench_files()
        takes = [take for take in self.catalogue.takes() if take.live or not live_only]
        return [(take, [path for path in take.files if path in listed][::step]) for take in takes]

    def nuaa(self) -> list[tuple[Take, list[Path]]]:
        """Every fifth frame of the official test set."""
        return [(t, list(t.files[::5])) for t in self.catalogue.takes() if t.session == "3"]

    def wait(self, camera: str, set_up: str, story: Iterable[Sighting]) -> float:
        return seconds_to_live(self._decided(camera, set_up, story))

    def passes(self, camera: str, set_up: str, story: Iterable[Sighting]) -> bool:
        return bool(np.isfinite(self.wait(camera, set_up, story)))

    def _decided(
        self, camera: str, set_up: str, story: Iterable[Sighting]
    ) -> Iterable[tuple[Sighting, Decision]]:
        (weight, bounds), policy = self.rule(camera, set_up), Policy()
        for seen in story:
            faces = tuple(replace(f, score=f.score + weight * f.opinion) for f in seen.faces)
            seen = replace(
                seen, faces=faces, threshold=bounds.threshold, live_bound=bounds.live_bound
            )
            yield seen, policy.step(seen, seen.captured)


@dataclass
class Frames:
    takes: list[Take]
    accepted: dict[str, np.ndarray]
    size: np.ndarray
    colour: np.ndarray

    def __post_init__(self) -> None:
        self.camera = np.array([take.camera for take in self.takes])
        self.live = np.array([take.live for take in self.takes])

    def errors(self, set_up: str, camera: str, weights: np.ndarray | float = 1.0) -> np.ndarray:
        """Return the shares of live frames rejected and of attacks accepted."""
        wrong, weights = self.accepted[set_up] != self.live, weights * (self.camera == camera)
        return np.array(
            [np.average(wrong, weights=weights * side) for side in (self.live, ~self.live)]
        )

    def show_rejected(self, title: str, rows: np.ndarray) -> None:
        rates = ", ".join(f"{name} {1 - self.accepted[name][rows].mean():.1%}" for name in SET_UPS)
        print(f"  {title}: {rates} of {rows.sum()} live frames rejected")


def per_frame(study: Study) -> None:
    frames, nuaa = study.frames(study.bench()), study.frames(study.nuaa())
    for set_up in SET_UPS:
        errors = {camera: frames.errors(set_up, camera) for camera in BENCH}
        print(f"{set_up}: mean HTER {np.mean(list(errors.values())):.2%}", end="; ")
        print(f"set aside {np.mean([errors[c] for c in SET_ASIDE]):.2%}", end="; ")
        print(f"NUAA {nuaa.errors(set_up, 'nuaa').mean():.2%}")
        print("  rejected/accepted:", *(f"{c} {r:.0%}/{a:.0%}" for c, (r, a) in errors.items()))


def shortcuts(study: Study) -> None:
    frames = study.frames(study.bench())
    weights = _matching_weights(frames)
    cameras = [c for c in BENCH if weights[frames.camera == c].sum() >= 40]
    for set_up, (title, weight) in itertools.product(SET_UPS, [("matched", weights), ("all", 1.0)]):
        hter = np.mean([frames.errors(set_up, camera, weight) for camera in cameras])
        print(f"{set_up}: HTER on {title} frames of {len(cameras)} cameras {hter:.1%}")
    for spoiler in ("as recorded", "darkened", "shrunk"):
        spoilt = study.frames(study.bench(step=5, live_only=True), spoiler)
        spoilt.show_rejected(spoiler, spoilt.live)


def _matching_weights(frames: Frames) -> np.ndarray:
    """Weigh both classes equally in each cell of camera, size and brightness, in steps of 25%."""
    steps = np.nan_to_num(np.log([frames.size, frames.colour.mean(axis=1)]) // np.log(1.25))
    cells = np.unique(np.vstack([frames.camera, steps]), axis=1, return_inverse=True)[1].ravel()
    counts = np.array([np.bincount(cells, side) for side in (~frames.live, frames.live)])
    return (
        counts.min(axis=0)[cells]
        / counts[frames.live.astype(int), cells]
        * np.isfinite(frames.size)
    )


def groups(study: Study) -> None:
    frames, nuaa = study.frames(study.bench()), study.frames(study.nuaa())
    masked = np.array([t.camera == "cam14" and 6 <= int(t.name[4:7]) <= 13 for t in frames.takes])
    frames.show_rejected("cam14 with a mask", frames.live & masked)
    frames.show_rejected("cam14 without", frames.live & ~masked & (frames.camera == "cam14"))
    flags = np.array([take.name.split("_")[1] for take in nuaa.takes])
    for flag in np.unique(flags[nuaa.live]):
        nuaa.show_rejected(f"NUAA, glasses field {flag}", nuaa.live & (flags == flag))
    level = frames.colour.mean(axis=1)
    edges = np.nanquantile(level[frames.live], [0, 1 / 3, 2 / 3, 1])
    for name, low, high in zip(("darkest", "middle", "lightest"), edges, edges[1:], strict=False):
        frames.show_rejected(
            f"{name} third of faces", frames.live & (low <= level) & (level <= high)
        )


def played_on(parts: list[list[Sighting]], interval: float) -> Iterable[Sighting]:
    """Repeat a take's pieces for a minute, with an empty view between them."""
    start = 0.0
    for number, part in enumerate(itertools.cycle(parts)):
        shift = start - part[0].captured
        for seen in part:
            faces = tuple(replace(face, track=face.track + number * 10**6) for face in seen.faces)
            yield replace(
                seen, captured=seen.captured + shift, scanned=seen.scanned + shift, faces=faces
            )
        start += part[-1].captured - part[0].captured + interval
        yield replace(part[-1], captured=start, faces=())
        if (start := start + ABSENCE_SECONDS) >= PERSISTENCE_SECONDS:
            return


def sightings(
    study: Study, takes: list[Take], stream: str
) -> list[tuple[Take, list[list[Sighting]]]]:
    calls = [(pieces, take, study.files_for(take), stream) for take in takes]
    return list(zip(takes, in_parallel(observe, calls, stream), strict=True))


def outcomes(study: Study, seen: list[tuple[Take, list[list[Sighting]]]], set_up: str) -> dict:
    """Return {measure: {camera: [whether each attempt or take reached live]}}."""
    found = defaultdict(lambda: defaultdict(list))
    for take, parts in seen:
        whole = (
            parts
            if len(take.files) / take.fps - 2 * (len(parts) - 1) >= SHORTEST_ATTEMPT
            else parts[:-1]
        )
        for part in whole:
            measure = "live attempts" if take.live else "attack attempts"
            found[measure][take.camera].append(study.passes(take.camera, set_up, part))
        if not take.live and whole:
            story = played_on(parts, 1 / take.fps)
            found["attacks for 60 s"][take.camera].append(study.passes(take.camera, set_up, story))
    return found


def attempts(study: Study, stream: str) -> None:
    """On every camera with a known frame rate."""
    takes = [take for take in study.catalogue.takes() if take.fps and take.camera != "nuaa"]
    seen = sightings(study, takes, stream)
    for set_up in SET_UPS:
        for measure, cameras in outcomes(study, seen, set_up).items():
            shares = {camera: np.mean(passed) for camera, passed in cameras.items()}
            print(
                f"{stream}, {set_up}: {measure} reach live {np.mean(list(shares.values())):.1%}",
                end=" ",
            )
            print(f"(set aside {np.mean([shares[c] for c in SET_ASIDE]):.1%})", end=" ")
            print(f"of {sum(map(len, cameras.values()))} on {len(cameras)} cameras")
    waits = [study.wait(t.camera, SET_UPS[0], p) for t, parts in seen if t.live for p in parts]
    print(
        f"{stream}: first usable face to live, median of all live attempts {np.median(waits):.2f} s"
    )
    faces = defaultdict(list)
    for take, parts in seen:
        if take.live:
            faces[take.camera] += [bool(each.faces) for part in parts for each in part]
    mean = np.mean([np.mean(found) for found in faces.values()])
    print(f"{stream}: faces found {mean:.1%}, on cam24 {np.mean(faces['cam24']):.1%}")


def prints(study: Study) -> None:
    """Attempts on NUAA's test set, with and without what motion tells."""
    takes = [take for take in study.catalogue.takes() if take.session == "3"]
    seen = sightings(study, takes, "as recorded")
    still = [(take, [list(map(_motionless, part)) for part in parts]) for take, parts in seen]
    for set_up, (title, stories) in itertools.product(
        SET_UPS, [("", seen), (" without motion", still)]
    ):
        shares = {name: each["nuaa"] for name, each in outcomes(study, stories, set_up).items()}
        print(
            f"NUAA, {set_up}{title}:",
            *(f"{n} {np.mean(s):.1%} of {len(s)};" for n, s in shares.items()),
        )


def _motionless(seen: Sighting) -> Sighting:
    return replace(seen, faces=tuple(replace(face, flatness=0.0) for face in seen.faces))


def main() -> None:
    parts = {
        "fit": lambda s: fit_left_out(s.catalogue, s.files.second_opinion, s.models),
        "frames": per_frame,
        **{name: lambda study, name=name: attempts(study, name) for name in STREAMS},
        "prints": prints,
        "shortcuts": shortcuts,
        "groups": groups,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("catalogue", "rates", "models", "--detector"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--second-opinion", type=Path, required=True)
    parser.add_argument("--only", action="append", choices=parts)
    given = parser.parse_args()
    files = ModelFiles(None, given.detector, given.second_opinion)
    study = Study(Catalogue(given.catalogue, given.rates), given.models, files)
    for name in given.only or parts:
        parts[name](study)


if __name__ == "__main__":
    main()

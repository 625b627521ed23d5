"""Models that never saw a camera, and what the pipeline sees of that camera's takes with them.

Shared by the measurements in accuracy.py. Everything slow is cached.
"""

import csv
import hashlib
import itertools
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields, replace
from functools import cache
from pathlib import Path

import cv2
import numpy as np
from msgspec import structs

from liveness.capture.recording import RecordedFrame, read_frames, read_image
from liveness.checker import replay, see_alone
from liveness.evaluation.recordings import ATTEMPT_SECONDS
from liveness.model.file import load_model, save_model
from liveness.pipeline import ModelFiles, Pipeline
from liveness.training.datasets import load_takes
from liveness.training.feature_config import FEATURES
from liveness.training.fit import fit_model
from liveness.training.jobs import cached, code_stamp, in_parallel
from liveness.training.samples import Samples, Sampling, collect
from liveness.training.takes import Take
from liveness.verdict.sighting import Sighting

BENCH = [f"cam{n:02}" for n in (1, 2, 5, 7, 8, 9, 13, 19, 21, 22, 23, 26, 31)]
SET_ASIDE = ["cam07", "cam19", "cam22"]
TOGETHER = [["cam23", "cam30"]]


@dataclass(frozen=True)
class Catalogue:
    """`root` holds cameras/, nuaa/ and index.tsv; `rates` is a table of camera and fps."""

    root: Path
    rates: Path

    @cache  # noqa: B019 - one lives as long as the process
    def takes(self) -> list[Take]:
        fps = {row["camera"]: float(row["fps"] or 0) or None for row in _table(self.rates)}
        own = [replace(t, fps=fps[t.camera]) for t in load_takes(self.root / "cameras")]
        return own + load_takes(self.root / "nuaa")

    def bench_files(self) -> set[Path]:
        return {self.root / r["file"] for r in _table(self.root / "index.tsv") if r["silent_face"]}

    def folds(self) -> dict[str, str]:
        """Name each camera's fold: NUAA and the bench cameras each head one, and the rest join."""
        others = sorted({take.camera for take in self.takes()} - {*BENCH, "nuaa", "cam30"})
        heads = {name: name for name in (*BENCH, "nuaa")}
        return heads | {"cam30": "cam23"} | dict(zip(others, itertools.cycle(BENCH)))


def _table(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file, delimiter="\t"))


def fit_left_out(catalogue: Catalogue, second_opinion: Path, folder: Path) -> None:
    """Write `folder/<fold>.npz`. Projection, SVM and bounds are all fitted without the fold."""
    # Frame rates play no part in training, and without them the cache is `liveness train`'s.
    takes = load_takes(catalogue.root / "cameras") + load_takes(catalogue.root / "nuaa")
    samples = collect(takes, Sampling(FEATURES, second_opinion=second_opinion))
    folds = catalogue.folds()
    fold_of = np.array([folds[take.camera] for take in takes])[samples.takes]
    folder.mkdir(parents=True, exist_ok=True)
    calls = [(takes, samples, fold_of != fold, folder / f"{fold}.npz") for fold in (*BENCH, "nuaa")]
    list(in_parallel(_fit, calls, "left-out models"))


def _fit(takes: list[Take], samples: Samples, rows: np.ndarray, path: Path) -> None:
    kept = Samples(*(getattr(samples, field.name)[rows] for field in fields(Samples)))
    save_model(fit_model(takes, kept, FEATURES, [] if path.stem == "cam23" else TOGETHER), path)


def observe(function: Callable, take: Take, files: ModelFiles, *arguments: object) -> object:
    """Call `function(take, pipeline files, ...)` through the cache. New bounds do not void it."""
    key = take.stamp(), _svm_hash(files.model), code_stamp("detection/*.py", "features/*.py")
    return cached(function, key, take, files, *arguments)


@cache
def _svm_hash(path: Path) -> str:
    svms = load_model(path).classifier.ensemble.svms
    parts = [part for svm in svms for part in (svm.weights, [svm.intercept])]
    return hashlib.sha256(np.concatenate(parts).tobytes()).hexdigest()


_pipeline = cache(lambda files: Pipeline(files, use_fetched=False))


def _unfused(sighting: Sighting, pipeline: Pipeline) -> Sighting:
    """Keep the SVM's score and the second opinion apart, so one pass serves both set-ups."""
    weight = pipeline.model.fusion.weight
    faces = [
        structs.replace(f, score=f.score - weight * f.opinion, vector=b"") for f in sighting.faces
    ]
    return structs.replace(sighting, faces=tuple(faces))


SPOILERS = {
    "as recorded": lambda image: image,
    "darkened": lambda image: cv2.convertScaleAbs(image, alpha=0.5),
    "shrunk": lambda image: cv2.resize(image, None, None, 0.65, 0.65, cv2.INTER_AREA),
}


def stills(take: Take, files: ModelFiles, chosen: list[Path], spoiler: str) -> list[tuple]:
    """Return the score, opinion, size and mean BGR of each frame's largest face."""
    pipeline, rows = _pipeline(files), []
    for path in chosen:
        image = SPOILERS[spoiler](read_image(path))
        if faces := _unfused(see_alone(pipeline, image), pipeline).faces:
            x, y, w, h = faces[0].box
            colour = cv2.mean(image[y + h // 4 : y + h - h // 4, x + w // 4 : x + w - w // 4])
            rows.append((faces[0].score, faces[0].opinion, w, *colour[:3]))
        else:
            rows.append((-np.inf, 0, *[np.nan] * 4))
    return rows


def pieces(take: Take, files: ModelFiles, stream: str) -> list[list[Sighting]]:
    """Replay each 2 s of a take from fresh state."""
    pipeline = _pipeline(files)
    groups = itertools.groupby(STREAMS[stream](take), lambda f: (f.time + 1e-6) // ATTEMPT_SECONDS)
    return [
        [_unfused(seen, pipeline) for _, seen, _ in replay(pipeline, part)] for _, part in groups
    ]


def _five_a_second(take: Take) -> Iterator[RecordedFrame]:
    return take.frames(range(0, take.length(), max(1, round((take.fps or 30) / 5))))


def _doorbell(take: Take) -> Iterator[RecordedFrame]:
    """H.264 at 300 kbit/s."""
    with tempfile.TemporaryDirectory() as folder:
        target = Path(folder, "take.mp4")
        source = ["-r", str(take.fps), "-f", "mjpeg", "-i", "-"]
        coding = ["-c:v", "libx264", "-preset", "veryfast", "-b:v", "300k", "-pix_fmt", "yuv420p"]
        jpegs = b"".join(path.read_bytes() for path in take.files)
        command = ["ffmpeg", "-v", "error", *source, *coding, "-threads", "1", str(target)]
        subprocess.run(command, input=jpegs, check=True)
        yield from read_frames(target, take.fps)


STREAMS = {"as recorded": Take.frames, "5 fps": _five_a_second, "H.264": _doorbell}

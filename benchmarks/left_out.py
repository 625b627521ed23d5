"""The catalogue, and models that never saw one of its cameras. Shared by the measurements."""

import argparse
import csv
import itertools
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from pathlib import Path

import numpy as np

from liveness.model.file import save_model
from liveness.pipeline import ModelFiles, Pipeline
from liveness.training.datasets import load_takes
from liveness.training.embeddings import embed_cached
from liveness.training.feature_config import FEATURES
from liveness.training.fit import fit_model
from liveness.training.jobs import in_parallel
from liveness.training.samples import Samples, Sampling, collect
from liveness.training.takes import Take

BENCH = [f"cam{n:02}" for n in (1, 2, 5, 7, 8, 9, 13, 19, 21, 22, 23, 26, 31)]
TOGETHER = [["cam23", "cam30"]]


@dataclass(frozen=True)
class Catalogue:
    """`root` holds cameras/, nuaa/ and index.tsv; `rates` is a table of camera and fps."""

    root: Path
    rates: Path
    models: Path
    """The folder of left-out models, one for each camera."""

    @cache  # noqa: B019 - one lives as long as the process
    def takes(self) -> list[Take]:
        fps = {row["camera"]: float(row["fps"] or 0) or None for row in _table(self.rates)}
        own = [replace(t, fps=fps[t.camera]) for t in load_takes(self.root / "cameras")]
        return own + load_takes(self.root / "nuaa")

    def filmed(self) -> list[Take]:
        """The takes with a known frame rate, NUAA apart."""
        return [take for take in self.takes() if take.fps and take.camera != "nuaa"]

    def nuaa(self) -> list[Take]:
        """Session 3's even-numbered people, on whom nothing was chosen."""
        return [t for t in self.takes() if t.session == "3" and int(t.name[:4]) % 2 == 0]

    def pipeline(self, take: Take) -> Pipeline:
        return _pipeline((self.models / f"{take.camera}.npz").resolve())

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


@lru_cache(maxsize=2)
def _pipeline(model: Path) -> Pipeline:
    return Pipeline(ModelFiles(model), use_fetched=False, embed=embed_cached)


@cache
def finder() -> Pipeline:
    """Return a pipeline that has no network, and only finds faces."""
    return Pipeline(use_fetched=False, background=True)


def fit_left_out(catalogue: Catalogue) -> None:
    """Write a model for each camera. Projections, SVMs and bounds are fitted without its fold."""
    # Frame rates play no part in training, and without them the cache is `liveness train`'s.
    takes = load_takes(catalogue.root / "cameras") + load_takes(catalogue.root / "nuaa")
    fit_folds(catalogue, takes, collect(takes, Sampling(FEATURES)))


def fit_folds(catalogue: Catalogue, takes: list[Take], samples: Samples) -> None:
    folds = catalogue.folds()
    fold_of = np.array([folds[take.camera] for take in takes])[samples.takes]
    catalogue.models.mkdir(parents=True, exist_ok=True)
    paths = {camera: catalogue.models / f"{camera}.npz" for camera in folds}
    calls = [(takes, samples, fold_of != fold, paths[fold]) for fold in (*BENCH, "nuaa")]
    list(in_parallel(_fit, calls, "left-out models"))
    for camera, fold in folds.items():
        if camera != fold and not paths[camera].exists():
            paths[camera].symlink_to(paths[fold].name)


def _fit(takes: list[Take], samples: Samples, rows: np.ndarray, path: Path) -> None:
    together = [] if path.stem == "cam23" else TOGETHER
    save_model(fit_model(takes, samples.rows(rows), FEATURES, together), path)


def run_parts(parts: dict, description: str) -> None:
    """Parse the command line, and call each part that it asks for with the catalogue."""
    parser = argparse.ArgumentParser(description=description)
    for name in ("catalogue", "rates", "models"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--only", action="append", choices=parts)
    given = parser.parse_args()
    for name in given.only or parts:
        parts[name](Catalogue(given.catalogue, given.rates, given.models))

"""The NUAA Photograph Imposter Database (Tan, Li, Liu and Jiang, 2010), in its `raw` form."""

import re
from collections import defaultdict
from pathlib import Path

from liveness.capture.recording import natural_order
from liveness.errors import LivenessError
from liveness.training.datasets.base import Dataset, Split, listed, require
from liveness.training.takes import LIVE, Take

NAME = "NUAA"
MARKS = ("ClientRaw", "ImposterRaw", "client_*_raw.txt", "imposter_*_raw.txt")
CROPPED_MARKS = ("Detectedface", "NormalizedFace", "ClientFace", "ClientNormalized")
_CLASSES = {"client": LIVE, "imposter": "print"}
_FRAME = re.compile(r"\d{4}/(?P<take>(?P<person>\d{4})_\d\d_\d\d_(?P<session>\d\d))_\d+\.jpg")
_FPS = 20 / 4
"""Filmed at 20 frames a second, of which about every fourth was kept."""


def load(root: Path) -> Dataset:
    lists = {(w, p): root / f"{w}_{p}_raw.txt" for w in _CLASSES for p in ("train", "test")}
    require(NAME, [root / "ClientRaw", root / "ImposterRaw", *lists.values()])
    train, test = (
        [take for who in _CLASSES for take in _takes(lists[who, part], who)]
        for part in ("train", "test")
    )
    whole = Split(train, [], test)
    require(NAME, (file for take in whole.takes for file in take.files))
    return Dataset(NAME, whole, {"official": [whole]})


def _takes(names: Path, who: str) -> list[Take]:
    folder = names.parent / f"{who.title()}Raw"
    frames = defaultdict(list)
    for line in listed(names):
        if not (found := _FRAME.fullmatch(line)):
            raise LivenessError(f"{names}: {line[:60]!r} is not the name of a NUAA picture")
        frames[found["take"], int(found["person"]), int(found["session"])].append(folder / line)
    return [
        Take(
            "nuaa",
            _CLASSES[who],
            name,
            tuple(sorted(files, key=natural_order)),
            f"p{person}",
            _FPS,
            str(session),
        )
        for (name, person, session), files in sorted(frames.items())
    ]

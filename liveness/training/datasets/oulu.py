"""OULU-NPU (Boulkenafet and others, 2017), divided by the lists that come with it."""

import re
from pathlib import Path

from liveness.errors import LivenessError
from liveness.training.datasets.base import Dataset, Split, listed, require
from liveness.training.takes import LIVE, Take

NAME = "OULU-NPU"
_PARTS = ("Train", "Dev", "Test")
MARKS = tuple(f"{part}_files" for part in _PARTS)
_KINDS = {"1": LIVE, "2": "print", "3": "print", "4": "replay", "5": "replay"}
"""By a clip's type. Published figures pool the two printers, and the two displays."""
_LINE = re.compile(r"[+-]?\d+,(?P<name>[1-6]_(?P<session>[1-3])_(?P<person>\d\d)_(?P<type>[1-5]))")
_EACH_PHONE = tuple(f"_{phone}" for phone in range(1, 7))
_LIST_ENDINGS = {1: ("",), 2: ("",), 3: _EACH_PHONE, 4: _EACH_PHONE}


def load(root: Path) -> Dataset:
    require(NAME, [root / folder for folder in (*MARKS, "Protocols")])
    scenarios = {
        f"protocol-{number}": [_split(root, number, ending) for ending in endings]
        for number, endings in _LIST_ENDINGS.items()
    }
    splits = [(s.train, s.dev, s.test) for scenario in scenarios.values() for s in scenario]
    whole = Split(
        *(
            sorted({take for part in parts for take in part}, key=lambda take: take.name)
            for parts in zip(*splits, strict=True)
        )
    )
    require(NAME, (take.files[0] for take in whole.takes))
    return Dataset(NAME, whole, scenarios, every=0.125, by_video=True)


def _split(root: Path, protocol: int, ending: str) -> Split:
    lists = [root / "Protocols" / f"Protocol_{protocol}" / f"{part}{ending}.txt" for part in _PARTS]
    require(NAME, lists)
    return Split(*(_takes(names, root / mark) for names, mark in zip(lists, MARKS, strict=True)))


def _takes(names: Path, folder: Path) -> list[Take]:
    takes = []
    for line in listed(names):
        if not (found := _LINE.fullmatch(line)):
            raise LivenessError(f"{names}: {line[:60]!r} is not a line like '+1,1_1_01_1'")
        name, kind, person = found["name"], _KINDS[found["type"]], f"p{int(found['person'])}"
        clip = folder / f"{name}.avi"
        takes.append(Take("oulu-npu", kind, name, (clip,), person, session=found["session"]))
    return takes

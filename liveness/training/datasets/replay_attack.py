"""Idiap's Replay-Attack (Chingovska, Anjos and Marcel, 2012), and its subset Print-Attack."""

import re
from collections import Counter
from functools import partial
from pathlib import Path

from liveness.capture.recording import is_video, visible_entries
from liveness.errors import LivenessError
from liveness.training.datasets.base import Dataset, Split, require
from liveness.training.takes import LIVE, Take

NAME = "Replay-Attack"
_PEOPLE = {"train": 15, "devel": 15, "test": 20}
MARKS = (*(f"{group}/real/client*_session*" for group in _PEOPLE), "train/attack/hand/attack_*")
"""Clips, since own recordings too may lie in folders named `train/real`."""
_SUPPORTS = ("hand", "fixed")
_FOLDERS = ("real", *(f"attack/{support}" for support in _SUPPORTS))
_PRINT = "print photo"
_ATTACKS = (_PRINT, "mobile photo", "mobile video", "highdef photo", "highdef video")
_PROTOCOLS = ("grandtest", "print", "mobile", "highdef", "photo", "video")
_LIVE_CLIPS, _ATTACK_CLIPS = 4, 2
"""Of each person: in all, and for each kind of attack and support."""
_CLIENT = r"client(?P<person>\d+)_session(?P<session>\d+)"
_REAL = re.compile(rf"{_CLIENT}_webcam_authenticate_[a-z]+_\d+")
_ATTACK = re.compile(rf"attack_(?P<device>[a-z]+)_{_CLIENT}_[a-z]+_(?P<medium>photo|video)_[a-z]+")


def load(root: Path) -> Dataset:
    require(NAME, (root / group / folder for group in _PEOPLE for folder in _FOLDERS))
    whole = Split(*(_takes(root / group) for group in _PEOPLE))
    only_prints = all(take.kind in (LIVE, _PRINT) for take in whole.takes)
    name = "Print-Attack" if only_prints else NAME
    for group, takes in zip(_PEOPLE, (whole.train, whole.dev, whole.test), strict=True):
        found = Counter((take.files[0].parent, take.kind) for take in takes)
        _check_counts(name, root / group, found, (_PRINT,) if only_prints else _ATTACKS)
    scenarios = {
        f"{protocol}-{support}".removesuffix("-all"): [
            whole.only(partial(_belongs, protocol, support))
        ]
        for protocol in (("print",) if only_prints else _PROTOCOLS)
        for support in ("all", *_SUPPORTS)
    }
    return Dataset(name, whole, scenarios, every=0.125)


def _takes(group: Path) -> list[Take]:
    clips = (clip for folder in _FOLDERS for clip in visible_entries(group / folder))
    return [_take(clip) for clip in clips if is_video(clip)]


def _take(clip: Path) -> Take:
    real = clip.parent.name == "real"
    if not (found := (_REAL if real else _ATTACK).fullmatch(clip.stem)):
        raise LivenessError(f"{clip}: not the name of a {NAME} clip")
    kind = LIVE if real else f"{found['device']} {found['medium']}"
    person, session = f"p{int(found['person'])}", str(int(found["session"]))
    name = f"{clip.parent.name}/{clip.stem}"
    return Take("replay-attack", kind, name, (clip,), person, session=session)


def _check_counts(
    name: str, group: Path, found: Counter[tuple[Path, str]], attacks: tuple[str, ...]
) -> None:
    each = {(group / "real", LIVE): _LIVE_CLIPS}
    each |= {(group / "attack" / s, kind): _ATTACK_CLIPS for s in _SUPPORTS for kind in attacks}
    for (folder, kind), clips in each.items():
        count, expected = found[folder, kind], clips * _PEOPLE[group.name]
        if count < expected:
            raise LivenessError(
                f"{name} is incomplete: {folder} holds {count} of {expected} {kind} clips"
            )


def _belongs(protocol: str, support: str, take: Take) -> bool:
    chosen = protocol == "grandtest" or protocol in take.kind.split()
    return take.live or (chosen and support in ("all", take.files[0].parent.name))

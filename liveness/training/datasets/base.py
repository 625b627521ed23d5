"""A public dataset as its owners divide it, and the checks that every loader shares."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from liveness.errors import LivenessError
from liveness.training.takes import Take

_NAMED = 3


@dataclass(frozen=True)
class Split:
    """Without a `dev` part, the threshold comes from folds of `train`."""

    train: Sequence[Take]
    dev: Sequence[Take]
    test: Sequence[Take]

    @property
    def takes(self) -> list[Take]:
        return [*self.train, *self.dev, *self.test]

    def only(self, keep: Callable[[Take], bool]) -> "Split":
        return Split(*(list(filter(keep, part)) for part in (self.train, self.dev, self.test)))


@dataclass(frozen=True)
class Dataset:
    name: str
    whole: Split
    scenarios: dict[str, list[Split]]
    """The first is the default. A scenario of several splits is reported as their mean."""
    every: float | None = None
    """Seconds between the frames that are used, or None for all."""
    by_video: bool = False
    """Whether its published APCER and BPCER count whole videos."""

    def scenario(self, name: str | None) -> tuple[str, list[Split]]:
        name = name or next(iter(self.scenarios))
        if name not in self.scenarios:
            known = ", ".join(self.scenarios)
            raise LivenessError(f"{self.name} has no scenario {name!r}; it has {known}")
        return name, self.scenarios[name]


def require(dataset: str, paths: Iterable[Path]) -> None:
    """Refuse a partial copy, whose figures would not compare with anyone else's."""
    if missing := [str(path) for path in paths if not path.exists()]:
        more = f" and {len(missing) - _NAMED} more" if len(missing) > _NAMED else ""
        raise LivenessError(f"{dataset} is incomplete: missing {', '.join(missing[:_NAMED])}{more}")


def listed(path: Path) -> list[str]:
    """Return the lines of a file list, with forward slashes."""
    text = path.read_text("utf-8-sig", errors="replace").replace("\\", "/")
    if not (lines := [line.strip() for line in text.splitlines() if line.strip()]):
        raise LivenessError(f"{path}: the list is empty")
    return lines

"""Work on takes in parallel, with progress on standard error and results cached on disk."""

import hashlib
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import joblib
import platformdirs
from tqdm import tqdm

import liveness
from liveness.detection.proposals import shipped_proposals_path

Result = TypeVar("Result")
_LOG_EVERY = 10.0


def cache_folder() -> Path:
    """Only its owner can read it."""
    folder = Path(os.environ.get("LIVENESS_CACHE") or platformdirs.user_cache_path("liveness"))
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def cached(function: Callable[..., Result], key: object, *arguments: Any) -> Result:
    """Call `function(*arguments)`, unless it was already called with equal arguments and `key`.

    The cache holds landmarks and features of people, never pictures.
    """
    result: Result = _memory().cache(_call)(function, key, arguments)
    return result


def remembered(key: object, work: Callable[[], Result]) -> Result:
    """Like `cached`, for work whose inputs are costly to load: `key` alone stands for them."""
    result: Result = _memory().cache(_work, ignore=["work"])(key, work)
    return result


def _memory() -> Any:
    return joblib.Memory(cache_folder(), verbose=0)


def _work(key: object, work: Callable[[], Result]) -> Result:
    return work()


def _call(function: Callable[..., Result], key: object, arguments: tuple[Any, ...]) -> Result:
    return function(*arguments)


@cache
def code_stamp(*patterns: str) -> str:
    """Hash the package's files that match, so that changed code does not meet old results.

    The kernels and the proposal cascade always count.
    """
    root, every = Path(liveness.__file__).parent, (*patterns, "kernels/*.py", "kernels/*.so")
    files = [shipped_proposals_path(), *sorted(file for glob in every for file in root.glob(glob))]
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


def file_stamp(path: Path | None) -> str:
    """Hash a model or network, so that a replaced file does not meet old results."""
    return hashlib.sha256(path.read_bytes()).hexdigest() if path else ""


def in_parallel(
    function: Callable[..., Result], calls: Sequence[tuple[Any, ...]], title: str, jobs: int = -1
) -> Iterator[Result]:
    """Yield `function(*call)` for each call, in order. `jobs` of -1 means every core."""
    results = joblib.Parallel(jobs, return_as="generator")(
        joblib.delayed(function)(*c) for c in calls
    )
    yield from progress(results, title, len(calls))


def progress(items: Iterable[Result], title: str, total: int | None = None) -> Iterable[Result]:
    """Show a bar on standard error. In a log or a pipe, only long work shows, and seldom."""
    if sys.stderr.isatty():
        return tqdm(items, title, total, leave=False, mininterval=0.5)
    return tqdm(
        items,
        title,
        total,
        position=0,
        delay=_LOG_EVERY,
        mininterval=_LOG_EVERY,
        maxinterval=_LOG_EVERY,
    )

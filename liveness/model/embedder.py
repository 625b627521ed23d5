"""Running the frozen network, in the caller's thread or beside it."""

import contextlib
import os
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache, lru_cache
from pathlib import Path

from liveness.features.embedding import Window
from liveness.images import Array
from liveness.model import network_store
from liveness.model.network_store import NetworkMissingError
from liveness.networks import on_onnxruntime

Embed = Callable[[Window], Array]
_NICENESS = 5
"""Of the network's thread, so that on a busy machine the verdicts go first."""


def load_embedder(fetch: bool = True) -> Embed:
    """Raises NetworkMissingError. With `fetch`, a network that was never fetched is fetched."""
    return _embedder(network_store.obtain() if fetch else network_store.locate())


@lru_cache(maxsize=1)
def _embedder(path: Path) -> Embed:
    try:
        network = on_onnxruntime(path)
    except Exception as error:  # ONNX Runtime's errors have no other base in common
        raise NetworkMissingError(f"{path}: the network cannot be loaded: {error}") from error

    def embed(window: Window) -> Array:
        (tokens,) = network(*window.inputs()).values()
        return window.pooled(tokens[0])

    return embed


def at_once(embed: Embed, window: Window) -> Future[Array]:
    done: Future[Array] = Future()
    done.set_result(embed(window))
    return done


def in_background(embed: Embed, window: Window) -> Future[Array]:
    """Each camera has a process, and so a thread, of its own: the system gives them fair turns."""
    return _thread().submit(embed, window)


@cache
def _thread() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(1, "network", _step_back)


def _step_back() -> None:
    if sys.platform == "linux":  # where each thread has a priority of its own
        with contextlib.suppress(OSError):
            own = os.getpriority(os.PRIO_PROCESS, 0)
            os.setpriority(os.PRIO_PROCESS, threading.get_native_id(), own + _NICENESS)

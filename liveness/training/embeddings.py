"""The network's embeddings through a cache on disk, keyed by the very pixels that it sees."""

import hashlib
import sqlite3
from contextlib import closing
from functools import cache

import numpy as np

from liveness.features.embedding import Window
from liveness.images import Array
from liveness.model import network_store
from liveness.model.embedder import load_embedder
from liveness.training.jobs import cache_folder

_WAIT = 60.0
"""Seconds, for another process that is writing."""
_embedder = cache(load_embedder)


def embed_cached(window: Window) -> Array:
    """Give what the network would. Raises NetworkMissingError."""
    place = window.pixels.shape, window.pose.centre, window.pose.size
    digest = hashlib.sha256(repr((network_store.NAME, place)).encode())
    digest.update(window.pixels.tobytes())
    with closing(sqlite3.connect(cache_folder() / "embeddings.sqlite", _WAIT)) as table, table:
        table.execute("pragma synchronous = off")
        table.execute("create table if not exists embeddings (key blob primary key, value blob)")
        key = digest.digest()
        for (value,) in table.execute("select value from embeddings where key = ?", [key]):
            return np.frombuffer(value, np.float32)
        embedding = _embedder()(window)
        table.execute("insert or ignore into embeddings values (?, ?)", [key, embedding.tobytes()])
        return embedding

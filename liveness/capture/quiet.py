"""libjpeg and libpng write about every imperfect picture, straight to descriptor 2."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr


@contextmanager
def quiet_decoders() -> Iterator[None]:
    """Discard what C libraries write to standard error, and keep what Python writes."""
    sys.stderr.flush()
    with (
        os.fdopen(os.dup(2), "w", buffering=1, errors="backslashreplace") as kept,
        open(os.devnull, "w") as nowhere,  # noqa: PTH123
        redirect_stderr(kept),
    ):
        os.dup2(nowhere.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(kept.fileno(), 2)

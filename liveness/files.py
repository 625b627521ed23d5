"""Writing a file so that a kill or a full disk leaves the old one whole."""

import os
import tempfile
from pathlib import Path

from liveness.errors import LivenessError


def write_atomically(path: Path, content: bytes, mode: int = 0o644) -> None:
    """Replace `path` with `content`, or leave it untouched."""
    try:
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".writing-") as folder:
            draft = Path(folder, path.name)
            with draft.open("wb") as file:
                file.write(content)
                file.flush()
                os.fchmod(file.fileno(), mode)
                os.fsync(file.fileno())
            draft.replace(path)
    except OSError as error:
        raise LivenessError(f"{path}: cannot be written: {error.strerror}") from error

"""The model file: a NumPy `.npz` of arrays, with one JSON header among them. Never a pickle."""

import hashlib
import io
import zipfile
from collections.abc import Callable
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from liveness.errors import LivenessError
from liveness.files import write_atomically
from liveness.images import Array
from liveness.model.base import Binding, Classifier, Fusion, Model
from liveness.model.bounds import Bounds
from liveness.model.cascade import CascadeClassifier
from liveness.model.confirmer import Confirmer
from liveness.model.svm import SvmClassifier

FORMAT = 2
"""Format 1 is the same without a confirmer."""
_CONFIRMER = "confirmer_"
"""What the names of its arrays begin with."""
MAX_BYTES = 128 * 2**20
"""The most that a model may take, packed or unpacked."""

CLASSIFIERS: dict[str, Callable[[dict[str, Any], dict[str, Array]], Classifier]] = {
    "svm": SvmClassifier.from_stored,
    "cascade": CascadeClassifier.from_stored,
}


class _Version(msgspec.Struct):
    format: int


class _Header(_Version):
    kind: str
    settings: dict[str, Any]
    bounds: Bounds
    fusion: Fusion | None
    binding: Binding | None
    notes: dict[str, Any]
    confirmer: dict[str, Any] | None = None


def shipped_model_path() -> Path:
    return Path(str(files("liveness.shipped") / "default.npz"))


@cache
def shipped_confirmer() -> Confirmer:
    confirmer = load_model(shipped_model_path()).confirmer
    assert confirmer
    return confirmer


def model_id(path: Path) -> str:
    """Return a short name for exactly this file."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:12]


def save_model(model: Model, path: Path, mode: int = 0o644) -> None:
    """Write atomically, and only what `load_model` will take."""
    settings, arrays = model.classifier.to_stored()
    confirmer, own = model.confirmer.to_stored() if model.confirmer else (None, {})
    arrays |= {_CONFIRMER + name: array for name, array in own.items()}
    header = _Header(
        FORMAT,
        model.classifier.kind,
        settings,
        model.bounds,
        model.fusion,
        model.binding,
        model.notes,
        confirmer,
    )
    arrays["header"] = np.frombuffer(msgspec.json.encode(header), np.uint8)
    content = io.BytesIO()
    np.savez_compressed(content, allow_pickle=False, **arrays)
    _parse(content.getvalue(), path)
    write_atomically(path, content.getvalue(), mode)


def load_model(path: Path) -> Model:
    try:
        with path.open("rb") as file:
            content = file.read(min(path.stat().st_size, MAX_BYTES) + 1)
    except OSError as error:
        raise LivenessError(f"{path}: cannot read the model: {error.strerror}") from error
    return _parse(content, path)


def _parse(content: bytes, path: Path) -> Model:
    if len(content) > MAX_BYTES:
        raise LivenessError(f"{path}: the model is over the limit of {MAX_BYTES >> 20} MB")
    try:
        arrays = _unpack(content)
        text = arrays.pop("header").tobytes()
        if (version := msgspec.json.decode(text, type=_Version).format) not in (1, FORMAT):
            raise LivenessError(f"{path}: model format {version} needs a newer release of liveness")
        header = msgspec.json.decode(text, type=_Header)
        classifier = CLASSIFIERS[header.kind](header.settings, arrays)
        own = {n.removeprefix(_CONFIRMER): a for n, a in arrays.items() if n.startswith(_CONFIRMER)}
        confirmer = Confirmer.from_stored(header.confirmer, own) if header.confirmer else None
    except LivenessError:
        raise
    except Exception as error:  # zipfile, zlib and NumPy each fail in many ways of their own
        cause = f"{error} is missing or unknown" if isinstance(error, KeyError) else str(error)
        cause = " ".join(cause.split())[:200]
        raise LivenessError(f"{path}: not a model file, or a damaged one ({cause})") from error
    return Model(classifier, header.bounds, header.fusion, header.binding, header.notes, confirmer)


def _unpack(content: bytes) -> dict[str, Array]:
    arrays = {}
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
            raise ValueError(f"it unpacks to over the limit of {MAX_BYTES >> 20} MB")
        for name in archive.namelist():
            # Reading a member whole is what checks its CRC.
            array = np.lib.format.read_array(io.BytesIO(archive.read(name)), allow_pickle=False)
            if array.dtype.kind not in "Ufiub" or (
                array.dtype.kind == "f" and not np.isfinite(array).all()
            ):
                raise ValueError(f"'{name}' holds something other than finite numbers")
            arrays[name.removesuffix(".npy")] = array
    return arrays

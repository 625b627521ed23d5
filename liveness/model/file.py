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
_CONFIRMER, _ATTACHED, _NIGHT = "confirmer_", "attached_", "night_"
"""What the names of each part's arrays begin with."""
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
    night: "_Header | None" = None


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
    header, arrays = _to_stored(model)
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


def _to_stored(model: Model) -> tuple[_Header, dict[str, Array]]:
    settings, arrays = model.classifier.to_stored()
    confirmer, own = model.confirmer.to_stored() if model.confirmer else (None, {})
    night, nightly = _to_stored(model.night) if model.night else (None, {})
    for prefix, part in ((_CONFIRMER, own), (_ATTACHED, model.attachments), (_NIGHT, nightly)):
        arrays |= {prefix + name: array for name, array in part.items()}
    common = model.bounds, model.fusion, model.binding, model.notes
    return _Header(FORMAT, model.classifier.kind, settings, *common, confirmer, night), arrays


def _from_stored(header: _Header, arrays: dict[str, Array]) -> Model:
    def part(prefix: str) -> dict[str, Array]:
        return {n.removeprefix(prefix): a for n, a in arrays.items() if n.startswith(prefix)}

    return Model(
        CLASSIFIERS[header.kind](header.settings, arrays),
        header.bounds,
        header.fusion,
        header.binding,
        header.notes,
        Confirmer.from_stored(header.confirmer, part(_CONFIRMER)) if header.confirmer else None,
        part(_ATTACHED),
        _from_stored(header.night, part(_NIGHT)) if header.night else None,
    )


def _parse(content: bytes, path: Path) -> Model:
    if len(content) > MAX_BYTES:
        raise LivenessError(f"{path}: the model is over the limit of {MAX_BYTES >> 20} MB")
    try:
        arrays = _unpack(content)
        text = arrays.pop("header").tobytes()
        if (version := msgspec.json.decode(text, type=_Version).format) not in (1, FORMAT):
            raise LivenessError(f"{path}: model format {version} needs a newer release of liveness")
        return _from_stored(msgspec.json.decode(text, type=_Header), arrays)
    except LivenessError:
        raise
    except Exception as error:  # zipfile, zlib and NumPy each fail in many ways of their own
        cause = f"{error} is missing or unknown" if isinstance(error, KeyError) else str(error)
        cause = " ".join(cause.split())[:200]
        raise LivenessError(f"{path}: not a model file, or a damaged one ({cause})") from error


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

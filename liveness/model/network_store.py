"""The frozen network's weights: fetched once from the Hugging Face hub, prepared and kept.

Nothing heavy is imported until a fetch needs it, since the supervisor asks here too.
"""

import hashlib
import logging
import os
import sys
import tempfile
from pathlib import Path

from liveness.errors import LivenessError
from liveness.files import write_atomically
from liveness.model.store import folders

NAME = "dinov2-small-int8"
"""What a model file calls this network and its preparation."""
TITLE = "DINOv2-small (Meta, Apache-2.0)"
REPOSITORY, WEIGHTS = "facebook/dinov2-small", "model.safetensors"
REVISION = "ed25f3a31f01632728cabb09d1542f84ab7b0056"
SHA256 = "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1"
FILE_NAME = f"{NAME}.onnx"
_DIGEST_NAME = f"{NAME}.sha256"
_MEND = "run `liveness models fetch`"


class NetworkMissingError(LivenessError):
    """The prepared network is not there, or is damaged."""


def is_absent() -> bool:
    return not any(map(os.path.lexists, places()))


def places() -> list[Path]:
    """Where it is looked for."""
    return [folder / FILE_NAME for folder in folders()]


def locate() -> Path:
    """Return the prepared network, checked against its digest."""
    kept = [folder for folder in folders() if os.path.lexists(folder / FILE_NAME)]
    for folder in kept:
        if _is_whole(folder):
            return folder / FILE_NAME
    if kept:
        raise NetworkMissingError(f"{kept[0] / FILE_NAME}: the network is damaged; {_MEND}")
    raise NetworkMissingError(f"the network is missing; {_MEND}")


def obtain() -> Path:
    """Like `locate`, but fetch the network if it has never been fetched."""
    return fetch() if is_absent() else locate()


def fetch(shared: bool = False, source: Path | None = None) -> Path:
    """Prepare the network, unless it is there and whole, for this user or for all.

    `source` is a folder that holds the hub's file, for a machine with no internet.
    """
    folder = folders()[shared]
    if not _is_whole(folder):
        _make_folder(folder)
        with tempfile.TemporaryDirectory(dir=folder, prefix=".fetching-") as scratch:
            content = _prepared(_copy_in(source) if source else _download(Path(scratch)))
        write_atomically(folder / _DIGEST_NAME, hashlib.sha256(content).hexdigest().encode())
        write_atomically(folder / FILE_NAME, content)
    return folder / FILE_NAME


def fetch_or_exit() -> None:
    try:
        fetch()
    except (LivenessError, OSError) as error:
        sys.exit(f"Warning: {error}")


def alone_in(folder: Path) -> dict[str, str]:
    """Return the variables under which a process finds this network, and no optional one."""
    (folder / "liveness").mkdir(parents=True)
    network = obtain()
    for name in (FILE_NAME, _DIGEST_NAME):
        (folder / "liveness" / name).symlink_to(network.with_name(name))
    return dict.fromkeys(("XDG_DATA_HOME", "XDG_DATA_DIRS"), str(folder))


def _is_whole(folder: Path) -> bool:
    try:
        return _digest(folder / FILE_NAME).encode() == (folder / _DIGEST_NAME).read_bytes()
    except OSError:
        return False


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _make_folder(folder: Path) -> None:
    try:
        for missing in reversed([each for each in (folder, *folder.parents) if not each.exists()]):
            missing.mkdir(exist_ok=True)
            missing.chmod(0o755)  # the service's user must get through, whatever root's umask
        if not os.access(folder, os.W_OK):
            raise PermissionError(0, "Permission denied")
    except OSError as error:
        raise NetworkMissingError(
            f"{folder}: the network cannot be kept here ({error.strerror}); {_MEND} as a user"
            " who may write there"
        ) from error


def _copy_in(source: Path) -> Path:
    """Take the file itself, a folder that holds it, or a copy of the hub's cache."""
    cached = f"models--{REPOSITORY.replace('/', '--')}/snapshots/{REVISION}/{WEIGHTS}"
    for path in (source, source / WEIGHTS, source / cached):
        if path.is_file():
            return path
    raise LivenessError(f"{source}: no {WEIGHTS} here; copy it from the hub's {REPOSITORY}")


def _download(scratch: Path) -> Path:
    """Leave no second copy behind, unless the user has given the hub a cache."""
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"  # read when the library is imported
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    cached = try_to_load_from_cache(REPOSITORY, WEIGHTS, revision=REVISION)
    if isinstance(cached, str) and _digest(Path(cached)) == SHA256:
        return Path(cached)
    print(f"Fetching {TITLE} from the Hugging Face hub: 88 MB, once.", file=sys.stderr)
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    cache = None if os.environ.keys() & {"HF_HOME", "HF_HUB_CACHE"} else scratch
    again = cached is not None
    try:
        return Path(
            hf_hub_download(
                REPOSITORY, WEIGHTS, revision=REVISION, cache_dir=cache, force_download=again
            )
        )
    except Exception as error:  # the hub's client and its HTTP library share no narrower base
        cause = " ".join(str(error.__cause__ or error).split())[:160]
        raise NetworkMissingError(
            f"cannot download the network ({cause}); {_MEND} when the hub can be reached, or add"
            f" `--from FOLDER` with a copy of {WEIGHTS} from {REPOSITORY}"
        ) from error


def _prepared(weights: Path) -> bytes:
    if _digest(weights) != SHA256:
        raise LivenessError(f"{weights} does not match the SHA-256 of {REPOSITORY}'s {WEIGHTS}")
    from safetensors.numpy import load_file

    from liveness.model import dinov2

    return dinov2.build(load_file(weights))

"""The two optional third-party networks, and the folders in which networks are kept."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from liveness.errors import LivenessError
from liveness.files import write_atomically

ORIGIN = "https://raw.githubusercontent.com"
MAX_BYTES = 32 * 2**20
"""The limit for either network's file; the larger is under 2 MB."""


@dataclass(frozen=True)
class Network:
    title: str
    address: str
    """Repository, commit and path, below `ORIGIN`."""
    sha256: str

    @property
    def file_name(self) -> str:
        return self.address.rpartition("/")[2]

    def matches(self, content: bytes) -> bool:
        return hashlib.sha256(content).hexdigest() == self.sha256


DETECTOR = Network(
    "YuNet-s (Shiqi Yu and others, Apache-2.0)",
    "ShiqiYu/libfacedetection.train/0047ac24afb1a50a0c6105001c89d1b5b805dbf1/onnx/yunet_s_dynamic.onnx",
    "daede24002cc8590f457998cc5e6c9e8b82f45f6bd969506a8913cd4ed10a2d3",
)
SECOND_OPINION = Network(
    "MiniFASNetV2 (Minivision, Apache-2.0)",
    "2.7_80x80_MiniFASNetV2.onnx",
    "f0616a1c7123d4978623910241b812943d2d5bba032eac26cc0416764517ef4a",
)
"""Never downloaded. A calibration that is bound to it looks for it in `folders`."""


def folders() -> list[Path]:
    """Return this user's folder, then the one that all users and the system service share."""
    return [platformdirs.user_data_path("liveness"), platformdirs.site_data_path("liveness")]


def locate(network: Network, given: Path | None) -> Path | None:
    """Return the file that was given, else the fetched one, else None. Never a silent fall-back."""
    if given:
        if not given.is_file():
            raise LivenessError(f"{given}: no such file")
        if given.stat().st_size > MAX_BYTES:
            raise LivenessError(f"{given}: over the limit of {MAX_BYTES >> 20} MB for a network")
        return given
    for folder in folders():
        try:
            content = (folder / network.file_name).read_bytes()
        except (FileNotFoundError, NotADirectoryError):
            continue
        except PermissionError:
            if folder == folders()[0]:
                continue  # a service's home is hidden from it
            raise
        if not network.matches(content):
            cure = "run `liveness models fetch --detector`" if network == DETECTOR else "replace it"
            raise LivenessError(f"{folder / network.file_name}: damaged; {cure}")
        return folder / network.file_name
    return None


def fetch(network: Network, folder: Path, origin: str = ORIGIN) -> Path:
    """Download a network unless it is there already. A file that fails its hash is not kept."""
    import http.client
    import urllib.request

    path, url = folder / network.file_name, f"{origin.rstrip('/')}/{network.address}"
    if path.is_file() and network.matches(path.read_bytes()):
        return path
    try:
        with urllib.request.urlopen(url, timeout=30) as response:
            content = response.read(MAX_BYTES)
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise LivenessError(f"cannot download {network.file_name}: {error}") from error
    if not network.matches(content):
        raise LivenessError(f"{network.file_name} does not match its SHA-256; it was not kept")
    folder.mkdir(parents=True, exist_ok=True)
    write_atomically(path, content)
    return path

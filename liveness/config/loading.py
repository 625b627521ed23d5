"""service.toml: reading it, checking it, and filling in the defaults."""

import hashlib
import os
import re
import tomllib
import unicodedata
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar, get_args
from urllib.parse import quote

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import asdict, replace

from liveness.client.endpoints import SOCKET_NAME, SYSTEM_FOLDER, ipc_path, local_endpoint
from liveness.client.protocol import check_camera_name, default_endpoint
from liveness.config.acts import parse_acts
from liveness.config.camera import CameraConfig as CameraConfig
from liveness.config.camera import Text
from liveness.config.mistakes import explain_syntax, explain_value
from liveness.config.mqtt import MqttConfig
from liveness.config.outputs import AuditConfig, PicturesConfig, RemoteConfig
from liveness.config.source import SIMULATED, check_source
from liveness.config.web import ApiConfig, MetricsConfig, ViewConfig
from liveness.errors import LivenessError

SYSTEM_CONFIG = Path("/etc/liveness/service.toml")
SYSTEM_STATE = Path("/var/lib/liveness")
MAX_CONFIG_BYTES = 256 * 1024
MAX_CAMERAS = 32
_MAX_FILE_NAME = 242
"""Bytes: a file system's 255, less a calibration's longest suffix."""
MODEL_FILES = ("model", "detector", "second_opinion")

Chosen = TypeVar("Chosen")
Section = TypeVar("Section", bound=Struct)
_DRIVE = re.compile(r"[A-Za-z]:([\\\t\n\r\f\b]|/(?!/))")
_ONLY_FOR = {
    "format": ("device",),
    "size": ("device", "simulated"),
    "password_file": ("stream",),
    "certificate": ("stream",),
    "ffmpeg_options": ("stream",),
    "fps": ("device", "recording", "simulated"),
}


class Config(Struct, frozen=True, forbid_unknown_fields=True):
    """The whole file. Once loaded, `publish` and `state_dir` are set."""

    version: Literal[1] = 1
    publish: str = ""
    group_access: bool | None = None
    state_dir: Text = ""
    camera: Annotated[tuple[CameraConfig, ...], Meta(min_length=1, max_length=MAX_CAMERAS)] = (
        CameraConfig(),
    )
    audit: AuditConfig = AuditConfig()
    metrics: MetricsConfig | None = None
    remote: RemoteConfig | None = None
    pictures: PicturesConfig = PicturesConfig()
    view: ViewConfig | None = None
    api: ApiConfig | None = None
    mqtt: MqttConfig | None = None

    def choose(self, name: str | None) -> CameraConfig:
        """Return the camera of this name, or the only one."""
        return choose_camera({camera.name: camera for camera in self.camera}, name)


def load_config(path: Path | None, running: Config | None = None, /, **overrides: Any) -> Config:
    """Read `path`, or take the defaults. Raises a LivenessError that names the key.

    For a reload, `running` is the config in force. `overrides` come from the command line:
    `publish`, and any keys of `[[camera]]`.
    """
    try:
        table = _parse(_read(path)) if path else {}
        config = _convert(table)
        if path:
            config = _anchored(config, path.absolute().parent)
        config = _overridden(config, {k: v for k, v in overrides.items() if v not in (None, False)})
        _check(config)
        system = path is not None and path.resolve() == SYSTEM_CONFIG.resolve()
        config = _completed(config, system, running)
        # At a reload, a missing part is far more likely a slip than a wish for the defaults.
        if running and path and not table and config != running:
            raise ValueError("is empty")
        if running and "camera" not in table and config.camera != running.camera:
            raise ValueError("has no [[camera]] table, so it would drop the cameras that run now")
    except (ValueError, LivenessError) as error:
        raise LivenessError(f"{path}: {error}" if path else str(error)) from None
    return config


def file_keys(section: Struct) -> list[str]:
    """In any section, a key that ends in `_file` is a path."""
    return [key for key in section.__struct_fields__ if key.endswith("_file")]


def file_name(camera: str) -> str:
    """Return a camera's name in a form that can name its files."""
    safe = "".join(quote(char, safe="") if char in "/%" else char for char in camera)
    if len(safe.encode()) <= _MAX_FILE_NAME:
        return safe
    return f"{safe[:40]}%%{hashlib.sha256(camera.encode()).hexdigest()[:32]}"


def _parse(content: bytes) -> dict[str, Any]:
    try:
        text = content.decode("utf-8-sig")
        table = tomllib.loads(text)
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise ValueError(f"line {line} is not UTF-8; save the file as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise ValueError(explain_syntax(text, error)) from None
    except RecursionError:
        raise ValueError("nested too deeply") from None
    try:
        os.fsencode(repr(table))  # names and paths become file names
    except UnicodeEncodeError:
        raise ValueError("has letters that this locale lacks; set LC_ALL=C.UTF-8") from None
    return table


def _convert(table: dict[str, Any]) -> Config:
    if isinstance(table.get("camera"), dict):
        raise ValueError("camera: write [[camera]], with double brackets")
    _refuse_windows_paths(table, "")
    try:
        return msgspec.convert(table, Config)
    except msgspec.ValidationError as error:
        raise ValueError(explain_value(str(error), _keys_of)) from None


def _refuse_windows_paths(table: dict[str, Any], where: str) -> None:
    """Such a path is often valid TOML, even in double quotes: `C:\\temp` holds a tab."""
    for key, value in table.items():
        if isinstance(value, str) and key != "name" and _DRIVE.match(value):
            raise ValueError(
                f"{where}{key}: is a Windows path; give the path on this computer, with /"
            )
        if not where and isinstance(value, dict):
            _refuse_windows_paths(value, f"{key}.")
        if not where and isinstance(value, list):
            for index, item in enumerate(value):
                if isinstance(item, dict):
                    _refuse_windows_paths(item, f"{key}[{index}].")


def choose_camera(cameras: Mapping[str, Chosen], name: str | None) -> Chosen:
    if name is None and len(cameras) == 1:
        return next(iter(cameras.values()))
    if name is None or name not in cameras:
        problem = "name a camera" if name is None else f"no camera {name!r}"
        raise LivenessError(f"{problem}; there are: {', '.join(cameras)}")
    return cameras[name]


def control_path(endpoint: str | None) -> Path:
    """Return the control socket of the daemon that publishes on `endpoint`."""
    endpoint = local_endpoint(endpoint or default_endpoint(), "control is local only")
    if path := ipc_path(endpoint):
        return Path(f"{path}.control")
    folder = Path(default_endpoint().removeprefix("ipc://")).parent
    return folder / f"tcp-{endpoint.rpartition(':')[2]}.control"


def _read(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_CONFIG_BYTES + 1)
    except OSError as error:
        raise ValueError(f"cannot be read: {error.strerror}") from None
    if len(content) > MAX_CONFIG_BYTES:
        raise ValueError(f"larger than the limit of {MAX_CONFIG_BYTES // 1024} kB")
    return content


def _keys_of(section: str) -> tuple[str, ...]:
    if section.startswith("camera"):
        return CameraConfig.__struct_fields__
    kind = Config.__annotations__.get(section, Config)
    keys: tuple[str, ...] = (get_args(kind) or (kind,))[0].__struct_fields__
    return keys


def _absolute(name: str | Path, folder: Path) -> str:
    return str(folder / os.path.expanduser(name))  # noqa: PTH111 - leaves an unknown ~user alone


def _anchored_section(section: Section, folder: Path) -> Section:
    keys = [*file_keys(section), *MODEL_FILES, "calibration", "key"]
    if isinstance(section, CameraConfig) and section.kind == "recording":
        keys.append("source")
    paths = {key: _absolute(name, folder) for key in keys if (name := getattr(section, key, None))}
    return replace(section, **paths)


def _anchored(config: Config, folder: Path) -> Config:
    """Read relative paths from the file's folder, as a service has no working directory."""
    if path := ipc_path(config.publish):
        config = replace(config, publish=f"ipc://{_absolute(path, folder)}")
    sections = {key: value for key, value in asdict(config).items() if isinstance(value, Struct)}
    return replace(
        config,
        state_dir=config.state_dir and _absolute(config.state_dir, folder),
        camera=tuple(_anchored_section(camera, folder) for camera in config.camera),
        **{key: _anchored_section(section, folder) for key, section in sections.items()},
    )


def _overridden(config: Config, overrides: dict[str, Any]) -> Config:
    publish = overrides.pop("publish", config.publish)
    if "source" in overrides and len(config.camera) > 1:
        raise ValueError("--source is for one camera, and there are several")
    for key in overrides.keys() & MODEL_FILES:
        overrides[key] = _absolute(overrides[key], Path.cwd())
    cameras = tuple(replace(camera, **overrides) for camera in config.camera)
    return replace(config, publish=publish, camera=cameras)


def _check(config: Config) -> None:
    if config.publish:
        try:
            local_endpoint(config.publish, "set it up under [remote]")
        except LivenessError as error:
            raise ValueError(f"publish: {error}") from None
    for index, camera in enumerate(config.camera):
        try:
            _check_camera(camera, config.camera[:index])
        except ValueError as error:
            raise ValueError(f"camera[{index}].{error}") from None


def _check_camera(camera: CameraConfig, earlier: tuple[CameraConfig, ...]) -> None:
    key = "name"
    try:
        _check_name(camera.name, [other.name for other in earlier])
        key = "source"
        check_source(str(camera.source))
        if camera.kind == "simulated":
            parse_acts(str(camera.source).removeprefix(SIMULATED))
        if camera.kind == "device" and any(other.label == camera.label for other in earlier):
            raise ValueError(f"two cameras use {camera.label}")
    except (ValueError, LivenessError) as error:
        raise ValueError(f"{key}: {error}") from None
    for key, kinds in _ONLY_FOR.items():
        if getattr(camera, key) and camera.kind not in kinds:
            why = "is no stream" if kinds == ("stream",) else "has its own"
            source = "simulation" if camera.kind == "simulated" else camera.kind
            raise ValueError(f"{key}: a {source} {why}; leave this key out")


def _check_name(name: str, earlier: list[str]) -> None:
    if hidden := next((char for char in name if not char.isprintable()), None):
        what = unicodedata.name(hidden, "control character").lower()
        raise ValueError(f"has a {what} (U+{ord(hidden):04X}); a name must be printable text")
    check_camera_name(name)
    for other in earlier:
        if other == name:
            raise ValueError(f"two cameras are called {name!r}")
        if _as_read(other) == _as_read(name):
            raise ValueError(
                f"{name!a} and {other!a} read the same: they differ only in spaces,"
                " or in how Unicode spells a letter"
            )


def _as_read(name: str) -> list[str]:
    return unicodedata.normalize("NFKC", name).split()


def _completed(config: Config, system: bool, running: Config | None) -> Config:
    publish = config.publish or (
        f"ipc://{SYSTEM_FOLDER / SOCKET_NAME}" if system else default_endpoint()
    )
    state = Path(config.state_dir or (SYSTEM_STATE if system else _user_state()))
    # Only a restart moves the state folder, and with it the calibrations.
    folder = Path(running.state_dir if running else state, "calibration")
    cameras = tuple(
        replace(c, calibration=c.calibration or str(folder / f"{file_name(c.name)}.npz"))
        for c in config.camera
    )
    shared = system if config.group_access is None else config.group_access
    return replace(
        config, publish=publish, group_access=shared, state_dir=str(state), camera=cameras
    )


def _user_state() -> Path:
    import platformdirs

    return platformdirs.user_state_path("liveness")

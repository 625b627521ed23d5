"""service.toml: reading it, checking it, and filling in the defaults."""

import difflib
import os
import re
import tomllib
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
from liveness.config.outputs import AuditConfig, PicturesConfig, RemoteConfig
from liveness.config.source import SIMULATED, check_source
from liveness.config.web import MetricsConfig, ViewConfig
from liveness.errors import LivenessError

SYSTEM_CONFIG = Path("/etc/liveness/service.toml")
SYSTEM_STATE = Path("/var/lib/liveness")
MAX_CONFIG_BYTES = 256 * 1024
MAX_CAMERAS = 16
MODEL_FILES = ("model", "detector", "second_opinion")

Chosen = TypeVar("Chosen")
Section = TypeVar("Section", bound=Struct)
_ONLY_FOR = {
    "format": ("device",),
    "size": ("device", "simulated"),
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

    def choose(self, name: str | None) -> CameraConfig:
        """Return the camera of this name, or the only one."""
        return choose_camera({camera.name: camera for camera in self.camera}, name)


def load_config(path: Path | None, **overrides: Any) -> Config:
    """Read `path`, or take the defaults. Raises a LivenessError that names the key.

    `overrides` come from the command line: `publish`, and any keys of `[[camera]]`.
    """
    try:
        config = parse_config(_read(path)) if path else Config()
        if path:
            config = _anchored(config, path.absolute().parent)
        config = _overridden(config, {k: v for k, v in overrides.items() if v not in (None, False)})
        _check(config)
    except (ValueError, LivenessError) as error:
        raise LivenessError(f"{path}: {error}" if path else str(error)) from None
    return _completed(config, system=path is not None and path.resolve() == SYSTEM_CONFIG.resolve())


def parse_config(content: bytes) -> Config:
    """Check the keys and their types, or raise ValueError. No message quotes a source."""
    try:
        table = tomllib.loads(content.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise ValueError(f"line {line} is not UTF-8; save the file as UTF-8") from None
    except RecursionError:
        raise ValueError("nested too deeply") from None
    try:
        os.fsencode(repr(table))  # names and paths become file names
    except UnicodeEncodeError:
        raise ValueError("has letters that this locale lacks; set LC_ALL=C.UTF-8") from None
    if isinstance(table.get("camera"), dict):
        raise ValueError("camera: write [[camera]], with double brackets")
    try:
        return msgspec.convert(table, Config)
    except msgspec.ValidationError as error:
        raise ValueError(_in_plain_words(str(error))) from None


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


def _in_plain_words(message: str) -> str:
    """Put the key first, and say it in TOML's terms rather than JSON's."""
    text, _, where = message.partition(" - at `$.")
    where = where.rstrip("`")
    if unknown := re.match(r"Object contains unknown field `(.*)`", text, re.DOTALL):
        close = difflib.get_close_matches(unknown[1].lower(), _keys_of(where), 1)
        name = repr(unknown[1])[1:-1]
        hint = f"; did you mean {close[0]}?" if close else ""
        if not where and unknown[1] in CameraConfig.__struct_fields__:
            hint = "; it belongs under [[camera]]"
        return f"{where}.{name}: unknown key{hint}".lstrip(".")
    if where.endswith("rotation"):
        text = "must be 0, 90, 180 or 270"
    elif where.endswith("format"):
        text = 'must be four letters, such as "MJPG" or "YUYV"'
    elif where == "version":
        text = "this release reads only version 1, written without quotes"
    text = re.sub(r"Expected `str` matching regex .*", "must be one line of text", text)
    text = text.replace(" | null", "").replace("`object`", "a table").replace("Object ", "")
    return f"{where}: {text[0].lower()}{text[1:]}"


def _keys_of(section: str) -> tuple[str, ...]:
    kind = Config.__annotations__.get(section, CameraConfig) if section else Config
    keys: tuple[str, ...] = (get_args(kind) or (kind,))[0].__struct_fields__
    return keys


def _absolute(name: str | Path, folder: Path) -> str:
    return str(folder / os.path.expanduser(name))  # noqa: PTH111 - leaves an unknown ~user alone


def _anchored_camera(camera: CameraConfig, folder: Path, keys: tuple[str, ...]) -> CameraConfig:
    paths = {key: _absolute(str(name), folder) for key in keys if (name := getattr(camera, key))}
    if camera.kind != "recording":
        paths.pop("source", None)
    return replace(camera, **paths)


def _anchored_files(section: Section, folder: Path) -> Section:
    """Any section's key that ends in `_file` is a path."""
    keys = (key for key in section.__struct_fields__ if key.endswith("_file"))
    paths = {key: _absolute(name, folder) for key in keys if (name := getattr(section, key))}
    return replace(section, **paths)


def _anchored(config: Config, folder: Path) -> Config:
    """Read relative paths from the file's folder, as a service has no working directory."""
    keys, remote = ("source", "calibration", *MODEL_FILES), config.remote
    if path := ipc_path(config.publish):
        config = replace(config, publish=f"ipc://{_absolute(path, folder)}")
    sections = {
        k: _anchored_files(v, folder) for k, v in asdict(config).items() if isinstance(v, Struct)
    }
    return replace(
        replace(config, **sections),
        state_dir=config.state_dir and _absolute(config.state_dir, folder),
        camera=tuple(
            _anchored_camera(_anchored_files(camera, folder), folder, keys)
            for camera in config.camera
        ),
        remote=remote and replace(remote, key=_absolute(remote.key, folder)),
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
        check_camera_name(camera.name)
        if any(other.name == camera.name for other in earlier):
            raise ValueError(f"two cameras are called {camera.name!r}")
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
            raise ValueError(f"{key}: a {camera.kind} has its own; leave this key out")


def _completed(config: Config, system: bool) -> Config:
    publish = config.publish or (
        f"ipc://{SYSTEM_FOLDER / SOCKET_NAME}" if system else default_endpoint()
    )
    state = Path(config.state_dir or (SYSTEM_STATE if system else _user_state()))
    cameras = tuple(
        replace(camera, calibration=camera.calibration or _calibration(state, camera.name))
        for camera in config.camera
    )
    shared = system if config.group_access is None else config.group_access
    return replace(
        config, publish=publish, group_access=shared, state_dir=str(state), camera=cameras
    )


def _calibration(state: Path, name: str) -> str:
    safe = "".join(quote(char, safe="") if char in "/%" else char for char in name)
    return str(state / "calibration" / f"{safe}.npz")


def _user_state() -> Path:
    import platformdirs

    return platformdirs.user_state_path("liveness")

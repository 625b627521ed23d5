"""Setting the daemon up as a systemd service, and taking it away again."""

import os
import shutil
import subprocess
import sys
from importlib.resources import files
from pathlib import Path

import liveness
from liveness.client.endpoints import SYSTEM_FOLDER
from liveness.config.loading import SYSTEM_CONFIG, load_config
from liveness.errors import LivenessError
from liveness.files import write_atomically
from liveness.model import network_store

UNIT = Path("/etc/systemd/system/liveness.service")
USERS = Path("/etc/sysusers.d/liveness.conf")
FOLDERS = Path("/etc/tmpfiles.d/liveness.conf")
SHARED_DATA = Path("/usr/local/share")
"""Where the service, which has no XDG_DATA_DIRS, looks for what all users share."""
_ASSETS = files("liveness.admin") / "assets"
_HIDDEN = ("/home", "/root", "/run/user", "/tmp", "/var/tmp")
"""What ProtectHome and PrivateTmp take out of the service's sight."""


def unit_text() -> str:
    """Return the unit that runs this very installation."""
    needed = {Path(sys.prefix), Path(sys.base_prefix), Path(liveness.__file__).parent.parent}
    hidden = sorted(path for path in needed if any(map(path.is_relative_to, _HIDDEN)))
    home = "".join(f"\nBindReadOnlyPaths={_quoted(path)}" for path in hidden)
    return (
        (_ASSETS / "liveness.service")
        .read_text(encoding="utf-8")
        .format(
            python=_quoted(Path(sys.executable)),
            config=SYSTEM_CONFIG,
            home=f"tmpfs{home}" if hidden else "yes",
        )
    )


def write_files(root: Path, config: Path | None) -> None:
    """Write the service's files below `root`. A config that is already there is never replaced."""
    target = _below(root, SYSTEM_CONFIG)
    content = (config or _ASSETS / "service.toml").read_bytes()
    if config and target.exists() and target.read_bytes() != content:
        raise LivenessError(f"{target} exists already; edit it, or move it away first")
    load_config(config or (target if target.exists() else None))
    texts = {
        UNIT: unit_text(),
        USERS: 'u liveness - "Face liveness daemon" -\n',
        # Made at boot, so that a client that starts before the service still looks here.
        FOLDERS: f"d {SYSTEM_FOLDER} 0750 liveness liveness\n",
    }
    for path, text in texts.items():
        _below(root, path).parent.mkdir(parents=True, exist_ok=True)
        write_atomically(_below(root, path), text.encode())
    # Subscribers share the daemon's group, so the passwords in here are for its user alone.
    target.parent.mkdir(mode=0o700, exist_ok=True)
    if not target.exists():
        write_atomically(target, content, 0o600)


def provide_network(root: Path, source: Path | None) -> None:
    """Keep the network below `root`, where the service reads it but could not write it."""
    shared = str(_below(root.absolute(), SHARED_DATA))
    if os.pathsep in shared:
        raise LivenessError(f"{root}: the network cannot be kept in a path with {os.pathsep!r}")
    os.environ["XDG_DATA_DIRS"] = shared  # a desktop session names other folders first
    network_store.fetch(shared=True, source=source)


def remove_files(root: Path) -> None:
    """The network, the config, the calibrations, the audit trail and their user all stay."""
    for path in (UNIT, USERS, FOLDERS):
        _below(root, path).unlink(missing_ok=True)


def install(config: Path | None, network_from: Path | None = None) -> None:
    """Install on this machine, and start or restart the service."""
    _require_systemd()
    provide_network(Path("/"), network_from)  # first, so that a failure leaves the service as it is
    write_files(Path("/"), config)
    _run("systemd-sysusers", USERS)
    _run("systemd-tmpfiles", "--create", FOLDERS)
    for path in (SYSTEM_CONFIG.parent, SYSTEM_CONFIG):
        shutil.chown(path, "liveness")
        path.chmod(0o700 if path.is_dir() else 0o600)
    _run("systemctl", "daemon-reload")
    _run("systemctl", "enable", UNIT.name)
    _run("systemctl", "restart", UNIT.name)


def uninstall() -> None:
    _require_systemd()
    if UNIT.exists():
        _run("systemctl", "disable", "--now", UNIT.name)
    remove_files(Path("/"))
    _run("systemctl", "daemon-reload")
    # While it exists, clients wait for the service and miss a daemon that a user starts.
    shutil.rmtree(SYSTEM_FOLDER, ignore_errors=True)


def _require_systemd() -> None:
    if not Path("/run/systemd/system").is_dir():
        raise LivenessError("systemd is not running here; `--root FOLDER` handles the files alone")
    if os.geteuid() != 0:
        raise LivenessError("only root can do this; use sudo")


def _run(*command: str | Path) -> None:
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        said = done.stderr.partition("\n")[0]
        raise LivenessError(f"{command[0]} failed: {said} See `journalctl -u liveness`.")


def _below(root: Path, path: Path) -> Path:
    return root / path.relative_to("/")


def _quoted(path: Path) -> str:
    """Quote for a unit file. systemd refuses a program whose path holds these other characters."""
    if not str(path).isprintable() or set(str(path)) & set("\"'\\$:"):
        raise LivenessError(f"{str(path)!r}: systemd cannot run from here; install under /opt")
    return '"{}"'.format(str(path).replace("%", "%%"))

"""Where the sockets are, and which addresses are safe without keys."""

import ipaddress
import os
import re
import stat
from pathlib import Path

from liveness.errors import LivenessError

SYSTEM_FOLDER = Path("/run/liveness")
SOCKET_NAME = "verdicts.sock"
_TCP = re.compile(r"tcp://(\[[0-9A-Fa-f:.]+\]|[A-Za-z0-9_.*-]+):([0-9]{1,5})")


def default_endpoint() -> str:
    """Return the system service's socket if this user can reach it, else a private one."""
    folder = SYSTEM_FOLDER if os.access(SYSTEM_FOLDER, os.X_OK) else _private_folder()
    return f"ipc://{folder / SOCKET_NAME}"


def _private_folder() -> Path:
    """Make this user's folder. Clients do so too, or another user could get there first."""
    user = os.geteuid()
    runtime = Path(os.environ.get("XDG_RUNTIME_DIR") or f"/run/user/{user}")
    usable = runtime.is_absolute() and runtime.is_dir() and os.access(runtime, os.W_OK)
    folder = runtime / "liveness" if usable else Path(f"/tmp/liveness-{user}")
    try:
        folder.mkdir(mode=0o700, exist_ok=True)
        found = folder.lstat()
    except OSError as error:
        raise LivenessError(f"{folder}: cannot be made: {error.strerror}") from error
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != user or found.st_mode & 0o022:
        raise LivenessError(f"{folder}: another user could replace a socket here; remove it")
    return folder


def shut_out(endpoint: str) -> bool:
    """Whether permissions keep this user from the socket, or from a system service's."""
    path = ipc_path(endpoint)
    if path is None:
        return False
    guarded = ((path, os.W_OK), (path.parent, os.X_OK), (SYSTEM_FOLDER, os.X_OK))
    return any(os.path.lexists(where) and not os.access(where, mode) for where, mode in guarded)


def ipc_path(endpoint: str) -> Path | None:
    """Return the file of an ipc endpoint, or None for any other kind."""
    if not endpoint.startswith("ipc://"):
        return None
    path = endpoint.removeprefix("ipc://")
    # Abstract (@) and wildcard (*) sockets have no file, so no permissions to guard them.
    if not path or path[0] in "@*" or not path.isprintable():
        raise LivenessError(f"{endpoint!r}: an ipc address must name a file")
    if len(os.fsencode(path)) > 107:
        raise LivenessError(f"{endpoint}: a socket's path holds at most 107 bytes")
    return Path(path)


def tcp_address(endpoint: str) -> tuple[str, int]:
    """Return the host and port of a tcp endpoint."""
    found = _TCP.fullmatch(endpoint)
    if not found or not 0 < int(found[2]) < 65536:
        raise LivenessError(f"{endpoint!r}: expected ipc:///path/to/socket or tcp://host:port")
    return found[1], int(found[2])


def local_endpoint(endpoint: str, advice: str) -> str:
    """Return `endpoint` as ZeroMQ takes it. Refuse, with `advice`, one that leaves this host."""
    if ipc_path(endpoint):
        return endpoint
    host, port = tcp_address(endpoint)
    host = "127.0.0.1" if host == "localhost" else host
    try:
        loopback = ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        loopback = False
    if not loopback:
        raise LivenessError(f"{endpoint}: tcp beyond loopback needs CURVE encryption; {advice}")
    return f"tcp://{host}:{port}"


def pictures_endpoint(endpoint: str) -> str:
    """Return the socket that carries the pictures for the verdicts at `endpoint`."""
    if ipc_path(endpoint):
        return f"{endpoint}.pictures"
    host, port = tcp_address(endpoint)
    return f"tcp://{host}:{port + 1}"

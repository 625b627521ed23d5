"""Binding a socket so that no other user can read or replace it, and nothing is overwritten."""

import fcntl
import os
import socket as unix
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import zmq

from liveness.client.endpoints import ipc_path
from liveness.errors import LivenessError


def bind(socket: zmq.Socket[bytes], endpoint: str) -> None:
    """Bind, or say why not."""
    socket.ipv6 = endpoint.startswith("tcp://[")
    try:
        socket.bind(endpoint)
    except zmq.ZMQError as error:
        cause = zmq.strerror(error.errno or 0)
        hint = "; is another daemon running?" if error.errno == zmq.EADDRINUSE else ""
        raise LivenessError(f"{endpoint}: cannot listen: {cause}{hint}") from error


@contextmanager
def private_ipc(
    socket: zmq.Socket[bytes], endpoint: str, group_access: bool = False
) -> Iterator[None]:
    """Bind to an ipc endpoint for this user alone, or with the group; remove its file afterwards.

    ZeroMQ itself would take the path over from a running daemon, or delete a file there.
    """
    path = ipc_path(endpoint)
    if path is None:
        raise LivenessError(f"{endpoint}: expected an ipc:// address")
    _check_folder(path.parent, group_access)
    _check_is_socket(path)
    with exclusive(path):
        _check_unused(path)
        # The umask, not a later chmod, so that there is no moment at which others can connect.
        previous = os.umask(0o117 if group_access else 0o177)
        try:
            bind(socket, endpoint)
        finally:
            os.umask(previous)
        try:
            yield
        finally:
            path.unlink(missing_ok=True)


@contextmanager
def exclusive(path: Path) -> Iterator[None]:
    """Hold the lock beside `path`. The kernel frees it however the process ends."""
    flags = os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW
    try:
        lock = os.open(f"{path}.lock", flags, 0o600)
    except OSError as error:
        raise LivenessError(f"{path}: cannot be locked: {error.strerror}") from error
    try:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise LivenessError(f"{path}: another daemon is already running here") from None
        yield
    finally:
        os.close(lock)


def _check_folder(folder: Path, group_access: bool) -> None:
    try:
        folder.mkdir(mode=0o750 if group_access else 0o700, parents=True, exist_ok=True)
        found = folder.stat()
    except OSError as error:
        raise LivenessError(f"{folder}: cannot hold a socket: {error.strerror}") from error
    # Under umask 002 a user's folders are writable by a group of which they are the one member.
    own_group = found.st_gid == os.getegid() and not group_access
    if found.st_mode & (0o002 if own_group else 0o022) and not found.st_mode & stat.S_ISVTX:
        raise LivenessError(f"{folder}: other users could replace a socket here; chmod go-w it")


def _check_is_socket(path: Path) -> None:
    if os.path.lexists(path) and not stat.S_ISSOCK(path.lstat().st_mode):
        raise LivenessError(f"{path}: exists and is not a socket; choose another path")


def _check_unused(path: Path) -> None:
    """A socket file outlives its process, so only a connection shows that it is in use."""
    with unix.socket(unix.AF_UNIX) as probe:
        probe.setblocking(False)
        try:
            probe.connect(str(path))
        except (FileNotFoundError, ConnectionRefusedError):
            return
        except OSError as error:
            raise LivenessError(f"{path}: belongs to another program: {error.strerror}") from error
    raise LivenessError(f"{path}: another program is already listening here")

"""A socket's file: no other user can read or replace it, and nothing is overwritten."""

import contextlib
import fcntl
import logging
import os
import socket as unix
import stat
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Self

from liveness.errors import LivenessError

log = logging.getLogger(__name__)


class SocketFile:
    """A context manager that calls `bind` once `path` is free, and removes the file afterwards.

    The file is for this user alone, or also for the group. ZeroMQ by itself would take the path
    over from a running daemon, or delete a file there.
    """

    def __init__(self, path: Path, bind: Callable[[], None], group_access: bool = False) -> None:
        self._path, self._bind, self._group_access = path, bind, group_access
        self._where = path
        """Where the file is now: see `hide`."""
        self._lock_file: int | None = None
        self._identity: tuple[int, int] | None = None
        self._moving = threading.Lock()
        self.problem: str | None = None
        """Why nobody can connect."""

    def __enter__(self) -> Self:
        self._claim()
        return self

    def __exit__(self, *_: object) -> None:
        with self._moving, contextlib.suppress(OSError):
            if self._is_ours():  # and not that of a newer daemon
                self._where.unlink()
            self._identity = None
        self._unlock()

    def restore(self) -> None:
        """Listen again if the file has been deleted. Those who are connected stay."""
        with self._moving:
            if self._is_ours():
                return
            try:
                self._claim()
            except LivenessError as error:
                problem = f"a socket was deleted and cannot be made again: {error}"
                if problem != self.problem:
                    log.error("%s", problem)
                self.problem = problem
            else:
                log.warning("%s was deleted, and has been made again", self._path)
                self.problem = None

    def hide(self, hidden: bool) -> None:
        """Move the file aside, so that nobody can connect, or back. Any thread may ask."""
        target = self._path.with_name(f".{self._path.name}.full") if hidden else self._path
        with self._moving, contextlib.suppress(OSError):
            taken = not hidden and os.path.lexists(target)
            if target != self._where and self._is_ours() and not taken:
                self._where = self._where.replace(target)

    def _is_ours(self) -> bool:
        return self._identity is not None and _identity(self._where) == self._identity

    def _claim(self) -> None:
        path = self._path
        _check_folder(path.parent, self._group_access)
        _check_is_socket(path)
        self._unlock()
        self._lock_file = _lock(path)
        # The umask, not a later chmod, so that there is no moment at which others can connect.
        previous = os.umask(0o117 if self._group_access else 0o177)
        try:
            _check_unused(path)
            path.unlink(missing_ok=True)
            self._bind()
        except (OSError, LivenessError) as error:
            self._unlock()
            if isinstance(error, OSError):
                raise LivenessError(f"{path}: cannot listen: {error}") from error
            raise
        finally:
            os.umask(previous)
        self._where, self._identity = path, _identity(path)

    def _unlock(self) -> None:
        if self._lock_file is not None:
            os.close(self._lock_file)
        self._lock_file = None


def _identity(path: Path) -> tuple[int, int] | None:
    try:
        found = path.lstat()
    except OSError:
        return None
    return found.st_dev, found.st_ino


def _lock(path: Path) -> int:
    """Take the lock beside `path`. The kernel frees it however the process ends."""
    try:
        lock = os.open(f"{path}.lock", os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
    except OSError as error:
        raise LivenessError(f"{path}: cannot be locked: {error.strerror}") from error
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(lock)
        raise LivenessError(f"{path}: another daemon is already running here") from None
    return lock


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

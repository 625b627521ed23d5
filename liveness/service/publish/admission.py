"""Refusing subscribers before they use up the process's file descriptors.

ZeroMQ accepts every connection, and aborts the process if an ipc socket finds no descriptor.
"""

import contextlib
import logging
import os
import resource
import socket as plain
import threading
from typing import Self

import zmq
from zmq.utils.monitor import recv_monitor_message

from liveness.service.publish.ipc import SocketFile

MAX_DESCRIPTORS = 16_384
_EVENTS = (
    zmq.EVENT_LISTENING | zmq.EVENT_ACCEPTED | zmq.EVENT_DISCONNECTED | zmq.EVENT_MONITOR_STOPPED
)

log = logging.getLogger(__name__)


def raise_descriptor_limit() -> None:
    """The usual soft limit of 1024 is there only for programs that use select()."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = MAX_DESCRIPTORS if hard == resource.RLIM_INFINITY else min(hard, MAX_DESCRIPTORS)
    if 0 <= soft < wanted:
        with contextlib.suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def share_of_descriptors(share: float) -> int:
    soft, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    return int(share * (soft if 0 <= soft < MAX_DESCRIPTORS else MAX_DESCRIPTORS))


class Admission:
    """A context manager that keeps a socket to `limit` connections. Enter it before binding.

    It has a thread of its own, since a crowd can connect faster than the daemon's loop turns.
    A full ipc socket also hides its file, or those turned away would come back ten times a second.
    """

    def __init__(
        self, socket: zmq.Socket[bytes], endpoint: str, limit: int, file: SocketFile | None
    ) -> None:
        self._socket, self._endpoint, self._limit, self._file = socket, endpoint, limit, file
        self._admitted: set[int] = set()
        self._listeners: list[int] = []
        self._warned = False

    def __enter__(self) -> Self:
        monitor = self._socket.get_monitor_socket(_EVENTS, f"inproc://monitor-{id(self)}")
        self._thread = threading.Thread(target=self._watch, args=[monitor], daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._socket.disable_monitor()
        self._thread.join()

    @property
    def problem(self) -> str | None:
        if len(self._admitted) < self._limit:
            return None
        return (
            f"{self._endpoint} has its limit of {self._limit} subscribers, so more are refused;"
            " close some, or raise the limit on open files"
        )

    def _watch(self, monitor: zmq.Socket[bytes]) -> None:
        with monitor:
            while (event := recv_monitor_message(monitor))["event"] != zmq.EVENT_MONITOR_STOPPED:
                self._note(event["event"], int(event["value"]))

    def _note(self, event: int, descriptor: int) -> None:
        if event == zmq.EVENT_LISTENING:
            self._listeners.append(descriptor)
        elif event == zmq.EVENT_DISCONNECTED:
            self._admitted.discard(descriptor)
        elif len(self._admitted) < self._limit:
            self._admitted.add(descriptor)
        else:
            self._refuse(descriptor)
        problem = self.problem
        if self._file:
            self._file.hide(problem is not None)
        if problem and not self._warned:
            log.warning("%s", problem)
        self._warned = problem is not None or (
            self._warned and len(self._admitted) > self._limit // 2
        )

    def _refuse(self, descriptor: int) -> None:
        """ZeroMQ may have closed it already, and the number may be another file's by now."""
        with (
            contextlib.suppress(OSError),
            _copy(descriptor) as peer,
            _copy(self._listeners[-1]) as ours,
        ):
            if _place(peer) == _place(ours) and descriptor not in self._listeners:
                peer.shutdown(plain.SHUT_RDWR)


def _copy(descriptor: int) -> plain.socket:
    copy = os.dup(descriptor)
    try:
        return plain.socket(fileno=copy)
    except OSError:
        os.close(copy)
        raise


def _place(socket: plain.socket) -> object:
    """Return the path or the port that a socket listens on, or was accepted from."""
    address = socket.getsockname()
    return address[1] if isinstance(address, tuple) else address

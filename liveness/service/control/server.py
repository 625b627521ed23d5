"""The daemon's end of the control socket. Nothing here blocks."""

import os
import socket
import struct
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from msgspec.structs import replace

from liveness.errors import LivenessError
from liveness.service.channel import Channel, ChannelClosed
from liveness.service.control import client as control
from liveness.service.control.client import Done, RecordRequest, Refused, Reply, Request, Status
from liveness.service.publish.ipc import SocketFile
from liveness.service.worker.messages import FrameResult

MAX_REQUEST = 4096
MAX_CALLERS = 16
PATIENCE = 5.0
"""Seconds that a caller has for its request."""
LEASE = 300.0
"""Seconds after which a recorder that reads nothing, such as a suspended one, is dropped."""


@dataclass(eq=False)
class _Caller:
    channel: Channel[Request]
    deadline: float
    request: Request | None = None


class ControlServer:
    """Serves one request for each connection, and only to root and the daemon's own user."""

    def __init__(self, path: Path, status: Callable[[], Status]) -> None:
        self._path, self._status = path, status
        self.file = SocketFile(path, self._listen)
        self._listener: socket.socket | None = None
        self._callers: list[_Caller] = []
        self.recordings: dict[_Caller, RecordRequest] = {}
        self.reload_asked = False

    def __enter__(self) -> Self:
        self.file.__enter__()
        return self

    def __exit__(self, *_: object) -> None:
        for caller in list(self._callers):
            self._drop(caller)
        self.file.__exit__()
        if self._listener:
            self._listener.close()

    @property
    def descriptors(self) -> list[int]:
        assert self._listener
        return [self._listener.fileno(), *(caller.channel.fileno() for caller in self._callers)]

    @property
    def unsent(self) -> list[int]:
        """The descriptors to poll for writing."""
        return [caller.channel.fileno() for caller in self._callers if caller.channel.backlog]

    def serve(self, ready: set[object]) -> None:
        if self._listener and self._listener.fileno() in ready:
            self._accept(self._listener)
        for caller in list(self._callers):
            try:
                if caller.channel.fileno() in ready:
                    caller.channel.flush()
                    for request in caller.channel.receive():
                        self._handle(caller, request)
                if time.monotonic() > caller.deadline:
                    self._drop(caller)
            except ChannelClosed:
                self._drop(caller)

    def relay(self, camera: str, result: FrameResult) -> None:
        """Pass a frame to its recorders. One that is behind misses it."""
        for caller, request in list(self.recordings.items()):
            if request.camera == camera and not caller.channel.backlog:
                self._send(
                    caller, result if request.faces else replace(result, face=None, overview=None)
                )

    def reloaded(self, reply: Done | Refused) -> None:
        for caller in list(self._callers):
            if isinstance(caller.request, control.ReloadRequest) and not self.reload_asked:
                self._send(caller, reply)

    def _listen(self) -> None:
        listener = socket.socket(socket.AF_UNIX)
        try:
            listener.bind(str(self._path))
        except OSError:
            listener.close()
            raise
        listener.listen()
        listener.setblocking(False)
        if self._listener:
            self._listener.close()
        self._listener = listener

    def _accept(self, listener: socket.socket) -> None:
        try:
            peer, _ = listener.accept()
        except OSError:
            return
        if len(self._callers) >= MAX_CALLERS or not _is_administrator(peer):
            peer.close()
            return
        peer.setblocking(False)
        channel: Channel[Request] = Channel(peer, Request, MAX_REQUEST)
        self._callers.append(_Caller(channel, time.monotonic() + PATIENCE))

    def _handle(self, caller: _Caller, request: Request) -> None:
        if caller.request is not None:
            raise ChannelClosed("a second request")
        caller.request, caller.deadline = request, time.monotonic() + LEASE
        if request.version != control.VERSION:
            self._send(caller, Refused("the daemon is of another release; restart it"))
        elif isinstance(request, RecordRequest):
            self._send(caller, self._start_recording(caller, request))
        elif isinstance(request, control.ReloadRequest):
            self.reload_asked = True
        else:
            self._send(caller, self._status())

    def _start_recording(self, caller: _Caller, request: RecordRequest) -> Done | Refused:
        try:
            request.camera = self._status().camera(request.camera).name
        except LivenessError as error:
            return Refused(str(error))
        others = self.recordings.values()
        if request.hold and any(other.hold and other.camera == request.camera for other in others):
            return Refused(f"{request.camera} is already being calibrated")
        self.recordings[caller] = request
        return Done()

    def _send(self, caller: _Caller, reply: Reply) -> None:
        caller.deadline = time.monotonic() + LEASE
        try:
            caller.channel.send(reply)
        except ChannelClosed:
            self._drop(caller)

    def _drop(self, caller: _Caller) -> None:
        caller.channel.close()
        self.recordings.pop(caller, None)
        if caller in self._callers:
            self._callers.remove(caller)


def _is_administrator(peer: socket.socket) -> bool:
    """The file's mode says the same. This still holds if someone loosens it."""
    if sys.platform != "linux":
        return True
    _, user, _ = struct.unpack("iII", peer.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
    return user in (0, os.geteuid())

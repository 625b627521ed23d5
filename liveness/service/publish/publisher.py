"""Sends verdicts, visits and pictures to local and remote subscribers. None can delay it."""

import re
import time
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import zmq

from liveness.client import protocol
from liveness.client.endpoints import local_endpoint
from liveness.client.keyfile import read_secret_key
from liveness.client.protocol import Delivery, Picture, Verdict, Visit
from liveness.config.outputs import PicturesConfig, RemoteConfig
from liveness.errors import LivenessError
from liveness.service.publish.sockets import Address, Sockets
from liveness.service.worker.pictures import Pictures, Wanted

MAX_PINGS = 256
"""Pings answered in one verdict. A client sends one a second."""
_TOKEN = re.compile(rb"[0-9a-f]{1,32}")
_MORE = int(zmq.SNDMORE)


@dataclass(slots=True)
class _Stream:
    """What goes into the next verdict of one camera."""

    count: int = 0
    pings: dict[str, float] = field(default_factory=dict)


class Publisher:
    """A context manager that binds on entry, or raises LivenessError. Use it from one thread."""

    def __init__(
        self,
        endpoint: str,
        cameras: list[str],
        remote: RemoteConfig | None,
        pictures: PicturesConfig,
        group_access: bool = False,
    ) -> None:
        self._pictures = pictures
        self._offered = tuple(kind for kind in ("faces", "frames") if getattr(pictures, kind))
        endpoint = local_endpoint(endpoint, "set it up under [remote]")
        self._local = Address(endpoint, pictures.faces or pictures.frames, group_access)
        self._first_settings = remote, cameras
        self._streams: dict[str, _Stream] = {}
        self._listeners: list[Sockets] = []
        """The local sockets, then the remote ones if there are any."""

    def __enter__(self) -> Self:
        self._open(self._local)
        try:
            self.reload(*self._first_settings)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        while self._listeners:
            self._listeners.pop().close(linger=0.2)  # time for the last "not live" to leave

    @property
    def sockets(self) -> list[zmq.Socket[bytes]]:
        """The sockets to poll for `serve`. Ask again after `reload`, even one that failed."""
        return [socket for listener in self._listeners for socket in listener.sockets]

    @property
    def problems(self) -> list[str]:
        """Why subscribers cannot connect."""
        return [problem for listener in self._listeners[:] for problem in listener.problems]

    def maintain(self) -> None:
        """Make socket files again that have been deleted."""
        for listener in self._listeners:
            listener.restore_files()

    def serve(self) -> None:
        """Take in subscriptions, pings and key checks, without blocking."""
        for listener in self._listeners:
            listener.serve()

    def wanted(self, camera: str) -> Wanted:
        """Return the pictures of `camera` that are both allowed and subscribed to."""
        return Wanted(
            faces=self._pictures.faces and self._has_subscriber(protocol.FACE + camera.encode()),
            frame=self._pictures.frames and self._has_subscriber(protocol.FRAME + camera.encode()),
        )

    def publish(self, verdict: Verdict, captured_monotonic: float) -> None:
        stream = self._streams.get(verdict.camera) or _Stream()
        stream.count += 1
        pings, stream.pings = stream.pings, {}
        for listener in self._listeners:
            offered = self._offered if listener.pictures else ()
            delivery = Delivery(
                captured_monotonic,
                time.monotonic(),
                pings,
                stream.count,
                list(self._streams),
                offered,
            )
            topic, body = protocol.encode(verdict, delivery)
            listener.verdicts.send(topic, _MORE)
            listener.verdicts.send(body)

    def publish_visit(self, visit: Visit) -> None:
        frames = protocol.encode_visit(visit)
        for listener in self._listeners:
            listener.verdicts.send_multipart(frames)

    def illustrate(self, verdict: Verdict, captured_monotonic: float, pictures: Pictures) -> None:
        """Send those pictures of a published verdict's frame that are allowed."""
        for picture in self._allowed(verdict, captured_monotonic, pictures):
            frames = protocol.encode_picture(picture)
            for listener in self._listeners:
                if listener.pictures and listener.has_subscriber(frames[0]):
                    listener.pictures.send_multipart(frames)

    def reload(self, remote: RemoteConfig | None, cameras: list[str]) -> None:
        """Apply new settings, or raise LivenessError and keep serving as before."""
        self._set_remote(self._remote_address(remote) if remote else None)
        self._streams = {name: self._streams.get(name) or _Stream() for name in cameras}

    def _allowed(self, verdict: Verdict, captured: float, pictures: Pictures) -> list[Picture]:
        allowed = []
        names, face = (verdict.camera, verdict.run, verdict.seq), pictures.face
        if self._pictures.faces and face and verdict.state == "live":  # noqa: SIM102
            if face.captured == captured and face.track == verdict.faces[0].track:
                allowed.append(Picture(*names, *face.size, face.rgb, face.track, face.box))
        if self._pictures.frames and pictures.frame:
            allowed.append(Picture(*names, *pictures.size, pictures.frame))
        return allowed

    def _has_subscriber(self, topic: bytes) -> bool:
        return any(listener.has_subscriber(topic) for listener in self._listeners)

    def _note_ping(self, token: bytes) -> None:
        if _TOKEN.fullmatch(token):
            for stream in self._streams.values():
                if len(stream.pings) < MAX_PINGS:
                    stream.pings.setdefault(token.decode(), time.monotonic())

    def _open(self, address: Address) -> None:
        self._listeners.append(Sockets(address, self._note_ping))

    def _remote_address(self, remote: RemoteConfig) -> Address:
        return Address(
            remote.endpoint.replace("//localhost:", "//127.0.0.1:"),
            pictures=remote.pictures and self._local.pictures,
            secret_key=read_secret_key(Path(remote.key).expanduser()),
            clients=frozenset(remote.clients),
        )

    def _set_remote(self, new: Address | None) -> None:
        listener = self._listeners[1] if len(self._listeners) > 1 else None
        old = listener.address if listener else None
        if listener and old and new and new == replace(old, clients=old.clients | new.clients):
            listener.admit(new.clients)
            return
        # Keys are checked only at the handshake, so everyone has to connect again.
        if listener:
            self._listeners.pop().close()
        if new:
            try:
                self._open(new)
            except LivenessError:
                if old:
                    self._open(replace(old, clients=old.clients & new.clients))
                raise

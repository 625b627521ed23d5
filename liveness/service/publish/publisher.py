"""Sends verdicts and pictures to local and remote subscribers. No subscriber can delay it."""

import re
import time
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import zmq

from liveness.client import protocol
from liveness.client.endpoints import local_endpoint
from liveness.client.keyfile import read_secret_key
from liveness.client.protocol import Delivery, Picture, Verdict
from liveness.config.outputs import PicturesConfig, RemoteConfig
from liveness.errors import LivenessError
from liveness.service.publish.ipc import exclusive as exclusive
from liveness.service.publish.ipc import private_ipc as private_ipc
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
        endpoint = local_endpoint(endpoint, "set it up under [remote]")
        self._local = Address(endpoint, pictures.faces or pictures.frames, group_access)
        self._first_settings = remote, cameras
        self._streams: dict[str, _Stream] = {}
        self._outlets: list[Sockets] = []
        """The local outlet, then the remote one if there is one."""

    def __enter__(self) -> Self:
        self._open(self._local)
        try:
            self.reload(*self._first_settings)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        while self._outlets:
            self._outlets.pop().close(linger=0.2)  # time for the last "not live" to leave

    @property
    def sockets(self) -> list[zmq.Socket[bytes]]:
        """The sockets to poll for `serve`. Ask again after `reload`, even one that failed."""
        return [socket for outlet in self._outlets for socket in outlet.sockets]

    def serve(self) -> None:
        """Take in subscriptions, pings and key checks, without blocking."""
        for outlet in self._outlets:
            outlet.serve()

    def wanted(self, camera: str) -> Wanted:
        """Return the pictures of `camera` that are both allowed and subscribed to."""
        return Wanted(
            faces=self._pictures.faces and self._has_taker(protocol.FACE + camera.encode()),
            frame=self._pictures.frames and self._has_taker(protocol.FRAME + camera.encode()),
        )

    def publish(self, verdict: Verdict, captured_monotonic: float) -> None:
        stream = self._streams.get(verdict.camera) or _Stream()
        stream.count += 1
        delivery = Delivery(
            captured_monotonic, time.monotonic(), stream.pings, stream.count, list(self._streams)
        )
        stream.pings = {}
        topic, body = protocol.encode(verdict, delivery)
        for outlet in self._outlets:
            outlet.verdicts.send(topic, _MORE)
            outlet.verdicts.send(body)

    def illustrate(self, verdict: Verdict, captured_monotonic: float, pictures: Pictures) -> None:
        """Send those pictures of a published verdict's frame that are allowed."""
        for picture in self._allowed(verdict, captured_monotonic, pictures):
            frames = protocol.encode_picture(picture)
            for outlet in self._outlets:
                if outlet.pictures and outlet.has_taker(frames[0]):
                    outlet.pictures.send_multipart(frames)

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

    def _has_taker(self, topic: bytes) -> bool:
        return any(outlet.has_taker(topic) for outlet in self._outlets)

    def _note_ping(self, token: bytes) -> None:
        if _TOKEN.fullmatch(token):
            for stream in self._streams.values():
                if len(stream.pings) < MAX_PINGS:
                    stream.pings.setdefault(token.decode(), time.monotonic())

    def _open(self, address: Address) -> None:
        self._outlets.append(Sockets(address, self._note_ping))

    def _remote_address(self, remote: RemoteConfig) -> Address:
        return Address(
            remote.endpoint.replace("//localhost:", "//127.0.0.1:"),
            pictures=remote.pictures and self._local.pictures,
            secret_key=read_secret_key(Path(remote.key).expanduser()),
            clients=frozenset(remote.clients),
        )

    def _set_remote(self, new: Address | None) -> None:
        outlet = self._outlets[1] if len(self._outlets) > 1 else None
        old = outlet.address if outlet else None
        if outlet and old and new and new == replace(old, clients=old.clients | new.clients):
            outlet.admit(new.clients)
            return
        # Keys are checked only at the handshake, so everyone has to connect again.
        if outlet:
            self._outlets.pop().close()
        if new:
            try:
                self._open(new)
            except LivenessError:
                if old:
                    self._open(replace(old, clients=old.clients & new.clients))
                raise

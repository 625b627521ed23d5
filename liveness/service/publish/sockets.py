"""The sockets at one address: verdicts, pictures beside them and, if remote, the key check."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial

import zmq

from liveness.client.endpoints import ipc_path, pictures_endpoint
from liveness.client.protocol import PING
from liveness.errors import LivenessError
from liveness.service.publish.admission import Admission, share_of_descriptors
from liveness.service.publish.authenticator import Authenticator
from liveness.service.publish.ipc import SocketFile

MAX_REQUEST_BYTES = 1024
"""Subscribers send only a handshake and topics. One that sends more is disconnected."""
LOCAL_SHARE, OTHER_SHARE = 1 / 4, 1 / 16
"""Of the file descriptors: for the local verdicts, and for each other socket. HTTP has a third."""
_BATCH = 256
"""Requests read from a socket at a time, so that a flood cannot hold up the verdicts."""
_SUBSCRIBE, _UNSUBSCRIBE = b"\x01", b"\x00"
_POLLIN = int(zmq.POLLIN)


@dataclass(frozen=True)
class Address:
    """Where sockets listen, and to whom."""

    endpoint: str
    pictures: bool
    group_access: bool = False
    secret_key: bytes | None = None
    clients: frozenset[str] = frozenset()


class Sockets:
    """Has a ZeroMQ context of its own, so that closing it frees the port and drops every peer."""

    def __init__(self, address: Address, on_ping: Callable[[bytes], None]) -> None:
        self.address = address
        self._on_ping = on_ping
        self._picture_topics: set[bytes] = set()
        self._readers: dict[zmq.Socket[bytes], Callable[[], None]] = {}
        self._authenticator: Authenticator | None = None
        self._files: list[SocketFile] = []
        self._admissions: list[Admission] = []
        self.pictures: zmq.Socket[bytes] | None = None
        with ExitStack() as stack:
            self._context: zmq.Context[zmq.Socket[bytes]] = zmq.Context()
            stack.callback(self._context.destroy, linger=0)
            if address.secret_key:
                self._authenticator = Authenticator(self._context, address.clients)
                self._readers[self._authenticator.socket] = self._authenticator.answer
            share = OTHER_SHARE if address.secret_key else LOCAL_SHARE
            self.verdicts = self._listen(stack, address.endpoint, 256, share)
            self._readers[self.verdicts] = self._read_ping
            if address.pictures:
                self.pictures = self._listen(
                    stack, pictures_endpoint(address.endpoint), 8, OTHER_SHARE
                )
                self._readers[self.pictures] = self._read_picture_topic
            self._stack = stack.pop_all()

    def _listen(
        self, stack: ExitStack, endpoint: str, queue: int, share: float
    ) -> zmq.Socket[bytes]:
        socket = self._context.socket(zmq.XPUB)
        stack.callback(socket.close)
        socket.linger = 0
        socket.sndhwm = queue
        socket.maxmsgsize = MAX_REQUEST_BYTES
        socket.handshake_ivl = 5000
        socket.tcp_keepalive = 1
        if self.address.secret_key:
            socket.curve_server = True
            socket.curve_secretkey = self.address.secret_key
            socket.zap_domain = b"liveness"
        path, bind = ipc_path(endpoint), partial(_bind, socket, endpoint)
        file = SocketFile(path, bind, self.address.group_access) if path else None
        admission = Admission(socket, endpoint, share_of_descriptors(share), file)
        self._admissions.append(stack.enter_context(admission))
        if file:
            socket.backlog = 8  # so that a crowd cannot connect much faster than it is counted
            self._files.append(stack.enter_context(file))
        else:
            bind()
        return socket

    @property
    def problems(self) -> list[str]:
        found = [file.problem for file in self._files] + [a.problem for a in self._admissions]
        return [problem for problem in found if problem]

    def restore_files(self) -> None:
        for file in self._files:
            file.restore()

    @property
    def sockets(self) -> list[zmq.Socket[bytes]]:
        return list(self._readers)

    def admit(self, clients: frozenset[str]) -> None:
        """Set the keys that may connect from now on. Those already connected stay."""
        assert self._authenticator
        self._authenticator.allowed = clients
        self.address = replace(self.address, clients=clients)

    def serve(self) -> None:
        """Handle the requests that are waiting."""
        for socket, read in self._readers.items():
            for _ in range(_BATCH):
                if not int(socket.get(zmq.EVENTS)) & _POLLIN:
                    break
                read()

    def _read_ping(self) -> None:
        request = self.verdicts.recv()
        if request.startswith(_SUBSCRIBE + PING):
            self._on_ping(request[1 + len(PING) :])

    def _read_picture_topic(self) -> None:
        """XPUB reports a topic's first subscriber and the leaving of its last."""
        assert self.pictures
        request = self.pictures.recv()
        if request.startswith(_SUBSCRIBE):
            self._picture_topics.add(request[1:])
        elif request.startswith(_UNSUBSCRIBE):
            self._picture_topics.discard(request[1:])

    def has_subscriber(self, topic: bytes) -> bool:
        """Whether a picture sent with `topic` would reach anyone."""
        topics = self._picture_topics
        return bool(topics) and any(topic[:end] in topics for end in range(len(topic) + 1))

    def close(self, linger: float = 0.0) -> None:
        """Close, giving unsent verdicts `linger` seconds to leave."""
        self.verdicts.linger = round(linger * 1000)
        self._stack.close()


def _bind(socket: zmq.Socket[bytes], endpoint: str) -> None:
    socket.ipv6 = endpoint.startswith("tcp://[")
    try:
        socket.bind(endpoint)
    except zmq.ZMQError as error:
        cause = zmq.strerror(error.errno or 0)
        hint = "; is another daemon running?" if error.errno == zmq.EADDRINUSE else ""
        raise LivenessError(f"{endpoint}: cannot listen: {cause}{hint}") from error

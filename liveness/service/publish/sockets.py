"""The sockets at one address: verdicts, pictures beside them and, if remote, the key check."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace

import zmq

from liveness.client.endpoints import ipc_path, pictures_endpoint
from liveness.client.protocol import PING
from liveness.service.publish.authenticator import Authenticator
from liveness.service.publish.ipc import bind, private_ipc

MAX_REQUEST_BYTES = 1024
"""Subscribers send only a handshake and topics. One that sends more is disconnected."""
_BATCH = 256
"""Requests read from a socket at a time, so that a flood cannot hold up the verdicts."""
_SUBSCRIBE, _UNSUBSCRIBE = b"\x01", b"\x00"
_POLLIN = int(zmq.POLLIN)


@dataclass(frozen=True)
class Address:
    """Where an outlet listens, and to whom."""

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
        self._gatekeeper: Authenticator | None = None
        self.pictures: zmq.Socket[bytes] | None = None
        with ExitStack() as stack:
            self._context: zmq.Context[zmq.Socket[bytes]] = zmq.Context()
            stack.callback(self._context.destroy, linger=0)
            if address.secret_key:
                self._gatekeeper = Authenticator(self._context, address.clients)
                self._readers[self._gatekeeper.socket] = self._gatekeeper.answer
            self.verdicts = self._listen(stack, address.endpoint, queue=256)
            self._readers[self.verdicts] = self._read_ping
            if address.pictures:
                self.pictures = self._listen(stack, pictures_endpoint(address.endpoint), queue=8)
                self._readers[self.pictures] = self._read_picture_topic
            self._stack = stack.pop_all()

    def _listen(self, stack: ExitStack, endpoint: str, queue: int) -> zmq.Socket[bytes]:
        socket = self._context.socket(zmq.XPUB)
        socket.sndhwm = queue
        socket.maxmsgsize = MAX_REQUEST_BYTES
        socket.handshake_ivl = 5000
        socket.tcp_keepalive = 1
        if self.address.secret_key:
            socket.curve_server = True
            socket.curve_secretkey = self.address.secret_key
            socket.zap_domain = b"liveness"
        if ipc_path(endpoint):
            stack.enter_context(private_ipc(socket, endpoint, self.address.group_access))
        else:
            bind(socket, endpoint)
        return socket

    @property
    def sockets(self) -> list[zmq.Socket[bytes]]:
        return list(self._readers)

    def admit(self, clients: frozenset[str]) -> None:
        """Set the keys that may connect from now on. Those already connected stay."""
        assert self._gatekeeper
        self._gatekeeper.allowed = clients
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

    def has_taker(self, topic: bytes) -> bool:
        """Whether a picture sent with `topic` would reach anyone."""
        topics = self._picture_topics
        return bool(topics) and any(topic[:end] in topics for end in range(len(topic) + 1))

    def close(self, linger: float = 0.0) -> None:
        """Close, giving unsent verdicts `linger` seconds to leave."""
        self.verdicts.close(linger=round(linger * 1000))
        self._stack.close()

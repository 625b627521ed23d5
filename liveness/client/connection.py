"""A subscriber's sockets."""

import os
from collections.abc import Iterator
from dataclasses import dataclass

import zmq

from liveness.client import endpoints, protocol
from liveness.client.keyfile import is_key, read_secret_key
from liveness.errors import LivenessError

_BATCH = 512


@dataclass(frozen=True)
class Daemon:
    """Where the daemon is and, on another host, the keys. No endpoint means the default one."""

    endpoint: str | None = None
    server_key: str | None = None
    key: str | os.PathLike[str] | None = None


class Connection:
    """A SUB socket for verdicts and visits, and one for any pictures. Use from one thread."""

    def __init__(self, daemon: Daemon, topics: list[bytes], picture_topics: list[bytes]) -> None:
        self._daemon = daemon
        self._topics = topics, picture_topics
        self._secret_key = _own_key(daemon)
        self._context: zmq.Context[zmq.Socket[bytes]] = zmq.Context()
        self._sockets: list[zmq.Socket[bytes]] = []
        try:
            self.connect()
        except BaseException:
            self.close()
            raise

    def connect(self) -> None:
        """Start afresh, which ZeroMQ does not do after a refusal or on a half-open connection."""
        while self._sockets:
            self._sockets.pop().close(linger=0)
        endpoint = self._daemon.endpoint
        self.endpoint = endpoints.default_endpoint() if endpoint is None else endpoint
        if self._secret_key:
            endpoints.tcp_address(self.endpoint)
        else:
            advice = "give the daemon's public key and your own key file"
            self.endpoint = endpoints.local_endpoint(self.endpoint, advice)
        topics, picture_topics = self._topics
        self._poller = zmq.Poller()
        self._subscribe(self.endpoint, topics, protocol.MAX_MESSAGE_BYTES, queue=1000)
        if picture_topics:
            beside = endpoints.pictures_endpoint(self.endpoint)
            self._subscribe(beside, picture_topics, protocol.MAX_PICTURE_BYTES, queue=8)

    def _subscribe(self, endpoint: str, topics: list[bytes], max_bytes: int, queue: int) -> None:
        socket = self._context.socket(zmq.SUB)
        self._sockets.append(socket)
        # ZeroMQ hangs up on a frame past this size. The slack lets `decode` refuse one that is
        # only somewhat too large, which withdraws the last verdict at once.
        socket.maxmsgsize = 2 * max_bytes
        socket.rcvhwm = queue
        socket.ipv6 = endpoint.startswith("tcp://[")
        if self._secret_key and self._daemon.server_key:
            socket.curve_serverkey = self._daemon.server_key.encode()
            socket.curve_secretkey = self._secret_key
            socket.curve_publickey = zmq.curve_public(self._secret_key)
        for topic in topics:
            socket.subscribe(topic)
        try:
            socket.connect(endpoint)
        except zmq.ZMQError as error:
            raise LivenessError(f"{endpoint}: cannot connect: {error.strerror}") from error
        self._poller.register(socket, zmq.POLLIN)

    def ping(self, token: str) -> None:
        """A subscription is all that a SUB socket can send, and a plain PUB ignores it."""
        self._sockets[0].subscribe(protocol.PING + token.encode())
        self._sockets[0].unsubscribe(protocol.PING + token.encode())

    def wait(self, timeout: float) -> None:
        self._poller.poll(round(timeout * 1000))

    def verdicts(self) -> Iterator[list[bytes]]:
        return _waiting(self._sockets[:1])

    def pictures(self) -> Iterator[list[bytes]]:
        return _waiting(self._sockets[1:])

    def close(self) -> None:
        self._context.destroy(linger=0)


def _waiting(sockets: list[zmq.Socket[bytes]]) -> Iterator[list[bytes]]:
    for socket in sockets:
        for _ in range(_BATCH):
            try:
                yield socket.recv_multipart(zmq.NOBLOCK)
            except zmq.Again:
                break


def _own_key(daemon: Daemon) -> bytes | None:
    if daemon.server_key is None and daemon.key is None:
        return None
    if daemon.server_key is None or daemon.key is None:
        raise LivenessError("a remote daemon needs both its public key and your own key file")
    if not is_key(daemon.server_key):
        raise LivenessError(
            "the server key must be the 40 characters that `liveness keygen` prints"
        )
    return read_secret_key(daemon.key)

"""Admitting only the clients whose keys are listed."""

import logging
import time

import zmq
from zmq.utils import z85

log = logging.getLogger(__name__)
_LOG_INTERVAL = 60.0


class Authenticator:
    """Answers ZeroMQ's authentication requests (ZAP, RFC 27) from the daemon's own loop.

    Without one in its context, a CURVE socket admits anyone who knows the server's public key.
    """

    def __init__(self, context: zmq.Context[zmq.Socket[bytes]], allowed: frozenset[str]) -> None:
        self.allowed = allowed
        self.socket = context.socket(zmq.REP)
        self.socket.bind("inproc://zeromq.zap.01")
        self._logged = -_LOG_INTERVAL

    def answer(self) -> None:
        """Answer the request that is waiting."""
        version, request, _, address, _, mechanism, *credentials = self.socket.recv_multipart()
        key = z85.encode(credentials[0]).decode() if mechanism == b"CURVE" else None
        status = b"200" if key in self.allowed else b"400"
        self.socket.send_multipart([version, request, status, b"", b"", b""])
        if key not in self.allowed and time.monotonic() - self._logged >= _LOG_INTERVAL:
            self._logged = time.monotonic()
            log.warning("refused %s: its key %s is not in remote.clients", address.decode(), key)

"""Making CURVE keys, and admitting only the clients whose keys are listed."""

import logging
import os
import time
from pathlib import Path

import zmq
from zmq.utils import z85

from liveness.errors import LivenessError
from liveness.wire.keyfile import FORMAT, read_secret_key

log = logging.getLogger(__name__)
_LOG_INTERVAL = 60.0


def create_key(path: Path) -> str:
    """Write a new secret key to `path`, which must not exist, and return its public key."""
    public, secret = (key.decode() for key in zmq.curve_keypair())
    text = f"# A secret key for liveness. Its public key is\n# {public}\n"
    text += f'format = {FORMAT}\nsecret = "{secret}"\n'
    try:
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    except FileExistsError:
        raise LivenessError(f"{path}: exists already, and a key is never overwritten") from None
    except OSError as error:
        raise LivenessError(f"{path}: cannot be written: {error.strerror}") from error
    try:
        with os.fdopen(descriptor, "w") as file:
            file.write(text)
    except OSError as error:
        path.unlink()
        raise LivenessError(f"{path}: cannot be written: {error.strerror}") from error
    return public


def public_key(path: Path) -> str:
    """Return the public key that goes with a key file."""
    return zmq.curve_public(read_secret_key(path)).decode()


class Gatekeeper:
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

"""Making CURVE keys."""

import os
from pathlib import Path

import zmq

from liveness.client.keyfile import FORMAT, read_secret_key
from liveness.errors import LivenessError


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

"""Deciding whether to trust a camera's TLS certificate, before any password is sent to it."""

import hashlib
import socket
import ssl
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

from liveness.config.source import CameraError, Capture

_PORTS = {"rtsps": 322, "https": 443}


@contextmanager
def trusted(capture: Capture, timeout: float) -> Iterator[dict[str, str]]:
    """Check the certificate, and yield the options with which FFmpeg accepts only that one.

    FFmpeg knows no fingerprints, does not say why it refuses, and may not find the system's CAs.
    """
    parts = urlsplit(str(capture.source))
    address = parts.hostname or "", parts.port or _PORTS[parts.scheme]
    try:
        certificate, name = _checked(capture, address, timeout)
    except (OSError, UnicodeError) as error:
        cause = getattr(error, "reason", None) or getattr(error, "strerror", None) or "no answer"
        text = f"{capture.label}: no TLS connection ({cause}); check the address and the port"
        raise CameraError("unreachable", text) from None
    with tempfile.TemporaryFile("w") as file:  # has no name, so a killed worker leaves nothing
        file.write(ssl.DER_cert_to_PEM_cert(certificate))
        file.flush()
        yield {"tls_verify": "1", "ca_file": f"/dev/fd/{file.fileno()}", "verifyhost": name}


def _checked(capture: Capture, address: tuple[str, int], timeout: float) -> tuple[bytes, str]:
    """Return the certificate if it is trusted, and a name that it is valid for."""
    problem = "is not the one that `certificate` names"
    if not capture.certificate:
        try:
            return _handshake(ssl.create_default_context(), address, timeout)[0], address[0]
        except ssl.SSLCertVerificationError as error:
            problem = f"is not trusted ({error.verify_message.rstrip('.')})"
    certificate = _handshake(_trusting(None), address, timeout)[0]
    fingerprint = hashlib.sha256(certificate).hexdigest()
    if fingerprint != (capture.certificate or "").lower().removeprefix("sha256:").replace(":", ""):
        mend = f'if it is your camera\'s, set certificate = "sha256:{fingerprint}" in [[camera]]'
        raise _untrusted(capture, f"{problem}; {mend}")
    try:
        return certificate, _name(_handshake(_trusting(certificate), address, timeout)[1])
    except ssl.SSLCertVerificationError as error:
        mend = "check this machine's date, or have the camera make a new one"
        raise _untrusted(capture, f"cannot be used ({error.verify_message}); {mend}") from None


def _trusting(certificate: bytes | None) -> ssl.SSLContext:
    """Accept one certificate whoever signed it and whatever its name or, given None, any."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    if certificate:
        context.load_verify_locations(cadata=certificate)
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    else:
        context.verify_mode = ssl.CERT_NONE
    return context


def _handshake(
    context: ssl.SSLContext, address: tuple[str, int], timeout: float
) -> tuple[bytes, dict[str, Any]]:
    """Return the certificate and, if it was verified, its fields."""
    with (
        socket.create_connection(address, timeout) as plain,
        context.wrap_socket(plain, server_hostname=address[0]) as tls,
    ):
        return tls.getpeercert(binary_form=True) or b"", dict(tls.getpeercert() or {})


def _name(fields: dict[str, Any]) -> str:
    """A camera's own certificate seldom names the address at which the camera is reached."""
    subject = [pair for part in fields.get("subject", ()) for pair in part]
    kinds = "DNS", "IP Address", "commonName"
    names = (name for kind, name in (*fields.get("subjectAltName", ()), *subject) if kind in kinds)
    return str(next(names, "")).replace("*", "camera")


def _untrusted(capture: Capture, problem: str) -> CameraError:
    return CameraError("untrusted_certificate", f"{capture.label}: the certificate {problem}")

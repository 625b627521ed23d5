"""A camera's certificate is verified, unless the operator has named that very one."""

import re
import shutil
import ssl
import subprocess

import pytest

from liveness.capture import certificates
from liveness.capture.camera import Camera
from liveness.config.source import Capture

from support.network import WebServer, page
from support.stream import MjpegCamera, RtspCamera, clock_picture, failure_of, frames_for

pytestmark = pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")


def openssl(words, *more):
    command = ["openssl", *words.split(), *more]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def issue(folder, name, names=None, signer=None, subject=None):
    """Return a new certificate and its key."""
    files = folder / f"{name}.crt", folder / f"{name}.key"
    more = ["-out", files[0], "-keyout", files[1], "-subj", subject or f"/CN={name}"]
    if names:
        more += ["-addext", f"subjectAltName={names}"]
    if signer:
        more += ["-CA", signer[0], "-CAkey", signer[1], "-addext", "basicConstraints=CA:FALSE"]
    openssl("req -x509 -nodes -days 2 -newkey ec -pkeyopt ec_paramgen_curve:P-256", *more)
    return files


def fingerprint(tls):
    return openssl("x509 -noout -fingerprint -sha256 -in", tls[0]).partition("=")[2].strip()


def opens(**keys):
    with Camera(Capture(**keys)) as camera:
        return frames_for(camera, 0)[0].image.shape == (96, 320, 3)


@pytest.fixture(scope="module")
def unifi(tmp_path_factory):
    """A self-signed certificate that does not name the address."""
    folder = tmp_path_factory.mktemp("tls")
    with RtspCamera(folder, clock_picture, tls=issue(folder, "unifi.local")) as stream:
        yield stream


def test_the_refusal_gives_the_line_that_trusts_this_camera(unifi):
    error = failure_of(Capture(source=unifi.url))
    assert (error.reason, "self-signed" in str(error)) == ("untrusted_certificate", True)
    (value,) = re.findall(r'certificate = "(sha256:\w{64})"', str(error))
    assert opens(source=unifi.url, certificate=value)


def test_another_certificate_than_the_named_one_is_refused(unifi, tmp_path):
    other = fingerprint(issue(tmp_path, "unifi.local"))
    for options in ({}, {"tls_verify": False}):
        error = failure_of(Capture(source=unifi.url, certificate=other, ffmpeg_options=options))
        assert (error.reason, "not the one" in str(error)) == ("untrusted_certificate", True)


def test_ffmpeg_refuses_a_certificate_that_is_swapped_after_the_check(unifi, tmp_path, monkeypatch):
    checked = ssl.PEM_cert_to_DER_cert(issue(tmp_path, "unifi.local")[0].read_text())
    monkeypatch.setattr(certificates, "_checked", lambda *_: (checked, "unifi.local"))
    assert failure_of(Capture(source=unifi.url)).reason == "unreachable"


def test_the_operator_can_turn_verification_off(unifi):
    assert opens(source=unifi.url, ffmpeg_options={"tls_verify": False})


@pytest.mark.parametrize("names", [None, "DNS:*.maker.example", "IP:192.0.2.1"])
@pytest.mark.parametrize("signed", [False, True])
def test_a_named_certificate_is_trusted_whatever_it_says_and_whoever_signed(
    tmp_path, names, signed
):
    tls = issue(tmp_path, "camera", names, issue(tmp_path, "maker") if signed else None)
    with MjpegCamera(clock_picture, tls=tls) as stream:
        assert failure_of(Capture(source=stream.url)).reason == "untrusted_certificate"
        assert not stream.requests  # the address holds the password
        assert opens(source=stream.url, certificate=fingerprint(tls))


def test_a_certificate_from_a_trusted_authority_must_name_the_host(tmp_path, monkeypatch):
    authority = issue(tmp_path, "authority")
    monkeypatch.setenv("SSL_CERT_FILE", str(authority[0]))
    right, wrong = (issue(tmp_path, f"c{n}", f"IP:127.0.0.{n}", authority) for n in (1, 2))
    with MjpegCamera(clock_picture, tls=right) as stream:
        assert opens(source=stream.url)
    with MjpegCamera(clock_picture, tls=wrong) as stream:
        assert "mismatch" in str(failure_of(Capture(source=stream.url)))


def test_an_expired_certificate_is_refused_even_if_it_is_named(tmp_path):
    fresh, key = issue(tmp_path, "camera")
    tls = tmp_path / "expired.crt", key
    openssl("x509 -days -1 -in", fresh, "-key", key, "-out", tls[0])
    with MjpegCamera(clock_picture, tls=tls) as stream:
        error = failure_of(Capture(source=stream.url, certificate=fingerprint(tls)))
    assert (error.reason, "has expired" in str(error)) == ("untrusted_certificate", True)


def test_a_redirect_does_not_get_round_the_check(tmp_path):
    with (
        MjpegCamera(clock_picture, tls=issue(tmp_path, "camera", "IP:127.0.0.1")) as stream,
        WebServer(page(302, headers=f"Location: {stream.url}\r\n")) as plain,
    ):
        assert failure_of(Capture(source=plain.address)).reason == "unreachable"
    assert (len(plain.requests), stream.requests) == (1, [])


def test_a_port_without_tls_is_unreachable():
    with MjpegCamera(clock_picture) as stream:
        error = failure_of(Capture(source=stream.url.replace("http", "https")))
    assert (error.reason, "no TLS connection" in str(error)) == ("unreachable", True)

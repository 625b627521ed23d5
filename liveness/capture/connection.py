"""Connecting to a network stream with FFmpeg, and saying why when that fails."""

import ipaddress
import os
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from urllib.parse import urlsplit

import av
from av import error as errors
from av.container import InputContainer

from liveness.capture.certificates import trusted
from liveness.config.source import CameraError, Capture
from liveness.errors import LivenessError

TIMEOUT = 15.0
"""Seconds for each answer. Once frames have come, a clock of our own notices a stall sooner."""
OPTIONS_VARIABLE = "OPENCV_FFMPEG_CAPTURE_OPTIONS"
STREAM_NEEDED = "give the address of the camera's RTSP or MJPEG stream"

# One set of options serves every protocol, and each takes only those that it knows.
warnings.filterwarnings("ignore", category=errors.UnusedOptionWarning)


@contextmanager
def connected(capture: Capture) -> Iterator[InputContainer]:
    """Log in once, and yield a stream that has video. No error quotes the address."""
    try:
        url = capture.url()
    except LivenessError as error:
        raise CameraError("unusable", f"{capture.label}: {error}") from None
    options = _defaults(url) | (own := _operators_options(capture))
    with ExitStack() as stack:
        if url.startswith(("rtsps:", "https:")) and not _verifies_otherwise(own):
            options |= stack.enter_context(trusted(capture, TIMEOUT))
        try:
            # PyAV's own timeout would take the GIL for every few bytes that FFmpeg reads.
            container = stack.enter_context(av.open(url, "r", container_options=options))
        except av.FFmpegError as error:
            raise _explained(capture.label, error) from None
        if not any(stream.codec_context for stream in container.streams.video):
            raise CameraError("unusable", f"{capture.label}: it has no video that can be decoded")
        yield container


def _defaults(url: str) -> dict[str, str]:
    microseconds = str(int(TIMEOUT * 1e6))
    options = {"timeout": microseconds, "rw_timeout": microseconds, "tls_verify": "1"}
    # Left alone, FFmpeg studies 20 frames or more before it hands over the first: 4 s at 5 fps.
    options |= {"fpsprobesize": "0", "analyzeduration": "500000"}
    if url.startswith("rtsp"):
        options |= {"rtsp_transport": "tcp", "allowed_media_types": "video", "probesize": "32"}
    elif url.startswith("rtmp"):
        del options["timeout"]  # here it means to listen for a connection
    elif url.startswith("udp"):
        with suppress(ValueError):
            host = (urlsplit(url).hostname or "").replace("localhost", "127.0.0.1")
            if ipaddress.ip_address(host).is_loopback:
                options["localaddr"] = host  # FFmpeg would take packets from every interface
    return options


def _operators_options(capture: Capture) -> dict[str, str]:
    """The camera's `ffmpeg_options`, over those in OpenCV's variable: `key;value|key;value`."""
    pairs = (pair.partition(";") for pair in os.environ.get(OPTIONS_VARIABLE, "").split("|"))
    options = {key: value for key, _, value in pairs if key}
    for key, given in (capture.ffmpeg_options or {}).items():
        options[key] = str(int(given) if isinstance(given, bool) else given)
    if capture.certificate:
        options.pop("tls_verify", None)
        options.pop("ca_file", None)
    return options


def _verifies_otherwise(options: dict[str, str]) -> bool:
    return "ca_file" in options or options.get("tls_verify", "1").lower() in ("0", "false", "off")


def _explained(label: str, error: av.FFmpegError) -> CameraError:
    if isinstance(error, errors.HTTPUnauthorizedError | errors.HTTPForbiddenError):
        text = "the camera refuses the login; check the user and password in `source`"
        return CameraError("login_refused", f"{label}: {text}")
    if isinstance(error, errors.HTTPNotFoundError | errors.HTTPBadRequestError):
        text = "the camera has no such stream; check the path in `source`"
    elif isinstance(error, errors.InvalidDataError):
        text = f"what answers is not video; {STREAM_NEEDED}"
    elif isinstance(error, errors.ArgumentError | errors.OptionNotFoundError):
        text = "FFmpeg does not take the address or one of the `ffmpeg_options`"
    else:
        text = f"no video ({error.strerror}); check the address and the network"
    return CameraError("unreachable", f"{label}: {text}")

"""A network stream. One thread notes when each packet arrives, and another decodes them.

So a slow decoder neither hides a backlog in the socket nor makes the camera look late.
"""

import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from functools import partial
from typing import NamedTuple, cast

import av
import cv2
import numpy as np
from av.container import InputContainer

from liveness.capture import live
from liveness.capture.clocks import ArrivalClock, Clock, Read, StampClock
from liveness.capture.connection import STREAM_NEEDED, connected
from liveness.capture.decoder import Decoder, TooLarge, VideoPacket
from liveness.capture.live import MAX_AGE, Picture, Trouble, sleeps
from liveness.config.source import MAX_FRAME_PIXELS, CameraError, Capture, too_large
from liveness.images import Image

STAMPED = {"rtsp", "flv", "live_flv", "mpegts", "mov", "matroska"}
"""The formats that carry the camera's timestamps. For the others, FFmpeg makes some up."""
MAX_QUEUED_BYTES = 16 << 20
MAX_QUEUED_PACKETS = 2000
UNDECODED = Trouble("unusable", "no picture can be decoded; set a key frame every 1 or 2 s")


class Arrival(NamedTuple):
    packet: VideoPacket
    at: float
    waited: bool
    size: int
    """With the sound that came before it."""
    after_gap: bool = False


class Backlog:
    """The packets that wait for the decoder. When it falls behind, it skips to a key frame."""

    def __init__(self) -> None:
        self.ended = False
        self._arrivals: deque[Arrival] = deque()
        self._bytes, self._skipping = 0, False
        self._changed = threading.Condition()

    def put(self, arrival: Arrival) -> None:
        key = arrival.packet.is_keyframe
        with self._changed:
            late = self._arrivals and arrival.at - self._arrivals[0].at > MAX_AGE
            full = self._bytes > MAX_QUEUED_BYTES or len(self._arrivals) > MAX_QUEUED_PACKETS
            if full or (key and late):
                self._arrivals.clear()
                self._bytes, self._skipping = 0, True
            if key or not self._skipping:
                self._arrivals.append(arrival._replace(after_gap=self._skipping))
                self._bytes, self._skipping = self._bytes + arrival.size, False
                self._changed.notify()

    def take(self, timeout: float) -> Arrival | None:
        with self._changed:
            self._changed.wait_for(lambda: self._arrivals or self.ended, timeout)
            arrival = self._arrivals.popleft() if self._arrivals else None
            self._bytes -= arrival.size if arrival else 0
            return arrival

    def end(self) -> None:
        with self._changed:
            self.ended = True
            self._changed.notify()


class Stream:
    def __init__(self, capture: Capture) -> None:
        self._label, self._backlog = capture.label, Backlog()
        self._kept: Picture | None = None
        self._packets = 0
        self.oldest_waiting: float | None = None
        with ExitStack() as stack:
            container = stack.enter_context(connected(capture))
            video = next(stream for stream in container.streams.video if stream.codec_context)
            form, codec = container.format.name.split(",")[0], video.codec_context.name
            self._pictures = form == "image2" or form.endswith("_pipe")
            self.granted = self._codec = "MJPG" if codec == "mjpeg" else codec.upper()
            self.clock: Clock = StampClock() if form in STAMPED else ArrivalClock()
            self._tick = float(video.time_base)
            try:
                self._decoder = Decoder(video, MAX_FRAME_PIXELS, threads=1)
            except TooLarge:
                raise too_large(self._label) from None
            arguments = stack.pop_all(), container, video.index
        threading.Thread(None, self._receive, live.__name__, arguments, daemon=True).start()

    def reads(self) -> Iterator[Read | None]:
        size, decoded = 0, False
        while (arrival := self._backlog.take(timeout=0.2)) or not self._backlog.ended:
            if arrival is None:
                yield None
                continue
            self.oldest_waiting, size = arrival.at, size + arrival.size
            frames = self._frames(arrival)
            decoded = decoded or bool(frames)
            # Packets before the first key frame give no picture, but they show the clock the pace.
            for stamp, picture in frames if decoded else [(arrival.packet.pts, None)]:
                if stamp is not None or isinstance(self.clock, ArrivalClock):
                    self._kept = picture
                    yield Read(arrival.at, (stamp or 0) * self._tick, arrival.waited, size)
                    size = 0
            self.oldest_waiting = None
        if self._pictures and self._packets <= 1:
            raise CameraError("unusable", f"{self._label}: this is one snapshot; {STREAM_NEEDED}")

    def keep(self, awaited: bool) -> Picture | Trouble:
        return self._kept or UNDECODED

    def close(self) -> None:
        self._backlog.end()

    def _receive(self, connection: ExitStack, container: InputContainer, index: int) -> None:
        """Ends, and hangs up, at the first packet or timeout after `close`."""
        size, slept = 0, sleeps()
        with connection, suppress(av.FFmpegError):
            connection.callback(self._backlog.end)
            for packet in container.demux():
                if self._backlog.ended:
                    return
                size += packet.size
                if packet.size and packet.stream_index == index:
                    video, waited = cast(VideoPacket, packet), sleeps() > slept
                    self._packets += 1
                    self._backlog.put(Arrival(video, time.monotonic(), waited, size))
                    size, slept = 0, sleeps()

    def _frames(self, arrival: Arrival) -> list[tuple[int | None, Picture]]:
        if self._codec == "MJPG":  # each frame stands alone, so only those judged are decoded
            return [(arrival.packet.pts, partial(self._jpeg_pixels, arrival.packet))]
        if arrival.after_gap:
            self._decoder.restart()
        try:
            frames = self._decoder.decode(arrival.packet)
        except TooLarge:
            raise too_large(self._label) from None
        return [(frame.pts, partial(self._pixels, frame)) for frame in frames]

    def _pixels(self, frame: av.VideoFrame) -> Image | None:
        try:
            return self._described(self._decoder.pixels(frame))
        except av.FFmpegError as error:
            text = f"{self._label}: the video cannot be decoded ({error.strerror})"
            raise CameraError("unusable", text) from None

    def _jpeg_pixels(self, packet: VideoPacket) -> Image | None:
        flags = cv2.IMREAD_COLOR | cv2.IMREAD_IGNORE_ORIENTATION
        try:
            return self._described(cv2.imdecode(np.frombuffer(bytes(packet), np.uint8), flags))
        except cv2.error as error:
            raise too_large(self._label) from error

    def _described(self, image: Image | None) -> Image | None:
        if image is not None:
            self.granted = f"{self._codec} {image.shape[1]}x{image.shape[0]}"
        return image

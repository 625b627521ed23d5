"""Video files, decoded with FFmpeg."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import av
from av.container import InputContainer

from liveness.capture.decoder import Decoder, TooLarge, turned
from liveness.errors import LivenessError
from liveness.images import MAX_PIXELS, Image

_NO_OTHER_SOURCES = {"protocol_whitelist": "none"}
"""A playlist could otherwise name any file or address."""


class Video:
    def __init__(self, path: Path, container: InputContainer, stream: av.VideoStream) -> None:
        self._path, self._container, self._stream = path, container, stream
        self.rate = float(stream.average_rate or stream.guessed_rate or 0)
        """Frames a second as the file states them, or 0."""
        self.count = stream.frames
        """The number of frames that the file states, or 0."""

    def frames(self) -> Iterator[tuple[Image, float | None]]:
        """Yield each upright picture and its time, and then raise if the file was cut short."""
        stream, decoder = self._stream, Decoder(self._stream, MAX_PIXELS, threads=0)
        in_decoding_order = self._container.format.name == "avi"  # it stores no times to show at
        zero, tick = None if in_decoding_order else stream.start_time, float(stream.time_base)
        count, reached, torn = 0, 0.0, False
        for packet in self._container.demux():
            if packet.size:
                end = (packet.pts or packet.dts or 0) + (packet.duration or 0)
                reached = max(reached, end * float(packet.time_base))
                torn = packet.is_corrupt
            if packet.stream_index == stream.index and not (packet.size and torn):
                for frame in decoder.decode(packet):  # type: ignore[arg-type]
                    stamp = frame.dts if in_decoding_order else frame.pts
                    zero = stamp if zero is None else zero
                    time = None if stamp is None else (stamp - (zero or 0)) * tick
                    yield turned(decoder.pixels(frame), frame.rotation), time
                    count += 1
        if count == 0:
            raise _unreadable(self._path)
        if torn or self._promises_more(reached):
            total = f" of {self.count}" if self.count > count else ""
            raise LivenessError(f"{self._path}: truncated after {count}{total} frames")

    def _promises_more(self, reached: float) -> bool:
        """Compare the file's index or header with its size and with the seconds that were read."""
        stream, container = self._stream, self._container
        entries, size = stream.index_entries, self._path.stat().st_size
        if len(entries) and entries[-1].pos + max(entries[-1].size, 1) > size:
            return True
        slack = 2 / (self.rate or 1)
        if container.format.name == "avi":
            return self.count * float(stream.time_base) > reached + slack
        stated = container.format.name.startswith(("matroska", "flv")) and container.duration
        return bool(stated and stated / av.time_base > reached + slack)


@contextmanager
def open_video(path: Path) -> Iterator[Video]:
    # With no name to go by, FFmpeg can take it for neither a URL nor a numbered pattern.
    with os.fdopen(os.open(path, os.O_RDONLY), "rb") as file:
        try:
            with av.open(file, "r", container_options=_NO_OTHER_SOURCES) as container:
                stream = container.streams.best("video")
                if not isinstance(stream, av.VideoStream) or not stream.codec_context:
                    raise _unreadable(path)
                yield Video(path, container, stream)
        except TooLarge:
            raise LivenessError(
                f"{path}: frames are over the limit of {MAX_PIXELS:,} pixels"
            ) from None
        except MemoryError:
            raise LivenessError(f"{path}: too large for the memory that is free") from None
        except av.FFmpegError as error:
            raise _unreadable(path) from error


def _unreadable(path: Path) -> LivenessError:
    return LivenessError(f"{path}: not an image or video, or a truncated one")

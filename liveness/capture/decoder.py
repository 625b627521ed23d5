"""Compressed video to BGR pictures, each at the size at which it was encoded."""

from typing import TypeAlias

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from liveness.images import Image

VideoPacket: TypeAlias = "av.Packet[av.VideoStream]"


class TooLarge(Exception):
    """The video's frames are over the limit."""


class Decoder:
    def __init__(self, stream: av.VideoStream, max_pixels: int, threads: int) -> None:
        """Each thread beyond the first holds one frame back; 0 is one for each core."""
        self._codec, self._max_pixels = stream.codec_context, max_pixels
        self._codec.thread_count, self._codec.thread_type = threads, "AUTO"
        self._codec.options = {"max_pixels": str(max_pixels)}
        self._reformatter = VideoReformatter()
        self._check_size()

    def decode(self, packet: "VideoPacket | None") -> list[av.VideoFrame]:
        """Return the frames that this packet completes. A damaged packet completes none.

        None, or an empty packet, ends the video.
        """
        try:
            return self._codec.decode(packet)
        except av.FFmpegError as error:
            self._check_size()
            if isinstance(error, MemoryError):
                raise
            return []

    def restart(self) -> None:
        """Forget the frames held back, before going on from a later key frame."""
        self._codec.flush_buffers()

    def pixels(self, frame: av.VideoFrame) -> Image:
        converted = self._reformatter.reformat(frame, format="bgr24", threads=1)
        return np.ascontiguousarray(converted.to_ndarray())

    def _check_size(self) -> None:
        if self._codec.width * self._codec.height > self._max_pixels:
            raise TooLarge


def turned(image: Image, degrees: float) -> Image:
    """Turn a picture anticlockwise, as a phone's file asks for."""
    return np.ascontiguousarray(np.rot90(image, round(degrees / 90)))

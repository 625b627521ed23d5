"""HEIC pictures. Phones store them as a grid of H.265 tiles, which FFmpeg decodes one by one."""

import io
import re
from contextlib import suppress
from typing import NamedTuple

import av
import numpy as np
from av.container import InputContainer

from liveness.capture.decoder import Decoder, TooLarge, turned
from liveness.errors import LivenessError
from liveness.images import MAX_PIXELS, Image

_MIRROR_BOX = b"\0\0\0\x09imir"


class _Layout(NamedTuple):
    width: int
    height: int
    degrees: float
    tiles: list[int]
    """Their streams, row by row."""


def decode_heic(content: bytes) -> Image:
    """Return the main picture, upright."""
    layout = image = None
    try:
        with suppress(av.FFmpegError), av.open(io.BytesIO(content), "r", "mov") as container:
            layout = _layout(container)
            image = _assemble(container, layout) if layout else None
    except TooLarge:
        raise LivenessError(f"too large; the limit is {MAX_PIXELS:,} pixels") from None
    if layout is None or image is None:
        raise LivenessError("a HEIC picture that is damaged or unusual; export it as JPEG")
    # FFmpeg gives a mirrored picture the angle that is left once it is flipped top to bottom.
    mirrored = _MIRROR_BOX in content[: content.find(b"mdat")]
    return turned(image[::-1] if mirrored else image, layout.degrees)


def _layout(container: InputContainer) -> _Layout | None:
    """PyAV tells of a grid only in FFmpeg's description of the file."""
    level = av.logging.get_level()
    av.logging.set_level(av.logging.VERBOSE)
    try:
        entries = re.split(r"^  (?=Stream )", container.dumps_format(), flags=re.MULTILINE)
    finally:
        av.logging.set_level(level)
    for entry in entries[1:]:
        if main := re.match(r".*?, (\d+)x(\d+)\b.*\(default\)", entry):
            angle = re.search(r"rotation of (-?[\d.]+) degrees", entry)
            tiles = [int(index) for index in re.findall(r"Stream #0:(\d+)", entry)]
            return _Layout(int(main[1]), int(main[2]), float(angle[1]) if angle else 0.0, tiles)
    return None


def _assemble(container: InputContainer, layout: _Layout) -> Image | None:
    if layout.width * layout.height > MAX_PIXELS:
        raise TooLarge
    demuxed = container.demux(tuple(each for each in container.streams.video if each.codec_context))
    packets = {packet.stream_index: packet for packet in demuxed if packet.size}
    image = np.empty((layout.height, layout.width, 3), np.uint8)
    left = top = 0
    for index in layout.tiles:
        packet = packets.get(index)
        if packet is None or packet.is_corrupt or not packet.stream:
            return None
        decoder = Decoder(packet.stream, MAX_PIXELS, threads=1)
        if not (frames := decoder.decode(packet) or decoder.decode(None)):
            return None
        tile = decoder.pixels(frames[0])
        decoder.restart()  # frees its buffers
        part = image[top : top + tile.shape[0], left : left + tile.shape[1]]
        part[:] = tile[: part.shape[0], : part.shape[1]]
        left += tile.shape[1]
        if left >= layout.width:
            left, top = 0, top + tile.shape[0]
    return image if top >= layout.height else None

"""Array types and the size limit that every layer shares."""

from typing import Any

from numpy.typing import NDArray

Image = NDArray[Any]
"""(H, W, 3) BGR or (H, W) single-channel, uint8. OpenCV's stubs allow no narrower type."""
Array = NDArray[Any]

MAX_PIXELS = 64_000_000
"""The largest image or frame that is read: above a 50-megapixel phone photo."""

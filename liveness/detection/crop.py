"""The judged face, cut out for a recogniser."""

import cv2

from liveness.client.protocol import Box
from liveness.images import Image

MARGIN = 0.4
"""Added on each side of a judged face, in face widths: room for a recogniser to align it."""
MAX_FACE_SIDE = 512


def cut_face(image: Image, box: Box) -> tuple[Image, Box]:
    """Return an RGB copy of the face in `box` with its margin, and the box within that copy."""
    x, y, width, height = box
    margin = round(MARGIN * width)
    left, top = max(x - margin, 0), max(y - margin, 0)
    cut = image[top : y + height + margin, left : x + width + margin]
    # A whole factor takes OpenCV's fast path, and recognisers work at about 150 px anyway.
    shrink = -(-max(cut.shape[:2]) // MAX_FACE_SIDE)
    rows, columns = cut.shape[0] // shrink, cut.shape[1] // shrink
    if shrink > 1:
        cut = cut[: rows * shrink, : columns * shrink]
        cut = cv2.resize(cut, (columns, rows), interpolation=cv2.INTER_AREA)
    x0, y0 = max(x - left, 0) // shrink, max(y - top, 0) // shrink
    x1, y1 = min((x + width - left) // shrink, columns), min((y + height - top) // shrink, rows)
    return cv2.cvtColor(cut, cv2.COLOR_BGR2RGB), (x0, y0, x1 - x0, y1 - y0)

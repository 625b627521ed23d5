"""The tuned peer: YuNet-s at 160x120, then MiniFASNetV2 on the best face, on each runtime."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from liveness.detection.yunet import STRIDES
from liveness.images import Array, Image
from liveness.model.second_opinion import network_input
from liveness.networks import Network, on_onnxruntime

Loader = Callable[[Path, tuple[int, ...]], Network]

_WIDTH, _HEIGHT, _PADDED_HEIGHT = 160, 120, 128
_MIN_SCORE = 0.5


def _openvino(path: Path, shape: tuple[int, ...], **settings: str) -> Network:
    import openvino

    core = openvino.Core()
    model = core.read_model(str(path))
    model.reshape(list(shape))
    compiled = core.compile_model(
        model, "CPU", {"INFERENCE_NUM_THREADS": 1, "PERFORMANCE_HINT": "LATENCY", **settings}
    )
    request = compiled.create_infer_request()
    feed = request.get_input_tensor().data
    outputs = {
        name: request.get_tensor(port).data for port in compiled.outputs for name in port.names
    }

    def run(blob: Array) -> dict[str, Array]:
        feed[:] = blob
        request.infer(share_outputs=True)
        return outputs

    return run


RUNTIMES: dict[str, Loader] = {
    "openvino, float32": partial(_openvino, INFERENCE_PRECISION_HINT="f32"),
    "openvino, fastest": _openvino,  # bfloat16, where the CPU has it
    "onnxruntime": lambda path, _: on_onnxruntime(path),
}
"""Speeds are given against the first."""


class Peer:
    """Raises ImportError if the runtime is not installed."""

    def __init__(self, runtime: str, detector: Path, classifier: Path) -> None:
        self._blob = np.zeros((1, 3, _PADDED_HEIGHT, _WIDTH), np.float32)
        self._detector = RUNTIMES[runtime](detector, self._blob.shape)
        self._classifier = RUNTIMES[runtime](classifier, (1, 3, 80, 80))

    def run(self, frames: list[Image], detect_every: int = 1) -> int:
        """Judge each frame's best face, and return how many frames had one."""
        found, box = 0, None
        for number, image in enumerate(frames):
            if number % detect_every == 0:
                box = self._best_face(image)
            if box:
                self._classifier(network_input(image, *box))
                found += 1
        return found

    def _best_face(self, image: Image) -> tuple[complex, float, float] | None:
        self._blob[0, :, :_HEIGHT] = cv2.resize(image, (_WIDTH, _HEIGHT)).transpose(2, 0, 1)
        outputs = self._detector(self._blob)
        best, box = _MIN_SCORE**2, None
        for stride in STRIDES:
            scores = (outputs[f"cls_{stride}"] * outputs[f"obj_{stride}"]).ravel()
            cell = int(scores.argmax())
            if scores[cell] > best:
                best, (row, column) = scores[cell], divmod(cell, _WIDTH // stride)
                x, y, log_width, log_height = outputs[f"bbox_{stride}"][0, cell].tolist()
                across, down = stride * image.shape[1] / _WIDTH, stride * image.shape[0] / _HEIGHT
                centre = complex((column + x) * across, (row + y) * down)
                box = centre, np.exp(log_width) * across, np.exp(log_height) * down
        return box

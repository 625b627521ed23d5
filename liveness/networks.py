"""ONNX Runtime, on one thread and without its telemetry."""

import os
from collections.abc import Callable
from pathlib import Path

import cv2

from liveness.images import Array

Network = Callable[..., dict[str, Array]]
"""From the inputs, in order, to the outputs by name. Several threads may call it."""
VNNI = {23: "AVX512VNNI", 28: "AVX_VNNI"}
"""OpenCV's numbers for these CPU features, which its Python module does not name."""


def on_onnxruntime(path: Path) -> Network:
    # Unless this is set before the import, the library stores a device id and reports to its maker.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4
    if not any(map(cv2.checkHardwareSupport, VNNI)):
        # Sums of 8-bit products could overflow there. With VNNI this would only cost time.
        options.add_session_config_entry("session.x64quantprecision", "1")
    session = onnxruntime.InferenceSession(os.fspath(path), options, ["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    feeds = [feed.name for feed in session.get_inputs()]

    def run(*inputs: Array) -> dict[str, Array]:
        outputs = session.run(names, dict(zip(feeds, inputs, strict=True)))
        return dict(zip(names, outputs, strict=True))

    return run

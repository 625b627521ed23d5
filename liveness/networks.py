"""ONNX Runtime, on one thread and without its telemetry."""

import os
from collections.abc import Callable
from pathlib import Path

from liveness.images import Array

Network = Callable[[Array], dict[str, Array]]
"""From the one input to the outputs by name."""


def on_onnxruntime(path: Path) -> Network:
    # Unless this is set before the import, the library stores a device id and reports to its maker.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4
    session = onnxruntime.InferenceSession(path.read_bytes(), options, ["CPUExecutionProvider"])
    names, feed = [output.name for output in session.get_outputs()], session.get_inputs()[0].name
    return lambda blob: dict(zip(names, session.run(names, {feed: blob}), strict=True))

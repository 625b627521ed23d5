"""Each parser that the project wrote either reads its input or refuses it in its own way.

LIVENESS_FUZZ=2500 runs that many examples for each.
"""

import contextlib
import copy
import io
import json
import os
import re
import tomllib
from pathlib import Path

import msgspec
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from liveness.client import protocol
from liveness.client.protocol import Delivery, FaceVerdict, MalformedError, Picture, Verdict
from liveness.config.loading import load_config
from liveness.detection.frame import Frame
from liveness.detection.pose import Pose
from liveness.errors import LivenessError
from liveness.model.file import load_model
from liveness.service.channel import Channel, ChannelClosed
from liveness.service.control.client import RecordRequest, Request
from liveness.simulation.scene import Act, Scene

fuzz = settings(
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=int(os.environ.get("LIVENESS_FUZZ", 150)),
    suppress_health_check=list(HealthCheck),
)
AWKWARD = ["", "\0", "~nobody/x", "ipc://", "tcp://[", "rtsp://[", "simulated:=", -1, 2**63, 1e308]
VALUES = st.recursive(
    st.sampled_from(AWKWARD) | st.booleans() | st.integers(-9, 9999) | st.floats() | st.text(),
    lambda inner: (
        st.lists(inner, max_size=4) | st.dictionaries(st.text(max_size=5), inner, max_size=3)
    ),
    max_leaves=5,
)


@st.composite
def damaged_bytes(draw, original):
    """The original, with a few stretches overwritten, cut out or inserted."""
    content = bytearray(original)
    for _ in range(draw(st.integers(1, 3))):
        start = draw(st.integers(0, len(content)))
        content[start : start + draw(st.integers(0, 8))] = draw(st.binary(max_size=8))
    return bytes(content)


@st.composite
def damaged_tree(draw, original):
    """The original, with one value at any depth replaced or removed."""
    tree = node = copy.deepcopy(original)
    while True:
        key = draw(st.sampled_from(list(node) if isinstance(node, dict) else range(len(node))))
        if not (isinstance(node[key], dict | list) and node[key] and draw(st.integers(0, 5))):
            break
        node = node[key]
    node[key] = draw(VALUES)
    if not draw(st.integers(0, 9)):
        del node[key]
    return tree


def as_toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{as_toml(k)} = {as_toml(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(as_toml, value))}]"
    return repr(value) if isinstance(value, float) else json.dumps(value, ensure_ascii=False)


CONFIG = re.sub(
    r"(?m)^# (\[|(?!source|clients)\w+ = )",
    r"\1",
    (Path(__file__).parent.parent / "service.toml").read_text(),
)
CONFIG_TREES = damaged_tree(
    tomllib.loads(CONFIG)
    | {"state_dir": "s", "view": {"token_file": "t"}, "audit": {"enabled": True}}
).map(lambda tree: "".join(f"{key} = {as_toml(value)}\n" for key, value in tree.items()).encode())


@fuzz
@given(content=damaged_bytes(CONFIG.encode()) | CONFIG_TREES)
def test_config(tmp_path, content):
    (tmp_path / "fuzz.toml").write_bytes(content)
    try:
        config = load_config(tmp_path / "fuzz.toml")
    except LivenessError as error:
        assert "\n" not in str(error)
    else:
        assert all(camera.label and camera.calibration for camera in config.camera)


REQUEST = msgspec.to_builtins(RecordRequest("door"))
REQUEST_TREES = damaged_tree(REQUEST).map(msgspec.msgpack.encode)


@fuzz
@given(body=damaged_bytes(msgspec.msgpack.encode(REQUEST)) | REQUEST_TREES, cut=st.integers(0, 60))
def test_control_request(body, cut):
    channel, data = Channel(None, Request, limit=4096), len(body).to_bytes(4) + body
    with contextlib.suppress(ChannelClosed):
        (request,) = channel.parse(data[:cut]) + channel.parse(data[cut:])
        assert isinstance(request, Request)


FACE = FaceVerdict(1, (1, 2, 3, 4), "live", "passed", 1.0, 0.0, 0.5)
VERDICT = Verdict("door", "r", 1, 1.0, 1.5, "live", "passed", "camera", False, (FACE,))
MESSAGES = {
    protocol.decode: protocol.encode(VERDICT, Delivery(1.0, 1.1, {"a": 1.0}, 1, ["door"])),
    protocol.decode_picture: protocol.encode_picture(
        Picture("door", "r", 1, 1, 1, b"rgb", 1, (0, 0, 1, 1))
    ),
}


@pytest.mark.parametrize("decode", MESSAGES)
@fuzz
@given(data=st.data())
def test_message(decode, data):
    topic, body, *rest = MESSAGES[decode]
    trees = damaged_tree(json.loads(body)).map(lambda tree: json.dumps(tree).encode())
    with contextlib.suppress(MalformedError):
        read = decode([topic, data.draw(damaged_bytes(body) | trees), *rest])
        assert (read[0] if isinstance(read, tuple) else read).camera == "door"


@pytest.fixture(scope="module")
def stored(scene_model):
    """A model's arrays, cut down to a few rows so that each example is quick."""
    with np.load(scene_model) as file:
        arrays = {name: file[name] for name in file}
    for name in arrays:
        if name.startswith(("support", "weights", "anchor_")):
            arrays[name] = arrays[name][:3]
        if name.startswith(("support", "anchor_vectors")):
            arrays[name] = arrays[name][:, :2]
    header = json.loads(arrays["header"].tobytes())
    for member, _ in header["settings"]["machines"]:
        member.update(start=0, stop=2)
    arrays["header"] = np.frombuffer(json.dumps(header).encode(), np.uint8)
    return arrays | {"axes": arrays["axes"][:2]}, Scene([Act("person", 1)]).frame_at(0)


def packed(arrays):
    content = io.BytesIO()
    np.savez(content, **arrays)
    return content.getvalue()


def test_the_model_to_be_damaged_is_sound(stored, tmp_path):
    (tmp_path / "model").write_bytes(packed(stored[0]))
    assert load_model(tmp_path / "model").binding is None


@fuzz
@given(data=st.data(), part=st.sampled_from(["header", "header", "array", "bytes"]))
def test_model_file(stored, tmp_path, data, part):
    arrays, image = dict(stored[0]), stored[1]
    if part == "header":
        header = json.loads(arrays["header"].tobytes()) | {"notes": {}}
        arrays["header"] = np.frombuffer(json.dumps(data.draw(damaged_tree(header))).encode(), "u1")
    elif part == "array":
        name = data.draw(st.sampled_from(sorted(arrays)))
        shape = data.draw(st.just(arrays[name].shape) | st.lists(st.integers(0, 3), max_size=3))
        kind = data.draw(st.sampled_from(["f2", ">f8", "i8", "u1", "?", "U2", "c8"]))
        arrays[name] = np.ones(shape, kind)
    content = packed(arrays)
    if part == "bytes":  # the end of a zip file holds its structure
        content = content[:-900] + data.draw(damaged_bytes(content[-900:]))
    (tmp_path / "model").write_bytes(content)
    try:
        model = load_model(tmp_path / "model")
    except LivenessError as error:
        assert "\n" not in str(error)
    else:
        score, _ = model.classifier.judge(Frame(image), Pose(320 + 180j, 60))
        assert np.isfinite(score)

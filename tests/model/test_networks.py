"""The optional networks, with tiny stand-ins of the same shape, and `models fetch` on loopback."""

import functools
import hashlib
import http.server
import os
import subprocess
import sys
import threading
from dataclasses import replace

import cv2
import msgspec
import numpy as np
import onnx
import onnx.parser
import pytest
from click.testing import CliRunner

from liveness.cli import main
from liveness.detection.detectors import FAINT, FAIR, SURE
from liveness.detection.yunet import YuNetDetector
from liveness.errors import LivenessError
from liveness.model import network_store, store
from liveness.model.base import Binding, Fusion
from liveness.model.bounds import Bounds
from liveness.model.file import load_model, save_model
from liveness.model.second_opinion import Opinions, network_input
from liveness.pipeline import ModelFiles, Pipeline
from liveness.simulation.scene import Act, Scene

HEAD = '<ir_version: 7, opset_import: ["" : 13]>'


def opinion_network():
    """Its logits are the mean blue, green and red, over 50."""
    return onnx.parser.parse_model(
        HEAD
        + """ g (float[1,3,80,80] x) => (float[1,3] y) <float scale = {50}> {
        pooled = GlobalAveragePool(x)  flat = Flatten(pooled)  y = Div(flat, scale) }"""
    ).SerializeToString()


def detector_network():
    """In YuNet's form, it reports a face on every white 32-pixel cell."""
    outputs, body = [], "green = Conv(x, pick)\n"
    heads = {
        "cls": [1],
        "obj": [1],
        "bbox": [0.5, 0.5, 0, 0],
        "kps": [0, 0, 1, 0, 0.5, 0.5, 0, 1.12, 1, 1.12],
    }
    constants = ["float[1,3,1,1] pick = {0, 0.00392157, 0}", "int64[3] cells = {1, -1, 1}"]
    for stride in (8, 16, 32):
        window = f"kernel_shape = [{stride}, {stride}], strides = [{stride}, {stride}]"
        body += f"p{stride} = AveragePool<{window}>(green)  c{stride} = Reshape(p{stride}, cells)\n"
        for head, values in heads.items():
            numbers = ", ".join(str(float(value) * (stride == 32)) for value in values)
            constants.append(f"float[1,1,{len(values)}] k{head}{stride} = {{{numbers}}}")
            body += f"{head}_{stride} = Mul(c{stride}, k{head}{stride})\n"
            outputs.append(f"float[1,N,{len(values)}] {head}_{stride}")
    text = (
        f"{HEAD} g (float[1,3,H,W] x) => ({', '.join(outputs)}) <{', '.join(constants)}> {{{body}}}"
    )
    return onnx.parser.parse_model(text).SerializeToString()


@pytest.fixture
def fusing_model(scene_model, tmp_path):
    model = msgspec.structs.replace(load_model(scene_model), fusion=Fusion(0.5, Bounds(-3, -2)))
    save_model(model, tmp_path / "fusing.npz")
    return tmp_path / "fusing.npz"


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """A loopback server with stand-ins that the pins match. Yields its folder and URL."""
    for name, value in network_store.alone_in(tmp_path / "data").items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    for name, content in (("DETECTOR", detector_network()), ("SECOND_OPINION", opinion_network())):
        network = replace(getattr(store, name), sha256=hashlib.sha256(content).hexdigest())
        monkeypatch.setattr(store, name, network)
        (tmp_path / "www" / network.address).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "www" / network.address).write_bytes(content)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "www")
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        yield tmp_path / "www", f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def fetch(url):
    return CliRunner().invoke(main, ["models", "fetch", "--detector", "--mirror", url])


def test_fetched_networks_are_used_and_named(mirror, fusing_model):
    assert Pipeline(ModelFiles(fusing_model)).kind == "dlib"
    assert fetch(mirror[1]).exit_code == 0
    pipeline = Pipeline(ModelFiles(fusing_model))
    assert pipeline.kind == "yunet"
    assert store.DETECTOR.file_name in pipeline.description
    assert store.locate(store.SECOND_OPINION, None) is None


def test_a_calibration_keeps_the_second_opinion_that_an_earlier_release_fetched(
    mirror, fusing_model
):
    (store.folders()[0] / store.SECOND_OPINION.file_name).write_bytes(opinion_network())
    assert Pipeline(ModelFiles(fusing_model)).kind == "dlib"
    binding = Binding("door", 640, 480, 0, "dlib+minifasnet")
    save_model(msgspec.structs.replace(load_model(fusing_model), binding=binding), fusing_model)
    assert Pipeline(ModelFiles(fusing_model)).kind == "dlib+minifasnet"


def test_fetching_leaves_a_calibrated_camera_as_it_was(mirror, fusing_model):
    binding = Binding("door", 640, 480, 0, "dlib")
    save_model(msgspec.structs.replace(load_model(fusing_model), binding=binding), fusing_model)
    assert fetch(mirror[1]).exit_code == 0
    assert Pipeline(ModelFiles(fusing_model)).kind == "dlib"


@pytest.mark.parametrize(("content", "cause"), [(b"tampered", "SHA-256"), (None, "404")])
def test_a_bad_download_is_an_error_and_is_not_kept(mirror, content, cause):
    served = mirror[0] / store.DETECTOR.address
    served.write_bytes(content) if content else served.unlink()
    result = fetch(mirror[1])
    assert result.exit_code == 1 and cause in result.output
    assert store.locate(store.DETECTOR, None) is None


def test_a_damaged_fetched_file_is_an_error_that_fetching_mends(mirror, fusing_model):
    fetch(mirror[1])
    store.locate(store.DETECTOR, None).write_bytes(b"worn out")
    with pytest.raises(LivenessError, match="models fetch"):
        Pipeline(ModelFiles(fusing_model))
    fetch(mirror[1])
    assert Pipeline(ModelFiles(fusing_model)).kind == "yunet"


def test_a_missing_file_that_was_asked_for_does_not_fall_back(mirror, fusing_model, tmp_path):
    fetch(mirror[1])
    with pytest.raises(LivenessError, match="no such file"):
        Pipeline(ModelFiles(fusing_model, detector=tmp_path / "gone.onnx"))


def test_the_second_opinion_is_asked_on_few_frames(fusing_model, tmp_path):
    (tmp_path / "opinion.onnx").write_bytes(opinion_network())
    fused = Pipeline(ModelFiles(fusing_model, second_opinion=tmp_path / "opinion.onnx"))
    scene, opinions = Scene([Act("person", 2)]), set()
    for number in range(60):
        seen = fused.see(scene.frame_at(number / 30), number / 30)
        opinions.add(seen.faces[0].opinion)
    assert 3 <= len(opinions) <= 8 and 0 not in opinions


def test_a_second_opinion_against_a_face_lowers_its_score(fusing_model, tmp_path):
    (tmp_path / "opinion.onnx").write_bytes(opinion_network())
    model = msgspec.structs.replace(load_model(fusing_model), fusion=Fusion(9, Bounds(0, 0.1)))
    save_model(model, fusing_model)
    image = Scene([Act("person", 1)]).frame_at(0)
    plain, fused = (
        Pipeline(ModelFiles(fusing_model, second_opinion=path)).see(image, 0).faces[0]
        for path in (None, tmp_path / "opinion.onnx")
    )
    assert fused.opinion < -0.5 and fused.score < plain.score - 0.2


def test_a_face_near_the_bound_is_asked_about_more_often_than_a_clear_one():
    opinions, asked = Opinions(), []
    for number in range(120):
        if opinions.is_due(number / 30, margin=1 if number < 90 else 0):
            opinions.add(0.0, number / 30)
            asked.append(number)
    assert asked == pytest.approx([0, 3, 6, 66, 90, 102, 114], abs=2)


def test_the_networks_crop_is_shifted_inside_the_frame():
    image = np.zeros((480, 640, 3), np.uint8)
    image[:270, :270] = 1, 2, 3
    blob = network_input(image, 20 + 30j, 100, 100)
    assert blob.shape == (1, 3, 80, 80)
    assert blob.mean(axis=(0, 2, 3)).tolist() == [1, 2, 3]


def test_yunets_landmarks_become_a_pose(tmp_path):
    (tmp_path / "yunet.onnx").write_bytes(detector_network())
    image = np.zeros((96, 128, 3), np.uint8)
    image[32:64, 64:96] = 255
    (found,) = YuNetDetector(tmp_path / "yunet.onnx").search(image)
    assert (found.pose.origin, found.pose.axis) == pytest.approx((80 + 32j, 32), abs=0.01)
    assert found.confidence > SURE


@pytest.mark.parametrize("seed", range(5))
def test_yunets_outputs_are_read_as_opencv_reads_them(tmp_path, seed):
    (path := tmp_path / "yunet.onnx").write_bytes(detector_network())
    random = np.random.default_rng(seed)
    cells = random.integers(0, 256, (5, 7, 3), np.uint8)
    image = cells.repeat(32, 0).repeat(32, 1)[: random.integers(130, 160), :200].copy()
    rows = cv2.FaceDetectorYN.create(str(path), "", image.shape[1::-1], 0.4).detect(image)[1]
    found = YuNetDetector(path).search(image)
    eyes = [complex(*(row[4:6] + row[6:8]) / 2) for row in rows]
    assert [each.pose.origin for each in found] == pytest.approx(eyes, abs=0.01)
    confidences = np.interp(rows[:, 14], (0.4, 0.55, 0.7, 1), (FAINT, FAIR, SURE, 1))
    assert [each.confidence for each in found] == pytest.approx(confidences, abs=0.001)


@pytest.mark.parametrize("content", [b"", b"not a network", opinion_network()], ids=len)
def test_another_file_as_the_detector_is_named(tmp_path, content):
    (tmp_path / "caméra 1.onnx").write_bytes(content)
    with pytest.raises(LivenessError, match=r"caméra 1\.onnx: not a YuNet"):
        YuNetDetector(tmp_path / "caméra 1.onnx")


def test_the_detectors_runtime_keeps_no_telemetry(tmp_path):
    (tmp_path / "yunet.onnx").write_bytes(detector_network())
    cv2.imwrite(str(tmp_path / "empty.png"), np.zeros((96, 128, 3), np.uint8))
    (home := tmp_path / "home").mkdir()
    subprocess.run(
        [sys.executable, "-m", "liveness", "score", "empty.png", "--detector", "yunet.onnx"],
        cwd=tmp_path,
        env={"HOME": str(home), **{n: os.environ[n] for n in ("PATH", "XDG_DATA_HOME")}},
        check=True,
    )
    assert list(home.rglob("*")) == []

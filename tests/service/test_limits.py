"""Input past a stated limit is refused under a memory cap, and the largest real input is not."""

import shutil
import socket
import subprocess
import zipfile

import cv2
import numpy as np
import pytest

from liveness.detection.tracker import MAX_FACES

from support.daemon import LIVENESS, PATIENCE, Daemon, camera_table
from support.fault import moving_person, save_lenient
from support.stream import MjpegCamera

pytestmark = pytest.mark.skipif(not shutil.which("prlimit"), reason="needs prlimit")
CAP = ["prlimit", f"--data={400 << 20}"]


@pytest.fixture(scope="module")
def model(scene_model, tmp_path_factory):
    return save_lenient(scene_model, tmp_path_factory.mktemp("model") / "lenient.npz")


def jpeg_claiming(side):
    jpeg = bytearray(cv2.imencode(".jpg", np.zeros((16, 16, 3), np.uint8))[1])
    start = jpeg.index(b"\xff\xc0") + 5
    jpeg[start : start + 4] = side.to_bytes(2) * 2
    return bytes(jpeg)


def refusal(folder, *arguments):
    command = [*CAP, "env", f"XDG_STATE_HOME={folder}", *LIVENESS, "run", "--publish", "ipc://s"]
    run = subprocess.run(
        [*command, *arguments], cwd=folder, capture_output=True, text=True, timeout=PATIENCE
    )
    assert (run.returncode, run.stderr.count("\n")) == (1, 1), run.stderr
    return run.stderr


def test_a_huge_image(tmp_path, model):
    (tmp_path / "huge.jpg").write_bytes(jpeg_claiming(30_000))
    assert "too large" in refusal(tmp_path, "--source", "huge.jpg", "--model", model)


def test_a_model_that_unpacks_to_more_than_the_cap(tmp_path):
    with (
        zipfile.ZipFile(tmp_path / "huge.npz", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as file,
        file.open("header.npy", "w") as member,
    ):
        for _ in range(420):
            member.write(bytes(1 << 20))
    assert "over the limit" in refusal(tmp_path, "--source", "simulated:", "--model", "huge.npz")


def test_an_endless_config(tmp_path):
    assert "larger than the limit" in refusal(tmp_path, "--config", "/dev/zero")


def test_huge_frames_and_requests_are_refused_and_five_megapixels_are_not(model):
    draw = moving_person((2560, 1920))
    frames = [cv2.imencode(".jpg", draw(n / 5))[1].tobytes() for n in range(10)]
    with (
        MjpegCamera(lambda _: jpeg_claiming(15_000), fps=5) as stream,
        Daemon(camera_table(stream.url, model=model), prefix=CAP) as daemon,
    ):
        listener = daemon.listen()
        listener.wait_for(state="camera_down", reason="unusable")
        stream.draw = lambda moment: frames[int(moment * 5) % len(frames)]
        with socket.socket(socket.AF_UNIX) as caller:
            caller.connect(str(daemon.control.path))
            caller.send(b"\xff\xff\xff\xff")
            assert caller.recv(1) == b""
        listener.wait_for(state="live")
        assert daemon.camera().size == (2560, 1920)


def test_a_crowd_past_the_limit_is_undecided(tmp_path, model):
    draw = moving_person()
    for number in range(6):
        face = draw(number / 5)[100:330, 220:420]
        cv2.imwrite(str(tmp_path / f"{number}.bmp"), np.tile(face, (2, 7, 1)))
    with Daemon(camera_table(tmp_path, model=model, loop=True, fps=5), prefix=CAP) as daemon:
        listener = daemon.listen()
        for _ in range(8):
            listener.wait_for(state="undecided", reason="other_face")
        assert max(len(message["faces"]) for message in listener.messages) == MAX_FACES
        assert not listener.matching(state="live")

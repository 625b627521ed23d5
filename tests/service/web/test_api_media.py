"""Posted pictures and clips, the example and the OpenAPI document, on the real daemon."""

import json
import os
import re
import select
import socket
import subprocess
import sys
import time
from pathlib import Path

import cv2
import numpy as np
import psutil
import pytest

from liveness import Checker
from liveness.service.web.api.schema import MAX_CLIP_FRAMES
from liveness.simulation.scene import Act, Scene

from support.daemon import Daemon, camera_table, wait_until
from support.view import address, fetch

EXAMPLE = Path(__file__).parents[3] / "examples" / "http_api.py"
TOKEN = "a-long-enough-token_123"
BEARER = {"Authorization": f"Bearer {TOKEN}"}


@pytest.fixture(scope="module")
def daemon(scene_model):
    camera = camera_table("simulated:empty=60", model=scene_model, loop=True, fps=10)
    api = f'[api]\nport = 0\nmodel = "{scene_model}"\nmax_megabytes = 3\n'
    with Daemon(camera + api, env={"LIVENESS_API_TOKEN": TOKEN}) as running:
        running.wait_for_log("HTTP API at")
        running.url = re.search(r"http://[\d.:]+", running.log)[0]
        assert judges(running) == []  # not until something is posted
        yield running
        assert running.stop() == 0
        assert "Traceback" not in running.log


def judges(daemon):
    children = psutil.Process(daemon.process.pid).children()
    return [c for c in children if c.status() != "zombie" and ".judge" in " ".join(c.cmdline())]


def post(daemon, kind, body, **headers):
    return fetch(daemon.url, f"/v1/{kind}", BEARER | headers, body)


def picture(act):
    return cv2.imencode(".jpg", Scene([Act(act, 1)]).frame_at(0.5))[1].tobytes()


def video(path, frames, size=(640, 480)):
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"mp4v"), 15, size)
    for frame in frames:
        writer.write(frame)
    writer.release()
    return path.read_bytes()


def clip(path, *acts):
    scene = Scene([Act(*act) for act in acts])
    count = int(15 * sum(seconds for _, seconds in acts))
    return video(path, (scene.frame_at(number / 15) for number in range(count)))


@pytest.mark.parametrize(
    ("act", "state"), [("person", "live"), ("print", "spoof"), ("empty", "no_face")]
)
def test_a_picture_gets_the_checkers_verdict(daemon, scene_model, act, state):
    answer = post(daemon, "picture", picture(act)).json
    direct = json.loads(json.dumps(Checker(scene_model).score(picture(act)).to_dict()))
    for face in *answer["faces"], *direct["faces"]:
        del face["track"]  # it counts the faces that this checker has seen
    assert answer["state"] == state
    assert all(answer[key] == direct[key] for key in ("state", "reason", "faces", "caveat"))


@pytest.mark.parametrize(
    ("acts", "outcome"),
    [
        ([("person", 4)], "live"),
        ([("print", 2)], "attack"),
        ([("person", 4), ("empty", 2.4), ("print", 2)], "attack"),
        ([("empty", 1)], "undecided"),
    ],
)
def test_a_clip_is_live_only_if_all_of_it_is_and_no_camera_notices(daemon, tmp_path, acts, outcome):
    listener = daemon.listen()
    listener.wait_for(state="no_face")
    answer = post(daemon, "clip", clip(tmp_path / "clip.mp4", *acts)).json
    assert answer["outcome"] == outcome, answer
    assert answer["frames"] == int(15 * sum(seconds for _, seconds in acts))
    assert bool(answer["first_live"]) == (outcome == "live")
    listener.wait_for(state="no_face")
    assert not any(message["faces"] or message["visit"] for message in listener.messages)
    assert fetch(daemon.url, "/v1/visits", BEARER).json == {"visits": []}


@pytest.mark.parametrize("photo", ["print", "stranger_with_print"])
def test_a_person_does_not_vouch_for_a_photo_in_the_same_visit(daemon, tmp_path, photo):
    answer = post(daemon, "clip", clip(tmp_path / "clip.mp4", ("stranger", 4), (photo, 2))).json
    assert answer["visits"][0]["outcome"] == "live"
    assert answer["outcome"] != "live"
    assert (answer["reason"], answer["first_live"]) == ("low_score", None)


def test_the_supervisor_decodes_nothing_and_replaces_a_dead_judge(daemon):
    assert post(daemon, "picture", picture("empty")).status == 200
    mapped = " ".join(area.path for area in psutil.Process(daemon.process.pid).memory_maps())
    assert "numpy" not in mapped and "cv2" not in mapped
    (judge,) = judges(daemon)
    judge.kill()
    wait_until(lambda: judge.status() == "zombie" and judge.num_threads() == 1)
    assert post(daemon, "picture", picture("empty")).status == 200


def test_a_client_that_leaves_gives_the_next_no_wrong_answer(daemon):
    body = picture("person")
    head = f"POST /v1/picture HTTP/1.1\r\nHost: door\r\nAuthorization: Bearer {TOKEN}\r\n"
    for pause in 0, 0.005, 0.02:
        with socket.create_connection(address(daemon.url)) as peer:
            peer.sendall(f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body)
            time.sleep(pause)
        assert post(daemon, "picture", picture("print")).json["state"] == "spoof"


@pytest.mark.parametrize("kind", ["picture", "clip"])
def test_what_cannot_be_judged_is_refused_with_the_cause(daemon, kind):
    for body, headers, status, words in [
        (b"", {}, 422, "empty"),
        (b"no picture at all", {}, 422, "not a"),
        (b"--x", {"Content-Type": "multipart/form-data; boundary=x"}, 422, "not a form"),
        (b"", {"Content-Length": str(10**12)}, 413, "3 MB"),
        (iter([bytes(100_000)] * 31), {}, 413, "3 MB"),  # in chunks, with no stated length
    ]:
        answer = post(daemon, kind, body, **headers)
        assert answer.status == status and words in answer.json["error"], answer
        assert "/proc" not in answer.json["error"]


def test_small_files_that_unpack_to_too_much_are_refused(daemon, tmp_path):
    huge = cv2.imencode(".png", np.zeros((5000, 5000), np.uint8))[1].tobytes()
    assert "large" in post(daemon, "picture", huge).json["error"]
    frames = [np.zeros((32, 32, 3), np.uint8)] * (MAX_CLIP_FRAMES + 1)
    long = video(tmp_path / "long.mp4", frames, (32, 32))
    assert f"{MAX_CLIP_FRAMES} frames" in post(daemon, "clip", long).json["error"]


def test_a_playlist_makes_the_daemon_open_nothing(daemon, tmp_path):
    clip(private := tmp_path / "private.mp4", ("empty", 1))
    with socket.create_server(("127.0.0.1", 0)) as own:
        for target in private, f"http://127.0.0.1:{own.getsockname()[1]}/a.ts":
            for playlist in (
                f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{target}\n#EXT-X-ENDLIST\n",
                f"ffconcat version 1.0\nfile '{target}'\n",
            ):
                assert post(daemon, "clip", playlist.encode()).status == 422
        assert select.select([own], [], [], 0)[0] == []


def test_the_example_asks_the_camera_and_posts_a_picture(daemon, tmp_path):
    def run(*arguments, token=TOKEN):
        command = [sys.executable, EXAMPLE, "--url", daemon.url, *arguments]
        environment = os.environ | {"LIVENESS_API_TOKEN": token}
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
        return done.returncode, done.stdout + done.stderr

    (file := tmp_path / "à la porte.JPG").write_bytes(picture("print"))
    assert run(file) == (1, "spoof: low_score\n")
    code, words = run("--wait", "0.2")
    assert code == 1 and words.startswith("staying locked: ")
    code, words = run(token="wrong")
    assert code == 2 and "token" in words


def test_schemathesis_finds_nothing(daemon, tmp_path):
    pytest.importorskip("schemathesis")
    wait_until(lambda: fetch(daemon.url, "/v1/health", BEARER).status == 200)
    # A stream has no end, a wait only takes time, and random bytes are rightly no picture.
    (tmp_path / "schemathesis.toml").write_text("[parameters]\nwait = 0.01\n")
    command = [
        *(sys.executable, "-m", "schemathesis.cli", "run", f"{daemon.url}/openapi.json"),
        *("--header", f"Authorization: Bearer {TOKEN}", "--exclude-path", "/v1/events"),
        *("--exclude-checks", "positive_data_acceptance", "--max-examples", "15", "--seed", "1"),
    ]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr

"""What the daemon tells its subscribers about a real stream that refuses, changes or outruns it."""

import os
import shutil
import subprocess
import sys
import time

import pytest
from msgspec.structs import replace

from liveness.model.base import Binding
from liveness.model.file import load_model, save_model
from liveness.service.backoff import Backoff
from liveness.service.worker.loop import LOGIN_PAUSES

from support.daemon import Daemon, camera_table
from support.network import Link
from support.stream import PASSWORD, RtspCamera, clock_picture, ffmpeg, pattern_video, running


def test_a_wrong_password_is_tried_once_and_mended_by_a_reload(scene_model, tmp_path):
    with RtspCamera(tmp_path, clock_picture) as stream, Link(stream.url) as link:
        wrong = link.url.replace(PASSWORD, f"{PASSWORD}x")
        with Daemon(camera_table(wrong, model=scene_model)) as daemon:
            listener = daemon.listen()
            listener.wait_for(state="camera_down", reason="login_refused")
            time.sleep(6)
            assert link.requests.count(b"Authorization") == 1
            assert "check the user and password" in daemon.camera().problem
            daemon.write_config(camera_table(link.url, model=scene_model))
            daemon.control.reload()
            listener.wait_for(state="no_face")
            assert PASSWORD not in daemon.log


def test_no_half_hour_has_more_than_three_refused_logins():
    backoff = Backoff(*LOGIN_PAUSES)
    pauses = [backoff.pause() for _ in range(20)]
    assert min(sum(pauses[first : first + 3]) for first in range(18)) > 1800


def test_a_calibrated_stream_that_changes_resolution_is_a_mismatch(scene_model, tmp_path):
    sizes = ("320x240", "480x270")
    clips = [pattern_video(tmp_path / f"{size}.h264", "-g 10 -bf 0", size, 3) for size in sizes]
    (tmp_path / "both.h264").write_bytes(b"".join(clip.read_bytes() for clip in clips))
    joined = ffmpeg("-r 20 -i", tmp_path / "both.h264", "-c copy", tmp_path / "both.ts")
    subprocess.run(joined, check=True)
    own = tmp_path / "own.npz"
    with (
        RtspCamera(tmp_path, tmp_path / "both.ts") as stream,
        Daemon(camera_table(stream.url, model=scene_model, calibration=own)) as daemon,
    ):
        listener = daemon.listen()
        binding = Binding("door", 320, 240, 0, daemon.camera().pipeline)
        save_model(replace(load_model(scene_model), binding=binding), own)
        listener.wait_for(state="no_face", calibrated=True)
        listener.wait_for(state="undecided", reason="calibration_mismatch", calibrated=False)
        daemon.wait_for_log("size 320x240, not 480x270")


@pytest.mark.skipif(not shutil.which("taskset"), reason="needs taskset")
def test_a_starved_worker_is_stale_and_its_camera_is_not_down(scene_model, tmp_path):
    clip = pattern_video(tmp_path / "clip.mp4", "-preset ultrafast -g 20", "1920x1080")
    with (
        RtspCamera(tmp_path, clip) as stream,
        Daemon(camera_table(stream.url, model=scene_model)) as daemon,
    ):
        listener = daemon.listen()
        listener.wait_for(state="no_face")
        worker, core = daemon.camera().worker, str(min(os.sched_getaffinity(0)))
        outages = daemon.camera().outages
        for thread in os.listdir(f"/proc/{worker}/task"):  # noqa: PTH208
            os.sched_setaffinity(int(thread), {int(core)})
            os.setpriority(os.PRIO_PROCESS, int(thread), 19)
        with running(["taskset", "-c", core, sys.executable, "-c", "while True: pass"]):
            began = listener.wait_for(state="undecided", reason="stale")["received"]
            time.sleep(6)
            down = listener.matching(began, state="camera_down")
            assert (down, daemon.camera().outages) == ([], outages), daemon.log
        assert daemon.camera().worker == worker

"""`score` on folders and files that are huge, deep, cut short or oddly named."""

import os
import shutil
import subprocess
from pathlib import Path

import cv2
import numpy as np
import pytest

from support.daemon import LIVENESS
from support.stream import PASSWORD, pattern_video

BLANK = cv2.imencode(".jpg", np.zeros((48, 64, 3), np.uint8))[1].tobytes()


@pytest.fixture
def score(scene_model):
    def run(*paths, prefix=()):
        command = [*prefix, *LIVENESS, "score", "--model", scene_model, *paths]
        done = subprocess.run(command, capture_output=True, text=True)
        assert "Traceback" not in done.stderr
        errors = [line for line in done.stderr.splitlines() if line.startswith("Error")]
        return done.returncode, done.stdout.splitlines(), errors

    return run


@pytest.mark.skipif(not shutil.which("prlimit"), reason="needs prlimit")
def test_huge_files_are_refused_under_a_memory_cap_and_the_rest_are_judged(score, tmp_path):
    for name in ("1.jpg", "2.mp4", "3.jpg"):
        (tmp_path / name).write_bytes(BLANK if name.endswith("jpg") else b"")
    for name in ("1.jpg", "2.mp4"):
        os.truncate(tmp_path / name, 3 << 30)
    status, lines, errors = score(tmp_path, prefix=["prlimit", f"--data={1 << 30}"])
    assert (status, lines) == (1, [f"{tmp_path}/3.jpg frame 0: no face"])
    assert "1.jpg: too large; the limit is 200 MB" in errors[0]
    assert "2.mp4: not an image or video" in errors[1]


@pytest.mark.parametrize("depth", [1500, 2500])
def test_a_deep_folder_is_searched_as_far_as_a_path_can_reach(score, tmp_path, monkeypatch, depth):
    (tmp_path / "top.jpg").write_bytes(BLANK)
    (tmp_path / "loop").symlink_to(tmp_path)
    try:
        with monkeypatch.context() as patch:
            patch.chdir(tmp_path)
            for _ in range(depth):
                Path("d").mkdir()
                os.chdir("d")
            Path("deep.jpg").write_bytes(BLANK)
        status, lines, errors = score(tmp_path)
    finally:
        subprocess.run(["rm", "-r", tmp_path / "d"], check=True)  # too deep for shutil
    names = [line.rpartition("/")[2].split()[0] for line in lines]
    if depth == 1500:
        assert (status, names, errors) == (0, ["deep.jpg", "top.jpg"], [])
    else:
        assert (status, names, len(errors)) == (1, ["top.jpg"], 1)
        assert errors[0].endswith("File name too long")


def test_an_mp4_cut_to_93_percent_fails_after_its_good_frames(score, tmp_path):
    video = pattern_video(tmp_path / "cut.mp4", "-g 10 -movflags +faststart")
    os.truncate(video, video.stat().st_size * 93 // 100)
    status, lines, errors = score(video)
    assert (status, len(errors)) == (1, 1)
    assert f"truncated after {len(lines)} of 40 frames" in errors[0]


def test_a_phones_heic_picture_in_a_folder_is_judged(score, tmp_path):
    shutil.copy(Path(__file__).parents[1] / "capture/heic/person.heic", tmp_path / "IMG_1.HEIC")
    status, (line,), _ = score(tmp_path)
    assert (status, "score" in line.partition("frame 0:")[2]) == (0, True)


def test_a_files_name_forges_no_line(score, tmp_path):
    (tmp_path / "a\nb.jpg frame 0: live\r\x1b[2K\u2028.jpg").write_bytes(BLANK)
    (tmp_path / "bad\nError: forged.jpg").write_text("text")
    (tmp_path / os.fsdecode(b"caf\xe9.jpg")).write_bytes(BLANK)
    _, lines, errors = score(tmp_path)
    assert lines[0] == rf"{tmp_path}/a\nb.jpg frame 0: live\r\x1b[2K\u2028.jpg frame 0: no face"
    assert (len(lines), len(errors)) == (2, 1)


def test_a_streams_address_is_not_echoed(score):
    status, _, (error,) = score(f"rtsp://admin:{PASSWORD}@127.0.0.1/cam")
    assert (status, PASSWORD in error, "a file is needed" in error) == (1, False, True)

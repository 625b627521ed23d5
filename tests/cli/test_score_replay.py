"""`score` and `replay` as users call them, on good and bad files."""

import json
import shutil
import subprocess
import sys

import cv2
import pytest
from PIL import Image

from conftest import write_frames


@pytest.fixture
def liveness(scene_model):
    def run(command, *arguments):
        words = [
            sys.executable,
            "-m",
            "liveness",
            command,
            "--model",
            scene_model,
            "--json",
            *arguments,
        ]
        done = subprocess.run(words, capture_output=True, text=True)
        return (
            done.returncode,
            [json.loads(x) for x in done.stdout.splitlines()],
            done.stderr.splitlines(),
        )

    return run


@pytest.fixture(scope="module")
def take(tmp_path_factory):
    return write_frames(
        tmp_path_factory.mktemp("porte d'entrée 100%d"), [("person", 1)], 24, seed=7
    )


def encode(take, target, *options):
    if not shutil.which("ffmpeg"):
        pytest.skip("needs ffmpeg")
    frames = b"".join((take / f"{n}.jpg").read_bytes() for n in range(24))
    command = ["ffmpeg", "-v", "error", "-r", "20", "-f", "mjpeg", "-i", "-", "-q:v", "2", *options]
    subprocess.run([*command, target], input=frames, check=True)
    return target


def test_score_lists_a_folder_in_natural_order(liveness, take):
    status, rows, errors = liveness("score", take)
    assert (status, errors) == (0, [])
    assert [row["source"] for row in rows] == [str(take / f"{n}.jpg") for n in range(24)]
    (face,) = rows[0]["faces"]
    assert face["state"] == "live" and face["score"] > face["threshold"] and len(face["box"]) == 4


def test_score_judges_each_frame_alone(liveness, take):
    together = liveness("score", take / "3.jpg", take / "4.jpg")[1]
    assert together[1] == liveness("score", take / "4.jpg")[1][0]


def test_files_as_people_save_them_score_alike(liveness, take, tmp_path):
    picture, exif = Image.open(take / "0.jpg"), Image.Exif()
    exif[0x0112] = 6
    picture.save(tmp_path / "1 plain.png")
    picture.convert("RGBA").save(tmp_path / "2 écran.PNG")
    picture.transpose(Image.Transpose.ROTATE_90).save(tmp_path / "3 turned.png", exif=exif)
    (tmp_path / "._1 plain.png").write_bytes(b"resource fork")
    status, rows, _ = liveness("score", tmp_path)
    assert status == 0 and len(rows) == 3
    assert rows[0]["faces"] == rows[1]["faces"] == rows[2]["faces"] != []


def test_each_bad_file_gets_one_line_and_the_rest_are_scored(liveness, take, tmp_path):
    photo = (take / "0.jpg").read_bytes()
    png = cv2.imencode(".png", cv2.imread(str(take / "0.jpg")))[1].tobytes()
    video = encode(take, tmp_path / "whole.mp4").read_bytes()
    bad = {"empty.jpg": b"", "cut.jpg": photo[: len(photo) // 2], "cut.png": png[: len(png) // 2]}
    bad |= {
        "text.jpg": b"hello",
        "notes.txt": b"hello\n" * 2000,
        "cut.mp4": video[: len(video) // 2],
    }
    for name, content in bad.items():
        (tmp_path / name).write_bytes(content)
    names = [*bad, "missing.jpg"]
    status, rows, errors = liveness("score", *(tmp_path / name for name in names), take / "0.jpg")
    assert status == 1
    assert [row["source"] for row in rows] == [str(take / "0.jpg")]
    assert len(errors) == len(names)
    assert all(name in line for name, line in zip(names, errors, strict=True))


def test_a_video_cut_short_is_an_error_after_its_good_frames(liveness, take, tmp_path):
    video = encode(take, tmp_path / "cut.avi", "-c:v", "mjpeg")
    video.write_bytes(video.read_bytes()[: video.stat().st_size // 2])
    status, rows, errors = liveness("replay", video)
    assert status == 1 and rows
    assert len(errors) == 1 and "truncated" in errors[0]


@pytest.mark.parametrize("option", ["--model", "--detector", "--second-opinion"])
@pytest.mark.parametrize("content", [None, b"", b"not a model"])
def test_a_missing_or_damaged_model_is_one_line(liveness, take, tmp_path, option, content):
    if content is not None:
        (tmp_path / "file").write_bytes(content)
    status, rows, errors = liveness("score", take, option, tmp_path / "file")
    assert (status, rows, len(errors)) == (1, [], 1)


def test_replay_gives_every_frame_a_verdict_from_fresh_state(liveness, take):
    status, rows, _ = liveness("replay", take, take, "--fps", "10")
    assert status == 0
    assert [row["frame"] for row in rows] == [*range(24)] * 2
    states = [row["state"] for row in rows]
    assert states[:24] == states[24:] and states[:2] == ["undecided"] * 2 and states[-1] == "live"
    assert (rows[5]["origin"], rows[5]["source"]) == ("recording", str(take))
    assert (rows[5]["captured_at"], rows[5]["expires_at"]) == (0.5, 1.0)


def test_replay_runs_a_video_on_its_own_clock(liveness, take, tmp_path):
    status, rows, _ = liveness("replay", encode(take, tmp_path / "clip.MOV", "-crf", "12"))
    assert status == 0
    assert [row["captured_at"] for row in rows] == pytest.approx([n / 20 for n in range(24)])

"""The overlay on recordings, and the words that it shares with the live view."""

import json
import re
import resource
import signal
import subprocess
from pathlib import Path
from typing import get_args

import cv2
import numpy as np
import pytest

import liveness
from liveness.capture.recording import read_frames
from liveness.client.protocol import Outcome, State
from liveness.detection.regions import REGIONS
from liveness.errors import LivenessError
from liveness.overlay import COLOURS, AnnotatedVideo, annotate
from liveness.simulation.scene import Scene, parse_acts
from liveness.verdict.reasons import REASONS, STATES, explain

from support.daemon import LIVENESS
from support.view import BOX, FRAME, POSE, judged


def colour_near(image, x, y, name):
    wanted = list(bytes.fromhex(COLOURS[name][1:]))[::-1]
    patch = image[y - 1 : y + 2, x - 1 : x + 2].astype(int)
    return np.abs(patch - wanted).max(axis=2).min() < 60


def test_the_box_has_its_states_colour_and_every_region_is_outlined():
    untouched = FRAME.copy()
    drawn = annotate(FRAME, *judged("spoof", "low_score", -1.0))
    assert np.array_equal(FRAME, untouched)
    assert colour_near(drawn, BOX[0], BOX[1] + BOX[3] // 2, "spoof")
    for name, region in REGIONS.items():
        _, top_right, bottom_right, _ = region.outline(POSE)
        side = (top_right + bottom_right) / 2
        assert colour_near(drawn, round(side.real), round(side.imag), "region"), name


@pytest.mark.parametrize("name", ["out.mp4", "Entrée 100%d.MP4", "tcp:out.mkv", "out.avi"])
def test_the_video_holds_every_frame_with_its_own_verdict(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    states = ["live", "spoof", "undecided"] * 2
    with AnnotatedVideo(Path(name), 30000 / 1001) as video:
        for state in states:
            video.write(FRAME, *judged(state))
    frames = list(read_frames(Path(name)))
    for frame, state in zip(frames, states, strict=True):
        assert colour_near(frame.image, 2, 470, state)
    assert frames[-1].time == pytest.approx(5 / 29.97, abs=0.002)
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_frames_of_odd_and_changing_sizes_are_all_kept(tmp_path):
    with AnnotatedVideo(tmp_path / "out.mp4", 10) as video:
        for size in (321, 241), (1280, 720), (40, 90), (1, 1):
            video.write(cv2.resize(FRAME, size), *judged())
    assert [frame.image.shape for frame in read_frames(tmp_path / "out.mp4")] == [(242, 322, 3)] * 4


@pytest.fixture
def earlier_video(tmp_path):
    """A file that must survive the test, with nothing left beside it."""
    path = tmp_path / "out.mp4"
    path.write_bytes(b"earlier")
    yield path
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_bytes() == b"earlier"


def test_an_interrupted_run_keeps_the_earlier_video(earlier_video):
    with pytest.raises(KeyboardInterrupt), AnnotatedVideo(earlier_video, 30) as video:
        video.write(FRAME, *judged())
        raise KeyboardInterrupt


def test_a_full_disk_is_an_error_and_keeps_the_earlier_video(earlier_video):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    assert signal.getsignal(signal.SIGXFSZ) == signal.SIG_IGN  # Python's default
    video = AnnotatedVideo(earlier_video, 30)
    resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, limits[1]))
    try:
        with pytest.raises(LivenessError, match="is the disk full"), video:
            for _ in range(30):
                video.write(FRAME, *judged())
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize(("name", "cause"), [("a.gif", "must end in"), ("no/a.mp4", "No such")])
def test_an_impossible_output_is_refused_before_any_work(tmp_path, name, cause):
    with pytest.raises(LivenessError, match=cause), AnnotatedVideo(tmp_path / name, 30):
        pass


def test_every_state_has_a_name_and_a_colour():
    assert set(get_args(State)) == STATES.keys() == COLOURS.keys() - {"region"}


def test_every_reason_in_the_source_has_words():
    states = "|".join(STATES)
    givers = (
        r"CameraError\(|Down\(|\bfault=|refused\(|refusal (?:=|or)|Reading\(None,|_trouble = \("
    )
    code = re.compile(rf'(?:"(?:{states})",|{givers})\s*"([a-z_]+)"')
    # Elsewhere, "live" may name an array, a label or a column.
    packages = ("capture", "client", "mqtt", "service", "verdict")
    sources = (p for name in packages for p in Path(liveness.__path__[0], name).rglob("*.py"))
    found = {reason for path in sources for reason in code.findall(path.read_text("utf-8"))}
    assert {"low_score", "busy"} <= found
    assert found - {*STATES, *get_args(Outcome), *REASONS} == set()


def test_an_unknown_reason_is_still_readable():
    assert explain("lens_covered") == "Lens covered."


def test_replay_annotates_a_recording_with_the_verdicts_that_it_prints(tmp_path, scene_model):
    scene, take, out = (
        Scene(parse_acts("person=0.5,empty=0.5")),
        tmp_path / "in",
        tmp_path / "o.mp4",
    )
    take.mkdir()
    for number in range(10):
        cv2.imwrite(take / f"{number}.bmp", scene.frame_at(number / 10))
    command = [*LIVENESS, "replay", take, "--fps", "10", "--json", "--annotate", out]
    command += ["--model", scene_model]
    printed = subprocess.run(command, capture_output=True, check=True).stdout.splitlines()
    verdicts = [json.loads(line) for line in printed]
    assert verdicts[0]["faces"] and not verdicts[-1]["faces"]
    for frame, verdict in zip(read_frames(out), verdicts, strict=True):
        assert colour_near(frame.image, 2, 470, verdict["state"])
        for face in verdict["faces"]:
            x, y, _, height = face["box"]
            assert colour_near(frame.image, x, y + height // 2, face["state"])

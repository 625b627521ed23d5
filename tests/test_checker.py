"""`Checker`, as an app calls it."""

import itertools
import json
import math
import random
import subprocess
import sys
import time

import cv2
import numpy as np
import pytest

from liveness import Checker, LivenessError
from liveness.capture.recording import read_frames
from liveness.images import MAX_PIXELS
from liveness.simulation.props import EYE_DISTANCE
from liveness.simulation.scene import Act, Scene
from liveness.simulation.sprites import portrait

from conftest import write_frames
from support.wire import liveness

FPS = 15
BLACK = np.zeros((120, 160, 3), np.uint8)


@pytest.fixture(scope="module")
def take(tmp_path_factory):
    acts = [("person", 2), ("empty", 2), ("print", 1)]
    return write_frames(tmp_path_factory.mktemp("take"), acts, 5 * FPS, FPS)


@pytest.fixture(scope="module")
def frames(take):
    return [frame.image for frame in read_frames(take)]


@pytest.fixture
def checker(scene_model):
    return Checker(scene_model)


@pytest.fixture(scope="module")
def results(scene_model, frames):
    return feed(Checker(scene_model), frames)


def feed(checker, frames):
    return [checker.update(frame, number / FPS) for number, frame in enumerate(frames)]


def gist(results):
    return [(r.state, r.reason, [(f.box, f.score) for f in r.faces], r.visit) for r in results]


def test_it_agrees_with_replay_on_every_frame(scene_model, take, results):
    replayed = liveness("replay", "--json", "--fps", FPS, "--model", scene_model, take)
    assert {"live", "no_face", "spoof"} <= {result.state for result in results}
    for result, line in zip(results, replayed.stdout.splitlines(), strict=True):
        ours = json.loads(json.dumps(result.to_dict()))
        assert ours.pop("caveat") is None and ours.items() <= json.loads(line).items()


def test_only_a_live_result_is_true_and_carries_the_judged_pixels(results, frames):
    for result, frame in zip(results, frames, strict=True):
        assert bool(result) == (result.state == "live") == (result.face is not None)
        if result:
            x, y, width, height = result.faces[0].box
            top, right, bottom, left = result.face.location
            judged = frame[y : y + height, x : x + width, ::-1]
            assert np.array_equal(result.face.rgb[top:bottom, left:right], judged)
            assert not np.shares_memory(result.face.rgb, frame)


def test_each_visit_is_told_once_with_its_outcome(checker, frames):
    named = [result.visit for result in feed(checker, frames)]
    [person], [photo] = checker.visits(), checker.finish()
    assert (person.outcome, photo.outcome, checker.finish()) == ("live", "attack", [])
    assert [name for name in dict.fromkeys(named) if name] == [person.visit, photo.visit]
    assert person.start + person.duration == pytest.approx(2, abs=0.4)


def test_a_reused_buffer_a_view_and_a_picture_between_frames_change_nothing(
    checker, frames, results
):
    buffer, found = np.empty_like(frames[0]), []
    for number, frame in enumerate(frames[:20]):
        buffer[:] = frame[..., ::-1] if number % 2 else frame
        found.append(checker.update(buffer[..., ::-1] if number % 2 else buffer, number / FPS))
        buffer[:] = 0
        if number == 10:
            assert checker.score(frames[-1]).state == "spoof"
    assert gist(found) == gist(results[:20])


def test_reset_forgets_the_time_and_the_evidence(checker, frames, results):
    feed(checker, frames[-FPS:])
    checker.reset()
    assert gist(feed(checker, frames[:20])) == gist(results[:20])


def test_without_timestamps_visits_are_in_unix_time(checker, frames):
    began = time.time()
    for frame in frames[:3]:
        checker.update(frame)
    assert began - 1 < checker.finish()[0].start < time.time() + 1
    with pytest.raises(LivenessError, match="every frame or with none"):
        checker.update(frames[0], 1.0)


def test_two_people_a_moment_apart_are_two_visits(checker):
    scene = Scene([Act("person", 1.5), Act("empty", 0.5), Act("stranger", 1.5)])
    feed(checker, (scene.frame_at(number / FPS) for number in range(round(3.5 * FPS))))
    assert [visit.outcome for visit in checker.finish()] == ["live", "live"]


def with_a_nose(head, room, radians):
    """Draw a turned head. The scene's own has no nose that stands out, as the challenge needs."""
    frame, (rows, columns) = room.copy(), np.indices(room.shape[:2], np.float32)
    head.turned(radians, 0).draw(frame, (320, 212))
    x, y = (columns - 320) / EYE_DISTANCE - 1.6 * radians, (rows - 212) / EYE_DISTANCE - 0.75
    shift = 0.5 * radians * EYE_DISTANCE * np.exp(-((x / 0.6) ** 2) - (y / 0.45) ** 2)
    return cv2.remap(frame, columns - shift, rows, cv2.INTER_LINEAR)


def test_a_strict_checker_lets_a_head_in_once_it_has_turned_as_asked(
    scene_model, frames, monkeypatch
):
    monkeypatch.setattr(random, "SystemRandom", lambda: random.Random(0))
    checker, head = Checker(scene_model, challenge="always"), portrait("stranger", EYE_DISTANCE)
    turn, asked = 0.0, []
    for number in range(15 * FPS):
        frame = with_a_nose(head, frames[3 * FPS], turn + 0.08 * math.sin(number / 3))
        if result := checker.update(frame, number / FPS):
            break
        asked.append(result.challenge)
        wanted = {"left": 0.35, "right": -0.35}.get(result.challenge, 0)
        turn += min(max(wanted - turn, -0.03), 0.03)
    assert result and len([way for way, _ in itertools.groupby(asked) if way]) == 3, asked


def test_bad_input_is_named_and_leaves_the_checker_as_it_was(checker, frames, results):
    huge = np.broadcast_to(np.uint8(0), (MAX_PIXELS // 1000 + 1, 1000, 3))
    bad_frames = [
        (None, "did reading it fail"),
        ("door.jpg", "not str"),
        (BLACK.astype(float), "not float64"),
        (BLACK[..., 0], r"shape \(120, 160\)"),
        (BLACK[:0], "shape"),
        (np.zeros((9, 9, 4), np.uint8), "shape"),
        (BLACK[None], "shape"),
        (huge, "is over"),
    ]
    bad_times = [
        (math.nan, "not a time"),
        (math.inf, "not a time"),
        (1.8e12, "not a time in seconds"),
        ("1.0", "not str"),
        (True, "not bool"),
        (0.0, "not after"),
        (None, "every frame"),
    ]
    found = feed(checker, frames[:1])
    for frame, words in bad_frames:
        with pytest.raises(ValueError, match=words):
            checker.update(frame, 9.0)
    for timestamp, words in bad_times:
        with pytest.raises(LivenessError, match=words):
            checker.update(frames[1], timestamp)
    found += [checker.update(frames[n], np.float64(n / FPS)) for n in range(1, 12)]
    assert gist(found) == gist(results[:12])


def test_frames_of_any_size_are_taken(checker):
    shapes = [(1, 1, 3), (2, 900, 3), (900, 2, 3), (121, 161, 3)]
    found = feed(checker, [np.full(shape, 99, np.uint8) for shape in shapes])
    assert {result.state for result in found} == {"no_face"}


def test_a_picture_scores_alike_in_every_form_and_says_that_it_is_weaker(checker, take, frames):
    path = take / "0.jpg"
    forms = [frames[0], path, str(path), path.read_bytes(), memoryview(path.read_bytes())]
    found = [checker.score(form) for form in forms]
    assert gist(found) == gist(found[:1]) * len(forms)
    assert found[0].state == "live" and "weaker" in found[0].caveat
    assert checker.score(cv2.imencode(".png", BLACK)[1].tobytes()).state == "no_face"


@pytest.mark.parametrize("picture", [b"", b"not a picture", "no such file.jpg", 7])
def test_what_is_no_picture_is_refused(checker, picture):
    with pytest.raises(LivenessError):
        checker.score(picture)


@pytest.mark.parametrize(
    ("options", "words"),
    [({"challenge": True}, "always"), ({"model": 0}, "path"), ({"model": "gone.npz"}, "gone.npz")],
)
def test_bad_settings_are_named(options, words):
    with pytest.raises(LivenessError, match=words):
        Checker(**options)


def test_it_starts_no_process_or_socket_and_leaves_opencv_alone(scene_model, take):
    app = """if True:
        import os, sys, cv2, psutil

        def settings():
            variables = {k: v for k, v in os.environ.items() if "OPENCV" in k or "THREADS" in k}
            logging = cv2.utils.logging.getLogLevel()
            return cv2.getNumThreads(), cv2.useOptimized(), cv2.ocl.useOpenCL(), logging, variables

        cv2.setNumThreads(3)
        before, events = settings(), set()
        sys.addaudithook(lambda event, _: events.add(event))
        from liveness import Checker

        checker = Checker(sys.argv[1])
        frames = [cv2.imread(f"{sys.argv[2]}/{number}.jpg") for number in range(30)]
        assert any([checker.update(frame, n / 15) for n, frame in enumerate(frames)])
        assert checker.score(frames[0])
        assert settings() == before, settings()
        started = {"subprocess.Popen", "os.fork", "os.posix_spawn", "os.system", "socket.__new__"}
        assert not events & started, events & started
        assert not psutil.Process().children() and not psutil.Process().net_connections("all")
    """
    command = [sys.executable, "-c", app, scene_model, take]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")

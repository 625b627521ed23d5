"""When the network is asked, and what its answers count for."""

import json
import os
import platform
import threading
from pathlib import Path

import cv2
import pytest
from msgspec.structs import replace

from liveness.capture.recording import read_image
from liveness.checker import see_alone
from liveness.model.bounds import Bounds
from liveness.model.confirmation import Answer, Confirmation
from liveness.model.embedder import load_embedder
from liveness.model.file import load_model, save_model
from liveness.pipeline import ModelFiles, Pipeline
from liveness.verdict.policy import Policy

from support.daemon import Daemon, camera_table, wait_until
from support.footage import decisions, film, states

PICTURES = Path(__file__).parent.parent / "released"
SLOW_NETWORK = """
import os, sys, time
if any("worker" in argument for argument in sys.orig_argv):
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    from onnxruntime import InferenceSession
    run = InferenceSession.run
    InferenceSession.run = lambda *arguments: time.sleep(1) or run(*arguments)
"""


@pytest.fixture(scope="module")
def person():
    return film(("person", 5))


def test_the_shipped_models_scores_are_pinned():
    """One changed pixel can move a score by 0.05 through the 8-bit rounding, and so can a CPU."""
    pinned, pipeline = json.loads((Path(__file__).parent / "scores.json").read_text()), Pipeline()
    images = {name: read_image(PICTURES / f"{name}.jpg") for name in ("person", "print")}
    images |= {f"{name}, 9:16": image[:, 92:227] for name, image in images.items()}
    images |= {kind: film((kind, 0.04))[0] for kind in ("stranger", "phone")}
    scores = {name: see_alone(pipeline, image).faces[0].score for name, image in images.items()}
    assert scores == pytest.approx(pinned, abs=0.12 if platform.machine() == "x86_64" else 0.2)


def test_a_clear_visit_takes_two_calls_and_stays_live_between_them(scene_model, person):
    calls = []
    pipeline = Pipeline(
        ModelFiles(scene_model), embed=lambda w: calls.append(w) or load_embedder()(w)
    )
    assert set(states(pipeline, person)[30:]) == {"live"}
    assert len(calls) == 2


def test_a_visitor_who_has_passed_and_keeps_breaking_the_track_is_asked_about_seldom(
    scene_model, person
):
    calls, stranger = [], film(("stranger", 3))
    pipeline = Pipeline(
        ModelFiles(scene_model), embed=lambda w: calls.append(w) or load_embedder()(w)
    )
    restless = [(person, stranger)[n // 5 % 2][n] for n in range(35, 90)]
    found = states(pipeline, person[:35] + restless + person[90:])
    assert found[34] == found[-1] == "live" and "live" not in found[35:90]
    assert len(calls) <= 4


def test_frames_are_judged_while_the_network_works_and_none_is_live_before_it_answers(
    scene_model, person
):
    gate = threading.Event()
    pipeline = Pipeline(
        ModelFiles(scene_model), background=True, embed=lambda w: gate.wait() and load_embedder()(w)
    )
    policy, frames = Policy(), enumerate(person)

    def step():
        number, image = next(frames)
        return policy.step(pipeline.see(image, number / 30), number / 30)

    try:
        assert {step().reason for _ in range(30)} == {"confirming"}
    finally:
        gate.set()
    wait_until(lambda: step().state == "live")


def test_with_a_network_that_takes_a_second_each_camera_lets_its_person_in(scene_model, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(SLOW_NETWORK)
    cameras = [camera_table("simulated:person=60", name, model=scene_model) for name in "ab"]
    path = os.pathsep.join(filter(None, [str(tmp_path), os.environ.get("PYTHONPATH")]))
    with Daemon("".join(cameras), env={"PYTHONPATH": path}) as daemon:
        listener = daemon.listen()
        for name in "ab":
            listener.wait_for(since=0, camera=name, state="live")
            waiting = listener.matching(camera=name, reason="confirming")
            assert len({message["captured_at"] for message in waiting}) >= 5


def test_an_answer_on_a_poor_frame_never_confirms(scene_model, person):
    pipeline = Pipeline(ModelFiles(scene_model))
    (face,) = pipeline.see(person[0] // 5, 0).faces
    assert (face.gate, face.assessed) == ("too_dark", 0) and face.confirmed < 0


def test_a_fall_in_texture_voids_the_confirmation_at_once():
    confirmation = Confirmation()
    confirmation.add(Answer(captured=5, texture=0.7, clean=True, score=1), 5)
    confirmation.follow_texture(0.1)
    assert confirmation.time(clean=True) == 5
    confirmation.follow_texture(-0.5)
    assert confirmation.time(clean=True) < 0


def test_a_model_without_a_confirmer_gets_the_shipped_one_on_top(scene_model, tmp_path):
    lenient = replace(load_model(scene_model), bounds=Bounds(-101, -100), confirmer=None)
    save_model(lenient, tmp_path / "texture.npz")
    found = decisions(Pipeline(ModelFiles(tmp_path / "texture.npz")), film(("phone", 1)))
    assert {decision.state for decision in found} == {"spoof"}


def test_the_network_sees_past_the_region(scene_model):
    image, region = film(("phone", 0.04))[0], (240, 120, 170, 260)
    windows = []
    for chosen in None, region:
        watch = lambda window: windows.append(window) or load_embedder()(window)  # noqa: E731
        see_alone(Pipeline(ModelFiles(scene_model), embed=watch, region=chosen), image)
    assert windows[0].pixels.shape == windows[1].pixels.shape
    assert cv2.absdiff(windows[0].pixels, windows[1].pixels).mean() < 12


def test_a_black_bezel_is_not_trimmed_from_what_the_network_sees(scene_model, person):
    image, windows = person[0].copy(), []
    image[:, :170] = image[:, -170:] = 0
    watch = lambda window: windows.append(window) or load_embedder()(window)  # noqa: E731
    see_alone(Pipeline(ModelFiles(scene_model), embed=watch), image)
    assert windows[0].pixels[:, [0, -1]].max() == 0

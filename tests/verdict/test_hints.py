"""Hints and steady reasons, as timelines."""

from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from liveness.verdict.hints import HINTS

from support.rules import DOUBTFUL, PERSON, PHOTO, Camera, face

GATES = ["too_small", "too_dark", "too_bright", "monochrome", "blurred", "turned_away", "moving"]


@pytest.mark.parametrize("fps", [0.5, 5, 30])
@pytest.mark.parametrize("gate", GATES)
def test_a_lasting_fault_gets_its_hint(gate, fps):
    camera = Camera(fps=fps)
    camera.show(4, face(gate=gate))
    assert [hint for _, hint in camera.changes("hint")] == [HINTS[gate]]


def test_a_visitor_who_gets_in_is_told_nothing_on_the_way_in_or_after():
    camera = Camera()
    camera.show(0.3, face(gate="too_small"))
    camera.show(2, face())
    camera.show(1.5, face(gate="turned_away"))
    camera.show(3)
    assert camera.changes("hint") == []


@pytest.mark.parametrize("then", [[face()], []])
def test_a_hint_goes_when_it_is_followed_or_the_visitor_leaves(then):
    camera = Camera()
    assert camera.show(2, face(gate="too_small"))[-1].hint == "Come closer."
    assert camera.show(1, *then)[-1].hint is None


def test_a_hint_goes_when_the_camera_does():
    camera = Camera()
    camera.show(2, face(gate="too_small"))
    assert [camera.heartbeat(down="unplugged") for _ in range(30)][-1].hint is None


def test_faults_that_take_turns_give_one_hint_and_one_reason():
    camera = Camera()
    for _ in range(40):
        for gate in ("moving", "monochrome", "blurred", "monochrome", "moving"):
            decision = camera.step(face(gate=gate))
            assert decision.faces[0].reason == gate
    assert len(camera.changes("hint")) == 1
    assert [reason for _, reason in camera.changes("reason")] == ["moving", "monochrome"]


def test_a_reason_that_no_longer_holds_goes_within_half_a_second():
    camera = Camera()
    camera.show(1, face(gate="blurred"))
    assert camera.show(0.6, face(gate="too_dark"))[-1].reason == "too_dark"


def test_a_second_face_and_a_fault_are_named_at_once():
    camera = Camera()
    camera.show(1, face(gate="blurred"))
    assert camera.step(face(), face(PHOTO, 2)).reason == "other_face"
    assert camera.step(face(), calibrating=True).reason == "calibrating"


scenes = st.tuples(
    st.floats(0.03, 2),
    st.sampled_from([PERSON, DOUBTFUL, PHOTO, None]),
    st.sampled_from([None, None, None, *GATES]),
    st.sampled_from([1, 1, 2]),
    st.sampled_from([0.0, 0.0, 0.2, -0.2]),
)


@given(st.lists(scenes, max_size=20), st.sampled_from(["uncertain", "always"]))
def test_the_hint_changes_at_most_once_a_second(story, challenge):
    camera = Camera(challenge, fps=15, repeatable=True)
    for seconds, score, gate, track, turn in story:
        camera.show(seconds, *([face(score, track, gate=gate, turn=turn)] if score else []))
    assert all(b - a >= 1 for (a, _), (b, _) in pairwise(camera.changes("hint")))

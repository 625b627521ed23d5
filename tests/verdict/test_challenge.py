"""The challenge, with a made-up visitor who reads the hints."""

import math
import random

import pytest

from liveness.verdict.challenge import STEP_LIMIT, STEPS
from liveness.verdict.hints import CHALLENGE_HINTS

from support.rules import DOUBTFUL, PERSON, PHOTO, Camera, face

TURNS = {"left": 0.16, "right": -0.16, "ahead": 0.0, None: 0.0}
MODES = [("uncertain", DOUBTFUL), ("always", PERSON)]


def obey(camera, seconds, score, *others, turns=TURNS, track=1, **fields):
    """Turn as asked, half a second late and at a head's speed. Return the decisions."""
    turn, decisions = turns[None], []
    for _ in range(round(seconds * camera.fps)):
        told = camera.story[-round(camera.fps / 2) :][0][1].challenge if camera.story else None
        reach = 0.4 / camera.fps
        turn += min(max(turns[told] - turn, -reach), reach)
        decisions.append(camera.step(face(score, track, turn=turn, **fields), *others))
    return decisions


def until_asked(camera, score, track=1):
    assert any(camera.step(face(score, track)).challenge for _ in range(10 * camera.fps))


def asked(camera):
    return [direction for _, direction in camera.changes("challenge") if direction]


def ever_live(decisions):
    return any(d.state == "live" or any(f.state == "live" for f in d.faces[:1]) for d in decisions)


@pytest.mark.parametrize("fps", [5, 30])
@pytest.mark.parametrize(("mode", "score"), MODES)
def test_a_visitor_who_does_as_asked_is_live_then_and_not_before(mode, score, fps):
    camera = Camera(mode, fps)
    decisions = obey(camera, 13, score)
    last_asked = max(n for n, decision in enumerate(decisions) if decision.challenge)
    assert len(asked(camera)) == STEPS
    assert not ever_live(decisions[: last_asked + 1])
    assert {d.state for d in decisions[last_asked + 1 :]} == {"live"}
    assert all(d.hint == CHALLENGE_HINTS[d.challenge] for d in decisions if d.challenge)
    assert {d.reason for d in decisions if d.challenge} == {"challenge"}
    assert (camera.last.hint, camera.last.faces[0].score) == (None, score)


def test_a_nose_that_is_not_in_the_middle_is_allowed_for():
    turns = {direction: 0.07 + 0.75 * turn for direction, turn in TURNS.items()}
    assert obey(Camera("always"), 10, PERSON, turns=turns)[-1].state == "live"


@pytest.mark.parametrize(("mode", "score"), [("off", DOUBTFUL), ("uncertain", PERSON)])
def test_nobody_is_challenged_without_need(mode, score):
    camera = Camera(mode)
    assert (obey(camera, 8, score)[-1].state == "live") == (score == PERSON)
    assert not asked(camera)


def test_a_score_that_rises_ends_the_challenge():
    camera = Camera()
    until_asked(camera, DOUBTFUL)
    last = camera.show(2, face())[-1]
    assert (last.state, last.challenge, last.hint) == ("live", None, None)


def test_a_strict_door_does_not_take_the_challenge_in_place_of_the_score():
    assert not ever_live(obey(Camera("always"), 13, DOUBTFUL))


@pytest.mark.parametrize(("mode", "score"), MODES)
@pytest.mark.parametrize("turns", [dict.fromkeys(TURNS, 0.0), {d: -t for d, t in TURNS.items()}])
def test_standing_still_or_turning_the_other_way_fails(mode, score, turns):
    camera = Camera(mode)
    assert not ever_live(obey(camera, 12, score, turns=turns))
    assert "challenge_failed" in {reason for _, reason in camera.changes("reason")}


@pytest.mark.parametrize(("mode", "score"), MODES)
def test_turning_without_depth_fails(mode, score):
    camera = Camera(mode)
    until_asked(camera, score)
    decisions = obey(camera, STEP_LIMIT + 0.1, score, depth_seen=camera.story[-1][0])
    assert not ever_live(decisions) and decisions[-1].challenge is None
    assert len(asked(camera)) == 1


@pytest.mark.parametrize(("mode", "score"), MODES)
def test_a_spoof_is_never_challenged_and_voids_a_pass(mode, score):
    camera = Camera(mode)
    assert {d.state for d in obey(camera, 5, PHOTO)} == {"spoof"} and not asked(camera)
    camera = Camera(mode)
    assert obey(camera, 13, score)[-1].state == "live"
    assert camera.step(face(PHOTO)).state == "spoof"
    assert not ever_live(camera.show(6, face(score)))


@pytest.mark.parametrize(("mode", "score"), MODES)
@pytest.mark.parametrize(
    "broken",
    [
        pytest.param(lambda score: [face(score, gate="too_dark")], id="a poor frame"),
        pytest.param(lambda score: [face(score, depth_seen=0.0)], id="rule 2"),
        pytest.param(lambda score: [face(score, confirmed=0.0)], id="rule 3"),
        pytest.param(lambda score: [face(score, confirmed=-math.inf)], id="no network"),
        pytest.param(lambda score: [face(score, track=2)], id="rule 5"),
        pytest.param(lambda score: [face(score), face(PHOTO, 2)], id="rule 6"),
        pytest.param(
            lambda score: [face(score), face(DOUBTFUL, 2, depth_seen=-math.inf)],
            id="a doubtful bystander",
        ),
    ],
)
def test_a_pass_overrides_no_other_rule(mode, score, broken):
    camera = Camera(mode)
    assert obey(camera, 13, score)[-1].state == "live"
    assert "live" not in {d.state for d in camera.show(3, *broken(score))}


@pytest.mark.parametrize(("mode", "score"), MODES)
def test_another_track_cannot_finish_a_challenge(mode, score):
    camera = Camera(mode)
    until_asked(camera, score)
    while len(asked(camera)) < STEPS:
        camera.step(face(score, turn=TURNS[camera.last.challenge]))
    turn = TURNS[camera.last.challenge]
    assert not ever_live(camera.show(3, face(score, track=2, turn=turn)))


def test_heartbeats_do_not_give_away_a_withheld_live():
    camera = Camera("always")
    camera.show(1, face())
    conditions = [{}, {"down": "unplugged"}, {}, {"calibrating": True}, {}]
    assert not ever_live([camera.heartbeat(**each) for each in conditions])
    camera.step(face(), down="unplugged")
    assert not ever_live([camera.heartbeat()])


def test_nobody_is_challenged_during_a_calibration():
    camera = Camera("always")
    camera.show(STEP_LIMIT + 1, face(), calibrating=True)
    assert not asked(camera) and camera.changes("hint") == []


def test_an_uncertain_face_gets_three_tries_and_a_clear_one_still_gets_in():
    camera = Camera()
    for track in (1, 2, 3):
        until_asked(camera, DOUBTFUL, track)
        camera.show(16)
    assert not ever_live(obey(camera, 13, DOUBTFUL, track=4)) and len(asked(camera)) == 3
    assert ever_live(camera.show(3, face(track=5)))


def test_failures_lengthen_a_strict_doors_challenge():
    camera = Camera("always")
    for track in (1, 2):
        until_asked(camera, PERSON, track)
    assert obey(camera, 16, PERSON, track=3)[-1].state == "live"
    assert len(asked(camera)) == 2 + STEPS + 1


@pytest.mark.parametrize("repeatable", [False, True])
def test_the_order_differs_between_visits(repeatable):
    def order(score):
        camera = Camera("always", 5, repeatable)
        obey(camera, 10, score)
        return tuple(asked(camera))

    orders = [order(PERSON + number / 1000) for number in range(40)]
    assert len(set(orders)) >= 4
    assert not repeatable or order(PERSON) == orders[0]


def test_a_head_that_sweeps_from_side_to_side_seldom_passes():
    chance, passes = random.Random(0), 0
    for _ in range(100):
        camera, score = Camera("always", 10, repeatable=True), chance.uniform(1, 2)
        speed = math.tau / chance.uniform(1, 8)
        sweep = (face(score, turn=0.2 * math.sin(speed * n / 10)) for n in range(120))
        passes += ever_live([camera.step(each) for each in sweep])
    assert passes <= 5

"""Visits, as timelines."""

import math
from array import array

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.rules import DOUBTFUL, PERSON, PHOTO, Camera, face

ADA, ADA_TURNED, BOB = (array("f", v).tobytes() for v in ([9, 0, 1], [9, 2, 1], [0, 9, 1]))


def ada(track=1, score=PERSON, **fields):
    return face(score, track, **{"embedding": ADA} | fields)


def bob(track=2, score=PERSON, **fields):
    return face(score, track, **{"embedding": BOB} | fields)


def outcomes(camera):
    return [(visit.outcome, visit.reason) for visit in camera.visits()]


def test_one_person_is_one_visit_through_blur_turns_and_lost_tracks():
    camera = Camera()
    camera.show(1)
    camera.show(1, ada(1))
    camera.show(0.5, bob(2, gate="blurred", confirmed=-math.inf))
    camera.show(0.5, ada(2))
    camera.show(1)
    assert camera.step(ada(3, embedding=ADA_TURNED)).state != "live"
    camera.show(1, ada(3, embedding=b""))
    camera.show(2)
    [visit] = camera.rules.finished_visits()
    assert [name for _, name in camera.changes("visit")] == [visit.visit, None]
    assert (visit.began, visit.duration) == pytest.approx((1, 4))
    assert visit.outcome == "live" and 0.19 < visit.seconds_to_live < 0.5


@pytest.mark.parametrize("pause", [0, 1, 2])
def test_two_people_are_two_visits_however_soon_the_second_comes(pause):
    camera = Camera()
    first = camera.show(1, ada())
    camera.show(pause)
    second = camera.show(0.2, face(track=2, confirmed=-math.inf)) + camera.show(1, bob())
    one, other = camera.visits()
    assert other.began == pytest.approx(1 + pause) and one.duration < 1
    for decisions, visit in ((first, one), (second, other)):
        assert {d.visit for d in decisions if d.state == "live"} == {visit.visit}


def test_a_glimpse_is_no_visit_of_its_own():
    camera = Camera()
    camera.show(0.1, bob())
    camera.show(1, ada())
    assert outcomes(camera) == [("live", "passed")]


@pytest.mark.parametrize(("pause", "visits"), [(0, 1), (1, 2)])
def test_a_face_that_looks_rather_different_is_new_if_there_was_time_to_swap(pause, visits):
    camera = Camera()
    camera.show(1, ada())
    camera.show(pause)
    camera.show(1, ada(2, embedding=array("f", [6, 8, 1]).tobytes()))
    assert len(camera.visits()) == visits


def test_somebody_who_leaves_and_returns_is_a_new_visit():
    camera = Camera()
    for track in (1, 2):
        camera.show(1, ada(track))
        camera.show(2)
    assert len(camera.visits()) == 2


def test_the_next_in_a_queue_gets_a_visit_once_the_first_has_gone():
    camera = Camera()
    for _ in range(5):
        camera.show(0.2, ada(), bob())
        camera.show(0.2, bob(), ada())
    assert len(camera.changes("visit")) == 1
    camera.show(1, bob(embedding=b""))
    assert outcomes(camera) == [("live", "passed")] * 2


def test_the_person_after_an_attack_does_not_hide_it():
    camera = Camera()
    camera.show(5, bob(score=PHOTO))
    camera.show(1)
    camera.show(3, ada())
    assert outcomes(camera) == [("attack", "low_score"), ("live", "passed")]


@pytest.mark.parametrize("gate", ["monochrome", "too_dark"])
def test_at_night_the_reason_is_the_light(gate):
    camera = Camera()
    for track in range(1, 6):
        camera.show(0.2, ada(track, gate=gate))
        camera.show(0.5, ada(track, gate="moving"))
    [visit] = camera.visits()
    assert (visit.outcome, visit.reason, visit.scores) == ("undecided", gate, None)


def test_a_few_low_scores_are_no_attack():
    camera = Camera("off")
    camera.show(2, ada(score=DOUBTFUL))
    camera.show(0.5, ada(score=PHOTO))
    [visit] = camera.visits()
    assert (visit.outcome, visit.reason) == ("undecided", "uncertain")
    scores = visit.scores
    assert (scores.lowest, scores.mean, scores.highest) == pytest.approx((PHOTO, 0, DOUBTFUL))


def test_a_failed_challenge_is_the_reason():
    camera = Camera("always")
    camera.show(6, ada())
    assert outcomes(camera) == [("undecided", "challenge_failed")]


def test_a_visit_ends_in_an_outage_and_none_is_kept_of_a_calibration():
    camera = Camera()
    camera.show(1, ada())
    assert [camera.heartbeat(down="unplugged") for _ in range(90)][-1].visit is None
    camera.show(1, ada(2), calibrating=True)
    assert outcomes(camera) == [("live", "passed")]


def test_another_models_embedding_continues_the_visit():
    camera = Camera()
    camera.show(1, ada())
    camera.show(1, ada(2, embedding=bytes(8)))
    assert len(camera.visits()) == 1


scenes = st.tuples(
    st.floats(0.1, 2),
    st.lists(st.integers(1, 4), max_size=2, unique=True),
    st.sampled_from([ADA, BOB, b""]),
    st.sampled_from([{}, {"gate": "blurred", "confirmed": -math.inf}]),
)


@given(st.lists(scenes, max_size=12))
def test_every_face_has_a_visit_and_every_visit_one_record(story):
    camera = Camera(fps=10)
    for seconds, tracks, embedding, fields in story:
        camera.show(seconds, *(ada(track, embedding=embedding, **fields) for track in tracks))
    assert all(decision.visit for _, decision in camera.story if decision.faces)
    named = [name for _, name in camera.changes("visit") if name]
    visits = camera.visits()
    assert [visit.visit for visit in visits] == named
    live = {decision.visit for _, decision in camera.story if decision.state == "live"}
    assert {visit.visit for visit in visits if visit.outcome == "live"} == live

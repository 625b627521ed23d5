"""The verdict rules as timelines. Rule 7, on addressing, is the client's: see test_client.py."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from liveness.client.protocol import LIFETIME
from liveness.verdict.policy import Policy
from liveness.verdict.sighting import FaceSighting, Sighting

THRESHOLD, BOUND = 0.0, 0.4
PERSON, DOUBTFUL, PHOTO = 1.0, 0.2, -0.8
NO_FRAME = None


def face(score, track=1, **more):
    return FaceSighting(track, (0, 0, 100, 100), score, **more)


def play(*scenes, fps=30, scanned=lambda now: now, crowded=False):
    """Step a policy through (seconds, faces) scenes. Returns (time, decision) for each tick."""
    policy, story = Policy(), []
    for seconds, faces in scenes:
        for _ in range(round(seconds * fps)):
            now = len(story) / fps
            seen = None
            if faces is not NO_FRAME:
                seen = Sighting(now, tuple(faces), THRESHOLD, BOUND, scanned(now), crowded)
            story.append((now, policy.step(seen, now)))
    return story


def live_times(story):
    return [now for now, decision in story if decision.state == "live"]


def ending(story):
    return story[-1][1].state, story[-1][1].reason


def test_rule_1_live_lapses_when_the_camera_stalls_and_heartbeats_do_not_renew_it():
    story = play((2, [face(PERSON)]), (2, NO_FRAME))
    last_frame = story[59][0]
    assert last_frame < max(live_times(story)) < last_frame + LIFETIME
    assert {d.captured for now, d in story[59:] if d.state == "live"} == {last_frame}
    assert ending(story) == ("camera_down", "no_frames")


def test_a_face_that_moves_like_a_picture_has_to_score_higher():
    assert ending(play((2, [face(BOUND + 0.2)]))) == ("live", "passed")
    story = play((2, [face(BOUND + 0.2, flatness=0.5)]))
    assert not live_times(story) and ending(story) == ("undecided", "moves_flat")
    assert live_times(play((2, [face(PERSON, flatness=1.0)])))
    assert not live_times(play((2, [face(DOUBTFUL, flatness=-1.0)])))


def test_rule_1_a_late_or_repeated_frame_is_not_fresh():
    policy = Policy()
    for number in range(60):
        seen = Sighting(number / 30, (face(PERSON),), THRESHOLD, BOUND, number / 30)
        assert policy.step(seen, number / 30 + 0.6).reason == "stale"
    assert policy.step(replace(seen, captured=1.0), 2.5).state != "live"


def test_rule_1_a_message_expires_from_capture():
    decision = play((1, [face(PERSON)]))[-1][1]
    verdict = decision.message("door", "run", 1, "camera", False, clock_offset=1000.0)
    assert verdict.expires_at == pytest.approx(1000 + decision.captured + 0.5)


@pytest.mark.parametrize("fps", [3, 5, 30, 120])
def test_rule_2_live_takes_three_frames_and_200_ms(fps):
    first = live_times(play((2, [face(PERSON)]), fps=fps))[0]
    assert max(0.2, 2 / fps) - 1e-6 <= first <= max(0.3, 2 / fps)


def test_rule_2_a_face_that_only_just_passes_needs_longer():
    marginal = [face(BOUND + 0.1)]
    assert ending(play((0.5, marginal))) == ("undecided", "collecting")
    assert ending(play((0.8, marginal))) == ("live", "passed")


def test_rule_2_a_repeated_picture_is_never_live():
    story = play((1 / 30, [face(PERSON)]), (5, [face(PERSON, changed=False)]))
    assert not live_times(story)
    assert ending(story) == ("undecided", "motionless")


def test_rule_2_live_ends_when_the_picture_freezes():
    assert max(live_times(play((1, [face(PERSON)]), (3, [face(PERSON, changed=False)])))) < 1.5


@pytest.mark.parametrize(("score", "state"), [(DOUBTFUL, "undecided"), (PHOTO, "spoof")])
def test_rule_2_the_current_frame_must_pass(score, state):
    assert ending(play((3, [face(PERSON)]), (1 / 30, [face(score)])))[0] == state


def test_rule_2_between_the_bounds_is_undecided_for_ever():
    story = play((30, [face(DOUBTFUL)]))
    assert {decision.state for _, decision in story} == {"undecided"}


def test_rule_3_a_long_attempt_does_not_pass_on_its_lucky_moment():
    assert not live_times(play((20, [face(PHOTO)]), (0.5, [face(PERSON)]), (5, [face(PHOTO)])))


@pytest.mark.parametrize("away", [0.1, 3, 10])
@pytest.mark.parametrize("meanwhile", [[], NO_FRAME])
def test_rule_3_evidence_outlives_the_track(away, meanwhile):
    marginal = [face(BOUND + 0.2, track=2)]
    assert live_times(play((1, marginal)))
    assert not live_times(play((2, [face(PHOTO)]), (away, meanwhile), (1, marginal)))


def test_rule_3_a_glimpse_of_a_good_score_does_not_clear_the_record():
    glimpses = [scene for n in range(2, 12) for scene in ((0.1, [face(0.5, track=n)]), (1, []))]
    assert not live_times(play((3, [face(PHOTO)]), *glimpses, (1, [face(0.6, track=20)])))


def test_rule_3_the_live_person_who_comes_next_gets_in():
    assert live_times(play((60, [face(PHOTO)]), (0.5, []), (3, [face(PERSON, track=2)])))


def test_rule_3_an_accomplice_does_not_clear_a_photos_record():
    story = play((3, [face(PHOTO)]), (4, [face(PERSON, 2)]), (1, [face(BOUND + 0.2, 3)]))
    assert 3 < max(live_times(story)) < 7


def test_rule_3_passers_by_do_not_keep_a_record_alive():
    glimpses = [(0.3, [face(PERSON, track=n)]) for n in range(2, 60)]
    assert ending(play((3, [face(PHOTO)]), *glimpses))[0] == "live"


def test_rule_4_live_does_not_pass_to_another_track():
    story = play((2, [face(PERSON)]), (0.15, [face(PERSON, track=2)]))
    assert max(live_times(story)) < 2


def test_rule_5_no_live_before_the_frame_is_scanned_or_when_scans_stop():
    assert ending(play((2, [face(PERSON)]), scanned=lambda now: -0.01)) == ("undecided", "scanning")
    assert max(live_times(play((3, [face(PERSON)]), scanned=lambda now: min(now, 1)))) < 1.8


@pytest.mark.parametrize("photo_is_larger", [False, True])
@pytest.mark.parametrize(
    "photo", [face(PHOTO, 2), face(DOUBTFUL, 2), face(PERSON, 2, gate="too_small")]
)
def test_rule_5_a_person_holding_a_photo_is_undecided(photo, photo_is_larger):
    faces = [photo, face(PERSON)] if photo_is_larger else [face(PERSON), photo]
    story = play((1, [face(PERSON)]), (3, faces))
    assert max(live_times(story)) < 1
    assert ending(story) == ("undecided", "other_face")


def test_rule_5_a_photo_that_slips_from_the_detector_still_counts():
    story = play((2, [face(PERSON), face(PHOTO, 2)]), (0.5, [face(PERSON)]))
    assert not live_times(story)
    assert ending(play((2, [face(PERSON), face(PHOTO, 2)]), (2, [face(PERSON)])))[0] == "live"


def test_rule_5_two_live_people_pass_but_a_crowd_does_not():
    pair = (1, [face(PERSON), face(PERSON, 2)])
    assert ending(play(pair))[0] == "live"
    assert ending(play(pair, crowded=True)) == ("undecided", "other_face")


@pytest.mark.parametrize("score", [PERSON, PHOTO])
def test_rule_6_a_poor_picture_is_undecided_with_its_reason(score):
    story = play((1, [face(PERSON)]), (1, [face(score, gate="too_dark")]))
    assert {(d.state, d.reason) for _, d in story[30:]} == {("undecided", "too_dark")}


def test_a_score_that_is_no_number_is_never_live_and_poisons_nothing():
    story = play((1, [face(float("nan"))]), (0.2, [face(PHOTO)]), (0.3, [face(0.5)]))
    assert not live_times(story)


FACES = st.builds(
    face,
    st.sampled_from([PERSON, PERSON, DOUBTFUL, PHOTO]),
    st.integers(1, 3),
    gate=st.sampled_from([None, None, "blurred"]),
    changed=st.booleans(),
)
SCENES = st.tuples(
    st.sampled_from([0.1, 0.3, 1.0]), st.lists(FACES, max_size=2, unique_by=lambda f: f.track)
)


@given(st.lists(SCENES, max_size=12))
def test_any_live_verdict_rests_on_earned_evidence(scenes):
    frames = [faces for seconds, faces in scenes for _ in range(round(seconds * 10))]
    for number, (_, decision) in enumerate(play(*scenes, fps=10)):
        if decision.state == "live":
            assert frames[number]
            for now in frames[number]:
                assert now.score >= BOUND and not now.gate
                earlier = [
                    f for faces in frames[: number + 1] for f in faces if f.track == now.track
                ]
                assert sum(f.changed and f.score >= BOUND and not f.gate for f in earlier) >= 3

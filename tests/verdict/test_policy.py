"""The verdict rules as timelines, under the shipped bounds.

Rule 8, on addressing, is the client's: see test_client.py.
"""

import math
from array import array

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from liveness.client.protocol import LIFETIME
from liveness.model.file import shipped_confirmer
from liveness.verdict.policy import Policy
from liveness.verdict.sighting import FaceSighting, Sighting

THRESHOLD, BOUND = shipped_confirmer().bounds.threshold, shipped_confirmer().bounds.live_bound
PERSON, DOUBTFUL, PHOTO = BOUND + 0.6, (THRESHOLD + BOUND) / 2, THRESHOLD - 0.8
NO_FRAME, NEVER = None, -math.inf


def face(score, track=1, gate=None, **times):
    """Return a function of the time. Unless told when, the network and depth vouch for it now."""

    def at(now):
        given = dict.fromkeys(("confirmed", "assessed", "depth_seen"), now) | times
        return FaceSighting(track, (0, 0, 100, 100), score, gate, **given)

    return at


def sighting(now, *faces, **more):
    seen = Sighting(now, tuple(each(now) for each in faces), THRESHOLD, BOUND, now)
    return replace(seen, **more)


def play(*scenes, fps=30, scanned=lambda now: now, crowded=False, beyond=()):
    """Step a policy through (seconds, faces) scenes. Returns (time, decision) for each tick."""
    policy, story = Policy(), []
    for seconds, faces in scenes:
        for _ in range(round(seconds * fps)):
            now, seen = len(story) / fps, None
            if faces is not NO_FRAME:
                outside = tuple(each(now) for each in beyond)
                seen = sighting(now, *faces, scanned=scanned(now), crowded=crowded, beyond=outside)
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


def test_rule_1_a_late_or_repeated_frame_is_not_fresh():
    policy = Policy()
    for number in range(60):
        seen = sighting(number / 30, face(PERSON))
        assert policy.step(seen, number / 30 + 0.6).reason == "stale"
    assert policy.step(replace(seen, captured=1.0), 2.5).state != "live"


@pytest.mark.parametrize("captured", [1.0, 0.9])
def test_rule_1_a_frame_that_is_no_newer_is_not_answered_with_the_earlier_live(captured):
    policy = Policy()
    for number in range(31):
        decision = policy.step(sighting(number / 30, face(PERSON)), number / 30)
    assert decision.state == "live"
    assert policy.step(sighting(captured, face(PHOTO)), 1.01).state != "live"
    assert policy.step(None, 1.02).state != "live"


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


def test_rule_2_a_face_that_shows_no_depth_is_asked_to_move():
    story = play((5, [face(PERSON, depth_seen=NEVER)]))
    assert not live_times(story)
    assert ending(story) == ("undecided", "motionless")


def test_rule_2_live_ends_when_the_picture_freezes():
    assert max(live_times(play((1, [face(PERSON)]), (5, [face(PERSON, depth_seen=1)])))) <= 3.5


@pytest.mark.parametrize("assessed", [NEVER, 0.0])
def test_rule_3_no_face_is_live_or_spoof_until_the_network_has_seen_a_good_frame(assessed):
    for score in PERSON, PHOTO:
        story = play((3, [face(score, confirmed=NEVER, assessed=assessed)]))
        assert {(d.state, d.reason) for _, d in story} == {("undecided", "confirming")}


def test_rule_3_a_confirmation_lasts_three_seconds():
    story = play((5, [face(PERSON, confirmed=0.0)]))
    assert 2.9 < max(live_times(story)) <= 3
    assert ending(story) == ("undecided", "confirming")


@pytest.mark.parametrize(("score", "state"), [(DOUBTFUL, "undecided"), (PHOTO, "spoof")])
def test_rule_2_the_current_frame_must_pass(score, state):
    assert ending(play((3, [face(PERSON)]), (1 / 30, [face(score)])))[0] == state


def test_rule_2_between_the_bounds_is_undecided_for_ever():
    story = play((30, [face(DOUBTFUL)]))
    assert {decision.state for _, decision in story} == {"undecided"}


def test_rule_4_a_long_attempt_does_not_pass_on_its_lucky_moment():
    assert not live_times(play((20, [face(PHOTO)]), (0.5, [face(PERSON)]), (5, [face(PHOTO)])))


@pytest.mark.parametrize("away", [0.1, 3, 10])
@pytest.mark.parametrize("meanwhile", [[], NO_FRAME])
def test_rule_4_evidence_outlives_the_track(away, meanwhile):
    marginal = [face(BOUND + 0.3, track=2)]
    assert live_times(play((1, marginal)))
    assert not live_times(play((2, [face(PHOTO)]), (away, meanwhile), (1, marginal)))


def test_rule_4_a_glimpse_of_a_good_score_does_not_clear_the_record():
    glimpses = [
        scene for n in range(2, 12) for scene in ((0.1, [face(BOUND + 0.1, track=n)]), (1, []))
    ]
    assert not live_times(play((3, [face(PHOTO)]), *glimpses, (1, [face(BOUND + 0.2, track=20)])))


def test_rule_4_the_live_person_who_comes_next_gets_in():
    assert live_times(play((60, [face(PHOTO)]), (0.5, []), (1.2, [face(PERSON, track=2)])))


@pytest.mark.parametrize("spoilt", [{"gate": "blurred"}, {"depth_seen": NEVER}])
def test_rule_4_poor_or_motionless_frames_of_an_attack_count_against_it(spoilt):
    marginal = (1, [face(BOUND + 0.3)])
    assert not live_times(play((3, [face(PHOTO, **spoilt)]), marginal))
    assert live_times(play((3, [face(PERSON, **spoilt)]), marginal))


def test_rule_4_a_face_unlike_the_refused_one_inherits_little_and_the_same_one_inherits_all():
    photo, other = array("f", [1, 0]).tobytes(), array("f", [0, 1]).tobytes()
    for embedding, opens in (photo, False), (other, True):
        retry = (1, [face(BOUND + 0.2, 2, embedding=embedding)])
        story = play((3, [face(PHOTO, embedding=photo)]), (1, []), retry)
        assert bool(live_times(story)) == opens


def test_rule_4_an_accomplice_does_not_clear_a_photos_record():
    story = play((3, [face(PHOTO)]), (4, [face(PERSON, 2)]), (1, [face(BOUND + 0.2, 3)]))
    assert 3 < max(live_times(story)) < 7


def test_rule_4_passers_by_do_not_keep_a_record_alive():
    glimpses = [(0.3, [face(PERSON, track=n)]) for n in range(2, 60)]
    assert ending(play((3, [face(PHOTO)]), *glimpses))[0] == "live"


def test_rule_5_live_does_not_pass_to_another_track():
    story = play((2, [face(PERSON)]), (0.15, [face(PERSON, track=2)]))
    assert max(live_times(story)) < 2


def test_rule_6_no_live_before_the_frame_is_scanned_or_when_scans_stop():
    assert ending(play((2, [face(PERSON)]), scanned=lambda now: -0.01)) == ("undecided", "scanning")
    assert max(live_times(play((3, [face(PERSON)]), scanned=lambda now: min(now, 1)))) < 1.8


@pytest.mark.parametrize("photo_is_larger", [False, True])
@pytest.mark.parametrize(
    "photo",
    [
        face(PHOTO, 2),
        face(DOUBTFUL, 2, depth_seen=NEVER),
        face(PHOTO, 2, "too_small"),
        face(BOUND + 0.3, 2, "too_small", depth_seen=NEVER),
        face(PERSON, 2, "too_small", assessed=NEVER),
    ],
)
def test_rule_6_a_person_holding_a_photo_is_undecided(photo, photo_is_larger):
    faces = [photo, face(PERSON)] if photo_is_larger else [face(PERSON), photo]
    story = play((1, [face(PERSON)]), (3, faces))
    assert max(live_times(story)) < 1
    assert ending(story)[0] == "undecided"
    assert photo_is_larger or ending(story)[1] == "other_face"


def test_rule_6_a_small_face_that_the_network_takes_for_a_person_locks_nobody_out():
    passer_by = face(PERSON, 2, "too_small", confirmed=NEVER)
    assert ending(play((1, [face(PERSON), passer_by])))[0] == "live"


def test_rule_6_faces_outside_the_region_can_shut_the_door_but_never_open_it():
    assert ending(play((1, [face(PERSON)]), beyond=[face(PHOTO, 2)]))[1] == "other_face"
    assert ending(play((1, [face(PERSON)]), beyond=[face(PERSON, 2)]))[0] == "live"
    assert ending(play((1, []), beyond=[face(PERSON, 2)]))[0] == "no_face"


def test_rule_6_a_photo_that_slips_from_the_detector_still_counts():
    story = play((2, [face(PERSON), face(PHOTO, 2)]), (0.5, [face(PERSON)]))
    assert not live_times(story)
    assert ending(play((2, [face(PERSON), face(PHOTO, 2)]), (2, [face(PERSON)])))[0] == "live"


def test_rule_6_two_live_people_pass_but_a_crowd_does_not():
    pair = (1, [face(PERSON), face(PERSON, 2)])
    assert ending(play(pair))[0] == "live"
    assert ending(play(pair, crowded=True)) == ("undecided", "other_face")


@pytest.mark.parametrize("score", [PERSON, PHOTO])
def test_rule_7_a_poor_picture_is_undecided_with_its_reason(score):
    story = play((1, [face(PERSON)]), (1, [face(score, gate="too_dark")]))
    assert {(d.state, d.reason) for _, d in story[30:]} == {("undecided", "too_dark")}


def test_a_score_that_is_no_number_is_never_live_and_poisons_nothing():
    story = play((1, [face(float("nan"))]), (0.2, [face(PHOTO)]), (0.3, [face(BOUND + 0.1)]))
    assert not live_times(story)


AGES = st.sampled_from([0, 0, 0, 0, 2, 3.2, math.inf])
FACES = st.tuples(
    st.sampled_from([PERSON, PERSON, PERSON, PERSON, DOUBTFUL, PHOTO]),
    st.integers(1, 3),
    st.sampled_from([None, None, None, None, "blurred", "moving"]),
    AGES,
    AGES,
)
SCENES = st.tuples(
    st.sampled_from([1, 3, 10, 25]),
    st.sampled_from(
        [0.1, 0.1, 0.1, 0.04, 0.7, 0, -0.1]
    ),  # frames that are stalled, equal, reversed
    st.none() | st.lists(FACES, max_size=2, unique_by=lambda each: each[1]),
    st.sampled_from([0, 0, 0, 1]),
)


def frames_of(scenes):
    """Yield the time and the sighting, if any, of each tick."""
    now = captured = 0.0
    for count, interval, faces, scan_age in scenes:
        for _ in range(count):
            now += max(interval, 0.01)
            captured = now if interval > 0 else captured + interval
            made = [
                face(*each, confirmed=captured - network, depth_seen=captured - depth)
                for *each, network, depth in faces or ()
            ]
            seen = sighting(captured, *made, scanned=captured - scan_age)
            yield now, None if faces is None else seen


def test_every_rule_holds_on_any_timeline():
    opened = []

    @settings(max_examples=300)
    @given(st.lists(SCENES, max_size=10))
    def check(scenes):
        policy, history = Policy(), []
        for now, seen in frames_of(scenes):
            history += [seen] if seen else []
            decision = policy.step(seen, now)
            if decision.state == "live":
                opened.append(now)
                assert_earned(decision, history, now)

    check()
    assert len(opened) > 100


def assert_earned(decision, history, now):
    last, (own, *others) = history[-1], history[-1].faces
    assert decision.captured == last.captured and now < last.captured + LIFETIME  # rule 1
    assert all(earlier.captured < last.captured for earlier in history[:-1])
    frames = [(s.captured, f) for s in history for f in s.faces if f.track == own.track]
    passing = [time for time, each in frames if each.score >= BOUND and not each.gate]
    assert len(passing) >= 3 and passing[-1] - passing[0] > 0.199  # rules 2 and 5
    assert own.score >= BOUND and own.gate is None  # rules 2 and 7
    assert last.captured - own.depth_seen <= 3 and last.captured - own.confirmed <= 3  # 2 and 3
    if len(failed := [t for t, f in frames if f.score == PHOTO and not f.gate]) >= 10:
        assert last.captured - failed[-1] > 0.2  # rule 4
    assert last.captured - last.scanned < 1  # rule 6
    assert all(other.score >= THRESHOLD for other in others)

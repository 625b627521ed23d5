"""Which names pass, as stories of what the daemon and Frigate saw, with no clock or broker."""

import json
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from liveness.mqtt.names import ClaimReader, NameGate

from support.wire import face, verdict

FPS = 20
EMPTY = ("no_face", None, None)


def play(scenes, messages):
    """Scenes are (seconds, (state, track or tracks, visit)), after 2 s of an empty room.

    Messages are (time, score) for one of Frigate's people. Returns the track that bore the name
    at each frame at which one did.
    """
    gate, reader, messages, named = NameGate(window=1.0), ClaimReader(), list(messages), []
    frames = [scene for seconds, scene in [(2, EMPTY), *scenes] for _ in range(int(seconds * FPS))]
    for index, (state, tracks, visit) in enumerate(frames):
        at = index / FPS - 2
        while messages and messages[0][0] <= at:
            sent, score = messages.pop(0)
            body = {"camera": "door", "name": "ada", "timestamp": sent, "score": score, "id": "1"}
            gate.hear(reader.read(json.dumps(body).encode(), at, at))
        if state == "silence":
            continue
        tracks = tracks if isinstance(tracks, tuple) else (tracks,) * (tracks is not None)
        faces = [face(track, state) for track in tracks]
        gate.note(replace(verdict(state, faces=faces), visit=visit), at)
        gate.settle(state == "live")
        if gate.name and state == "live":
            named.append(tracks[0])
    return named


def unsure(track=1, visit="a"):
    return "undecided", track, visit


def live(track=1, visit="a"):
    return "live", track, visit


EARLY = [(0.1, 0.95), (0.3, 0.96)]


@pytest.mark.parametrize(
    "scenes",
    [
        [(0.8, unsure()), (1, live())],
        [(15, unsure()), (1, live())],
        [(0.25, EMPTY), (1, unsure()), (1, live())],
        [(0.5, unsure()), (0.3, ("no_face", None, "a")), (0.5, unsure()), (1, live())],
    ],
    ids=["soon", "late", "found after Frigate found it", "lost and found"],
)
def test_an_early_name_waits_for_its_face(scenes):
    assert play(scenes, EARLY) == [1] * FPS


@pytest.mark.parametrize(
    "between",
    [
        [(0.1, ("spoof", 1, "a")), (5, unsure())],
        [(0.1, unsure((1, 2))), (5, unsure())],
        [(1, ("silence", None, None))],
        [(0.1, ("camera_down", None, "a"))],
        [(3, EMPTY)],
    ],
    ids=["an attack", "a second face", "missed frames", "an outage", "an absence"],
)
def test_a_name_does_not_outlive(between):
    assert play([(0.5, unsure()), *between, (3, live())], EARLY) == []


@pytest.mark.parametrize("next_face", [live(2, "a"), live(2, "b"), live(1, "b")])
def test_a_name_never_passes_to_another_face_or_visit(next_face):
    assert play([(0.5, unsure()), (3, next_face)], EARLY) == []
    assert play([(1, live()), (3, next_face)], EARLY) == [1] * 18


def test_a_name_from_before_the_daemon_saw_a_face_is_not_the_next_face_s():
    assert play([(1, EMPTY), (3, live())], EARLY) == []


def test_frigate_s_repeated_average_is_no_new_sighting():
    photo_then_own_face = [(0.5, unsure()), (4, live(2))]
    assert play(photo_then_own_face, [(0.1, 0.95), (2, 0.95)]) == []
    assert play(photo_then_own_face, [(0.1, 0.95), (2, 0.96)]) != []


def test_an_average_that_began_in_an_attack_never_passes():
    scenes = [(0.5, ("spoof", 1, "a")), (2, EMPTY), (4, live(2, "b"))]
    assert play(scenes, [(0.1, 0.99), (4, 0.95)]) == []
    assert play(scenes, [(4, 0.95)]) != []


def test_no_name_passes_later_in_a_visit_with_an_attack():
    assert play([(0.5, ("spoof", 1, "a")), (5, live(2))], [(3, 0.95)]) == []


@settings(derandomize=True, deadline=None, database=None, max_examples=300)
@given(
    st.lists(
        st.tuples(st.sampled_from([0.5, 1, 2]), st.sampled_from(["live", "undecided", "spoof"])),
        min_size=1,
        max_size=6,
    ),
    st.data(),
)
def test_a_name_is_borne_only_by_the_track_that_was_named(stays, data):
    scenes = [(seconds, (state, track, "a")) for track, (seconds, state) in enumerate(stays)]
    named = data.draw(st.integers(0, len(stays) - 1))
    at = (
        sum(seconds for seconds, _ in stays[:named])
        + data.draw(st.floats(0, 0.99)) * stays[named][0]
    )
    assert set(play(scenes, [(at, 0.95), (at + 1.5, 0.95)])) <= {named}


def test_a_name_without_a_score_is_not_certain():
    assert ClaimReader().read(b'{"camera":"door","name":"ada","timestamp":1}', 1, 1).score == 0


@pytest.mark.parametrize(
    "payload",
    [
        b"",
        b"\xff",
        b'{"x":' + b"[" * 16_000,
        b'{"camera":"door","name":"ada"}',
        b'{"camera":"door","name":null,"timestamp":1}',
        b'{"camera":"door","name":"ada","timestamp":1e999}',
        b'{"camera":"door","name":"van","timestamp":1,"type":"lpr"}',
        b'{"camera":"door","name":"ada","timestamp":1}' + b" " * 20_000,
    ],
    ids=lambda payload: repr(payload[:60]),
)
def test_other_messages_on_the_names_topic_are_ignored(payload):
    assert ClaimReader().read(payload, 1, 1) is None

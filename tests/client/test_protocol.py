"""Messages survive the round trip, and anything else is refused with MalformedError alone."""

import json
import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from liveness.client import protocol
from liveness.client.protocol import Delivery, FaceVerdict, MalformedError, Picture, Verdict

from support.wire import HOSTILE_NAME, face, plain, verdict, visit

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=150)
numbers = st.floats(-1e12, 1e12)
words = st.text(max_size=20).filter(str.isprintable)
names = words.filter(str.strip)
states = st.sampled_from(["live", "spoof", "undecided", "no_face", "camera_down"])
boxes = st.tuples(*[st.integers(-5000, 5000)] * 4)
faces = st.builds(FaceVerdict, st.integers(), boxes, states, words, numbers, numbers, numbers)
verdicts = st.builds(
    Verdict, names, words, st.integers(), numbers, numbers, states, words,
    st.sampled_from(["camera", "recording", "simulated"]), st.booleans(),
    st.lists(faces, max_size=3).map(tuple), *[st.none() | words] * 3, st.booleans(),
)  # fmt: skip
any_json = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=5,
)
DELIVERY = Delivery(5.0, 5.01, {"ab12": 4.9}, 7, ("door", "yard"))
ADDED = "visit", "hint", "challenge", "drift"
FACE = Picture("door", "run", 3, 2, 1, b"rgbRGB", track=4, box=(0, 0, 1, 1))


@seeded
@given(verdicts, st.sampled_from([None, DELIVERY]))
def test_verdicts_survive_the_round_trip(message, delivery):
    assert protocol.decode(protocol.encode(message, delivery)) == (message, delivery)


@pytest.mark.parametrize("picture", [FACE, Picture(HOSTILE_NAME, "run", 3, 640, 480, b"jpeg")])
def test_pictures_survive_the_round_trip(picture):
    assert protocol.decode_picture(protocol.encode_picture(picture)) == picture


def test_the_wire_has_the_documented_names():
    topic, body = protocol.encode(verdict(camera="entrée"))
    message = json.loads(body.decode("utf-8"))
    assert topic.decode("utf-8") == "verdict/entrée"
    assert " ".join(message) == (
        "protocol camera run seq captured_at expires_at state reason origin calibrated faces"
        " visit hint challenge drift"
    )
    assert " ".join(message["faces"][0]) == "track box state reason score threshold live_bound"


def test_the_manuals_examples_are_whole_messages():
    manual = (Path(__file__).parents[2] / "docs/protocol.md").read_bytes()
    one, other = re.findall(rb"```json\n(.*?)```", manual, re.S)
    again = protocol.encode(*protocol.decode([b"verdict/front", one]))
    assert json.loads(again[1]) == json.loads(one)
    assert protocol.decode_visit([b"visit/front", other]).to_dict() == json.loads(other)


def test_a_later_minor_version_with_new_fields_is_read():
    assert protocol.decode(plain(protocol="1.7", novelty=[1]))[0].state == "live"


def with_body(edit):
    topic, body = plain()
    return [topic, edit(body)]


MALFORMED = {
    "no frames": [],
    "one frame": plain()[:1],
    "three frames": [*plain(), b""],
    "another camera's topic": [b"verdict/door2", plain()[1]],
    "truncated": with_body(lambda body: body[:-1]),
    "UTF-16": with_body(lambda body: body.decode().encode("utf-16")),
    "an array": with_body(lambda body: b"[" + body + b"]"),
    "deep nesting": with_body(lambda _: b"[" * 60_000),
    "too large": plain(padding="x" * protocol.MAX_MESSAGE_BYTES),
    "two states": with_body(lambda body: b'{"state":"spoof",' + body[1:]),
    "overflowing float": with_body(lambda body: body.replace(b"1.5,", b"1e999,")),
    "next major": plain(protocol="2.0"),
    "major 10": plain(protocol="10.0"),
    "numeric version": plain(protocol=1.0),
    "NaN": plain(expires_at=float("nan")),
    "infinite": plain(expires_at=float("inf")),
    "huge integer": plain(expires_at=10**400),
    "time as text": plain(expires_at="soon"),
    "time as true": plain(captured_at=True),
    "unknown state": plain(state="LIVE"),
    "unknown origin": plain(origin="webcam"),
    "terminal escape": plain(reason="\x1b[2J"),
    "terminal escape in a hint": plain(hint="\x1b[2J"),
    "numeric visit": plain(visit=1),
    "lone surrogate": plain(run="\ud800"),
    "short box": plain(verdict(faces=[face(box=(1, 2, 3))])),
    "empty delivery": plain(delivery={}),
}


@pytest.mark.parametrize("frames", MALFORMED.values(), ids=MALFORMED)
def test_malformed_verdicts_are_refused(frames):
    with pytest.raises(MalformedError):
        protocol.decode(frames)


def test_a_message_of_protocol_1_0_is_read():
    body = {k: v for k, v in verdict().to_dict().items() if k not in ADDED} | {"protocol": "1.0"}
    read, _ = protocol.decode([b"verdict/door", json.dumps(body).encode()])
    assert (read.state, read.visit, read.hint, read.challenge) == ("live", None, None, None)
    assert read.to_dict()["protocol"] == "1.0"


@pytest.mark.parametrize(
    "visit", [visit(), visit(camera=HOSTILE_NAME, scores=None, seconds_to_live=None)]
)
def test_visits_survive_the_round_trip(visit):
    frames = protocol.encode_visit(visit)
    assert frames[0] == f"visit/{visit.camera}".encode()
    assert protocol.decode_visit(frames) == visit


@seeded
@given(st.sampled_from(sorted(visit().to_dict())), any_json)
def test_a_damaged_visit_is_refused_or_read_as_a_sound_one(field, value):
    body = json.dumps(visit().to_dict() | {field: value}).encode()
    with suppress(MalformedError):
        read = protocol.decode_visit([b"visit/door", body])
        assert protocol.decode_visit(protocol.encode_visit(read)) == read


@pytest.mark.parametrize("field", [field for field in verdict().to_dict() if field not in ADDED])
def test_every_field_of_protocol_1_0_is_required(field):
    body = verdict().to_dict()
    del body[field]
    with pytest.raises(MalformedError):
        protocol.decode([b"verdict/door", json.dumps(body).encode()])


def test_a_face_with_missing_pixels_is_refused():
    with pytest.raises(MalformedError, match="size"):
        protocol.decode_picture([*protocol.encode_picture(FACE)[:2], b"rgb"])


@settings(seeded, max_examples=400)
@given(st.data(), st.booleans())
def test_a_damaged_message_is_refused_or_read_as_a_sound_one(data, as_picture):
    message = replace(verdict(), captured_at=1.0, expires_at=1.5)
    frames = protocol.encode_picture(FACE) if as_picture else protocol.encode(message, DELIVERY)
    body = json.loads(frames[1])
    part = data.draw(st.sampled_from([body, *body.get("faces", []), body.get("delivery", body)]))
    part[data.draw(st.sampled_from(sorted(part)))] = data.draw(any_json)
    text = json.dumps(body).encode()
    at, junk = data.draw(st.integers(0, len(text))), data.draw(st.binary(max_size=2))
    frames[1] = text[:at] + junk + text[at + len(junk) :]
    decode = protocol.decode_picture if as_picture else protocol.decode
    with suppress(MalformedError):
        read = decode(frames)
        again = protocol.encode_picture(read) if as_picture else protocol.encode(*read)
        assert again[0].endswith(b"/door")


@pytest.mark.parametrize("name", ["", "  ", "a\nb", "a\0", "é" * 65])
def test_unusable_camera_names_are_refused(name):
    with pytest.raises(ValueError, match="printable"):
        protocol.check_camera_name(name)

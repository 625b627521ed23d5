"""The live view's server, over real sockets. test_view_page.py has the browser."""

import base64
import logging
import re
import time

import cv2
import numpy as np
import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from liveness.config.web import ViewConfig
from liveness.detection.regions import REGIONS
from liveness.errors import LivenessError

from support.view import BOX, FRAME, HOSTILE, address, fetch, playing, servers, show


@pytest.fixture
def view():
    with servers(["front", HOSTILE], view=ViewConfig(port=0, names=("Door.example",))) as running:
        yield running


def get(view, path="/", headers=(), **query):
    response = fetch(view.urls["view"], path, headers, **query)
    return response.status, response.body


def report(view, camera="front", **query):
    return fetch(view.urls["view"], "/state", camera=camera, **query).json


def test_it_listens_on_loopback_alone_by_default(view):
    listening = [c.laddr for c in psutil.Process().net_connections() if c.status == "LISTEN"]
    assert [ip for ip, port in listening if port == address(view.urls["view"])[1]] == ["127.0.0.1"]


@pytest.mark.parametrize("path", ["/", "/state"])
def test_nothing_is_served_without_the_token(view, path):
    assert get(view, path, camera="front")[0] == 200

    @settings(derandomize=True, deadline=None, max_examples=20)
    @given(st.text(max_size=40))
    def refused(guess):
        status, body = get(view, path, camera="front", token=guess)
        assert status == 403
        assert b"front" not in body

    refused()


def test_a_refused_request_makes_no_picture(view):
    get(view, "/state", camera="front", token="")
    assert not view.wants_preview("front")


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:9000"}, 200),
        ({"Host": "door.EXAMPLE"}, 200),
        ({"Host": "localhost:9000", "Origin": "http://localhost:9000"}, 200),
        ({"Host": "other.example"}, 403),
        ({"Host": "localhost.other.example"}, 403),
        ({"Host": ""}, 403),
        ({"Host": "[::1"}, 400),
        ({"Origin": "http://other.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Host": "localhost:9000", "Origin": "http://localhost:9001"}, 403),
    ],
)
def test_host_and_origin_are_checked(view, headers, status):
    assert get(view, "/state", headers, camera="front")[0] == status


def test_bad_requests_are_answered_and_stay_out_of_the_log(view, capfd, caplog):
    assert get(view, "/view.py")[0] == 404
    assert get(view, "/state", camera="front", since="noon")[0] == 400
    assert get(view, "/", padding="x" * 70_000)[0] == 400
    assert capfd.readouterr() == ("", "")
    assert caplog.records == []


def test_one_picture_is_made_for_each_request_and_only_of_that_camera(view):
    show(view)
    assert not view.wants_preview("front")
    assert report(view)["picture"] is None
    assert view.wants_preview("front")
    assert not view.wants_preview(HOSTILE)
    show(view)
    assert not view.wants_preview("front")

    picture = report(view)["picture"]
    image = cv2.imdecode(np.frombuffer(base64.b64decode(picture["jpeg"]), np.uint8), 1)
    assert cv2.absdiff(image, FRAME).mean() < 4
    (mark,) = picture["marks"]
    assert tuple(mark["box"]) == BOX
    assert mark["regions"].keys() == REGIONS.keys()


def test_the_picture_goes_when_the_camera_does(view):
    report(view)
    show(view)
    show(view, "camera_down", "unplugged")
    latest = report(view)
    assert (latest["picture"], latest["face"], latest["scores"]) == (None, None, [])
    assert "cable" in latest["verdict"]["explanation"]


def test_each_frame_is_charted_once_and_a_heartbeat_renews_nothing(view):
    show(view, score=1.0, age=3)
    first = report(view)
    late = show(view, score=2.0, age=2)
    view.show(late, None)
    second = report(view, since=first["now"])
    assert [score for _, score, _ in first["scores"] + second["scores"]] == [1, 2]
    assert (second["verdict"]["state"], second["verdict"]["reason"]) == ("undecided", "expired")
    assert second["latency"] >= 2


def test_a_page_that_asks_seldom_still_gets_a_fresh_picture(view):
    with playing(view):
        pictures = []
        while not any(pictures) and len(pictures) < 10:
            time.sleep(1.2)  # longer than a picture is kept
            pictures.append(report(view)["picture"])
    assert any(pictures)


def test_every_interface_is_logged_as_addresses_that_work(caplog):
    caplog.set_level(logging.INFO)
    with servers(view=ViewConfig(host="0.0.0.0", port=0)) as view:
        view.announce()
        logged = re.findall(r"live view at (\S+)", caplog.text)
        assert fetch(logged[0], "/").status == 200
    own = [
        [a.address for a in of if a.family.name == "AF_INET"]
        for of in psutil.net_if_addrs().values()
    ]
    assert address(logged[0])[0] == "127.0.0.1"
    assert {address(url)[0] for url in logged} == {of[0] for of in own if of}


def test_a_taken_port_is_one_clear_error(view):
    second = servers(view=ViewConfig(port=address(view.urls["view"])[1]))
    with pytest.raises(LivenessError, match=r"cannot listen .* in use"), second:
        pass


def test_a_lasting_token_works_as_editors_save_it_and_is_not_in_the_logged_address(tmp_path):
    token, file = "a-long-enough-token_123", tmp_path / "clé de vue.TXT"
    file.write_text(f"\ufeff{token}\r\n", "utf-8")
    with servers(view=ViewConfig(port=0, token_file=str(file))) as view:
        assert token not in view.urls["view"]
        assert get(view)[0] == 403
        assert get(view, token=token)[0] == 200


@pytest.mark.parametrize("content", [None, b"", b"short", b"\xff\xfe" * 20, b"x" * 5000])
def test_an_unusable_token_file_is_refused(tmp_path, content):
    file = tmp_path / "token"
    if content is not None:
        file.write_bytes(content)
    view = servers(view=ViewConfig(port=0, token_file=str(file)))
    with pytest.raises(LivenessError, match=r"view\.token_file"), view:
        pass

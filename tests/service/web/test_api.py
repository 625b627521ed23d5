"""The API's answers about cameras, over real sockets, on scripted verdicts."""

import http.client
import json
import stat
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from urllib.parse import urlencode

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from liveness.client.protocol import LIFETIME
from liveness.config.web import ApiConfig
from liveness.errors import LivenessError
from liveness.service.web.api import cameras, schema
from liveness.service.web.api.openapi import OPERATIONS

from support.daemon import wait_until
from support.view import HOSTILE, address, fetch, finished_visit, judged, playing, servers, show

TOKEN = "a-long-enough-token_123"
BEARER = {"Authorization": f"Bearer {TOKEN}"}


@pytest.fixture(autouse=True)
def token(monkeypatch):
    monkeypatch.setenv("LIVENESS_API_TOKEN", TOKEN)


@pytest.fixture
def web():
    with servers(api=ApiConfig(port=0, requests_per_second=1000)) as running:
        yield running


def get(web, path="/v1/verdict", **query):
    return fetch(web.urls["api"], path, BEARER, **query)


@contextmanager
def events(web, **query):
    """Yield the stream's events, as their kind and their data."""

    def parse(response):
        for line in response:
            if line.startswith(b"event: "):
                yield line[7:].decode().strip(), json.loads(next(response).removeprefix(b"data: "))

    with closing(http.client.HTTPConnection(*address(web.urls["api"]), timeout=40)) as connection:
        connection.request("GET", f"/v1/events?{urlencode(query)}", headers=BEARER)
        response = connection.getresponse()
        assert response.status == 200
        yield parse(response)


@pytest.mark.parametrize("operation", OPERATIONS.values(), ids=OPERATIONS)
def test_nothing_is_answered_without_the_token(web, operation):
    body = b"x" if operation.method == "post" else None

    @settings(max_examples=10)
    @given(st.text(st.characters(min_codepoint=32, max_codepoint=255, exclude_characters="\x7f")))
    def refused(guess):
        answer = fetch(web.urls["api"], operation.path, {"Authorization": f"Bearer {guess}"}, body)
        assert (answer.status, answer.headers["WWW-Authenticate"]) == (401, "Bearer")

    refused()
    assert fetch(web.urls["api"], operation.path, body=body, token=TOKEN).status == 401


def test_without_a_configured_token_a_private_one_is_made_and_kept(tmp_path, monkeypatch, caplog):
    monkeypatch.delenv("LIVENESS_API_TOKEN")
    caplog.set_level("INFO")
    file, made = tmp_path / "api.token", set()
    for _ in range(2):
        with servers(api=ApiConfig(port=0), state_dir=str(tmp_path)) as web:
            web.announce()
            made.add(token := file.read_text().strip())
            headers = {"Authorization": f"Bearer {token}"}
            assert fetch(web.urls["api"], "/v1/visits", headers).status == 200
    assert len(made) == 1
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert str(file) in caplog.text and token not in caplog.text


def test_a_short_token_is_refused(monkeypatch):
    monkeypatch.setenv("LIVENESS_API_TOKEN", "short")
    with (
        pytest.raises(LivenessError, match="LIVENESS_API_TOKEN must hold"),
        servers(api=ApiConfig(port=0)),
    ):
        pass


def test_a_verdict_has_the_documented_fields_and_the_time_that_is_left(web):
    with playing(web, origin="camera", age=0.1, visit="v1", hint="Look here."):
        verdict = get(web, wait=30).json
    assert verdict.keys() == set(schema.TimedVerdict.__struct_fields__)
    timed = msgspec.convert(verdict, schema.TimedVerdict)
    assert (timed.state, timed.visit, timed.hint) == ("live", "v1", "Look here.")
    assert timed.expires_after > 0


def test_live_expires_and_neither_a_heartbeat_nor_the_wall_clock_renews_it(web, monkeypatch):
    verdict, _ = judged(origin="camera")
    web.show(verdict, None)
    time.sleep(LIFETIME)
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda: verdict.captured_at)
        web.show(verdict, None)
    answer = get(web).json
    for part in answer, answer["faces"][0]:
        assert (part["state"], part["reason"]) == ("undecided", "expired")
    assert answer["expires_after"] < 0


def test_a_silent_supervisor_gives_no_verdict_and_fails_the_health_check(web):
    assert get(web).status == 503
    with playing(web, "no_face", "no_face"):
        wait_until(lambda: get(web, "/v1/health").json["status"] == "ok")
    wait_until(lambda: get(web).status == 503)
    health = get(web, "/v1/health")
    assert (health.status, health.json["status"]) == (503, "failing")


@pytest.mark.parametrize("origin", ["recording", "simulated"])
def test_only_a_camera_is_live_unless_the_client_allows_more(web, origin):
    with playing(web, origin=origin):
        assert get(web, wait=30, allow_recording="true").json["state"] == "live"
        answer = get(web, wait=0.3).json
        with events(web) as stream:
            _, streamed = next(stream)
    for part in answer, answer["faces"][0], streamed:
        assert (part["state"], part["reason"]) == ("undecided", "not_a_camera")


def test_a_camera_is_matched_by_its_exact_name(web):
    web.set_cameras(["front", HOSTILE])
    with playing(web, origin="camera"), playing(web, "spoof", "low_score", camera=HOSTILE):
        assert get(web, camera=HOSTILE).json["state"] == "spoof"
        for name in "", "fron", "Front", "front ":
            refusal = get(web, camera=name)
            assert refusal.status == 404 and "there are: front" in refusal.json["error"]


@pytest.mark.parametrize("query", [{"wait": -1}, {"wait": "nan"}, {"wait": 61}, {"camra": "back"}])
def test_a_bad_parameter_is_named(web, query):
    answer = get(web, **query)
    assert answer.status == 400 and next(iter(query)) in answer.json["error"]


def test_a_long_poll_ends_with_the_first_live(web):
    with ThreadPoolExecutor() as pool:
        with playing(web, "undecided", "collecting", origin="camera"):
            poll = pool.submit(get, web, wait=60)
            assert get(web, wait=0.5).json["reason"] == "collecting"
            assert not poll.done()
        with playing(web, origin="camera"):
            assert poll.result().json["state"] == "live"


def test_the_stream_tells_changes_each_new_visit_once_and_the_end():
    with ExitStack() as streaming:
        with servers(api=ApiConfig(port=0)) as web:
            web.add_visit(finished_visit(start=1.0))
            stream = streaming.enter_context(events(web))
            with playing(web, origin="camera"):
                assert any(data["state"] == "live" for _, data in stream)
                web.add_visit(finished_visit("attack", start=2.0))
            assert any(data.get("outcome") == "attack" for _, data in stream)
            show(web, "camera_down", "stopped")
        rest = list(stream)
    assert {kind for kind, _ in rest} == {"verdict"}
    assert rest[-1][1]["reason"] == "stopped"


def test_visits_come_newest_first_and_by_camera(web):
    web.set_cameras(["front", "back"])
    for start in range(300):
        web.add_visit(finished_visit(camera="back" if start % 2 else "front", start=float(start)))
    assert [v["start"] for v in get(web, "/v1/visits", limit=3).json["visits"]] == [299, 298, 297]
    front = get(web, "/v1/visits", camera="front", limit=100).json["visits"]
    assert [visit["start"] for visit in front] == list(range(298, 99, -2))


def test_waiting_requests_are_limited_and_free_their_places(web):
    with playing(web, "no_face", "no_face"):
        with ExitStack() as stack:
            for _ in range(cameras.MAX_WAITING):
                stack.enter_context(events(web))
            assert get(web, wait=1).status == 429
            assert get(web).status == 200
        wait_until(lambda: get(web, wait=0.01).status == 200)


def test_the_rate_is_limited_and_strangers_use_none_of_it():
    with servers(api=ApiConfig(port=0, requests_per_second=1)) as web:
        for _ in range(5):
            assert fetch(web.urls["api"], "/v1/visits").status == 401
        assert get(web, "/v1/visits").status == 200
        refusal = wait_until(lambda: (a := get(web, "/v1/visits")).status == 429 and a)
        assert refusal.headers["Retry-After"] == "1"
        wait_until(lambda: get(web, "/v1/visits").status == 200)

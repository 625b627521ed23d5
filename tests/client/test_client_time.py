"""No backlog, skew or step of the wall clock makes a verdict last longer."""

import json
import signal
import sys
import time
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from liveness.client import Client
from liveness.client.camera_state import CameraState
from liveness.client.clock import DaemonClock, Pings, now
from liveness.client.protocol import LIFETIME, Delivery

from support.daemon import PATIENCE, wait_until
from support.wire import BOX, PlainPub, Program, Scripted, holds_for, plain, verdict, wall_time
from support.wire import endpoint as endpoint


@pytest.fixture
def set_skew(monkeypatch):
    return lambda skew: monkeypatch.setattr(time, "time", lambda: wall_time() + skew)


@pytest.mark.parametrize("skew", [-30, 30])
def test_a_skewed_subscriber_works_and_no_step_lengthens_a_verdict(endpoint, set_skew, skew):
    set_skew(skew)
    with Scripted(endpoint) as daemon, Client(endpoint) as client:
        assert (reading := client.wait_for_live(PATIENCE))
        daemon.show("live", age=LIFETIME)
        wait_until(lambda: client.latest().reason == "expired")
        set_skew(skew - 3600)
        assert holds_for(0.5, lambda: not client.latest())
        assert not reading


@pytest.mark.parametrize("skew", [-30, 30])
def test_with_a_plain_publisher_a_skewed_subscriber_is_never_live(endpoint, set_skew, skew):
    set_skew(skew)
    with PlainPub(endpoint), Client(endpoint, "door") as client:
        wait_until(lambda: client.latest().verdict)
        assert holds_for(0.3, lambda: not client.latest())


def test_heartbeats_and_a_far_expiry_do_not_renew_a_frame(endpoint):
    with PlainPub(endpoint) as daemon, Client(endpoint, "door") as client:
        assert client.wait_for_live(PATIENCE)
        frame = verdict()
        daemon.script = lambda: [plain(frame, seq=daemon.sent, expires_at=wall_time() + 60)]
        daemon.settle()
        time.sleep(LIFETIME)
        assert holds_for(0.3, lambda: not client.latest())


# Reports the age of each verdict that is live on arrival, with a wall clock that is behind.
BACKLOG_READER = """
import json, sys, time
from liveness.client.connection import Daemon
from liveness.client.feed import Feed
true_time = time.time
time.time = lambda: true_time() - float(sys.argv[2])
with Feed(Daemon(sys.argv[1]), "door") as feed:
    while True:
        feed.wait()
        for reading in feed.read():
            age = true_time() - reading.verdict.captured_at
            print(json.dumps({"age": age, "live": reading.live}), flush=True)
"""


@pytest.mark.parametrize(("publisher", "behind"), [(Scripted, 1), (PlainPub, 1), (PlainPub, 0)])
def test_a_paused_subscribers_backlog_is_not_live(endpoint, publisher, behind):
    with (
        publisher(endpoint),
        Program(sys.executable, "-c", BACKLOG_READER, endpoint, behind) as app,
    ):
        app.wait_for("age", after=5)
        app.process.send_signal(signal.SIGSTOP)
        time.sleep(1.6)
        paused_at = len(app.lines)
        app.process.send_signal(signal.SIGCONT)
        wait_until(
            lambda: any(json.loads(line)["age"] < 0.2 for line in app.lines[paused_at + 2 :])
        )
        if publisher is Scripted or not behind:
            app.wait_for("true", after=len(app.lines))
        stale = [seen for seen in map(json.loads, app.lines) if seen["age"] > LIFETIME + 0.02]
    assert stale
    assert not any(seen["live"] for seen in stale)


@settings(derandomize=True, deadline=None, database=None)
@given(
    offset=st.floats(-1e6, 1e6),
    rate=st.floats(0.9991, 1.0009),
    delays=st.tuples(*[st.floats(0, 0.1) | st.floats(0, 100)] * 5),
)
def test_a_capture_is_never_placed_later_than_it_was(offset, rate, delays):
    there, back, until_capture, work, queued = delays
    clock = DaemonClock(pings := Pings())
    token = pings.new()

    def theirs(elapsed):
        return offset + rate * elapsed

    answer = Delivery(theirs(there), theirs(there), {token: theirs(there)}, 1, ())
    clock.place(answer, pings.last + there + back)
    captured = there + back + until_capture
    later = Delivery(theirs(captured), theirs(captured + work), {}, 2, ())
    span = clock.place(later, pings.last + captured + work + queued)
    if there + back < 0.2 and until_capture < 20:
        assert span.earliest > pings.last + captured - there - 0.05 - 0.001 * work
    assert span is None or span.earliest <= pings.last + captured + 1e-6


def test_an_answer_to_someone_elses_ping_is_no_proof():
    door = CameraState(Pings(), allow_recording=False)
    delivery = Delivery(now(), now(), {"00": now()}, 1, ())
    assert door.add(verdict(), delivery, now(), catching_up=False).reason == "untimed"


def test_an_older_live_does_not_override_a_newer_spoof():
    door = CameraState(Pings(), allow_recording=False)
    door.add(verdict("spoof", seq=8), None, now(), catching_up=False)
    assert door.add(verdict(seq=7), None, now(), catching_up=False).reason == "out_of_order"


def test_a_plain_backlog_stays_old_when_the_clock_steps_back_to_match_it(set_skew):
    door = CameraState(Pings(), allow_recording=False)
    assert door.add(verdict(), None, now(), catching_up=False)
    set_skew(-30)
    assert not door.add(verdict(age=30), None, now(), catching_up=False)


def test_a_plain_publisher_is_believed_again_after_both_clocks_step_back(set_skew):
    door, began = CameraState(Pings(), allow_recording=False), now()
    door.add(verdict(), None, began, catching_up=False)
    lags = []
    for tick in range(1, 31):
        set_skew(tick / 10 - 30)
        reading = door.add(verdict(age=30 - tick / 10), None, began + tick / 10, catching_up=False)
        lags.append(began + tick / 10 - reading.captured)
    assert lags[0] > 29
    assert lags[-1] < LIFETIME


@pytest.mark.parametrize(("counts", "expected"), [((1, 2, 3), True), ((1, 2, 4), False)])
def test_a_dropped_message_spoils_a_span(counts, expected):
    door = CameraState(pings := Pings(), allow_recording=False)
    first = Delivery(0.0, 0.0, {pings.new(): 0.0}, 0, ())
    for step, count in enumerate(counts):
        delivery = replace(first, captured=step / 10, sent=step / 10, count=count)
        door.add(verdict(), delivery, pings.last + step / 10, catching_up=False)
    assert door.history.was_live(BOX, pings.last + 0.05, pings.last + 0.15) is expected

"""The client's calls, against the real publisher and a bare PUB socket."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import zmq

from liveness.client import AsyncClient, Client, LivenessError
from liveness.client.connection import Daemon
from liveness.client.feed import RECONNECT_AFTER, Feed
from liveness.client.protocol import encode_visit

from support.daemon import PATIENCE, wait_until
from support.wire import (
    BOX,
    HOSTILE_NAME,
    PlainPub,
    Scripted,
    face,
    holds_for,
    plain,
    verdict,
    visit,
)
from support.wire import endpoint as endpoint


def either_publisher(kind, endpoint, cameras=("door",), **fields):
    if kind == "daemon":
        return Scripted(endpoint, cameras, **fields)
    return PlainPub(endpoint, lambda: [plain(verdict(camera=c, **fields)) for c in cameras])


both = pytest.mark.parametrize("kind", ["daemon", "plain"])


def wait_for_reason(client, reason):
    wait_until(lambda: client.latest().reason == reason, explain=client.latest)


@both
def test_live_comes_and_goes_with_the_daemon(kind, endpoint):
    with Client(endpoint) as client:
        assert client.wait_for_live(0.05).status == ("camera_down", "no_daemon")
        for _ in range(2):
            with either_publisher(kind, endpoint):
                reading = client.wait_for_live(PATIENCE)
                assert (reading.state, reading.track, reading.box) == ("live", 1, BOX)
            time.sleep(0.5)
            assert not client.latest()
            assert reading.status == ("undecided", "expired")
        wait_for_reason(client, "no_daemon")
        assert client.wait_for_live(0).reason == "no_daemon"


@both
@pytest.mark.parametrize("origin", ["recording", "simulated"])
def test_a_recording_is_refused_unless_allowed(kind, origin, endpoint):
    with (
        either_publisher(kind, endpoint, origin=origin),
        Client(endpoint, "door") as strict,
        Client(endpoint, "door", allow_recording=True) as lenient,
    ):
        assert lenient.wait_for_live(PATIENCE)
        wait_for_reason(strict, "not_a_camera")
        assert not strict.wait_for_live(0.2)


@both
def test_the_cameras_name_must_match_exactly(kind, endpoint):
    with (
        either_publisher(kind, endpoint, [HOSTILE_NAME + "2"]),
        Client(endpoint, HOSTILE_NAME) as prefix,
        Client(endpoint, HOSTILE_NAME + "2") as exact,
    ):
        assert exact.wait_for_live(PATIENCE)
        assert prefix.wait_for_live(0.2).reason == "no_daemon"


@both
def test_several_cameras_and_no_name_is_an_error(kind, endpoint):
    with either_publisher(kind, endpoint, ["back", "front"]), Client(endpoint) as client:  # noqa: SIM117
        with pytest.raises(LivenessError, match="'back', 'front'"):
            client.wait_for_live(PATIENCE)


def test_a_quiet_second_camera_is_noticed_before_the_first_is_believed(endpoint):
    def script():
        return [plain(), *[plain(verdict("no_face", "yard"))] * (daemon.sent % 12 == 0)]

    daemon = PlainPub(endpoint, script)
    with daemon, Client(endpoint) as client, pytest.raises(LivenessError, match="several"):
        client.wait_for_live(PATIENCE)


@pytest.mark.parametrize("junk", [[b"verdict/door", b"{"], [b"verdict/door{}"]])
def test_a_malformed_message_withdraws_live_until_the_next_good_one(endpoint, junk):
    with PlainPub(endpoint) as daemon, Client(endpoint, "door") as client:
        assert client.wait_for_live(PATIENCE)
        daemon.script = lambda: [junk]
        wait_for_reason(client, "malformed")
        daemon.script = lambda: [plain()]
        assert client.wait_for_live(PATIENCE)


def test_the_client_recovers_from_a_message_so_large_that_zeromq_hangs_up(endpoint):
    with PlainPub(endpoint) as daemon, Client(endpoint, "door") as client:
        assert client.wait_for_live(PATIENCE)
        daemon.script = lambda: [plain(padding="x" * 1_000_000)]
        wait_for_reason(client, "no_daemon")
        daemon.script = lambda: [plain()]
        assert client.wait_for_live(PATIENCE)


def test_a_subscribers_own_pause_is_not_taken_for_a_dead_connection(endpoint):
    def hung_up():
        while daemon.poll(50):
            if daemon.recv() == b"\0verdict/door":
                return True
        return False

    with zmq.Context() as context, context.socket(zmq.XPUB) as daemon:
        daemon.xpub_verboser = True
        daemon.bind(endpoint)
        with Feed(Daemon(endpoint), "door") as feed:
            assert daemon.poll(PATIENCE * 1000)
            time.sleep(RECONNECT_AFTER + 0.1)
            feed.read()
            assert holds_for(0.3, lambda: not hung_up())
            wait_until(lambda: feed.read() or hung_up())


def test_a_wait_ignores_a_live_frame_captured_before_it_began(endpoint):
    with Scripted(endpoint) as daemon, Client(endpoint) as client:
        assert client.wait_for_live(PATIENCE)
        daemon.silent = True
        daemon.settle()
        reading = client.wait_for_live(0.05)
        assert (reading.live, reading.verdict.state) == (False, "live")


def test_changes_tell_each_state_once_and_then_the_expiry(endpoint):
    with Scripted(endpoint, state="no_face") as daemon, Client(endpoint) as client:
        wait_for_reason(client, "no_face")
        changes = client.changes()
        assert next(changes).state == "no_face"
        for state in ("spoof", "live"):
            daemon.show(state)
            assert next(changes).state == state
        daemon.silent = True
        assert next(changes).reason in ("expired", "no_daemon")


def test_people_come_once_each_and_closing_ends_the_stream(endpoint):
    tracks = []
    with Scripted(endpoint) as daemon, ThreadPoolExecutor() as pool, Client(endpoint) as client:
        pool.submit(lambda: [tracks.append(person.track) for person in client.people()])
        wait_until(lambda: tracks)
        for state in ("undecided", "live", "live"):
            daemon.show(state)
        daemon.show("live", faces=[face(track=2)])
        wait_until(lambda: 2 in tracks)
        assert holds_for(0.2, lambda: tracks == [1, 2])
    assert client.latest().reason == "closed"


def test_a_person_whose_track_breaks_comes_once(endpoint):
    visits = []
    with Scripted(endpoint, visit="a") as daemon, ThreadPoolExecutor() as pool:  # noqa: SIM117
        with Client(endpoint) as client:
            pool.submit(lambda: [visits.append(person.visit) for person in client.people()])
            wait_until(lambda: visits)
            daemon.show("live", faces=[face(track=2)], visit="a")
            assert holds_for(0.2, lambda: visits == ["a"])
            daemon.show("live", faces=[face(track=3)], visit="b")
            wait_until(lambda: visits == ["a", "b"])


def test_hints_come_once_each_and_none_clears_them(endpoint):
    with Scripted(endpoint) as daemon, Client(endpoint) as client:
        hints = client.hints()
        assert next(hints).hint is None
        for hint in ("Come closer.", "Step back.", None):
            daemon.show("undecided", hint=hint)
            assert next(hints).hint == hint


def test_visits_of_the_named_real_camera_wait_in_order_for_a_slow_app(endpoint):
    with PlainPub(endpoint) as daemon, Client(endpoint, "door") as client:
        assert client.wait_for_live(PATIENCE)
        stream, wanted = client.visits(), [visit(visit="1"), visit(visit="2", outcome="attack")]
        sent = [visit(camera="door2"), visit(origin="recording"), *wanted]
        messages = [[b"visit/door", b"{"], *map(encode_visit, sent)]
        daemon.script = lambda: [messages.pop(0)] if messages else [plain()]
        wait_until(lambda: not messages)
        assert [next(stream), next(stream)] == wanted


def test_visits_are_refused_by_a_daemon_that_has_none(endpoint):
    with PlainPub(endpoint, lambda: [plain(protocol="1.0")]), Client(endpoint, "door") as client:  # noqa: SIM117
        with pytest.raises(LivenessError, match="has no visits"):
            next(client.visits())


def span_of(seconds, action=lambda: None):
    start = time.monotonic()
    action()
    time.sleep(seconds)
    return start, time.monotonic()


@both
def test_a_span_is_live_only_for_the_judged_box_and_while_listening(kind, endpoint):
    before = time.monotonic()
    with either_publisher(kind, endpoint), Client(endpoint, "door") as client:
        assert client.wait_for_live(PATIENCE)
        time.sleep(0.3)
        start, end = span_of(0.2)
        assert client.was_live((110, 95, 100, 130), start, end)
        assert not client.was_live((300, 80, 120, 120), start, end)
        assert not client.was_live((130, 110, 30, 30), start, end)
        assert not client.was_live(BOX, before, end)
        with pytest.raises(ValueError, match="monotonic"):
            client.was_live(BOX, time.time() - 1, time.time())


@pytest.mark.parametrize(
    "lapse",
    [
        {"state": "spoof"},
        {"state": "live", "faces": [face(track=2)]},
        {"state": "live", "faces": [face(), face(track=2, box=(400, 0, 99, 99))]},
        {"state": "live", "origin": "recording"},
    ],
    ids=["spoof", "another track", "company", "recording"],
)
def test_one_lapse_spoils_a_span_but_not_the_next(endpoint, lapse):
    with Scripted(endpoint) as daemon, Client(endpoint) as client:
        assert client.wait_for_live(PATIENCE)
        time.sleep(0.3)
        spoilt = span_of(0.3, lambda: (daemon.show(**lapse), daemon.show("live")))
        assert client.was_live(BOX, *span_of(0.1))
        assert not client.was_live(BOX, *spoilt)


def test_a_span_is_not_live_if_the_daemon_dies_before_its_end(endpoint):
    with Client(endpoint) as client:
        with Scripted(endpoint):
            assert client.wait_for_live(PATIENCE)
            start = span_of(0.3)[1]
        assert not client.was_live(BOX, start, span_of(0.05)[1])


def test_the_asyncio_client_answers_alike_and_never_blocks_the_loop(endpoint):
    async def story(daemon):
        async with AsyncClient(endpoint) as client:
            waiting = asyncio.create_task(client.wait_for_live())
            cancelled = asyncio.create_task(client.wait_for_live())
            assert not await client.wait_for_live(0.1)
            async for reading in client.changes():
                if reading.state == "spoof":
                    break
            assert cancelled.cancel()
            assert not waiting.done()
            daemon.show("live")
            assert await waiting
            assert (await anext(client.people())).track == 1
            await asyncio.sleep(0.3)
            assert await client.was_live(BOX, time.monotonic(), time.monotonic() + 0.1)
        assert [reading async for reading in client.people()] == []

    with Scripted(endpoint, state="spoof") as daemon:
        asyncio.run(asyncio.wait_for(story(daemon), PATIENCE))

"""`liveness check` and `liveness watch`, as a script would use them."""

import json
import signal

import pytest
from click.testing import CliRunner
from client.test_client import both, either_publisher

from liveness.cli import main

from support.daemon import LIVENESS, PATIENCE
from support.wire import HOSTILE_NAME, PlainPub, Program, Scripted, liveness, plain, verdict
from support.wire import endpoint as endpoint


@both
@pytest.mark.parametrize(
    ("fields", "options", "status", "words"),
    [
        ({}, ["--timeout", 30], 0, "live"),
        ({"state": "spoof"}, [], 1, "not live: spoof"),
        ({"age": 0.6}, [], 1, "not live"),
        ({"origin": "recording"}, [], 1, "--allow-recording"),
        ({"origin": "simulated"}, ["--allow-recording", "--timeout", 30], 0, "live"),
        ({}, ["--camera", "doo"], 2, "camera named 'doo'"),
        ({"cameras": ["a", "b"]}, [], 2, "several cameras"),
    ],
)
def test_check_exit_status(kind, endpoint, fields, options, status, words):
    with either_publisher(kind, endpoint, **fields):
        result = liveness("check", "--connect", endpoint, "--timeout", 0, *options)
    assert result.returncode == status
    assert words in result.stdout + result.stderr


def test_check_tells_no_daemon_from_a_babbling_one(endpoint):
    result = liveness("check", "--connect", endpoint, "--timeout", 0)
    assert (result.returncode, result.stderr) == (2, f"Error: no daemon at {endpoint}\n")
    with PlainPub(endpoint, lambda: [plain(protocol="2.0")]):
        result = liveness("check", "--connect", endpoint, "--timeout", 0)
    assert (result.returncode, "malformed" in result.stdout) == (1, True)


@pytest.mark.parametrize(("command", "status"), [("check", 2), ("watch", 1)])
def test_a_bad_address_is_one_line(command, status):
    result = liveness(command, "--connect", "localhost")
    assert (result.returncode, result.stderr.count("\n")) == (status, 1)
    assert "tcp://host:port" in result.stderr


def test_watch_prints_each_change_of_each_camera_once(endpoint):
    with Program(*LIVENESS, "watch", "--connect", endpoint) as watch:
        watch.wait_for("no verdicts")
        with Scripted(endpoint, ["door", HOSTILE_NAME], state="no_face") as daemon:
            watch.wait_for(HOSTILE_NAME)
            daemon.show("live", origin="simulated")
            assert "[simulated]" in watch.wait_for("door  live")
            daemon.show("undecided", hint="Come closer.")
            watch.wait_for('"Come closer."')
        watch.wait_for("no verdicts", after=1)
        watch.process.send_signal(signal.SIGINT)
        assert watch.process.wait(PATIENCE) == 0
        assert sum(HOSTILE_NAME in line for line in watch.lines) == 1


def test_watch_json_repeats_a_message_but_withdraws_an_expired_live(endpoint):
    spoof = verdict("spoof")
    with (
        PlainPub(endpoint, lambda: [plain(spoof), plain(), plain(verdict(age=5))]),
        Program(*LIVENESS, "watch", "--connect", endpoint, "--json") as watch,
    ):
        assert json.loads(watch.wait_for("spoof")) == json.loads(plain(spoof)[1])
        assert json.loads(watch.wait_for('"live"'))["state"] == "live"
        expired = json.loads(watch.wait_for("expired"))
    assert expired["state"] == expired["faces"][0]["state"] == "undecided"


@pytest.mark.parametrize(
    "arguments", [["check", "--timeout"], ["mqtt", "--min-score"], ["doctor", "--seconds"]]
)
def test_nan_is_refused_where_a_number_is_wanted(arguments):
    result = CliRunner().invoke(main, [*arguments, "nan"])
    assert result.exit_code == 2 and "not a number" in result.output

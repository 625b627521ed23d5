"""`liveness log` as a real process, on trails of this release and the one before."""

import json
import os
import signal
import subprocess
import time
from datetime import datetime
from pathlib import Path

import pytest

from liveness.service.audit.records import EventRecord, VisitRecord, encode, moment
from liveness.service.audit.trail import Trail

from support.daemon import LIVENESS, PATIENCE, Daemon, camera_table, wait_until
from support.wire import Program, visit

RELEASED = Path(__file__).parents[1] / "released/audit.jsonl"
TWO_HOURS_EAST = {"TZ": "EET-2"}


def log(*arguments, code=0, **environment):
    command, env = [*LIVENESS, "log", *arguments], os.environ | TWO_HOURS_EAST | environment
    done = subprocess.run(command, capture_output=True, text=True, env=env, timeout=PATIENCE)
    assert done.returncode == code and "Traceback" not in done.stderr, done.stderr
    return done


def rows(*arguments, **environment):
    return [
        json.loads(line) for line in log(*arguments, "--json", **environment).stdout.splitlines()
    ]


def record(name, start="2026-03-01T12:00Z", **changes):
    start = datetime.fromisoformat(start).timestamp() if isinstance(start, str) else start
    return VisitRecord.of(visit(visit=name, start=start, **changes), None)


@pytest.fixture
def state(tmp_path):
    dark = {"outcome": "undecided", "reason": "too_dark", "scores": None, "seconds_to_live": None}
    night = datetime.fromisoformat("2026-03-02T01:00Z")
    older = [record("a"), record("b", "2026-03-01T21:59Z", camera="Tür", outcome="attack")]
    newer = [
        record("c", "2026-03-01T22:01Z", **dark),
        EventRecord(time=night, kind="outage", camera="door", reason="unplugged"),
        EventRecord(time=night, kind="recovery", camera="door", reason="unplugged", duration=300),
        record("d", time.time() - 3600),
    ]
    (tmp_path / "audit.jsonl.1").write_bytes(b"".join(map(encode, older)))
    (tmp_path / "audit.jsonl").write_bytes(b"".join(map(encode, newer)))
    return tmp_path


def test_both_halves_are_printed_in_local_time(state):
    lines = [" ".join(line.split()) for line in log(state).stdout.splitlines()]
    assert lines[0] == "2026-03-01 14:00:00 door live passed 3.0 s, live after 0.8 s, score 1.00"
    assert lines[2] == "2026-03-02 00:01:00 door undecided too_dark 3.0 s"
    assert lines[4] == "2026-03-02 03:00:00 door recovery unplugged 5 min"
    assert len(lines) == 6


@pytest.mark.parametrize(
    ("options", "wanted"),
    [
        ("--since 2026-03-02", "c--d"),
        ("--since 2026-03-01T23:30", "bc--d"),
        ("--since 2026-03-01T23:30Z", "--d"),
        ("--since 2h", "d"),
        ("--since 30m", ""),
        ("--since Yesterday", "d"),
        ("--camera Tür", "b"),
        ("--outcome attack --outcome undecided", "bc"),
        ("--camera door --outcome live --since 2026-03-02", "d"),
    ],
)
def test_filters(state, options, wanted):
    assert "".join(row.get("visit", "-") for row in rows(state, *options.split())) == wanted


def test_the_summary_counts_by_local_day_and_camera(state):
    lines = [line.split() for line in log(state, "--summary").stdout.splitlines()]
    assert [" ".join(line) for line in lines[1:4]] == [
        "2026-03-01 Tür 1 0 1 0 0 -",
        "2026-03-01 door 1 1 0 0 0 -",
        "2026-03-02 door 1 0 0 1 1 5 min too_dark (1)",
    ]
    day = rows(state, "--summary", "--since", "2026-03-02")[0]
    assert (day["outage_seconds"], day["undecided_reasons"]) == (300, {"too_dark": 1})


def test_a_released_trail_is_read_whole_and_can_be_added_to(tmp_path):
    (path := tmp_path / "audit.jsonl").write_bytes(RELEASED.read_bytes())
    Trail(path, 10**6).write(record("new"))
    *old, new = rows(path)
    assert [row["outcome"] for row in old] == ["live", "attack"] and new["visit"] == "new"
    for row, written in zip(old, map(json.loads, RELEASED.read_text().splitlines()), strict=True):
        assert datetime.fromisoformat(row["time"]) == datetime.fromisoformat(written["time"])
        assert row["scores"]["mean"] == written["score"]
        assert all(row[key] == written[key] for key in ("camera", "origin", "reason"))


def test_damage_costs_only_the_damaged_records(tmp_path):
    first, second = RELEASED.read_bytes().splitlines()
    lines = [b"\xef\xbb\xbf" + first, b"", first[:40] + second, b"\xff\0\0", b"[" * 9999, first]
    (tmp_path / "audit.jsonl").write_bytes(b"\r\n".join(lines))
    done = log(tmp_path)
    assert [line.split()[3] for line in done.stdout.splitlines()] == ["live", "attack", "live"]
    assert "3 lines are damaged" in done.stderr


def test_a_record_cannot_forge_a_line(tmp_path):
    Trail(tmp_path / "audit.jsonl", 10**6).write(EventRecord(kind="reload", detail="a\nb\x1b[2J"))
    assert log(tmp_path).stdout.endswith("  a\\nb\\x1b[2J\n")


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        ([RELEASED.with_name("absent")], 1, "there is no audit trail at"),
        ([RELEASED.with_name("person.jpg")], 1, "not from an audit trail"),
        (["/dev/zero"], 1, "over the limit"),
        ([RELEASED, "--since", "01/02/2027"], 2, "write 2027-01-31"),
        ([RELEASED, "--since", "9" * 30 + "d"], 2, "write 2027-01-31"),
        ([RELEASED, "--follow", "--summary"], 2, "not both"),
        ([RELEASED, "--camera", "Door"], 0, "no camera 'Door'; it has: 'door'"),
        ([RELEASED, "--outcome", "undecided"], 0, "No records match"),
    ],
)
def test_no_output_has_its_cause_named(arguments, code, message):
    done = log(*arguments, code=code)
    assert message in done.stderr and not done.stdout


def test_follow_misses_and_repeats_nothing_as_the_file_changes(tmp_path):
    path, names = tmp_path / "audit.jsonl", []
    with Program(*LIVENESS, "log", tmp_path, "--follow", "--json") as follower:

        def add(pause=0.0):
            names.append(str(len(names)))
            line = encode(record(names[-1]))
            with path.open("ab", buffering=0) as file:
                file.write(line[:50])
                time.sleep(pause)
                file.write(line[50:])

        def check():
            wait_until(lambda: len(follower.lines) >= len(names))
            assert [json.loads(line)["visit"] for line in follower.lines] == names

        add()
        check()
        add(pause=0.5)
        add()
        path.rename(tmp_path / "audit.jsonl.1")
        add()
        check()
        path.unlink()
        add()
        check()
        follower.process.send_signal(signal.SIGINT)
        assert follower.process.wait(PATIENCE) == 0
        check()


def test_by_default_it_reads_the_running_daemons_trail(scene_model, tmp_path_factory):
    runtime = {"XDG_RUNTIME_DIR": str(folder := tmp_path_factory.mktemp("run"))}
    table = camera_table("simulated:empty=600", model=scene_model, fps=5)
    with Daemon(table, "--publish", f"ipc://{folder}/liveness/verdicts.sock"):
        started = rows(**runtime)[0]
    assert started["kind"] == "start"
    assert (moment() - datetime.fromisoformat(started["time"])).total_seconds() < 600
    assert "there is no audit trail" in log(code=1, **runtime).stderr

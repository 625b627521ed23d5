"""What a real daemon records, and tells its subscribers and its broker."""

import json
import stat

import cv2
import psutil

from liveness.client import Client

from support.daemon import LIVENESS, Daemon, camera_table, free_port, wait_until
from support.mqtt import Tap, mosquitto
from support.wire import Program

PERSON = "simulated:person=600"


def test_each_visit_is_one_record_and_one_message(scene_model):
    scene = "simulated:empty=1,person=6,empty=3,print=4,empty=3,unplugged=2.5,empty=600"
    daemon = Daemon(camera_table(scene, model=scene_model, fps=10))
    follow = [*LIVENESS, "log", "--config", daemon.config, "--follow"]
    with Client(daemon.endpoint, allow_recording=True) as client, Program(*follow) as log:
        heard = client.visits()
        with daemon:
            listener = daemon.listen()
            log.wait_for("recovery")
            assert daemon.stop() == 0
            records, files = daemon.trail(), list(daemon.state.rglob("*.jpg"))
            wait_until(lambda: len(log.lines) == len(records))
        messages = [next(heard), next(heard)]
    person, photo = (record for record in records if record["kind"] == "visit")
    assert (person["outcome"], person["reason"], photo["outcome"]) == ("live", "passed", "attack")
    assert 0 < person["seconds_to_live"] < person["duration"] <= 6.1
    assert person["scores"]["mean"] > photo["scores"]["mean"]
    assert [message.visit for message in messages] == [person["visit"], photo["visit"]]
    assert {message["visit"] for message in listener.matching(state="live")} == {person["visit"]}
    kinds = [record["kind"] for record in records]
    assert kinds[:2] + kinds[-3:] == ["start", "model", "outage", "recovery", "stop"]
    assert person["model_id"] and person["model_id"] == records[1]["model_id"]
    assert 1 <= records[-2]["duration"] < 10
    assert not files and person["snapshot"] is None


def test_a_visit_that_opened_the_door_is_recorded_though_the_daemon_is_killed(scene_model):
    with Daemon(camera_table(PERSON, model=scene_model, fps=10)) as daemon:
        listener = daemon.listen()
        visit = listener.wait_for(state="live")["visit"]
        listener.wait_for(visit=visit)
        daemon.process.kill()
        daemon.process.wait()
        assert not daemon.trail("visit")
        (record,) = daemon.start().trail("visit")
        assert (record["visit"], record["outcome"], record["duration"]) == (visit, "live", None)


def test_a_full_disk_shows_in_the_status_and_tears_no_record(scene_model):
    with Daemon(camera_table("simulated:empty=600", model=scene_model, fps=5)) as daemon:
        daemon.listen().wait_for(state="no_face")
        process, path = psutil.Process(daemon.process.pid), daemon.state / "audit.jsonl"
        limits = process.rlimit(psutil.RLIMIT_FSIZE)
        process.rlimit(psutil.RLIMIT_FSIZE, (path.stat().st_size + 30, limits[1]))
        daemon.control.reload()
        daemon.control.reload()
        (problem,) = daemon.control.status().problems
        assert f"the audit trail {path} cannot be written" in problem
        process.rlimit(psutil.RLIMIT_FSIZE, limits)
        wait_until(lambda: not daemon.control.status().problems)
        assert len(daemon.trail("reload")) == 2


def test_with_the_trail_off_nothing_is_recorded(scene_model):
    table = camera_table(PERSON, model=scene_model, fps=10)
    with Daemon(table + "[audit]\nenabled = false") as daemon:
        daemon.listen().wait_for(state="live")
        daemon.stop()
        assert not [path for path in daemon.state.rglob("*") if path.is_file()]


def test_the_service_bridges_to_a_late_broker_and_sends_the_snapshot(scene_model, tmp_path):
    port = free_port()
    sections = (
        f'[audit]\nsnapshots = true\n[mqtt]\nbroker = "mqtt://127.0.0.1:{port}"\nsite = "home"\n'
        "snapshots = true\nallow_recording = true\n"
    )
    with Daemon(camera_table(PERSON, model=scene_model, fps=10) + sections) as daemon:
        daemon.listen().wait_for(state="live")
        with mosquitto(tmp_path, port), Tap(port) as tap:
            tap.wait_for("liveness/home/door/state", '"passed"')
            assert daemon.stop() == 0
            event = json.loads(tap.wait_for("liveness/home/door/visit"))
            tap.wait_for("liveness/home/status", "offline")
        (record,) = daemon.trail("visit")
        snapshot = daemon.state / record["snapshot"]
        assert event["visit"] == record["visit"]
        assert cv2.imread(str(snapshot)).shape == (480, 640, 3)
        assert stat.S_IMODE(snapshot.stat().st_mode) == 0o600
        sent = [message.payload for message in tap.messages if message.topic.endswith("/snapshot")]
        assert sent == [snapshot.read_bytes()]

"""Faults and outages, laid over the policy's verdict."""

import pytest

from support.rules import Camera, face


@pytest.mark.parametrize("seconds_of_frames", [0, 1])
def test_a_silence_is_the_cameras_fault_unless_the_worker_is_behind(seconds_of_frames):
    camera = Camera()
    camera.show(seconds_of_frames, face())
    assert [camera.heartbeat() for _ in range(20)][-1].state == "camera_down"
    camera.rules.note_behind()
    assert (camera.heartbeat().state, camera.last.reason) == ("undecided", "stale")
    camera.rules.note_idle()
    assert camera.heartbeat().state == "camera_down"


@pytest.mark.parametrize("refusal", [{"calibrating": True}, {"fault": "network_missing"}])
def test_a_refusal_withdraws_live_and_holds_until_the_next_frame(refusal):
    camera = Camera()
    assert camera.show(1, face())[-1].state == "live"
    for decision in (camera.heartbeat(**refusal), camera.heartbeat()):
        assert decision.state == decision.faces[0].state == "undecided"
    assert camera.step(face()).state == "live"

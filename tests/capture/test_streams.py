"""Real streams on loopback: their formats, their pace, their backlogs and their refusals."""

import base64
import signal
import socket
import subprocess
import threading
import time

import av
import cv2
import numpy as np
import psutil
import pytest

from liveness.capture.camera import Camera
from liveness.capture.connection import OPTIONS_VARIABLE
from liveness.capture.decoder import Decoder
from liveness.config.source import PASSWORD_VARIABLE, CameraError, Capture

from support.daemon import PATIENCE, free_port, wait_until
from support.network import Link, WebServer, page
from support.stream import (
    PASSWORD,
    MjpegCamera,
    RtspCamera,
    clock_picture,
    drawn_time,
    failure_of,
    ffmpeg,
    frames_for,
    pattern_video,
    running,
    textured_clock,
)

H265 = "-c:v libx265 -preset ultrafast -tune zerolatency -g 10 -x265-params log-level=0"


@pytest.fixture(scope="module")
def rtsp(tmp_path_factory):
    with RtspCamera(tmp_path_factory.mktemp("rtsp"), textured_clock) as stream:
        yield stream


def first_frame(**keys):
    with Camera(Capture(**keys)) as camera:
        return frames_for(camera, 0)[0].image, camera.granted


def assert_fresh_across_a_hiccup(url, block, unblock, after=0.5):
    with Camera(Capture(source=url)) as camera:
        frames = frames_for(camera, after)
        block()
        threading.Timer(1.5, unblock).start()
        resumed = time.monotonic() + 1.5
        while frames[-1].captured < resumed + 0.5:  # a reconnection would raise
            frames += frames_for(camera, 0.1)
    assert max(frame.captured - drawn_time(frame.image) for frame in frames) < 0.5


def test_an_rtsp_backlog_is_dropped_without_reconnecting(tmp_path):
    with RtspCamera(tmp_path, clock_picture) as stream:
        send = stream.server.send_signal
        assert_fresh_across_a_hiccup(
            stream.url, lambda: send(signal.SIGSTOP), lambda: send(signal.SIGCONT)
        )


@pytest.mark.parametrize("fps", [5, 30])
def test_an_mjpeg_backlog_is_dropped_without_reconnecting(fps):
    with MjpegCamera(clock_picture, fps) as stream:
        assert_fresh_across_a_hiccup(stream.url, stream.flowing.clear, stream.flowing.set)
        assert stream.connections == 1


def test_a_still_scene_on_a_compressed_stream_is_not_frozen():
    with MjpegCamera(lambda _: clock_picture(1234)) as stream:
        with Camera(Capture(source=stream.url)) as camera:
            frames = frames_for(camera, 0.1) + frames_for(camera, 0.1) + frames_for(camera, 0.1)
        assert np.array_equal(frames[0].image, frames[-1].image)
        assert camera.granted == "MJPG 320x96"


def test_an_unreachable_stream_is_named_without_its_password(capfd):
    url = f"rtsp://admin:{PASSWORD}%25@127.0.0.1:{free_port()}/a%20b?token={PASSWORD}"
    with Camera(Capture(source=url)) as camera, pytest.raises(CameraError) as caught:
        camera.next_frame(PATIENCE)
    assert caught.value.reason == "unreachable"
    assert "rtsp://127.0.0.1:" in str(caught.value)
    assert PASSWORD not in str(caught.value) + "".join(capfd.readouterr())


@pytest.mark.parametrize("speed", [0.75, 0.97, 1.03, 1.33])
def test_a_file_sent_at_another_pace_than_its_stamps_has_no_outage(tmp_path, speed):
    clip = pattern_video(tmp_path / "clip.mp4", "-c:v libx264 -g 20 -bf 0", seconds=4)
    with (
        RtspCamera(tmp_path, clip, speed=speed) as stream,
        Camera(Capture(source=stream.url)) as camera,
    ):
        # An outage would raise. At 3% slow, frames would be too old after 10 s.
        assert frames_for(camera, 15 if speed == 0.97 else 6) and frames_for(camera, 0)


@pytest.mark.parametrize("speed", [0.75, 2.0])
def test_a_backlog_is_dropped_at_another_pace_too(tmp_path, speed):
    with RtspCamera(tmp_path, textured_clock, fps=18, speed=speed) as stream:
        send = stream.server.send_signal
        assert_fresh_across_a_hiccup(
            stream.url, lambda: send(signal.SIGSTOP), lambda: send(signal.SIGCONT), after=4
        )


def test_a_link_that_is_too_narrow_is_not_taken_for_a_slow_camera(rtsp, monkeypatch):
    monkeypatch.setattr("liveness.capture.live.FIRST_FRAME", 10)
    with Link(rtsp.url) as link, Camera(Capture(source=link.url)) as camera:
        frames = frames_for(camera, 0)
        before, began = link.carried, time.monotonic()
        frames += frames_for(camera, 2)
        link.bytes_a_second = 0.7 * (link.carried - before) / (time.monotonic() - began)
        with pytest.raises(CameraError) as caught:
            frames += frames_for(camera, PATIENCE)
    assert caught.value.reason == "stale"
    assert max(frame.captured - drawn_time(frame.image) for frame in frames) < 0.5


def test_a_slow_decoder_is_behind_and_does_not_blame_the_camera(rtsp, monkeypatch):
    decode = Decoder.decode
    with Camera(Capture(source=rtsp.url)) as camera:
        frames_for(camera, 0.5)
        with monkeypatch.context() as slow:
            slow.setattr(Decoder, "decode", lambda *both: time.sleep(0.4) or decode(*both))
            until, states = time.monotonic() + 6, []
            while time.monotonic() < until:
                states.append((camera.next_frame(0.2), camera.behind))
        assert states[-15:] == [(None, True)] * 15
        frame = frames_for(camera, 0)[0]
    assert frame.captured - drawn_time(frame.image) < 0.5


def test_a_stream_with_reordered_frames_is_read(tmp_path):
    with RtspCamera(tmp_path, pattern_video(tmp_path / "clip.mp4", "-g 20 -bf 3")) as stream:
        assert first_frame(source=stream.url)[1] == "H264 320x240"


def test_h265_is_read_over_rtsp(tmp_path):
    with RtspCamera(tmp_path, pattern_video(tmp_path / "clip.mp4", H265)) as stream:
        assert first_frame(source=stream.url)[1] == "HEVC 320x240"


def sent_as(form, path):
    """Return an `answer` that plays a file in real time. FFmpeg before 6.1 has no H.265 in FLV."""

    def answer(request):
        request.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n")
        options = {"flush_packets": "1"}
        with av.open(path) as clip, av.open(request.wfile, "w", form, options) as out:
            stream, began = out.add_stream_from_template(clip.streams.video[0]), time.monotonic()
            for packet in (packet for packet in clip.demux(video=0) if packet.size):
                time.sleep(max(began + float(packet.dts * packet.time_base) - time.monotonic(), 0))
                packet.stream = stream
                out.mux(packet)

    return answer


@pytest.mark.parametrize("form", ["flv", "mpegts"])
@pytest.mark.parametrize(("options", "codec"), [("-g 10 -bf 0", "H264"), (H265, "HEVC")])
def test_h264_and_h265_are_read_over_http(tmp_path, form, options, codec):
    clip = pattern_video(tmp_path / "clip.mp4", options, "160x120", seconds=15)
    with WebServer(sent_as(form, clip)) as server:
        image, granted = first_frame(source=f"{server.address}/flv?stream=main&password=x")
    assert (image.shape, granted, len(server.requests)) == ((120, 160, 3), f"{codec} 160x120", 1)


def test_a_stream_that_changes_resolution_gives_each_frame_at_its_true_size(tmp_path):
    sizes = ("320x240", "480x270")
    clips = [pattern_video(tmp_path / f"{size}.h264", "-g 10 -bf 0", size) for size in sizes]
    both = tmp_path / "both.h264"
    both.write_bytes(b"".join(clip.read_bytes() for clip in clips))
    subprocess.run(ffmpeg("-r 20 -i", both, "-c copy", tmp_path / "both.ts"), check=True)
    seen = set()
    with (
        RtspCamera(tmp_path, tmp_path / "both.ts") as stream,
        Camera(Capture(source=stream.url)) as camera,
    ):
        for frame, _ in zip(camera.frames(), range(400), strict=False):
            seen.add((frame.image.shape[:2], camera.granted))
            if len(seen) == 2:
                break
    assert seen == {((240, 320), "H264 320x240"), ((270, 480), "H264 480x270")}


def test_bare_h264_is_joined_midway_over_udp_on_loopback_alone(tmp_path):
    """As a Raspberry Pi's `rpicam-vid` sends it."""
    url = f"udp://127.0.0.1:{(port := free_port())}"
    clip = pattern_video(tmp_path / "clip.mp4", "-g 15 -bf 0", "640x480")
    with running(ffmpeg("-re -stream_loop -1 -i", clip, "-c copy -f h264", url)):
        time.sleep(1)
        with Camera(Capture(source=url)) as camera:
            assert frames_for(camera, 0)[0].image.shape == (480, 640, 3)
            ours = psutil.Process().net_connections("udp")
    assert [each.laddr.ip for each in ours if each.laddr.port == port] == ["127.0.0.1"]


@pytest.mark.parametrize(
    ("form", "address"),
    [("h264", "tcp://127.0.0.1:{}"), ("flv", "rtmp://127.0.0.1:{}/live/door")],
)
def test_tcp_and_rtmp_are_read(tmp_path, form, address):
    url = address.format(port := free_port())
    clip = pattern_video(tmp_path / "clip.mp4", "-g 10 -bf 0")
    with running(ffmpeg("-re -stream_loop -1 -i", clip, f"-c copy -f {form} -listen 1", url)) as up:
        sockets = psutil.Process(up.pid).net_connections
        wait_until(lambda: port in [each.laddr.port for each in sockets()])
        assert first_frame(source=url)[1] == "H264 320x240"


def test_a_camera_that_is_slow_to_answer_is_waited_for(rtsp):
    with Link(rtsp.url, first_answer=6) as link:
        assert first_frame(source=link.url)[1] == "H264 320x128"
        assert link.connections == 1


@pytest.mark.parametrize("scheme", ["rtsp", "http", "rtmp", "tcp"])
def test_a_camera_that_never_answers_is_given_up(scheme, monkeypatch):
    monkeypatch.setattr("liveness.capture.connection.TIMEOUT", 0.5)
    with socket.create_server(("127.0.0.1", 0)) as mute:
        error = failure_of(Capture(source=f"{scheme}://127.0.0.1:{mute.getsockname()[1]}/a/b"))
    assert error.reason == "unreachable"


def test_a_wrong_password_is_told_from_a_wrong_path_and_tried_once(rtsp):
    with Link(rtsp.url) as link:
        error = failure_of(Capture(source=link.url.replace(PASSWORD, f"{PASSWORD}x")))
        assert (error.reason, link.requests.count(b"Authorization")) == ("login_refused", 1)
    error = failure_of(Capture(source=f"{rtsp.url}2"))
    assert (error.reason, "check the path" in str(error)) == ("unreachable", True)


@pytest.mark.parametrize("status", [401, 403])
def test_a_refusal_over_http_is_a_refused_login(status):
    challenge = 'WWW-Authenticate: Digest realm="camera", nonce="1"\r\n'
    with WebServer(page(status, headers=challenge)) as server:
        error = failure_of(Capture(source=server.address.replace("//", f"//admin:{PASSWORD}@")))
    assert error.reason == "login_refused"
    assert sum("Authorization" in headers for headers in server.requests) <= 1


def test_a_password_comes_from_a_file_or_the_environment(rtsp, tmp_path, monkeypatch):
    source, file = rtsp.url.replace(PASSWORD, "{password}"), tmp_path / "password"
    assert "set password_file" in str(failure_of(Capture(source=source)))
    assert "cannot be read" in str(failure_of(Capture(source=source, password_file=str(file))))
    file.write_bytes(f"\ufeff{PASSWORD}\r\n".encode())
    assert "write {password}" in str(failure_of(Capture(source=rtsp.url, password_file=str(file))))
    assert first_frame(source=source, password_file=str(file))[1] == "H264 320x128"
    monkeypatch.setenv(PASSWORD_VARIABLE, PASSWORD)
    assert first_frame(source=source)[1] == "H264 320x128"


def test_any_character_of_a_password_reaches_the_camera(monkeypatch):
    monkeypatch.setenv(PASSWORD_VARIABLE, password := "2024/#?@%41 +:é")
    with WebServer(page(401, headers='WWW-Authenticate: Basic realm="camera"\r\n')) as server:
        failure_of(Capture(source=server.address.replace("//", "//admin:{password}@")))
    sent = server.requests[-1]["Authorization"].removeprefix("Basic ")
    assert base64.b64decode(sent).decode() == f"admin:{password}"


@pytest.mark.parametrize("path", ["snapshot.jpg", "cgi-bin/snapshot.cgi?channel=1"])
def test_a_snapshot_address_says_that_a_stream_is_needed(path):
    jpeg = cv2.imencode(".jpg", textured_clock(1))[1].tobytes()
    with WebServer(page(200, "image/jpeg", jpeg)) as server:
        error = failure_of(Capture(source=f"{server.address}/{path}"))
    assert error.reason == "unusable"
    assert "one snapshot; give the address of the camera's RTSP or MJPEG stream" in str(error)


def test_a_web_page_says_that_a_stream_is_needed():
    with WebServer(page(200, body=b"<html><body>Log in</body></html>" * 99)) as server:
        assert "not video" in str(failure_of(Capture(source=server.address)))


def test_a_file_on_a_web_server_is_never_taken_for_a_camera(tmp_path):
    clip = pattern_video(tmp_path / "clip.ts", seconds=20)
    with WebServer(page(200, "video/mp2t", clip.read_bytes())) as server:
        assert failure_of(Capture(source=server.address)).reason == "disconnected"


def test_a_stream_of_damaged_pictures_is_given_up(monkeypatch):
    monkeypatch.setattr("liveness.capture.live.STALL", 1)
    with MjpegCamera(lambda _: b"\xff\xd8\xff\xe0" + bytes(3000)) as stream:
        assert "cannot be decoded" in str(failure_of(Capture(source=stream.url)))


def test_frames_over_the_limit_are_refused(rtsp, monkeypatch):
    monkeypatch.setattr("liveness.capture.stream.MAX_FRAME_PIXELS", 10_000)
    assert "over the limit" in str(failure_of(Capture(source=rtsp.url)))


def test_the_operators_ffmpeg_options_win(monkeypatch):
    monkeypatch.setenv(OPTIONS_VARIABLE, "user_agent;everywhere|referer;kept")
    with MjpegCamera(clock_picture) as stream:
        first_frame(source=stream.url, ffmpeg_options={"user_agent": "this one", "icy": False})
    (headers,) = stream.requests
    assert (headers["User-Agent"], headers["Referer"]) == ("this one", "kept")
    assert "Icy-MetaData" not in headers


def test_a_bad_ffmpeg_option_is_named_as_the_cause(rtsp):
    capture = Capture(source=rtsp.url, ffmpeg_options={"rtsp_transport": "pigeon"})
    assert "ffmpeg_options" in str(failure_of(capture))

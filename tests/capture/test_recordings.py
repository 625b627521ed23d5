"""Videos and pictures as cameras and phones save them, whole and damaged.

libheif wrote the files in heic/, of four coloured quarters and of the drawn scene.
"""

import subprocess
from pathlib import Path

import av
import cv2
import numpy as np
import pytest

from liveness.capture.recording import frame_count, frame_rate, read_frames, read_image
from liveness.errors import LivenessError

from support.network import WebServer, page
from support.stream import ffmpeg, pattern_video

HEIC = Path(__file__).parent / "heic"
SOUND = "-f lavfi -i sine=d=2.5"
VIDEOS = {
    "plain.mp4": "-c:v libx264",
    "indexed first.mp4": "-c:v libx264 -movflags +faststart",
    "sound.mp4": f"{SOUND} -c:v libx264 -movflags +faststart",
    "fragments.mp4": "-c:v libx264 -g 10 -movflags frag_keyframe+empty_moov",
    "bt709.mov": "-c:v libx264 -colorspace bt709 -color_range pc",
    "plain.mkv": "-c:v libx264",
    "sound.mkv": f"{SOUND} -c:v libx264 -c:a aac",
    "plain.avi": "-c:v mpeg4",
    "reordered.avi": "-c:v libx264",
    "plain.ts": "-c:v libx264",
    "plain.mpg": "-c:v mpeg2video",
    "plain.mjpeg": "-c:v mjpeg -strict -1",
}


def read_by_opencv(path):
    video = cv2.VideoCapture(str(path))
    while (read := video.read())[0]:
        yield read[1]


@pytest.mark.parametrize("name", VIDEOS)
def test_a_whole_video_gives_opencvs_pixels_on_which_stored_models_were_fitted(tmp_path, name):
    path = pattern_video(tmp_path / name, VIDEOS[name], "160x120")
    frames, rate = list(read_frames(path)), 25 if name.endswith("mjpeg") else 20
    assert np.array_equal([frame.image for frame in frames], list(read_by_opencv(path)))
    assert (frame_count(path), frame_rate(path)) == (40, rate)
    assert [frame.time for frame in frames] == pytest.approx(np.arange(40) / rate, abs=0.002)


@pytest.mark.parametrize("name", [name for name in VIDEOS if name[-3:] in ("mp4", "mkv", "avi")])
def test_a_video_that_has_lost_frames_to_a_cut_is_an_error(tmp_path, name):
    path = pattern_video(tmp_path / name, VIDEOS[name], "160x120")
    whole, refused = path.read_bytes(), 0
    for percent in (30, 60, 80, 90, 93, 96, 99):
        path.write_bytes(whole[: len(whole) * percent // 100])
        try:
            assert len(list(read_frames(path))) >= (38 if name.endswith("mkv") else 40), percent
        except LivenessError as error:
            refused += "truncated" in str(error)
    assert refused >= 3


@pytest.mark.parametrize("degrees", [90, 180, 270])
def test_a_phones_video_is_turned_upright(tmp_path, degrees):
    plain, turned = pattern_video(tmp_path / "plain.mp4"), tmp_path / "turned.mp4"
    with av.open(plain) as source, av.open(turned, "w") as copy:
        stream = copy.add_stream_from_template(source.streams.video[0])
        stream.set_display_rotation(degrees)
        for packet in filter(lambda packet: packet.size, source.demux()):
            packet.stream = stream
            copy.mux(packet)
    image = next(read_frames(turned)).image
    assert np.array_equal(image, next(read_by_opencv(turned)))
    assert np.array_equal(image, np.rot90(next(read_frames(plain)).image, degrees // 90))


def test_a_video_that_changes_resolution_is_not_rescaled(tmp_path):
    clips = [pattern_video(tmp_path / f"{size}.h264", size=size) for size in ("64x48", "96x64")]
    (tmp_path / "both.h264").write_bytes(b"".join(clip.read_bytes() for clip in clips))
    shapes = [frame.image.shape[:2] for frame in read_frames(tmp_path / "both.h264")]
    assert shapes == [(48, 64)] * 40 + [(64, 96)] * 40


def test_a_playlist_under_a_videos_name_opens_nothing(tmp_path):
    with WebServer(page(404)) as server:
        playlist = f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{server.address}/a.ts\n"
        (tmp_path / "list.mp4").write_text(f"{playlist}#EXT-X-ENDLIST\n")
        with pytest.raises(LivenessError, match="not an image or video"):
            list(read_frames(tmp_path / "list.mp4"))
    assert not server.requests


def test_sound_alone_is_no_video(tmp_path):
    subprocess.run(ffmpeg(SOUND, tmp_path / "sound.mp4"), check=True)
    with pytest.raises(LivenessError, match="not an image or video"):
        list(read_frames(tmp_path / "sound.mp4"))


@pytest.mark.parametrize("name", ["tiles", "tiles-turned", "tiles-mirrored", "whole-turned"])
@pytest.mark.parametrize("saved_as", ["IMG_1.HEIC", "renamed.jpg", "no suffix"])
def test_a_heic_picture_is_whole_and_upright(tmp_path, name, saved_as):
    (tmp_path / saved_as).write_bytes((HEIC / f"{name}.heic").read_bytes())
    (frame,) = read_frames(tmp_path / saved_as)
    expected = np.zeros((100, 150, 3))
    expected[:50, :75, 2] = expected[:50, 75:, 1] = expected[50:, :75, 0] = 255
    assert np.abs(frame.image - expected).mean() < 4


@pytest.mark.parametrize("percent", [1, 5, 30, 60])
def test_a_cut_heic_picture_is_an_error(tmp_path, percent):
    whole = (HEIC / "person.heic").read_bytes()
    (tmp_path / "cut.heic").write_bytes(whole[: len(whole) * percent // 100])
    with pytest.raises(LivenessError, match=r"cut\.heic: a HEIC picture that is damaged"):
        read_image(tmp_path / "cut.heic")

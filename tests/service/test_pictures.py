"""Subscribers get the very pixels that were judged live, and only if the operator allows it."""

import asyncio
import subprocess
import sys

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from liveness.client import AsyncClient, Client, LivenessError
from liveness.config.outputs import PicturesConfig
from liveness.detection.crop import MAX_FACE_SIDE
from liveness.service.worker.pictures import Wanted, encode
from liveness.verdict.sighting import FaceSighting, Sighting

from support.daemon import PATIENCE, wait_until
from support.wire import BOX, Scripted, face, subscriber
from support.wire import endpoint as endpoint

IMAGE = np.random.default_rng(0).integers(0, 256, (240, 320, 3), np.uint8)
EVERYTHING = Wanted(faces=True, frame=True)


def sighting(captured=0.0, box=BOX, track=1, score=1.0):
    return Sighting(captured, (FaceSighting(track, box, score),), 0.0, 0.5, captured)


def camera(endpoint, faces=True, frames=True, cameras=("door",)):
    """A daemon whose worker offers every picture, wanted or not."""
    daemon = Scripted(endpoint, cameras, pictures=PicturesConfig(faces, frames))
    daemon.pictures = lambda _, captured: encode(IMAGE, sighting(captured), EVERYTHING)
    return daemon


def test_the_judged_face_is_exact_rgb_with_a_margin(endpoint):
    with camera(endpoint) as daemon, Client(endpoint, faces=True) as client:
        judged = client.wait_for_face(PATIENCE)
        assert (judged.track, judged.seq) == (1, judged.reading.verdict.seq)
        assert client.still_live(judged)
        daemon.show("live", faces=[face(track=2)])
        assert not client.still_live(judged)
    rgb, (top, right, bottom, left) = np.asarray(judged.rgb), judged.location
    assert rgb.shape == (208, 216, 3)  # 48 px all round, but the frame ends below
    assert np.array_equal(rgb[top:bottom, left:right], IMAGE[80:200, 100:220, ::-1])


@pytest.mark.parametrize(
    ("state", "change"),
    [("spoof", {}), ("undecided", {}), ("live", {"track": 2}), ("live", {"captured": 1.0})],
    ids=["spoof", "undecided", "another track", "another frame"],
)
def test_no_other_face_leaves_the_daemon_though_frames_do(endpoint, state, change):
    with camera(endpoint) as daemon:
        daemon.pictures = lambda _, at: encode(
            IMAGE, sighting(**{"captured": at} | change), EVERYTHING
        )
        daemon.show(state)
        with subscriber(endpoint + ".pictures", b"") as tap:
            assert {tap.recv_multipart()[0] for _ in range(6)} == {b"frame/door"}


def test_whole_frames_come_in_any_state_also_under_asyncio(endpoint):
    async def both():
        async with AsyncClient(endpoint, faces=True, frames=True) as client:
            assert await client.still_live(await client.wait_for_face(PATIENCE))
            daemon.show("no_face")
            return await client.wait_for_frame(PATIENCE), await client.wait_for_face(0.1)

    with camera(endpoint) as daemon:
        frame, judged = asyncio.run(both())
    assert (frame.reading.state, frame.size, judged) == ("no_face", (320, 240), None)
    assert cv2.imdecode(np.frombuffer(frame.jpeg, np.uint8), cv2.IMREAD_COLOR).shape == IMAGE.shape


@pytest.mark.parametrize("frames", [False, True])
def test_faces_stay_inside_unless_the_operator_allows_them(endpoint, frames):
    with camera(endpoint, False, frames) as daemon, Client(endpoint, faces=True) as client:
        assert client.wait_for_live(PATIENCE)
        assert client.wait_for_face(0.3) is None
        assert daemon.publisher.wanted("door") == Wanted()
        with pytest.raises(LivenessError, match="frames=True"):
            client.wait_for_frame()


def test_pictures_are_wanted_only_while_someone_subscribes(endpoint):
    with camera(endpoint, cameras=["door", "yard"]) as daemon:
        wanted = daemon.publisher.wanted
        assert wanted("door") == Wanted()
        with Client(endpoint, "door", faces=True) as staying:
            with Client(endpoint, "door", faces=True, frames=True):
                wait_until(lambda: wanted("door") == EVERYTHING)
                assert wanted("yard") == Wanted()
                assert staying.wait_for_face(PATIENCE)
            wait_until(lambda: wanted("door") == Wanted(faces=True))
        wait_until(lambda: wanted("door") == Wanted())


SLOW_APP = """
import ctypes, sys, time
from liveness.client import Client
with Client(sys.argv[1], faces=True) as camera:
    face = camera.wait_for_face()
    time.sleep(0.3)
    start = time.monotonic()
    ctypes.PyDLL(None).usleep(1_200_000)
    print(face.reading.live, camera.still_live(face), camera.was_live(None, start, start + 1))
"""


def test_a_recogniser_that_holds_the_gil_for_a_second_still_gets_its_answers(endpoint):
    with camera(endpoint):
        said = subprocess.check_output([sys.executable, "-c", SLOW_APP, endpoint], timeout=PATIENCE)
    assert said.split() == [b"False", b"True", b"True"]


def test_nothing_is_encoded_without_a_taker_or_for_a_failing_face():
    assert encode(IMAGE, sighting(), Wanted()) is None
    assert encode(IMAGE, sighting(score=0.4), Wanted(faces=True)) is None


def test_a_preview_is_at_most_640_wide():
    pictures = encode(np.zeros((1080, 1920, 3), np.uint8), sighting(), Wanted(preview=True))
    preview = cv2.imdecode(np.frombuffer(pictures.preview, np.uint8), cv2.IMREAD_COLOR)
    assert (pictures.size, preview.shape) == ((1920, 1080), (360, 640, 3))


@settings(derandomize=True, deadline=None, database=None, max_examples=60)
@given(st.integers(-20, 1260), st.integers(-20, 940), st.integers(40, 900))
def test_the_box_lies_on_the_face_at_any_size_and_edge(x, y, side):
    image = np.zeros((960, 1280, 3), np.uint8)
    image[max(y, 0) : y + side, max(x, 0) : x + side] = 255
    crop = encode(image, sighting(box=(x, y, side, side)), Wanted(faces=True)).face
    rgb = np.frombuffer(crop.rgb, np.uint8).reshape(*crop.size[::-1], 3)
    rows, columns = np.nonzero(rgb[..., 0] > 127)
    left, top, width, height = crop.box
    found = (columns.min(), rows.min(), columns.max() + 1, rows.max() + 1)
    assert found == pytest.approx((left, top, left + width, top + height), abs=1)
    assert max(crop.size) <= MAX_FACE_SIDE

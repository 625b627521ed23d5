"""The simulated door camera."""

import cv2
import dlib
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from liveness.config.acts import KINDS
from liveness.errors import LivenessError
from liveness.simulation.scene import DEMO, Act, Scene, parse_acts


@pytest.fixture(scope="module")
def faces_in():
    detector = dlib.get_frontal_face_detector()
    return lambda frame: detector(cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY))


@pytest.mark.parametrize(
    ("kind", "count"),
    [
        ("person", 1),
        ("print", 1),
        ("phone", 1),
        ("stranger", 1),
        ("stranger_with_print", 2),
        ("empty", 0),
    ],
)
def test_each_act_shows_its_faces_throughout(faces_in, kind, count):
    scene = Scene([Act(kind, 6)])
    assert [len(faces_in(scene.frame_at(time))) for time in range(6)] == [count] * 6


@pytest.mark.parametrize("size", [(640, 480), (320, 240), (1280, 720), (481, 641)])
def test_the_face_is_about_a_third_of_the_height_at_any_size(faces_in, size):
    frame = Scene([Act("person", 1)], size).frame_at(0.5)
    assert frame.shape == (size[1], size[0], 3)
    assert frame.dtype == np.uint8
    (face,) = faces_in(frame)
    assert 0.27 < face.height() / size[1] < 0.42


def test_a_frame_depends_on_its_seed_and_time_alone():
    first, again, other = (Scene(DEMO, seed=seed) for seed in (1, 1, 2))
    again.frame_at(1)[:] = 0
    assert np.array_equal(first.frame_at(1), again.frame_at(1))
    assert not np.array_equal(first.frame_at(1), other.frame_at(1))


def test_even_an_empty_room_never_repeats_a_frame():
    scene = Scene([Act("empty", 1)])
    change = cv2.absdiff(scene.frame_at(0), scene.frame_at(1 / 30)).mean()
    assert 0.3 < change < 4


def test_an_unplugged_camera_gives_no_frames_until_it_is_back():
    scene = Scene(parse_acts("person=1,unplugged=0.5,empty=1"))
    assert scene.seconds == 2.5
    assert [scene.frame_at(t) is None for t in (0.99, 1, 1.49, 1.5)] == [False, True, True, False]


def test_the_slide_begins_as_the_person_and_ends_as_the_print():
    def middle(kind, time):
        return Scene([Act(kind, 2)]).frame_at(time)[130:320, 240:400]

    assert np.array_equal(middle("slide", 0), middle("person", 0))
    assert np.array_equal(middle("slide", 1.5), middle("print", 1.5))


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("ghost=1", "no simulated act 'ghost'"),
        ("person", "KIND=SECONDS"),
        ("person=soon", "KIND=SECONDS"),
        ("person=0", "more than 0"),
        ("person=nan", "more than 0"),
        ("person=inf", "more than 0"),
    ],
)
def test_a_bad_script_names_its_fault(script, cause):
    with pytest.raises(LivenessError, match=cause):
        parse_acts(script)


@settings(derandomize=True, deadline=None, max_examples=25)
@given(
    acts=st.lists(st.builds(Act, st.sampled_from(list(KINDS)), st.floats(0.01, 9)), min_size=1),
    size=st.tuples(st.integers(32, 400), st.integers(100, 400)),
    share=st.floats(0, 1),
)
def test_any_script_is_read_back_and_plays_at_any_size(acts, size, share):
    script = ", ".join(f"{act.kind}={act.seconds}" for act in acts)
    assert parse_acts(script) == tuple(acts)
    scene = Scene(acts, size)
    frame = scene.frame_at(share * scene.seconds)
    if frame is None:
        assert "unplugged" in script
    else:
        assert frame.shape == (size[1], size[0], 3)

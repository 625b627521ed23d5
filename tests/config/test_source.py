"""A source that may hold a password is never printed, however it is mistyped."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from liveness.config.loading import load_config
from liveness.config.source import check_source, kind_of, masked
from liveness.errors import LivenessError

MISTYPED = [
    "rtsp//admin:{}@camera/s",
    "rtsp:/admin:{}@camera",
    "rtsp:\\\\admin:{}@camera",
    "rtsp;//camera/{}",
    "//admin:{}@camera/s",
    "admin:{}@camera",
    " rtsp://admin:{}@camera",
    "camera/video.cgi?pwd={}",
    "10.0.0.2/user=admin_password={}_channel=1",
    "10.0.0.2:7441/{}",
]
WELL_TYPED = [
    "rtsp://admin:{}@camera.local:554/stream",
    "http://10.0.0.2/video?user=a&pwd={}",
    "rtsp://[::1]/user=admin_password={}_channel=1",
]


@given(
    around=st.tuples(*[st.text("@:/?#%&=a1 []", max_size=4)] * 2),
    form=st.sampled_from(MISTYPED + WELL_TYPED),
)
def test_no_password_survives_masking(around, form):
    assert "SECRET" not in masked(form.format("SECRET".join(around)))


@pytest.mark.parametrize("form", MISTYPED)
def test_a_mistyped_address_is_refused_without_being_quoted(tmp_path, form):
    path = tmp_path / "service.toml"
    path.write_text(f"[[camera]]\nsource = {json.dumps(form.format('SECRET'))}\n")
    with pytest.raises(LivenessError, match="must start with one of rtsp://") as caught:
        load_config(path)
    assert "SECRET" not in str(caught.value)


@pytest.mark.parametrize("user", ["admin", "j.doe"])
@pytest.mark.parametrize("password", ["#x", "2024/x", "?x", "/x", "12#4", "a@b/c", "pa/ss"])
def test_a_password_that_would_be_taken_for_the_host_is_refused(user, password):
    with pytest.raises(ValueError, match="%2F %3F %23"):
        check_source(f"rtsp://{user}:{password}@camera/s")


@pytest.mark.parametrize(
    "source",
    [
        "rtsp://admin:p@ss@camera/s",
        "rtsp://admin:2024%2Fx@camera:554/s",
        "http://10.0.0.2:8080/video?user=me@example.org",
        "http://camera.local:8080/video?pwd=p@ss",
        "rtsp://camera/live@1",
    ],
)
def test_an_at_sign_elsewhere_is_fine(source):
    check_source(source)
    assert kind_of(source) == "stream"


@pytest.mark.parametrize(
    "path", ["door.mp4", "takes/12:30.mp4", "me@door.mp4", "./12:30@door.mp4", "/a/b?c=d.mp4"]
)
def test_a_files_name_stays_a_recording(path):
    assert (kind_of(path), masked(path)) == ("recording", path)

"""Own recordings as people lay them out: read rightly, or refused with the cause."""

import pytest

from liveness.errors import LivenessError
from liveness.training.datasets import load_takes


def lay_out(root, files):
    for name in files.split(", "):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    return root


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ("a/real/1.mp4, a/fake/2.mp4", "a/fake/2.mp4, a/live/1.mp4"),
        ("a/Bona Fide/1.MP4, a/Not live/2.mp4", "a/live/1.MP4, a/not live/2.mp4"),
        ("live/1/0.jpg, live/1/1.jpg, screen/2/0.jpg", "Tür/live/1, Tür/screen/2"),
        ("REAL/1.jpg, fake/2.jpg", "Tür/fake/2.jpg, Tür/live/1.jpg"),
        ("live/live/0.jpg, live/2/0.jpg, print/3/0.jpg", "Tür/live/2, Tür/live/live, Tür/print/3"),
        ("live/live/1.mp4, live/print/2.mp4", "live/live/1.mp4, live/print/2.mp4"),
        ("train/real/1.mp4, test/fake/2.mp4", "test/fake/2.mp4, train/live/1.mp4"),
        ("a/prints/1.mp4, a/cutout attack/2.mp4", "a/cutout attack/2.mp4, a/prints/1.mp4"),
        ("a/live/1.mp4, a/live/Thumbs.db, __MACOSX/a/live/._1.mp4", "a/live/1.mp4"),
    ],
)
def test_usual_layouts_are_read_rightly(tmp_path, files, expected, caplog):
    takes = load_takes(lay_out(tmp_path / "Tür", files))
    assert ", ".join(take.path for take in takes) == expected
    assert not caplog.text


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (
            "x/a/live/1.jpg, x/a/print/2.jpg",
            r"x/a/live lies one level too deep.*name \S+/x instead",
        ),
        ("a/live/1.mp4, b/monday/live/2.jpg", "monday/live lies one level too deep"),
        ("a/live/anna/1.mp4", "anna: .* one level too deep"),
        ("a/echt/1.mp4, a/fake/2.mp4", "no folder is named `live`, so .*echt would count"),
        ("screen/take1/0.jpg", "no folder is named `live`"),
        ("a/live/1.mp4, a/live_night/2.mp4", "live_night: this folder would count as an attack"),
        ("1.mp4", "no takes; the layout is"),
    ],
)
def test_a_doubtful_layout_is_refused(tmp_path, files, message):
    with pytest.raises(LivenessError, match=message):
        load_takes(lay_out(tmp_path / "data", files))


def test_one_labels_folder_is_refused(tmp_path):
    with pytest.raises(LivenessError, match="name the folder above it"):
        load_takes(lay_out(tmp_path / "live", "take1/0.jpg"))


def test_files_that_are_skipped_are_mentioned(tmp_path, caplog):
    assert len(load_takes(lay_out(tmp_path, "a/live/1.mp4, a/live/2.raw, a/3.mp4"))) == 1
    assert "Skipped 2 file(s)" in caplog.text and "a/3.mp4" in caplog.text

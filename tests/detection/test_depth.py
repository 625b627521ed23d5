"""A still picture never shows depth, whatever moves, lights or encodes it. A head does."""

import shutil
import sys
from pathlib import Path

import pytest

from liveness.pipeline import ModelFiles, Pipeline

from support.fault import save_lenient
from support.footage import decisions, film

sys.path.insert(0, str(Path(__file__).parents[2] / "benchmarks"))
from footage import encoded, still

needs_ffmpeg = pytest.mark.skipif(not shutil.which("ffmpeg"), reason="ffmpeg is not installed")


@pytest.fixture(scope="module")
def pipeline(scene_model, tmp_path_factory):
    """Its model passes every face, so that depth alone keeps a picture out."""
    return Pipeline(ModelFiles(save_lenient(scene_model, tmp_path_factory.mktemp("m") / "m.npz")))


def assert_asked_to_move(found):
    assert "live" not in {decision.state for decision in found}
    assert (found[-1].state, found[-1].reason) == ("undecided", "motionless")


@pytest.mark.parametrize(("sway", "flicker"), [(0, 0), (1, 0), (0, 1), (1, 1)])
def test_a_still_is_never_live(pipeline, sway, flicker):
    (image,) = film(("person", 0.04))
    assert_asked_to_move(decisions(pipeline, still(image, 90, sway, flicker, seed=1)))


@needs_ffmpeg
@pytest.mark.parametrize(("sway", "kbit"), [(0, 128), (1, 128), (1, 300)])
def test_an_encoders_changing_quality_is_no_depth(pipeline, sway, kbit):
    (image,) = film(("person", 0.04))
    frames = encoded(still(image, 120, sway, sway, seed=2), 30, kbit, key_every=15)
    assert "live" not in {d.state for d in decisions(pipeline, (frame.image for frame in frames))}


@pytest.mark.parametrize("kind", ["print", "phone"])
def test_a_picture_that_is_moved_before_a_room_is_never_live(pipeline, kind):
    assert_asked_to_move(decisions(pipeline, film((kind, 4))))


@pytest.mark.parametrize("fps", [5, 30])
def test_a_head_that_moves_is_live(pipeline, fps):
    assert decisions(pipeline, film(("person", 1.5), fps=fps), fps)[-1].state == "live"


@needs_ffmpeg
def test_live_ends_for_good_soon_after_a_recorder_repeats_its_last_picture(pipeline):
    moving = film(("person", 2))
    frames = encoded(moving + moving[-1:] * 180, 30, 128, key_every=15)
    found = decisions(pipeline, (frame.image for frame in frames))
    assert 2 < max(decision.captured for decision in found if decision.state == "live") < 2 + 4

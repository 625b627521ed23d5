"""What is kept of a take, and that replaying it gives what the real pipeline does."""

import numpy as np
import pytest
from msgspec.structs import replace

from liveness.calibration.footage import Collector, attack_kind
from liveness.calibration.recordings import extract
from liveness.calibration.refit import score_all
from liveness.calibration.replay import TakeScores, attempts_opened
from liveness.evaluation.recordings import attempts
from liveness.pipeline import ModelFiles, Pipeline
from liveness.training.embeddings import embed_cached
from liveness.training.takes import Take
from liveness.verdict.sighting import FaceSighting, Sighting

from conftest import write_frames

FACE = FaceSighting(1, (0, 0, 90, 90), 0.0, vector=bytes(8), raw_embedding=bytes(8))


def collected(count, fps=10, kind="print", night=False, late=0, **changes):
    collector = Collector("take", kind, strict=False, night=night)
    for number in range(count):
        face = replace(FACE, assessed=100 + (number - late) / fps, **changes)
        collector.add(Sighting(100 + number / fps, (face,), 0, 1, 0))
    return collector


@pytest.mark.parametrize(
    ("changes", "kept"),
    [
        ({}, True),
        ({"gate": "blurred"}, True),
        ({"gate": "monochrome"}, True),  # a grey print by day
        ({"gate": "moving"}, False),
        ({"gate": "too_small", "vector": b""}, False),
        ({"raw_embedding": b""}, False),
    ],
)
def test_a_poor_picture_of_an_attack_counts_if_it_has_features(changes, kept):
    assert collected(10, **changes).usable == kept


def test_day_and_night_are_not_mixed():
    def frames(night, seen_at_night, night_gate=None):
        collector = Collector("take", "live", strict=True, night=night)
        gate = "monochrome" if seen_at_night else None
        face = replace(FACE, gate=gate, night=seen_at_night, night_gate=night_gate)
        return collector.add(Sighting(0, (face,), 0, 1, 0)), collector.trouble

    assert frames(True, True)[0] is None
    assert frames(True, True, "blurred")[0] == "blurred"
    assert "give --night" in frames(False, True)[1]
    assert "has colour" in frames(True, False)[1]


def test_a_long_take_keeps_whole_attempts():
    timeline = collected(30 * 61 - 10, fps=30).footage().timeline
    rows = timeline.attempt_rows()
    assert len(rows) == 10 and len(timeline.times) == 200 and len(timeline.embeddings) == 70
    assert max(np.diff(timeline.times[each]).max() for each in rows) < 0.11
    assert timeline.times[-1] > 55


@pytest.mark.parametrize(("count", "whole"), [(9, 0), (10, 1), (29, 1), (30, 2)])
def test_a_last_piece_under_a_second_is_no_attempt(count, whole):
    footage = collected(count).footage()
    assert (len(footage.vectors), len(footage.timeline.attempt_rows())) == (count, whole)


def test_a_late_answer_belongs_to_the_frame_that_was_asked_about():
    assert np.allclose(collected(10, late=3).footage().timeline.embedded, np.arange(7) / 10)


def test_a_replay_opens_the_door_when_the_pipeline_does(scene_model, tmp_path):
    acts = [("person", 2), ("print", 2), ("stranger", 2)]
    take = Take.at(write_frames(tmp_path, acts, 60, 10, seed=3), "door", "attack", 10)
    pipeline = Pipeline(ModelFiles(scene_model), embed=embed_cached)
    real = [not reason for reason in attempts(pipeline, take)]
    (footage,) = extract([take], pipeline, lambda image: image).takes
    model, timeline = pipeline.model, footage.timeline
    embedded = model.confirmer.projection(timeline.embeddings.astype(np.float32))
    scores = TakeScores(
        score_all(model.classifier.ensemble, footage.vectors),
        score_all(model.confirmer.ensemble, embedded),
    )
    assert attempts_opened(model, timeline, scores) == real == [True, False, True]
    timeline.depth_seen[:] = -1
    assert not any(attempts_opened(model, timeline, scores))


def test_an_attack_is_named_by_its_path(tmp_path):
    (tmp_path / "cam/live").mkdir(parents=True)
    names = "cam/Mask/1.mp4", "clips/Phone 2.MOV", "prints/1", "clips/1.mp4", "cam/live/1"
    kinds = [attack_kind(tmp_path / name) for name in names]
    assert kinds[:3] == ["mask", "screen", "print"]
    assert kinds[3:] == ["attack", "attack"]

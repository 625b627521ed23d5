"""A model trained on own recordings owes nothing to the shipped one, calibrated or not."""

import numpy as np
from click.testing import CliRunner

from liveness import pipeline
from liveness.cli import main
from liveness.model import file

from support.footage import film, states


def test_a_trained_model_holds_nothing_of_the_shipped_one(scene_data, tmp_path, monkeypatch):
    shipped, out = file.shipped_model_path(), tmp_path / "own.npz"
    file.shipped_confirmer.cache_clear()
    for module in (file, pipeline):
        monkeypatch.setattr(module, "shipped_model_path", lambda: tmp_path / "absent.npz")

    def run(*arguments):
        done = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        assert done.exit_code == 0, done.output

    run("train", scene_data, "--out", out, "--no-augment", "--jobs", 1)
    with np.load(out) as own, np.load(shipped) as theirs:
        for name in ("anchor_vectors", "axes", "mean", "support0"):
            for each in (name, f"confirmer_{name}"):
                assert not np.array_equal(own[each][:1], theirs[each][:1]), each
    model = file.load_model(out)
    assert len(model.confirmer.anchors.kinds) <= len(list(scene_data.rglob("*.jpg")))

    takes = [scene_data / camera for camera in ("cam0", "cam1")]
    live, attacks = ([take / name for take in takes] for name in ("live/person", "screen/phone"))
    door = tmp_path / "door.npz"
    run("calibrate", "--model", out, "--out", door, "--live", *live, "--attack", *attacks)
    for path in (out, door):
        judge = pipeline.Pipeline(pipeline.ModelFiles(path))
        for act in ("person", "print"):
            assert ("live" in states(judge, film((act, 2), fps=6), 6)) == (act == "person")

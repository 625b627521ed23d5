"""Each method from the command line, on small generated datasets."""

import csv
import json
import os
import shutil
import stat
from pathlib import Path

import numpy as np
import pytest
from evaluation.test_evaluation import liveness

from liveness.model import network_store
from liveness.model.cascade import CascadeClassifier
from liveness.model.file import load_model, shipped_model_path
from liveness.papers import faces, mblbp_protocol

from support.dataset import film, write_nuaa, write_oulu, write_video


@pytest.fixture(scope="module")
def nuaa(tmp_path_factory):
    return write_nuaa(tmp_path_factory.mktemp("nuaa"))


def evaluate(data, method, *options):
    done = liveness("evaluate", data, "--method", method, "--jobs", 1, "--json", *options)
    assert done.exit_code == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize("method", ["mblbp", "iqa-ovlbp", "liveness"])
def test_each_method_learns_from_the_training_part_alone(nuaa, method, tmp_path):
    """With the test pictures' classes swapped, a method that never saw them gets them all wrong."""
    found = evaluate(nuaa, method, "--report", tmp_path / "report.html")
    assert found["overall"]["frames"]["hter"]["count"] == 40
    assert found["hter"] <= 0.1 and found["auc"] >= 0.95
    swapped = Path(shutil.copytree(nuaa, tmp_path / "swapped"))
    for live in swapped.glob("raw/ClientRaw/*/*_03_*.jpg"):
        attack = Path(str(live).replace("ClientRaw", "ImposterRaw"))
        for path, content in ((live, attack.read_bytes()), (attack, live.read_bytes())):
            path.write_bytes(content)
    assert evaluate(swapped, method)["hter"] == pytest.approx(1 - found["hter"])


def test_the_cascade_stands_beside_its_baselines(nuaa):
    found = evaluate(nuaa, "iqa-ovlbp", "--measure", "ssim")
    methods = {"mse", "psnr", "md", "nae", "ad", "ssim", "nxc", "lbp", "hog", "ovlbp", "ovlbp+lda"}
    assert set(found["runs"]["shared"]) == set(found["runs"]["apart"]) == {*methods, "cascade"}
    assert found["runs"]["apart"]["mse"] == found["runs"]["apart"]["psnr"]  # they rank alike
    assert (found["subjects"], found["chosen"]) == (4, ["ssim"] * 3)


def test_an_interrupted_sweep_resumes(nuaa, monkeypatch):
    real, fitted = mblbp_protocol._run, []

    def counted(*arguments):
        fitted.append(arguments[2])
        if len(fitted) == 20:
            raise KeyboardInterrupt
        return real(*arguments)

    monkeypatch.setattr(mblbp_protocol, "_run", counted)
    sweep = ("evaluate", nuaa, "--method", "mblbp", "--sweep", "--folds", "frame", "--jobs", 1)
    assert liveness(*sweep).exit_code == 1
    monkeypatch.setattr(faces, "_tracker", lambda _: None)  # no face is searched for again
    rows = [json.loads(line) for line in liveness(*sweep, "--json").stdout.splitlines()]
    assert len({(r["region"], r["blocks"], r["uniform"], r["pca"]) for r in rows}) == 72
    assert len(fitted) == 73
    options = ("--region", "mouth", "--blocks", 2, "--patterns", "uniform", "--no-pca")
    alone = evaluate(nuaa, "mblbp", *options, "--folds", "frame")
    assert sum(row["threshold"] == alone["threshold"] for row in rows) == 1
    text = liveness(*sweep).stdout
    assert "eyes+nose" in text and f"The lowest is {min(r['hter'] for r in rows):.2%}" in text
    assert stat.S_IMODE(Path(os.environ["LIVENESS_CACHE"]).stat().st_mode) == 0o700


def test_68_points_come_with_their_licence(nuaa):
    done = liveness("evaluate", nuaa, "--method", "mblbp", "--landmarks", 68, "--jobs", 1, "--json")
    assert "bars commercial use" in done.stderr
    assert json.loads(done.stdout)["threshold"] != evaluate(nuaa, "mblbp")["threshold"]


def test_a_video_dataset_with_a_development_set_and_six_splits(tmp_path):
    acts = {1: "person", 2: "print", 3: "print", 4: "phone", 5: "phone"}
    clips = {n: write_video(tmp_path / f"{n}.avi", film(a, 8, 32, n), 32) for n, a in acts.items()}
    data, table = write_oulu(tmp_path / "oulu", clips), tmp_path / "scores.csv"
    found = evaluate(data, "mblbp", "--scenario", "protocol-4", "--blocks", 2, "--scores", table)
    assert len(found["splits"]["hters"]) == 6
    assert found["splits"]["mean"] == pytest.approx(found["hter"])
    assert {kind["name"] for kind in found["kinds"]} == {"print", "replay"}
    splits = found["videos"]["splits"]
    assert [(split["videos"], set(split["species"])) for split in splits] == [
        (3, {"print", "replay"})
    ] * 6
    assert found["apcer"] == pytest.approx(np.mean([split["apcer"] for split in splits]))
    assert {row["frame"] for row in csv.DictReader(table.read_text().splitlines())} == {"0", "4"}


def test_own_recordings_are_each_tested_once(scene_data):
    found = evaluate(scene_data, "mblbp", "--blocks", 2)
    assert len(found["splits"]["hters"]) == 3
    assert found["overall"]["frames"]["hter"]["count"] == len(list(scene_data.rglob("*.jpg")))


@pytest.mark.parametrize(
    ("method", "mode"), [("mblbp", 0o644), ("iqa-ovlbp", 0o600), ("liveness", 0o644)]
)
def test_a_trained_method_is_a_model_for_score_and_replay(nuaa, method, mode, tmp_path):
    model = tmp_path / "model.npz"
    done = liveness(
        "train", nuaa, "--training-part", "--method", method, "--out", model, "--jobs", 1
    )
    assert "80 frames" in done.stdout
    assert ("pictures of faces" in done.stdout) == (method == "iqa-ovlbp")
    assert stat.S_IMODE(model.stat().st_mode) == mode
    for act in ("person", "print"):
        clip = write_video(tmp_path / f"{act}.avi", film(act, 10, 10, seed=13), 10)
        scored, replayed = (
            [
                json.loads(line)
                for line in liveness(command, clip, "--model", model, "--json").stdout.splitlines()
            ]
            for command in ("score", "replay")
        )
        face = scored[0]["faces"][0]
        assert (face["score"] >= face["threshold"]) == (act == "person")
        assert any(verdict["state"] == "live" for verdict in replayed) == (act == "person")


@pytest.mark.parametrize("damaged", ["faces", "live", "axis"])
def test_a_damaged_cascade_is_refused(damaged):
    arrays = {
        "faces": np.zeros((2, 60, 60), np.uint8),
        "live": np.array([True, False]),
        "axis": np.ones(121 * 59),
    }
    assert CascadeClassifier.from_stored({"measure": "mse"}, arrays).kind == "cascade"
    with pytest.raises(ValueError):
        CascadeClassifier.from_stored({"measure": "mse"}, {**arrays, damaged: arrays[damaged][1:]})


def test_the_shipped_model_holds_no_faces():
    assert load_model(shipped_model_path()).classifier.kind != CascadeClassifier.kind


@pytest.mark.parametrize("method", ["mblbp", "iqa-ovlbp"])
def test_a_papers_method_needs_no_network(nuaa, method, tmp_path, monkeypatch):
    def missing(*_):
        raise AssertionError("the network was asked for")

    for name in ("obtain", "locate"):
        monkeypatch.setattr(network_store, name, missing)
    monkeypatch.setattr("liveness.training.embeddings._embedder", missing)
    model, quick = tmp_path / "model.npz", ("--jobs", 1)
    liveness("train", nuaa, "--training-part", "--method", method, "--out", model, *quick)
    assert (
        json.loads(liveness("evaluate", nuaa, "--model", model, "--json", *quick).stdout)["auc"]
        > 0.9
    )
    picture = next(nuaa.glob("raw/ClientRaw/*/*.jpg"))
    assert json.loads(liveness("score", picture, "--model", model, "--json").stdout)["faces"]

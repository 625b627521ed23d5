import io
import json
import zipfile

import msgspec
import numpy as np
import pytest
from sklearn.svm import SVC

from liveness.errors import LivenessError
from liveness.model.base import Binding
from liveness.model.file import load_model, save_model, shipped_model_path
from liveness.model.rbf import Ensemble, Member, RbfSvm


def rewritten(source, target, header=None, **arrays):
    with np.load(source) as stored:
        content = {**stored, **arrays}
    changed = json.loads(content["header"].tobytes()) | (header or {})
    content["header"] = np.frombuffer(json.dumps(changed).encode(), np.uint8)
    np.savez(target, **content)
    return target


def test_the_svm_reproduces_scikit_learn():
    points = np.random.default_rng(0).normal(size=(200, 6)).astype(np.float32)
    svc = SVC(gamma=0.3).fit(points, points[:, 0] * points[:, 1] > 0)
    svm = RbfSvm(svc.support_vectors_, svc.dual_coef_[0], svc.intercept_[0], Member(0.3))
    assert svm(points) == pytest.approx(svc.decision_function(points), abs=1e-4)
    assert svm(points[3]) == pytest.approx(svm(points)[3], abs=1e-5)


def test_each_svm_sees_its_own_components_and_the_lowest_score_counts():
    members = Member(1, stop=2), Member(1, start=2)
    ensemble = Ensemble([RbfSvm(np.zeros((1, 2)), np.ones(1), 0.0, member) for member in members])
    vectors = np.array([[0, 0, 0, 0], [1, 0, 0, 0], [0, 0, 0, 1], [1, 0, 1, 1]], np.float32)
    assert ensemble(vectors) == pytest.approx(np.exp([0, -1, -1, -2]))
    assert ensemble(vectors[2]) == pytest.approx(np.exp(-1))


def test_a_saved_model_comes_back_whole(scene_model, tmp_path):
    model = msgspec.structs.replace(load_model(scene_model), binding=Binding("é", 4, 3, 90, "dlib"))
    save_model(model, tmp_path / "my módel.NPZ")
    again = load_model(tmp_path / "my módel.NPZ")
    assert (again.bounds, again.binding, again.notes) == (model.bounds, model.binding, model.notes)
    for part in ("classifier", "confirmer"):
        (settings, arrays), read = (getattr(each, part).to_stored() for each in (model, again))
        assert read[0] == settings
        assert all(np.array_equal(read[1][name], array) for name, array in arrays.items())


def test_the_shipped_model_is_small_and_has_the_core_regions():
    model = load_model(shipped_model_path())
    assert shipped_model_path().stat().st_size <= 8_000_000
    descriptors = model.classifier.feature_config.descriptors
    assert {descriptor.region for descriptor in descriptors if descriptor.kind == "lbp"} >= {
        "wide_face",
        "eyes",
        "nose",
    }
    assert model.bounds.live_bound > model.bounds.threshold


def test_a_failed_write_keeps_the_old_file(scene_model, tmp_path, monkeypatch):
    def full_disk(_):
        raise OSError(28, "No space left on device")

    (tmp_path / "model.npz").write_bytes(b"old")
    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(LivenessError, match="No space left"):
        save_model(load_model(scene_model), tmp_path / "model.npz")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"header": {"format": 3}}, "needs a newer release"),
        ({"header": {"kind": "forest"}}, "forest"),
        ({"header": {"bounds": {"threshold": 1, "live_bound": 0}}}, "below the threshold"),
        ({"mean": np.zeros(3)}, "'mean' does not fit"),
        ({"support0": np.zeros((3, 5))}, "'support0' does not fit"),
        ({"confirmer_mean": np.zeros(3)}, "'mean' does not fit"),
        ({"confirmer_face_axis": np.zeros(3)}, "'face_axis' does not fit"),
        ({"weights0": np.array([np.nan])}, "finite"),
        ({"weights0": np.array([print], object)}, "allow_pickle"),
    ],
)
def test_a_model_that_does_not_add_up_is_refused(scene_model, tmp_path, change, message):
    with pytest.raises(LivenessError, match=message):
        load_model(rewritten(scene_model, tmp_path / "bad.npz", **change))


def test_one_flipped_bit_is_noticed(scene_model, tmp_path):
    content = bytearray(scene_model.read_bytes())
    content[len(content) // 2] ^= 1
    (tmp_path / "bad.npz").write_bytes(content)
    with pytest.raises(LivenessError, match="damaged"):
        load_model(tmp_path / "bad.npz")


def test_a_zip_bomb_is_refused_unopened(tmp_path):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("axes.npy", bytes(130 * 2**20))
    (tmp_path / "bomb.npz").write_bytes(content.getvalue())
    with pytest.raises(LivenessError, match="over the limit"):
        load_model(tmp_path / "bomb.npz")

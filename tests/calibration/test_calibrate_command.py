"""`liveness calibrate` from recordings, and guided in a real terminal, on the simulated scene."""

import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pexpect
import pytest
from click.testing import CliRunner
from msgspec.structs import replace

from liveness import pipeline
from liveness.calibration import comparison
from liveness.calibration.contents import Contents
from liveness.calibration.guided import actions
from liveness.capture.recording import read_image
from liveness.cli import main
from liveness.model.base import Binding
from liveness.model.file import load_model, save_model
from liveness.training.embeddings import embed_cached
from liveness.training.feature_config import FEATURES
from liveness.training.fit import fit_model
from liveness.training.samples import Sampling, collect
from liveness.training.takes import own_recordings

from conftest import write_frames
from support.daemon import PATIENCE, Daemon, camera_table
from support.footage import film, states

RELEASED = Path(__file__).parents[1] / "released"
ACTS = {"live": "person", "print": "print", "screen": "phone", "empty": "empty"}


@pytest.fixture(scope="module", autouse=True)
def embeddings_once():
    """The same clips are calibrated on again and again."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pipeline, "load_embedder", lambda: embed_cached)
        yield


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    root = tmp_path_factory.mktemp("clips") / "Haustür 1"
    return {
        label: [
            write_frames(root / label / f"take {seed}", [(act, 9)], 12, 6, seed)
            for seed in range(11, 14)
        ]
        for label, act in ACTS.items()
    }


@pytest.fixture(scope="module")
def made(clips, scene_model, tmp_path_factory):
    out = tmp_path_factory.mktemp("made") / "door.npz"
    return out, calibrate(*usual(clips), "--out", out, "--model", scene_model)


@pytest.fixture
def door(made, tmp_path):
    return shutil.copytree(made[0].parent, tmp_path / "copy") / "door.npz"


def usual(clips):
    attacks = *clips["print"][:2], clips["screen"][0]
    return "--fps", 6, "--live", *clips["live"][:2], "--attack", *attacks


def calibrate(*arguments, code=0, answers=None):
    result = CliRunner().invoke(main, ["calibrate", *map(str, arguments)], answers, None, False)
    assert result.exit_code == code, result.output
    return result.output


def stored(path):
    return Contents.of(load_model(path)).takes


def test_recordings_give_a_bound_model_and_a_report(made, clips):
    out, said = made
    assert load_model(out).binding == Binding("door", 640, 480, 0, "dlib")
    assert [take.kind for take in stored(out)] == ["live", "live", "print", "print", "screen"]
    assert "before" in said and "after" in said and "print accepted" in said
    assert "screen accepted" in out.with_name("door.npz.html").read_text("utf-8")
    assert {path.suffix for path in out.parent.iterdir()} == {".npz", ".html", ".previous"}
    judge = pipeline.Pipeline(pipeline.ModelFiles(out))
    for label in ("live", "print", "screen"):
        judge.reset()
        sighting = judge.see(read_image(clips[label][2] / "0.jpg"), 0.0)
        assert (sighting.faces[0].score >= sighting.threshold) == (label == "live")


@pytest.mark.parametrize(
    ("live", "attack", "count", "reason"),
    [
        ("print", "live", 2, "look swapped"),
        ("live", "print", 1, "too few takes: 1 live"),
        ("live", "live", 2, "both live and an attack"),
        ("empty", "print", 2, "take 11 (live) is left out. Nobody is facing"),
    ],
)
def test_a_refusal_writes_nothing(clips, scene_model, tmp_path, live, attack, count, reason):
    paths = "--live", *clips[live][:count], "--attack", *clips[attack][:count]
    assert reason in calibrate(*paths, "--model", scene_model, "--out", tmp_path / "x", code=1)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (["--live", "--attack", "."], "at least one value"),
        (["--live=.", "missing.mp4"], "'missing.mp4' does not exist"),
        (["--live", ".", "--rollback"], "Give one of"),
        (["--max-apcer", "5"], "not in the range"),
        (["--max-apcer", "nan"], "not a number"),
        (["--kind", "Live"], "other than `live`"),
        (["--out", "missing/door.npz"], "no such folder"),
    ],
)
def test_bad_arguments_are_named(arguments, reason):
    assert reason in calibrate(*arguments, code=2)


def test_the_report_says_how_to_install_an_out_file(made, clips, scene_model, tmp_path):
    assert "sudo install -D -m 600 -o liveness" in made[1]
    assert "/var/lib/liveness/calibration/door.npz" in made[0].with_suffix(".npz.html").read_text()
    with Daemon(camera_table("simulated:person=600", model=scene_model, fps=5)) as daemon:
        daemon.listen().wait_for(calibrated=False)
        out = tmp_path / "Haustür 1.npz"
        said = calibrate(*usual(clips), "--connect", daemon.endpoint, "--out", out)
        (command,) = (line for line in said.splitlines() if line.startswith("    install"))
        subprocess.run(shlex.split(command), check=True)
        daemon.listen().wait_for(calibrated=True)


def test_no_accepted_report_outlives_a_refusal(door, tmp_path):
    usual_report = door.with_suffix(".npz.html")
    named = shutil.copy(usual_report, tmp_path / "named.html")
    assert "Accepted" in usual_report.read_text()
    said = calibrate("--remove", stored(door)[0].id, "--out", door, "--report", named, code=1)
    assert said.lstrip().startswith("Refused. Nothing has changed")
    for page in (usual_report.read_text(), named.read_text()):
        assert "Accepted" not in page and "Too few takes: 1 live" in page and "<time" in page


def test_takes_are_added_removed_rolled_back_and_erased(door, clips):
    first = door.read_bytes()
    assert "Adding to 5" in calibrate("--live", clips["live"][2], "--out", door)
    added = stored(door)[-1].id
    assert added in calibrate("--list", "--out", door)
    calibrate("--rollback", "--out", door)
    assert door.read_bytes() == first
    calibrate("--rollback", "--out", door)
    assert "several takes are called" in calibrate("--remove", "take 11", "--out", door, code=1)
    calibrate("--remove", added, "--out", door)
    assert len(stored(door)) == 5
    assert "Nothing was removed" in calibrate("--remove", stored(door)[0].id, "--out", door, code=1)
    calibrate("--erase", "--out", door, answers="n\n", code=1)
    assert len(stored(door)) == 5
    calibrate("--erase", "--yes", "--out", door)
    assert not list(door.parent.iterdir())


def test_a_calibration_outlives_an_upgrade(door, clips, scene_data, tmp_path, monkeypatch):
    takes, feature_config = (
        own_recordings(scene_data),
        replace(FEATURES, descriptors=FEATURES.descriptors[:2]),
    )
    samples = collect(takes, Sampling(feature_config, augment=False), jobs=1)
    samples = samples.rows(np.arange(len(samples.takes)) % 7 > 0)
    save_model(fit_model(takes, samples, feature_config), upgraded := tmp_path / "upgraded.npz")
    for module in (pipeline, actions):
        monkeypatch.setattr(module, "shipped_model_path", lambda: upgraded)
    more = "--attack", clips["screen"][1], "--out", door
    assert "another model" in calibrate(*more, "--model", upgraded, code=1)
    calibrate(*more)
    assert (len(stored(door)), load_model(door).classifier.feature_config) == (6, FEATURES)
    assert "texture classifier, which stays" in calibrate("--upgrade", "--out", door)
    axes = (load_model(path).confirmer.projection.axes for path in (door, upgraded))
    assert len(stored(door)) == 6 and np.array_equal(*axes)
    calibrate(*usual(clips), "--fresh", "--out", door)
    assert (len(stored(door)), load_model(door).classifier.feature_config) == (5, feature_config)


def test_a_released_calibration_is_extended_and_gains_a_confirmer(tmp_path):
    out = Path(shutil.copy(RELEASED / "calibration.npz", tmp_path))
    old = [take.id for take in stored(out)]
    assert "Add two takes of people" in calibrate("--upgrade", "--out", out, code=1)
    assert "5 takes of an earlier release" in calibrate("--remove", old[0], "--out", out)
    assert load_model(out).confirmer is None
    calibrate("--rollback", "--out", out)
    new = {
        act: [
            write_frames(tmp_path / f"{act}{n}", [(act, 9)], 12, 6, n, (320, 240)) for n in (4, 5)
        ]
        for act in ("person", "phone")
    }
    calibrate("--live", *new["person"], "--attack", *new["phone"], "--fps", 6, "--out", out)
    calibrate("--upgrade", "--out", out)
    assert [take.id for take in stored(out)][:6] == old and load_model(out).confirmer
    judge = pipeline.Pipeline(pipeline.ModelFiles(out))
    for act in ("person", "print", "phone"):
        images = film((act, 2), fps=6, seed=6, size=(320, 240))
        assert ("live" in states(judge, images, 6)) == (act == "person")


def test_the_cost_of_a_stricter_bound_needs_a_yes(door, clips, monkeypatch):
    monkeypatch.setattr(comparison, "costs", lambda before, after: ["half would be shut out"])
    monkeypatch.setattr(
        "liveness.calibration.calibrate.limited",
        lambda bounds, *_: replace(bounds, live_bound=bounds.live_bound + 0.01),
    )
    first, more = (
        door.read_bytes(),
        ("--live", clips["live"][2], "--max-apcer", 0.01, "--out", door),
    )
    for answers in ("n\n", ""):
        said = calibrate(*more, answers=answers, code=1)
        assert "Cost: Half would be shut out" in said and "--yes to accept" in said
        assert door.read_bytes() == first
    assert "Accepted, at a cost" in calibrate(*more, answers="y\n")
    assert "all the same" not in calibrate(*more, "--yes")


def grey(image):
    return cv2.merge([image[..., 1]] * 3)


@pytest.fixture(scope="module")
def night_clips(clips, tmp_path_factory):
    """Grey copies, which test the plumbing and say nothing of real infrared."""
    root = shutil.copytree(clips["live"][0].parents[1], tmp_path_factory.mktemp("night") / "cam")
    for file in root.rglob("*.jpg"):
        cv2.imwrite(str(file), grey(read_image(file)))
    return {label: sorted((root / label).iterdir()) for label in ACTS}


def test_a_night_is_added_beside_the_day_and_takes_over_at_dusk(door, clips, night_clips):
    def judged(images):
        return states(pipeline.Pipeline(pipeline.ModelFiles(door)), images, 6)

    def day_arrays():
        with np.load(door) as file:
            return {n: file[n].tobytes() for n in file if not n.startswith(("night_", "header"))}

    person, before = film(("person", 4), fps=6), day_arrays()
    dusk = person[:12] + list(map(grey, person[12:]))
    assert "live" not in judged(dusk)[12:]
    assert "give --night" in calibrate(*usual(night_clips), "--out", door, code=1)
    assert "has colour" in calibrate(*usual(clips), "--night", "--out", door, code=1)
    assert "judged at night" in calibrate(*usual(night_clips), "--night", "--out", door)
    assert day_arrays() == before
    found = judged(dusk)
    assert found[11] == found[-1] == "live"
    assert "live" not in judged(list(map(grey, film(("print", 2), ("phone", 2), fps=6))))
    grey_face = [image.copy() for image in person]
    for image in grey_face:
        image[60:420, 170:470] = grey(image[60:420, 170:470])
    assert "live" not in judged(grey_face)

    calibrate("--live", clips["live"][2], "--out", door)
    assert "Night takes" in calibrate("--list", "--out", door)
    calibrate("--erase", "--night", "--yes", "--out", door)
    assert len(stored(door)) == 6 and "live" not in judged(dusk)[12:]
    assert [path.name for path in door.parent.iterdir()] == ["door.npz"]


def test_a_daemon_takes_up_a_night_without_a_day(night_clips, scene_model, tmp_path):
    for number, image in enumerate(film(("person", 6), fps=6)):
        cv2.imwrite(str(tmp_path / f"{number}.png"), grey(image))
    with Daemon(camera_table(tmp_path, model=scene_model, fps=6, loop=True)) as daemon:
        listener = daemon.listen()
        listener.wait_for(reason="monochrome")
        worker = daemon.camera().worker
        said = calibrate(*usual(night_clips), "--night", "--connect", daemon.endpoint)
        assert "The daemon has switched" in said
        listener.wait_for(state="live", calibrated=False)
        assert daemon.camera().worker == worker


def test_recordings_of_another_size_are_not_mixed_in(door, clips, tmp_path):
    small = write_frames(tmp_path / "small", [("person", 9)], 8, 8, size=(480, 360))
    assert "--fresh to drop" in calibrate("--live", small, "--out", door, code=1)
    assert "one size" in calibrate("--live", clips["live"][2], small, "--out", door, code=1)


def test_a_config_names_the_camera_and_its_region(clips, scene_model, tmp_path):
    table = camera_table(0, "gate", model=scene_model, region=[20, 0, 600, 480])
    config = tmp_path / "service.toml"
    config.write_text(f'publish = "ipc://s"\nstate_dir = "state"\n{table}')
    calibrate(*usual(clips), "--config", config)
    model = load_model(tmp_path / "state/calibration/gate.npz")
    assert model.binding == Binding("gate", 600, 480, 0, "dlib")


def terminal(*arguments):
    quick = "--seconds", "1", "--countdown", "0.3"
    command = ["-m", "liveness", "calibrate", *quick, *map(str, arguments)]
    return pexpect.spawn(sys.executable, command, timeout=PATIENCE, encoding="utf-8")


def answer(child, *pairs):
    for question, reply in pairs:
        child.expect(question)
        child.sendline(reply)


def exit_code(child):
    child.expect(pexpect.EOF)
    child.close()
    return child.exitstatus


def test_the_guided_flow_switches_a_running_daemon(scene_model):
    def table(act):
        return camera_table(f"simulated:{act}=600", model=scene_model, fps=15)

    def show(act):
        daemon.write_config(table(act))
        daemon.control.reload()

    with Daemon(table("empty")) as daemon, terminal("--connect", daemon.endpoint) as child:
        listener = daemon.listen()
        answer(child, ("live person", "y"), ("printed photo", "y"), ("phone", "n"), ("Ready", "y"))
        held = listener.wait_for(state="undecided", reason="calibrating")["received"]
        child.expect("unusable: Nobody is facing the camera")
        show("stranger_with_print")
        answer(child, ("Try again", "y"))
        child.expect("unusable: More than one face")
        show("person")
        answer(child, ("Try again", "y"))
        child.expect(r"\[#+\.+\] Recording")
        answer(child, ("(?s)Good.*Live, far.*Ready", "y"), ("another person", "n"))
        show("print")
        answer(child, ("Ready", "y"), ("(?s)Good.*Ready", "n"))
        answer(child, ("(?s)too few takes.*more takes", "y"))
        answer(child, ("live person", "n"), ("printed photo", "n"), ("phone", "y"))
        show("phone")
        assert not listener.matching(since=held, state="live")
        answer(child, ("Ready", "y"), ("(?s)Good.*Ready", "y"))
        child.expect("(?s)HTER.*The daemon has switched")
        assert exit_code(child) == 0
        listener.wait_for(state="spoof", calibrated=True)
        show("person")
        listener.wait_for(state="live", calibrated=True)
        assert not list(daemon.state.rglob("*.jpg"))

        assert "has switched" in calibrate("--rollback", "--connect", daemon.endpoint)
        assert not daemon.camera().calibrated


def test_a_daemon_gets_only_what_fits_and_survives_a_hang_up(clips, scene_model):
    table = camera_table("simulated:person=600", model=scene_model, fps=15, size=[480, 360])
    with Daemon(table) as daemon:
        listener = daemon.listen()
        with terminal("--connect", daemon.endpoint) as child:
            listener.wait_for(reason="calibrating")
            child.expect("live person")
        listener.wait_for(state="live", calibrated=False)
        said = calibrate(*usual(clips), "--connect", daemon.endpoint, code=1)
        assert "the daemon runs door (480x360" in said
        assert not list(daemon.state.rglob("*.npz"))


def test_with_no_daemon_it_opens_the_camera_and_keeps_images_if_asked(door):
    with terminal("--source", "simulated:stranger=600", "--out", door, "--keep-images") as child:
        answer(child, ("live person", "y"), ("printed photo", "n"), ("phone", "n"))
        answer(child, ("Ready", "y"), ("(?s)Good.*Ready", "y"), ("another person", "n"))
        assert exit_code(child) == 0, child.before
    *_, near, far = stored(door)
    pictures = door.with_name("door.npz.pictures")
    assert read_image(pictures / near.id / "000.jpg").shape[0] > 100
    calibrate("--remove", near.id, "--out", door)
    assert [folder.name for folder in pictures.iterdir()] == [far.id]
    calibrate("--erase", "--yes", "--out", door)
    assert not pictures.exists()

"""Switching, rolling back and erasing, with kills and full disks at every step."""

import errno
import itertools
import os
import shutil
import signal
import stat
import subprocess
import sys

import pytest
from msgspec.structs import replace

from liveness.calibration.store import Store
from liveness.errors import LivenessError
from liveness.model.file import load_model, save_model

from support.calibration import DOOR, made_up_model

KILLED_AT_STEP = """
import os, signal, sys
from pathlib import Path
from liveness.model.file import load_model
from liveness.calibration.store import Store

path, new = Path(sys.argv[1]), load_model(Path(sys.argv[2]))
action, left = sys.argv[3], int(sys.argv[4])

def count_down(event, arguments):
    global left
    if event in ("os.rename", "os.link", "os.remove", "os.chmod") and (left := left - 1) < 0:
        os.kill(os.getpid(), signal.SIGKILL)

sys.addaudithook(count_down)
Store(path).switch(new) if action == "switch" else Store(path).roll_back()
"""


@pytest.fixture(scope="module")
def model():
    base = replace(made_up_model(), binding=DOOR)
    return lambda name: replace(base, notes={"name": name})


@pytest.fixture
def store(model, tmp_path):
    store = Store(tmp_path / "state/calibration/door.npz")
    store.prepare()
    store.switch(model("first"))
    store.switch(model("second"))
    return store


def name(path):
    return load_model(path).notes["name"]


def files(store):
    return sorted(path.name for path in store.path.parent.iterdir())


def test_a_rollback_can_be_undone(store):
    assert store.roll_back() and name(store.path) == "first"
    assert store.roll_back() and name(store.path) == "second"
    assert {stat.S_IMODE(p.stat().st_mode) for p in store.path.parent.iterdir()} == {0o600}


def test_the_first_calibration_rolls_back_to_none(model, tmp_path):
    store = Store(tmp_path / "door.npz")
    with pytest.raises(LivenessError, match="no previous"):
        store.roll_back()
    store.switch(model("first"))
    assert not store.roll_back() and not store.path.exists()
    assert store.roll_back() and name(store.path) == "first"


def test_a_damaged_file_is_never_switched_to(store, model):
    store.path.write_bytes(b"half a model")
    store = Store(store.path)
    store.switch(model("third"))
    assert name(store.previous) == "first"
    store.previous.write_bytes(b"half a model")
    with pytest.raises(LivenessError, match="damaged"):
        store.roll_back()
    assert name(store.path) == "third"


def test_two_installers_do_not_overwrite_each_other(store, model):
    Store(store.path).switch(model("other"))
    with pytest.raises(LivenessError, match="another command"):
        store.switch(model("mine"))
    assert name(store.path) == "other"


@pytest.mark.parametrize(("action", "result"), [("switch", "third"), ("roll_back", "first")])
def test_a_kill_at_any_step_leaves_a_working_model(store, model, tmp_path, action, result):
    save_model(model("third"), tmp_path / "new.npz")
    seen = set()
    for step in itertools.count():
        path = shutil.copytree(store.path.parent, tmp_path / str(step)) / "door.npz"
        command = [sys.executable, "-c", KILLED_AT_STEP, path, tmp_path / "new.npz", action]
        if (code := subprocess.run([*command, str(step)]).returncode) == 0:
            break
        assert code == -signal.SIGKILL
        seen.add(name(path))
        Store(path).erase()
        assert not list(path.parent.iterdir())  # no draft with somebody's features stays behind
    assert step >= 3 and "second" in seen <= {"second", result}
    assert name(path) == result


@pytest.mark.parametrize("call", ["fsync", "mkdir"])
def test_a_full_disk_changes_nothing_and_allows_a_rollback(store, model, monkeypatch, call):
    real = getattr(os, call)

    def full(target, *others):
        if call == "fsync" and stat.S_ISDIR(os.fstat(target).st_mode):
            return real(target)
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, call, full)
    with pytest.raises(LivenessError, match=r"door\.npz: cannot .*No space left"):
        store.switch(model("third"))
    assert (name(store.path), name(store.previous)) == ("second", "first")
    assert files(store) == ["door.npz", "door.npz.previous"]
    assert store.roll_back() and name(store.path) == "first"
    assert store.erase() and not files(store)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_under_sudo_the_daemon_can_read_the_result(model, tmp_path):
    os.chown(tmp_path, 65534, 65534)
    store = Store(tmp_path / "calibration/door.npz")
    store.prepare()
    store.switch(model("first"))
    assert store.path.stat().st_uid == store.path.parent.stat().st_uid == 65534

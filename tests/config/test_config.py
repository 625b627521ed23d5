"""service.toml: defaults, paths, and errors that name the key."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from liveness.calibration.store import Store
from liveness.config import loading as module
from liveness.config.loading import CameraConfig, Config, load_config
from liveness.config.outputs import AuditConfig
from liveness.errors import LivenessError
from liveness.model.file import load_model

SAMPLE = Path(__file__).parents[2] / "service.toml"


@pytest.fixture
def load(tmp_path):
    def load(content, **overrides):
        path = tmp_path / "Tür 1.toml"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return load_config(path, **overrides)

    return load


def test_the_sample_is_the_defaults():
    assert load_config(SAMPLE) == load_config(None)
    config = load_config(None)
    assert config.choose(None).label == "/dev/video0"
    assert not (config.metrics or config.view or config.remote or config.pictures.faces)
    assert config.group_access is False


def test_an_accent_under_an_ascii_locale_is_named_as_the_cause(tmp_path):
    (path := tmp_path / "service.toml").write_bytes('[[camera]]\nname = "Tür"'.encode())
    locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    command = [sys.executable, "-m", "liveness", "run", "--config", path]
    done = subprocess.run(command, env=os.environ | locale, capture_output=True, timeout=30)
    assert done.returncode == 1 and b"locale" in done.stderr and b"Traceback" not in done.stderr


def test_every_line_that_the_sample_comments_out_is_valid(load):
    text = re.sub(r"(?m)^# (\[|(?!source|clients)\w+ = )", r"\1", SAMPLE.read_text())
    config = load(text)
    assert config.camera[0].region == (0, 0, 720, 720)
    assert config.metrics and config.view and config.remote and config.pictures.faces


def test_the_manual_lists_every_key():
    manual = (SAMPLE.parent / "docs/configuration.md").read_text()
    keys = (*Config.__struct_fields__, *CameraConfig.__struct_fields__)
    keys += AuditConfig.__struct_fields__
    assert [key for key in keys if not re.search(rf"`\[*{key}\]*`", manual)] == []


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("publsh = 'x'", "publsh: unknown key; did you mean publish?"),
        ("source = 0", "source: unknown key; it belongs under [[camera]]"),
        ("[[camera]]\nrotaton = 90", "camera[0].rotaton: unknown key; did you mean rotation?"),
        ("[metrics]\nprot = 1", "metrics.prot: unknown key; did you mean port?"),
        ("[audit]\nenabld = true", "audit.enabld: unknown key; did you mean enabled?"),
        ("[[camera]]\nrotation = 45", "camera[0].rotation: must be 0, 90, 180 or 270"),
        ("[[camera]]\nfps = -1", "camera[0].fps: expected `float` >= 1"),
        ("[[camera]]\nfps = nan", "camera[0].fps: expected"),
        ("[[camera]]\nsize = [640]", "camera[0].size: expected `array` of length 2"),
        ("[[camera]]\nformat = 'mjpeg'", "camera[0].format: must be four letters"),
        ("[[camera]]\nname = ''", "camera[0].name: "),
        ("[[camera]]\n[[camera]]\nsource = 1", "camera[1].name: two cameras are called 'door'"),
        ("[[camera]]\n[[camera]]\nname = 'b'", "camera[1].source: two cameras use /dev/video0"),
        ("[[camera]]\nsource = 'simulated:cat=1'", "camera[0].source: no simulated act 'cat'"),
        ("[[camera]]\nsource = 'rtsp://h/s'\nfps = 5", "camera[0].fps: a stream has its own"),
        ("[camera]\nsource = 0", "write [[camera]]"),
        ("camera = []", "camera: expected `array` of length >= 1"),
        ("publish = 'tcp://0.0.0.0:5570'", "publish: tcp://0.0.0.0:5570: tcp beyond loopback"),
        ("[remote]\nkey = 'k'", "remote: missing required field `endpoint`"),
        ("version = 2", "version: this release reads only version 1"),
        ("a = = 1", "line 1"),
        ("[[camera]]\nname = \u201cdoor\u201d", "line 2: has curly quotes"),
        ('[[camera]]\nname = "door\u201d', "line 2: has curly quotes"),
        ("[[camera]]\r\nloop = True\r\n", "line 2: write true or false, in lower case"),
        ("[[camera]]\nloop = 'true'", "camera[0].loop: expected `bool`, got `str`; leave the"),
        ('[[camera]]\nsource = "C:\\Users\\door.mp4"', "line 2: a backslash in double quotes"),
        ('[[camera]]\nmodel = "C:\\temp\\new.npz"', "camera[0].model: is a Windows path"),
        ("state_dir = 'D:\\state'", "state_dir: is a Windows path"),
        ("[[camera]]\nfps\u00a0= 5", "line 2: has a no-break space (U+00A0)"),
        ("[[camera]]\nname = 'a\u00a0b'", "camera[0].name: has a no-break space (U+00A0)"),
        ("[[camera]]\nname = door", "line 2: text needs quotes"),
        ("[[camera]]\nfps = 7,5", "line 2: write a number with a point"),
        ("[[camera]]\nfps: 5", "line 2: write key = value"),
        ("; my door", "line 1: a comment begins with #"),
        ("```toml\nversion = 1\n```", "line 1: the ``` round a pasted example"),
        ("# door\rversion = 1\r", "line 1: its lines end in a carriage return alone"),
        ("[[camera]]\nname = 'a'\nname = 'b'\n", "line 3: this key is set twice"),
        ("[[camera]]\nstate_dir = 's'", "camera[0].state_dir: unknown key; it belongs at the top"),
        ("[[camera]]\n[[camera]]\nname = 'door '", "'door ' and 'door' read the same"),
        ("[[camera]]\nname = 'T\u00fcr'\n[[camera]]\nname = 'Tu\u0308r'", "read the same"),
        ("[[camera]]\ncertificate = 'a.pem'", "camera[0].certificate: must be the SHA-256"),
        ("[[camera]]\nffmpeg_options = {a = 1}", "camera[0].ffmpeg_options: a device is no stream"),
        ("[audit]\nenabled = false\nsnapshots = true", "audit: `snapshots` belong to the trail"),
        ("# Tür".encode("cp1252"), "line 1 is not UTF-8"),
        ("version = 1".encode("utf-16"), "line 1 is not UTF-8"),
        pytest.param("#" * 300_000, "larger than the limit", id="huge"),
        pytest.param("a = " + "[" * 5000, "nested too deeply", id="deep"),
    ],
)
def test_a_mistake_is_one_line_that_names_file_and_key(load, text, message):
    with pytest.raises(LivenessError, match=r"^\S*Tür 1\.toml: .*\Z") as caught:
        load(text)
    assert message in str(caught.value)


@pytest.mark.parametrize(
    "line",
    [
        "source = 'rtsp://admin:hunter/2@camera/'",
        "source = 'admin:hunter2@camera/stream'",
        "source = 'rstp://admin:hunter2@camera/'",
        "source = rtsp://admin:hunter2@camera/",
        "sorce = 'rtsp://admin:hunter2@camera/'",
        "rotation = 'rtsp://admin:hunter2@camera/'",
    ],
)
def test_errors_hold_no_password(load, line):
    with pytest.raises(LivenessError) as caught:
        load(f"[[camera]]\n{line}")
    assert "hunter" not in str(caught.value)


def test_a_file_from_notepad_reads_the_same(load):
    text = "[[camera]]\nname = 'Haustür'\nsource = 2\n"
    assert load(text.replace("\n", "\r\n").encode("utf-8-sig")) == load(text)


def test_paths_are_read_from_the_files_folder(load, tmp_path):
    config = load("state_dir = 's'\n[[camera]]\nname = '../x'\nsource = 'a.mp4'\nmodel = 'm.npz'")
    camera = config.choose("../x")
    assert (camera.source, camera.model) == (str(tmp_path / "a.mp4"), str(tmp_path / "m.npz"))
    assert camera.calibration == str(tmp_path / "s/calibration/..%2Fx.npz")


def test_every_valid_name_has_calibration_files_of_its_own(load, tmp_path):
    names = ["/" * 100, "/" * 101, "%" * 128, "ü" * 64]
    config = load(
        "state_dir = '.'\n"
        + "".join(f"[[camera]]\nname = '{name}'\nsource = {n}\n" for n, name in enumerate(names))
    )
    model = load_model(SAMPLE.parent / "tests/released/calibration.npz")
    for camera in config.camera:
        store = Store(Path(camera.calibration))
        store.prepare()
        store.switch(model)
        store.switch(model)
        assert store.roll_back()
    assert len({camera.calibration for camera in config.camera}) == len(names)
    assert {Path(c.calibration).parent for c in config.camera} == {tmp_path / "calibration"}


def test_options_override_the_file(load):
    text = "[[camera]]\nsource = 3\nloop = true"
    camera = load(text, source="0", loop=False, model=Path("m.npz")).camera[0]
    assert (camera.label, camera.loop) == ("/dev/video0", True)
    assert camera.model == str(Path.cwd() / "m.npz")


def test_the_system_config_has_the_system_defaults(load, tmp_path, monkeypatch):
    monkeypatch.setattr(module, "SYSTEM_CONFIG", tmp_path / "Tür 1.toml")
    config = load("")
    assert (config.publish, config.group_access) == ("ipc:///run/liveness/verdicts.sock", True)
    assert config.camera[0].calibration == "/var/lib/liveness/calibration/door.npz"

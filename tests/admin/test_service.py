"""The systemd unit, its files, and the daemon's side of readiness and the watchdog."""

import os
import shutil
import signal
import socket
import stat
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner
from huggingface_hub import hf_hub_download

from liveness.admin import install
from liveness.cli import main
from liveness.errors import LivenessError
from liveness.model import network_store

from support.daemon import LIVENESS, PATIENCE, Daemon, camera_table

UNIT = "etc/systemd/system/liveness.service"


def service(*arguments):
    return CliRunner().invoke(main, ["service", *map(str, arguments)])


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd-analyze")
def test_the_unit_is_valid_and_hardened(tmp_path):
    assert service("install", "--root", tmp_path).exit_code == 0
    verify = subprocess.run(["systemd-analyze", "verify", tmp_path / UNIT], capture_output=True)
    assert verify.returncode == 0
    assert b"liveness" not in verify.stderr  # an unknown setting is only a warning
    security = ["systemd-analyze", "security", "--offline=true", "--threshold=20", tmp_path / UNIT]
    assert subprocess.run(security, capture_output=True).returncode == 0


def test_an_installation_in_a_home_folder_stays_visible(monkeypatch):
    monkeypatch.setattr(sys, "prefix", "/home/ana/100% doors")
    monkeypatch.setattr(sys, "executable", "/home/ana/100% doors/bin/python")
    unit = install.unit_text()
    assert 'ExecStart="/home/ana/100%% doors/bin/python" ' in unit
    assert 'BindReadOnlyPaths="/home/ana/100%% doors"\n' in unit
    assert "ProtectHome=tmpfs\n" in unit


def test_settings_and_calibrations_outlive_reinstall_and_uninstall(tmp_path):
    config = tmp_path / "etc/liveness/service.toml"
    calibration = tmp_path / "var/lib/liveness/calibration/door.npz"
    service("install", "--root", tmp_path)
    assert stat.S_IMODE(config.stat().st_mode) == 0o600
    config.write_text("# mine")
    calibration.parent.mkdir(parents=True)
    calibration.touch()
    (tmp_path / "other.toml").touch()

    assert service("install", "--root", tmp_path).exit_code == 0
    refused = service("install", "--root", tmp_path, "--config", tmp_path / "other.toml")
    assert (refused.exit_code, "exists already" in refused.output) == (1, True)
    assert service("uninstall", "--root", tmp_path).exit_code == 0
    assert config.read_text() == "# mine"
    left = {path for path in tmp_path.rglob("*") if path.is_file()}
    assert left == {config, calibration, tmp_path / "other.toml"}


def test_a_bad_config_installs_nothing(tmp_path):
    (tmp_path / "bad.toml").write_text("camra = 1")
    result = service("install", "--root", tmp_path, "--config", tmp_path / "bad.toml")
    assert (result.exit_code, "camra: unknown key" in result.output) == (1, True)
    assert not (tmp_path / "etc").exists()


def test_the_network_is_kept_where_the_service_can_read_it(tmp_path):
    store = network_store
    weights = Path(hf_hub_download(store.REPOSITORY, store.WEIGHTS, revision=store.REVISION))
    options = ["--root", tmp_path, "--network-from", weights.parent]
    desktop = os.environ | {"XDG_DATA_DIRS": str(tmp_path / "desktop")}
    subprocess.run([*LIVENESS, "service", "install", *options], env=desktop, umask=0o77, check=True)
    network = tmp_path / "usr/local/share/liveness" / store.FILE_NAME
    assert network.is_file()
    for path in (tmp_path / "usr").rglob("*"):
        assert path.stat().st_mode & 0o777 == (0o755 if path.is_dir() else 0o644)


def test_without_the_network_nothing_is_installed(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_DIRS", str(tmp_path))
    monkeypatch.setattr(install, "SHARED_DATA", tmp_path)
    monkeypatch.setattr(install, "_require_systemd", lambda: None)
    monkeypatch.setattr(install, "write_files", lambda *_: pytest.fail("files were written"))
    with pytest.raises(LivenessError, match=network_store.WEIGHTS):
        install.install(None, network_from=tmp_path)


def test_the_loop_reports_readiness_and_feeds_the_watchdog(tmp_path, scene_model):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(str(tmp_path / "n"))
        manager.settimeout(PATIENCE)
        heard = iter(lambda: manager.recv(99), None)
        env = {"NOTIFY_SOCKET": str(tmp_path / "n"), "WATCHDOG_USEC": "2000000"}
        daemon = Daemon(camera_table("/dev/null", model=scene_model), env=env)
        with daemon:  # a service waits for a camera that it cannot have
            assert b"READY=1" in heard
            assert [next(heard), next(heard)] == [b"WATCHDOG=1"] * 2
            daemon.process.send_signal(signal.SIGTERM)
            assert b"STOPPING=1" in heard

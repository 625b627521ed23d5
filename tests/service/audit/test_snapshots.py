"""Which picture of a visit is kept, and for how long."""

import os
import time

from liveness.config.outputs import AuditConfig
from liveness.service.audit.snapshots import Snapshots

from support.wire import verdict, visit


def keep(snapshots, name, jpeg=b"jpeg"):
    snapshots.offer(verdict(visit=name), jpeg)
    return snapshots.save(visit(visit=name))


def test_the_picture_shows_the_moment_that_decided_the_visit(tmp_path):
    snapshots = Snapshots(tmp_path, AuditConfig(snapshots=True))
    for number, state in enumerate(["undecided", "spoof", "undecided", "spoof", "no_face"]):
        snapshots.offer(verdict(state, visit="v-1"), b"%d" % number)
    assert (tmp_path / snapshots.save(visit())).read_bytes() == snapshots.read(visit()) == b"1"


def test_none_is_kept_unless_asked_for(tmp_path):
    assert keep(Snapshots(tmp_path, AuditConfig()), "v-1") is None
    assert not list(tmp_path.iterdir())


def test_the_oldest_go_when_the_size_limit_is_reached_even_after_a_restart(tmp_path):
    config = AuditConfig(snapshots=True, snapshot_megabytes=1)
    kept = [keep(Snapshots(tmp_path, config), f"v-{n}", bytes(300_000)) for n in range(6)]
    assert sorted(tmp_path.glob("snapshots/*")) == [tmp_path / name for name in kept[3:]]


def test_old_ones_expire_though_snapshots_are_off_and_other_files_stay(tmp_path):
    snapshots = Snapshots(tmp_path, AuditConfig(snapshots=True))
    old, recent = (tmp_path / keep(snapshots, name) for name in ("v-1", "v-2"))
    (holiday := old.with_name("holiday.jpg")).touch()
    for path, days in (old, 8), (recent, 6), (holiday, 99):
        os.utime(path, (time.time() - days * 86_400,) * 2)
    Snapshots(tmp_path, AuditConfig()).prune()
    assert set(old.parent.iterdir()) == {recent, holiday}


def test_a_folder_that_cannot_be_written_is_a_problem_until_it_can(tmp_path):
    (tmp_path / "snapshots").touch()
    snapshots = Snapshots(tmp_path, AuditConfig(snapshots=True))
    assert keep(snapshots, "v-1") is None
    assert "cannot be written" in snapshots.problem
    (tmp_path / "snapshots").unlink()
    assert keep(snapshots, "v-2") and snapshots.problem is None

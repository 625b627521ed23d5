"""The trail's file: its bound, and what can happen to it."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from liveness.service.audit.reading import TrailReader
from liveness.service.audit.records import EventRecord, decode, encode
from liveness.service.audit.trail import MAX_WAITING, Trail


@pytest.fixture
def path(tmp_path):
    return tmp_path / "audit.jsonl"


def write(trail, *numbers):
    for number in numbers:
        trail.write(EventRecord(kind="reload", detail=str(number)))


def numbers(path):
    return [int(record.detail) for record in TrailReader(path).read()]


def test_it_is_bounded_and_keeps_the_newest(path):
    write(Trail(path, 4000), *range(600))
    assert 2000 < sum(file.stat().st_size for file in path.parent.iterdir()) <= 4000
    assert numbers(path) == list(range(numbers(path)[0], 600))


def test_a_moved_or_deleted_file_is_begun_again(path, caplog):
    write(trail := Trail(path, 4000), 1)
    moved = path.rename(path.with_name("moved"))
    write(trail, 2)
    assert (numbers(moved), numbers(path)) == ([1], [2])
    path.unlink()
    write(trail, 3)
    assert numbers(path) == [3]
    assert caplog.text.count("was moved or deleted") == 2


def test_no_record_is_glued_to_a_torn_one(path):
    path.write_bytes(b'{"format":2,"time":"20')
    write(Trail(path, 4000), 1)
    assert decode(path.read_bytes().splitlines()[1]).detail == "1"


def test_a_long_failure_is_reported_once_and_loses_only_the_oldest(path, caplog):
    path.symlink_to("/dev/full")
    write(trail := Trail(path, 10**7), *range(MAX_WAITING + 5))
    assert "No space left" in trail.problem
    assert caplog.text.count("cannot be written") == 1
    path.unlink()
    trail.flush()
    assert trail.problem is None
    assert numbers(path) == list(range(5, MAX_WAITING + 5))
    assert "5 records were lost" in caplog.text


@given(st.text(), st.text())
def test_any_text_stays_on_its_line(camera, detail):
    line = encode(record := EventRecord(kind="fault", camera=camera, detail=detail))
    assert line.splitlines() == [line[:-1]]
    assert decode(line) == record

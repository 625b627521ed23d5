"""Capture times from arrivals: a frame that waited in a buffer is never called fresh."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from liveness.capture.clocks import ArrivalClock, DeviceClock, StampClock
from liveness.config.source import Read


def deliver(fps, seconds, blocked=(0, 0), per_frame=0.002):
    """Yield when each frame was taken, and its read, over a link that is blocked for a while."""
    free = 0.0
    for number in range(int(seconds * fps)):
        taken = number / fps
        ready = blocked[1] if blocked[0] <= taken < blocked[1] else taken
        waited, free = ready > free, max(ready, free) + per_frame
        yield 100 + taken, Read(100 + free, 7 + taken, waited)


def errors(clock, frames):
    """For each frame, how much too fresh the clock calls it, or None."""
    return [(at := clock.captured(read)) and at - taken for taken, read in frames]


@pytest.mark.parametrize("clock", [StampClock, ArrivalClock])
@settings(derandomize=True, deadline=None, max_examples=150)
@given(
    fps=st.sampled_from([5, 10, 15, 25, 30]),
    start=st.sampled_from([0.0, 3.0, 3.1]),
    length=st.floats(0.5, 3.5),
    per_frame=st.floats(0.001, 0.02),
)
def test_a_backlog_is_never_fresh_and_the_stream_recovers(clock, fps, start, length, per_frame):
    found = errors(clock(), deliver(fps, 16, (start, start + length), per_frame))
    assert max(error for error in found if error is not None) < 0.3
    assert found[-1] == pytest.approx(per_frame, abs=0.01)


@pytest.mark.parametrize("clock", [StampClock, ArrivalClock])
def test_a_decoder_that_cannot_keep_up_makes_frames_old(clock):
    slow = [
        (2 + t, Read(2 + r.arrived, 2 + r.stamp, r.waited))
        for t, r in deliver(30, 9, per_frame=0.04)
    ]
    found = errors(clock(), [*deliver(30, 2), *slow])
    assert found[59] is not None
    assert max(error for error in found if error is not None) < 0.1


@pytest.mark.parametrize("clock", [StampClock, DeviceClock])
def test_stalled_timestamps_give_no_frames(clock):
    clock = clock()
    assert [clock.captured(Read(100 + n / 10, 99.95 + n / 10)) for n in range(20)][-1]
    assert not any(clock.captured(Read(102 + n / 10, 99.95 + 1.9)) for n in range(20))


@pytest.mark.parametrize("jump", [-3600, 3600])
def test_a_jump_of_the_cameras_clock_is_got_over(jump):
    frames = [(t, Read(r.arrived, r.stamp + jump * (t > 103))) for t, r in deliver(10, 6)]
    found = errors(StampClock(), frames)
    assert None in found[31:34]
    assert found[-1] == pytest.approx(0, abs=0.01)


def test_a_slow_crystal_does_not_age_frames_over_a_day():
    frames = ((t, Read(t, t * (1 - 100e-6))) for t in (1 + n / 2 for n in range(172_800)))
    assert errors(StampClock(), frames)[-1] == pytest.approx(0, abs=0.001)


def test_a_devices_own_timestamps_date_its_queued_buffers():
    clock = DeviceClock()
    assert clock.captured(Read(500.0, 499.98)) == 499.98
    assert clock.captured(Read(560.0, 500.01)) == 500.01


def test_a_device_with_another_clock_is_timed_by_arrival():
    assert errors(DeviceClock(), deliver(10, 3))[-1] == pytest.approx(0, abs=0.01)

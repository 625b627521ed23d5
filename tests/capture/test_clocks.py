"""Capture times from arrivals: a frame that waited in a buffer is never called fresh."""

import random
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from liveness.capture.clocks import ArrivalClock, DeviceClock, Read, StampClock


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


def film(seconds, fps=20, speed=lambda _: 1.0, link=lambda _: 50.0, jitter=0.01, gop=1, seed=0):
    """Yield when each frame of an H.264 stream was taken, and its read.

    At a given second, the stamps run at `speed` and the link carries `link` times the bit rate.
    """
    noise, stamp, sent = random.Random(seed), 7.0, 0.0
    for number in range(int(seconds * fps)):
        taken = number / fps
        size = noise.uniform(800, 1200) * (1 if number % (gop * fps) else 8)
        sent, left = max(sent, taken), size / (1000 * (fps + 7 / gop))
        while left > 1e-9:
            step = min(0.01, left / link(sent)) if link(sent) else 0.01
            sent, left = sent + step, left - step * link(sent)
        stamp += speed(taken) / fps
        yield 100 + taken, Read(100 + sent + noise.uniform(0, jitter), stamp, size=int(size))


def true_ages(frames):
    """For each frame, its true age on arrival if the clock calls it fresh, else None."""
    clock, ages = StampClock(), []
    for taken, read in frames:
        at = clock.captured(read)
        ages.append(read.arrived - taken if at and read.arrived - at <= 0.3 else None)
    return ages


@pytest.mark.parametrize("speed", [0.4, 0.75, 0.97, 0.995, 1.005, 1.03, 1.33, 2.5])
@pytest.mark.parametrize(("fps", "gop"), [(5, 2), (20, 1), (30, 2)])
def test_stamps_at_another_pace_lose_no_frame_after_the_first_seconds(speed, fps, gop):
    ages = true_ages(film(120, fps, lambda _: speed, gop=gop))
    assert None not in ages[3 * fps :]


@pytest.mark.parametrize("night", [0.5, 0.75, 1.33, 2.0])
@pytest.mark.parametrize("dusk", [10.0, 10.3, 10.7])
def test_a_change_of_pace_is_followed_before_the_stream_would_be_reopened(night, dusk):
    ages = true_ages(film(40, speed=lambda at: night if dusk < at < 25 else 1.0))
    assert None not in ages[20:200] + ages[260:500] + ages[560:]


@given(
    speed=st.sampled_from([0.5, 0.75, 0.97, 1.0, 1.03, 1.33, 2.0]),
    fps=st.sampled_from([5, 10, 20, 30]),
    gop=st.sampled_from([1, 2, 4]),
    narrowed=st.one_of(st.just(0.0), st.floats(0.3, 0.97)),
    widened=st.sampled_from([1.2, 2.0, 50.0]),
    start=st.floats(6, 8),
    length=st.floats(0.5, 20),
    seed=st.integers(0, 99),
)
@settings(max_examples=100)
def test_a_narrow_or_blocked_link_is_never_taken_for_another_pace(
    speed, fps, gop, narrowed, widened, start, length, seed
):
    def link(at):
        return 50.0 if at < start else narrowed if at < start + length else widened

    ages = true_ages(film(30, fps, lambda _: speed, link, gop=gop, seed=seed))
    assert max(filter(None, ages)) < 0.5


@pytest.mark.parametrize("link", [0.5, 0.75, 0.9])
def test_a_link_that_is_too_narrow_from_the_start_gives_no_old_frame(link):
    frames = list(film(60, link=lambda _: link))
    unknowable = frames[0][1].arrived - frames[0][0]
    assert max(filter(None, true_ages(frames)), default=0) < unknowable + 0.35


def test_a_delay_that_comes_at_once_and_stays_is_not_forgiven():
    frames = [(t, Read(r.arrived + (t >= 105), r.stamp, size=r.size)) for t, r in film(30)]
    ages = true_ages(frames)
    assert ages[99] and not any(ages[100:])


@pytest.mark.parametrize("clock", [StampClock, ArrivalClock, DeviceClock])
def test_frames_that_arrive_together_get_times_of_their_own(clock):
    clock = clock()
    reads = (Read(100 + n // 3 * 3 / 25, 7 + n / 25, waited=n % 3 == 0) for n in range(200))
    times = list(filter(None, map(clock.captured, reads)))
    assert len(times) > 100
    assert all(earlier < later for earlier, later in pairwise(times))


def test_a_pace_is_found_at_the_second_key_frame_however_late_that_is():
    assert None not in true_ages(film(40, speed=lambda _: 0.75, gop=12))[12 * 20 + 8 :]

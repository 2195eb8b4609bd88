import math
import queue
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from device.domain.errors import HardwareError
from device.hardware import frame_source
from device.hardware.cameras import EMPTY_FRAME
from device.hardware.config import CameraConfig
from device.hardware.frame_source import ThreadedFrameSource
from device.hardware.frames import Frame

TIMEOUT_SECONDS = 20


class ScriptedCamera:
    """Each capture blocks until the test supplies a timestamp, a function that returns one, or an error."""

    def __init__(self):
        self.results = queue.Queue()
        self.open_error = None
        self.may_open, self.may_close = threading.Event(), threading.Event()
        self.may_open.set()
        self.may_close.set()
        self.calls = []
        self.threads = set()

    def record_call(self, name):
        self.threads.add(threading.current_thread())
        self.calls.append(name)

    def open(self, config):
        self.record_call("open")
        self.may_open.wait()
        if error := self.open_error:
            raise error
        return self

    def capture_frame(self):
        self.record_call("capture")
        result = self.results.get()
        if isinstance(result, Exception):
            raise result
        return Frame(EMPTY_FRAME, result() if callable(result) else result)

    def close(self):
        self.record_call("close")
        self.may_close.wait()

    def deliver_frame(self):
        self.results.put(time.monotonic)


@pytest.fixture
def camera():
    return ScriptedCamera()


@pytest.fixture
def executor():
    with ThreadPoolExecutor() as executor:
        yield executor


@pytest.fixture
def source(camera, executor, monkeypatch):
    """Depends on `executor` so that it closes first, which ends any waiter."""
    monkeypatch.setattr(frame_source, "CAPTURE_TIMEOUT_SECONDS", TIMEOUT_SECONDS)
    monkeypatch.setattr(frame_source, "OPEN_TIMEOUT_SECONDS", TIMEOUT_SECONDS)
    monkeypatch.setattr(frame_source, "REOPEN_INTERVAL_SECONDS", 0.005)
    monkeypatch.setattr(frame_source, "CLOSE_TIMEOUT_SECONDS", 0.01)
    source = ThreadedFrameSource(CameraConfig(), camera.open)
    yield source
    source.close()
    camera.may_open.set()
    camera.may_close.set()
    camera.deliver_frame()
    for thread in camera.threads:
        thread.join(TIMEOUT_SECONDS)
        assert not thread.is_alive()


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


def get_fault_message(source):
    try:
        source.wait_for_frame(after=-math.inf, timeout_seconds=0)
    except HardwareError as error:
        return str(error)
    return None


def capture_first_frame(source, camera):
    camera.deliver_frame()
    return source.wait_for_frame(after=-math.inf)


def test_one_daemon_thread_makes_every_driver_call_and_only_on_demand(source, camera, monkeypatch):
    assert (camera.calls, source.blocked_seconds) == ([], 0)
    frame = capture_first_frame(source, camera)
    assert source.wait_for_frame(after=frame.exposed_at - 1) is frame
    assert source.blocked_seconds == 0
    monkeypatch.setattr(frame_source, "CLOSE_TIMEOUT_SECONDS", TIMEOUT_SECONDS)
    source.close()
    assert camera.calls == ["open", "capture", "close"]
    [thread] = camera.threads
    assert thread.daemon


def test_frames_that_are_not_later_than_after_are_skipped(source, camera):
    now = time.monotonic()
    for age_seconds in [3, 2, 1]:
        camera.results.put(now - age_seconds)
    assert source.wait_for_frame(after=now - 2).exposed_at == now - 1


def test_demand_on_a_slow_camera_outlasts_the_callers_timeout(source, camera):
    now = time.monotonic()
    assert source.wait_for_frame(after=now - 2, timeout_seconds=0.01) is None
    camera.results.put(now - 3)
    camera.results.put(now - 1)
    wait_until(camera.results.empty)
    assert source.wait_for_frame(after=now - 2).exposed_at == now - 1
    assert camera.calls.count("capture") == 2


def test_concurrent_waiters_each_get_a_frame_later_than_their_own_after(source, camera, executor):
    now = time.monotonic()
    early, late = (executor.submit(source.wait_for_frame, after=now - age) for age in (4, 2))
    camera.results.put(now - 3)
    assert early.result(TIMEOUT_SECONDS).exposed_at == now - 3
    assert not late.done()
    camera.results.put(now - 1)
    assert late.result(TIMEOUT_SECONDS).exposed_at == now - 1


@pytest.mark.parametrize(
    ("result", "message"),
    [
        (HardwareError("unplugged"), "unplugged"),
        (ZeroDivisionError(), "failed with ZeroDivisionError"),
        (math.inf, "in the future"),
    ],
)
def test_capture_failure_reaches_every_waiter_and_the_camera_recovers(
    source, camera, executor, result, message
):
    frame = capture_first_frame(source, camera)
    camera.may_close.clear()
    waiters = [executor.submit(source.wait_for_frame, after=frame.exposed_at) for _ in range(2)]
    camera.results.put(result)
    for waiter in waiters:
        with pytest.raises(HardwareError, match=message):
            waiter.result(TIMEOUT_SECONDS)
    camera.may_close.set()
    wait_until(lambda: camera.calls[3:] == ["close", "open", "capture"])
    assert message in get_fault_message(source)
    camera.deliver_frame()
    wait_until(lambda: get_fault_message(source) is None)
    assert source.wait_for_frame(after=frame.exposed_at, timeout_seconds=0) is not None


def test_open_is_retried_without_callers_and_logged_once(source, camera, caplog):
    camera.open_error = KeyError("sensor")
    with pytest.raises(HardwareError, match="failed with KeyError"):
        source.wait_for_frame(after=0)
    wait_until(lambda: len(camera.calls) > 3)
    assert len(caplog.records) == 1
    camera.open_error = None
    camera.deliver_frame()
    wait_until(lambda: get_fault_message(source) is None)


def test_failure_to_close_does_not_prevent_recovery(source, camera):
    camera.close = lambda: 1 / 0
    camera.results.put(HardwareError("unplugged"))
    wait_until(lambda: get_fault_message(source) == "unplugged")
    camera.deliver_frame()
    wait_until(lambda: get_fault_message(source) is None)


def test_stalled_capture_is_a_fault_until_a_frame_arrives(source, camera, monkeypatch):
    frame = capture_first_frame(source, camera)
    monkeypatch.setattr(frame_source, "CAPTURE_TIMEOUT_SECONDS", 0.02)
    with pytest.raises(HardwareError, match=r"no new frame within 0\.02 s"):
        source.wait_for_frame(after=frame.exposed_at)
    wait_until(lambda: source.blocked_seconds > 0.02)
    assert get_fault_message(source) is not None
    monkeypatch.setattr(frame_source, "CAPTURE_TIMEOUT_SECONDS", TIMEOUT_SECONDS)
    camera.deliver_frame()
    wait_until(lambda: get_fault_message(source) is None)
    assert "close" not in camera.calls


def test_stall_is_detected_by_a_caller_that_only_polls(source, camera, monkeypatch):
    capture_first_frame(source, camera)
    monkeypatch.setattr(frame_source, "CAPTURE_TIMEOUT_SECONDS", 0.02)
    with pytest.raises(HardwareError, match="no new frame"):
        wait_until(lambda: source.wait_for_frame(after=time.monotonic(), timeout_seconds=0))


def test_opening_has_its_own_timeout(source, camera, monkeypatch):
    camera.may_open.clear()
    monkeypatch.setattr(frame_source, "CAPTURE_TIMEOUT_SECONDS", 0.001)
    assert source.wait_for_frame(after=0, timeout_seconds=0.02) is None
    monkeypatch.setattr(frame_source, "OPEN_TIMEOUT_SECONDS", 0.05)
    with pytest.raises(HardwareError, match=r"within 0\.05 s"):
        source.wait_for_frame(after=0)
    wait_until(lambda: source.blocked_seconds > 0)


def test_stale_frames_are_a_fault_that_they_do_not_clear(source, camera, monkeypatch):
    camera.capture_frame = lambda: time.sleep(0.001) or Frame(EMPTY_FRAME, time.monotonic() - 100)
    monkeypatch.setattr(frame_source, "CAPTURE_TIMEOUT_SECONDS", 0.02)
    with pytest.raises(HardwareError, match="no new frame") as failure:
        source.wait_for_frame(after=time.monotonic())
    wait_until(lambda: camera.calls.count("open") > 2)
    assert get_fault_message(source) == str(failure.value)


def test_timeout_of_a_future_demand_starts_at_its_after(source, camera, monkeypatch):
    capture_first_frame(source, camera)
    monkeypatch.setattr(frame_source, "CAPTURE_TIMEOUT_SECONDS", 0.001)
    assert source.wait_for_frame(after=time.monotonic() + 1000, timeout_seconds=0.02) is None


@pytest.mark.parametrize("after", [math.inf, math.nan])
def test_unreachable_after_is_rejected(source, after):
    with pytest.raises(ValueError, match="after="):
        source.wait_for_frame(after=after)


def test_close_wakes_waiters_and_returns_while_the_driver_is_blocked(source, camera, executor):
    waiter = executor.submit(source.wait_for_frame, after=0)
    wait_until(lambda: "capture" in camera.calls)
    source.close()
    with pytest.raises(HardwareError, match="closed"):
        waiter.result(TIMEOUT_SECONDS)
    assert "close" not in camera.calls
    camera.deliver_frame()
    wait_until(lambda: "close" in camera.calls)


def test_source_closed_before_use_never_opens_the_camera(source, camera):
    source.close()
    assert get_fault_message(source) == "the camera is closed"
    assert camera.calls == []

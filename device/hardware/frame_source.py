"""A frame source that confines a camera to one thread, so that a blocked driver blocks no caller."""

import logging
import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from device.domain.errors import HardwareError
from device.hardware.cameras import Camera, open_camera
from device.hardware.config import CameraConfig
from device.hardware.frames import CAPTURE_TIMEOUT_SECONDS, Frame

OPEN_TIMEOUT_SECONDS = 10.0  # replaces CAPTURE_TIMEOUT_SECONDS until the camera's first frame
REOPEN_INTERVAL_SECONDS = 2.0
CLOSE_TIMEOUT_SECONDS = 2.0

log = logging.getLogger(__name__)


class ThreadedFrameSource:
    """Captures only while a demand is pending, or to recover from a fault.

    A demand is a caller's `after`. It is pending until a later frame arrives, even if the caller times out.
    """

    def __init__(
        self, config: CameraConfig, open_camera: Callable[[CameraConfig], Camera] = open_camera
    ) -> None:
        self._config = config
        self._open_camera = open_camera
        self._call_started_at: float | None = None
        self._condition = threading.Condition()  # guards the attributes below
        self._thread: threading.Thread | None = None
        self._frame: Frame | None = None
        self._demands: dict[float, float] = {}  # from `after` to the time at which its timeout starts
        self._first_frame_at: float | None = None  # None while the camera is opening
        self._fault_message: str | None = None
        self._is_closed = False

    @property
    def blocked_seconds(self) -> float:
        started_at = self._call_started_at
        return 0.0 if started_at is None else time.monotonic() - started_at

    def wait_for_frame(self, *, after: float, timeout_seconds: float | None = None) -> Frame | None:
        if not after < math.inf:
            raise ValueError(f"no frame can be exposed later than after={after}")
        deadline = math.inf if timeout_seconds is None else time.monotonic() + timeout_seconds
        with self._condition:
            while True:
                if self._is_closed:
                    raise HardwareError("the camera is closed")
                self._expire_demands()
                if self._fault_message is not None:
                    raise HardwareError(self._fault_message)
                if self._frame is not None and self._frame.exposed_at > after:
                    return self._frame
                self._add_demand(after)
                now = time.monotonic()
                if now >= deadline:
                    return None
                self._condition.wait(min(deadline, self._get_demand_deadline()) - now)

    def set_config(self, config: CameraConfig) -> None:
        with self._condition:
            if config != self._config:
                self._config, self._first_frame_at = config, None
                self._condition.notify_all()

    def close(self) -> None:
        with self._condition:
            self._is_closed = True
            self._condition.notify_all()
        if self._thread is not None:
            self._thread.join(CLOSE_TIMEOUT_SECONDS)  # a blocked driver may never return

    # These methods require the caller to hold `_condition`.

    def _add_demand(self, after: float) -> None:
        if self._thread is None:
            thread = threading.Thread(target=self._run_thread, name="camera", daemon=True)
            thread.start()
            self._thread = thread
        if after not in self._demands:
            self._demands[after] = max(after, time.monotonic())
            self._condition.notify_all()

    def _get_demand_deadline(self) -> float:
        oldest_demand_at = min(self._demands.values(), default=math.inf)
        if self._first_frame_at is None:
            return oldest_demand_at + OPEN_TIMEOUT_SECONDS
        return max(oldest_demand_at, self._first_frame_at) + CAPTURE_TIMEOUT_SECONDS

    def _expire_demands(self) -> None:
        if time.monotonic() >= self._get_demand_deadline():
            seconds = OPEN_TIMEOUT_SECONDS if self._first_frame_at is None else CAPTURE_TIMEOUT_SECONDS
            self._set_fault(f"the camera gave no new frame within {seconds:g} s: check its cable")

    def _set_fault(self, message: str) -> None:
        self._fault_message = message
        self._demands.clear()
        self._condition.notify_all()

    # These methods run in the camera's thread.

    def _run_thread(self) -> None:
        while True:
            self._run_camera(config := self._config)
            with self._condition:
                self._condition.wait_for(partial(self._is_obsolete, config), REOPEN_INTERVAL_SECONDS)
                self._first_frame_at = None
                if self._is_closed:
                    return

    def _is_obsolete(self, config: CameraConfig) -> bool:
        return self._is_closed or config is not self._config

    def _run_camera(self, config: CameraConfig) -> None:
        """Open the camera, and capture until it fails, the config changes or the source is closed."""
        camera = None
        try:
            with self._time_driver_call():
                camera = self._open_camera(config)
            while self._wait_for_demand(config):
                with self._time_driver_call():
                    frame = camera.capture_frame()
                self._publish_frame(frame)
        except Exception as error:
            self._report_error(error)  # before closing, which can block
        if camera is not None:
            try:
                with self._time_driver_call():
                    camera.close()
            except Exception:
                log.debug("closing the camera failed", exc_info=True)  # would recur at every reopening

    def _wait_for_demand(self, config: CameraConfig) -> bool:
        """Return False once the camera must be closed."""
        with self._condition:
            self._condition.wait_for(
                lambda: self._is_obsolete(config) or self._demands or self._fault_message is not None
            )
            return not self._is_obsolete(config)

    def _publish_frame(self, frame: Frame) -> None:
        with self._condition:
            now = time.monotonic()
            if not frame.exposed_at <= now:  # it would pass for a frame exposed after a lamp switched
                raise HardwareError("the camera gives timestamps that are in the future")
            is_new = self._frame is None or frame.exposed_at > self._frame.exposed_at
            if self._fault_message is not None:
                if not is_new or now - frame.exposed_at >= CAPTURE_TIMEOUT_SECONDS:
                    raise HardwareError(self._fault_message)  # a stale frame is no recovery, so reopen
                self._fault_message = None
            if self._first_frame_at is None:
                self._first_frame_at = now
            if is_new:
                self._frame = frame
                self._demands = {
                    after: started_at
                    for after, started_at in self._demands.items()
                    if after >= frame.exposed_at
                }
                self._condition.notify_all()
            self._expire_demands()  # ends a run of stale frames even if no caller is waiting

    def _report_error(self, error: Exception) -> None:
        is_expected = isinstance(error, HardwareError)
        # The text of an arbitrary exception may differ at every retry, so only the log has it.
        message = str(error) if is_expected else f"the camera failed with {type(error).__name__}"
        with self._condition:
            is_new = message != self._fault_message
            self._first_frame_at = None
            self._set_fault(message)
        if is_new and not is_expected:
            log.error("%s", message, exc_info=error)

    @contextmanager
    def _time_driver_call(self) -> Iterator[None]:
        self._call_started_at = time.monotonic()
        try:
            yield
        finally:
            self._call_started_at = None

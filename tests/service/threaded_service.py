"""The real service in threads of this process, on file-backed pins and cameras that a test controls."""

import threading
import time
from contextlib import contextmanager, nullcontext
from functools import partial

import numpy as np

from device.domain.errors import EarisError, HardwareError
from device.hardware.clock import SystemClock
from device.hardware.frame_source import ThreadedFrameSource
from device.hardware.frames import Frame
from device.service import daemon
from device.service.config import read_config
from device.service.control_socket import is_service_running, send_request
from tests.support import DeviceCli, wait_until

PINS = {"relay": 17, "exit_button": 5, "left_lamp": 12, "right_lamp": 13, "light": 25, "button": 27}
PINS |= {"buzzer": 24}
LAMPS = ("light", "left_lamp", "right_lamp")
BLANK_FRAME = np.full((120, 160), 128, np.uint8)


class FakeCamera:
    """Its timestamps are multiples of `period_seconds`, as a sensor's are."""

    def __init__(self):
        self.render_frame = lambda: BLANK_FRAME
        self.period_seconds = 0.05
        self.frame_count = 0
        self.is_unplugged = False
        self.is_blocked = False
        self._resume_event = threading.Event()
        self._resume_event.set()

    def stall_camera(self):
        self._resume_event.clear()

    def resume_camera(self):
        self._resume_event.set()

    def capture_frame(self):
        self.is_blocked = not self._resume_event.is_set()
        self._resume_event.wait()
        self.is_blocked = False
        if self.is_unplugged:
            raise HardwareError("the camera is unplugged")
        exposed_at = (time.monotonic() // self.period_seconds + 1) * self.period_seconds
        pixels = self.render_frame()  # before the exposure, so that a late lamp cannot appear in it
        time.sleep(max(exposed_at - time.monotonic(), 0) + 0.001)
        self.frame_count += 1
        return Frame(pixels, exposed_at)

    def close(self):
        pass


class ThreadedService:
    """`cameras[index]` is the camera that a config table selects with `index`."""

    def __init__(self, directory):
        self.directory, self.cli = directory, DeviceCli(directory)
        self.state_directory, self.config_path = self.cli.state_directory, directory / "door.toml"
        self.cameras = [FakeCamera(), FakeCamera()]
        self.create_source = partial(ThreadedFrameSource, open_camera=lambda each: self.cameras[each.index])
        self.error = None  # that stopped the service
        self.write_config()

    def write_config(self, tables="[recognition]\nlight_challenge = false"):
        pins = "".join(f"{role} = {number}\n" for role, number in PINS.items())
        self.config_path.write_text(f'[pins]\n{pins}simulated = "pins"\n{tables}\n')

    @contextmanager
    def run_service(self):
        clock = SystemClock()
        thread = threading.Thread(target=self._run_thread, args=[clock])
        thread.start()
        try:
            wait_until(lambda: is_service_running(self.state_directory) or not thread.is_alive())
            yield
        finally:
            clock.stop_event.set()
            for camera in self.cameras:
                camera.resume_camera()
            thread.join()

    def run_service_if(self, is_running):
        return self.run_service() if is_running else nullcontext()

    def get_state(self):
        return send_request(self.state_directory).door

    def set_button(self, role, is_pressed):
        (self.directory / "pins" / f"gpio{PINS[role]}").write_text("0" if is_pressed else "1")

    def read_history(self, role):
        """Return whether the output was on after each change."""
        changes = map(str.split, (self.directory / "pins" / "history").read_text().splitlines())
        return [level == "1" for _, pin, level in changes if int(pin) == PINS[role]]

    def list_lit_lamps(self):
        return [lamp for lamp in LAMPS if self.read_history(lamp)[-1]]

    def _run_thread(self, clock):
        try:
            daemon.run_service(read_config(self.config_path), self.state_directory, clock, self.create_source)
        except EarisError as error:
            self.error = error

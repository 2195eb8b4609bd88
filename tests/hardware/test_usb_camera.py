from pathlib import Path

import cv2
import numpy as np
import pytest

from device.domain.errors import HardwareError
from device.hardware.cameras import open_camera, usb
from device.hardware.config import CameraConfig
from tests.hardware.simulated_time import SimulatedTime

CONFIG = CameraConfig(kind="usb")


class FakeVideoCapture:
    """A V4L2 queue: the sensor runs freely, and a frame is dropped if it starts while no buffer is free."""

    def __init__(self, clock):
        self.clock = clock
        self.period_seconds = 0.04
        self.clock_offset_seconds = 0
        self.is_open = self.is_connected = self.is_decodable = True
        self.properties = {cv2.CAP_PROP_FPS: 25}
        self.queued_timestamps = []
        self.next_timestamp = clock.now
        self.decode_count = 0

    def open(self, device, backend):
        assert backend == cv2.CAP_V4L2
        self.node = Path(device).name
        return self

    def isOpened(self):
        return self.is_open

    def set(self, name, value):
        self.properties[name] = value

    def get(self, name):
        return self.properties[name]

    def grab(self):
        while self.next_timestamp <= self.clock.now or not self.queued_timestamps:
            if len(self.queued_timestamps) < self.properties[cv2.CAP_PROP_BUFFERSIZE]:
                self.queued_timestamps.append(self.next_timestamp)
            self.next_timestamp += self.period_seconds
        self.timestamp = self.queued_timestamps.pop(0)
        self.clock.now = max(self.clock.now, self.timestamp + 0.9 * self.period_seconds)  # the transfer
        self.properties[cv2.CAP_PROP_POS_MSEC] = (self.timestamp + self.clock_offset_seconds) * 1000
        return self.is_connected

    def retrieve(self):
        self.decode_count += 1
        self.clock.now += 0.01
        return self.is_decodable, np.full((48, 64, 3), 90, np.uint8)

    def release(self):
        self.is_open = False


@pytest.fixture
def driver(tmp_path, monkeypatch):
    """A Pi camera at video0, and two identical USB cameras at video2 and video10."""
    links = {
        "by-path/platform-fe801000.csi-video-index0": "video0",
        "by-path/platform-xhci-hcd.1-usb-0:1:1.0-video-index0": "video2",
        "by-path/platform-xhci-hcd.1-usbv2-0:1:1.0-video-index0": "video2",
        "by-path/platform-xhci-hcd.1-usb-0:1:1.0-video-index1": "video3",
        "by-path/platform-xhci-hcd.0-usb-0:2:1.0-video-index0": "video10",
        "by-id/usb-Acme-video-index0": "video10",
        "by-id/usb-Acme-video-index1": "video11",
    }
    for name, node in links.items():
        (tmp_path / node).touch()
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).symlink_to(f"../{node}")
    capture = FakeVideoCapture(SimulatedTime())
    monkeypatch.setattr(usb, "V4L_DIRECTORY", tmp_path)
    monkeypatch.setattr(usb, "time", capture.clock)
    monkeypatch.setattr(cv2, "VideoCapture", capture.open)
    return capture


@pytest.mark.parametrize(("index", "expected_node"), [(0, "video2"), (1, "video10")])
def test_index_counts_only_usb_capture_nodes(driver, index, expected_node):
    open_camera(CameraConfig(kind="usb", index=index))
    assert driver.node == expected_node


def test_path_selects_a_camera(driver, tmp_path):
    open_camera(CameraConfig(kind="usb", path=tmp_path / "by-id/usb-Acme-video-index0", size=(800, 600)))
    assert (driver.node, driver.properties[cv2.CAP_PROP_FRAME_HEIGHT]) == ("video10", 600)


def test_error_for_a_missing_camera_lists_those_found(driver, tmp_path):
    for config in [CameraConfig(kind="usb", index=2), CameraConfig(kind="usb", path=tmp_path / "video9")]:
        with pytest.raises(HardwareError, match=r"not connected.*\(index 0\).*Acme-video-index0 \(index 1\)"):
            open_camera(config)


def test_missing_v4l_directory_means_no_cameras(driver, tmp_path, monkeypatch):
    monkeypatch.setattr(usb, "V4L_DIRECTORY", tmp_path / "missing")
    with pytest.raises(HardwareError, match="USB camera 0 is not connected; USB cameras found: none"):
        open_camera(CONFIG)


def test_consecutive_captures_return_every_frame_in_grey(driver):
    camera = open_camera(CONFIG)
    frames = [camera.capture_frame() for _ in range(10)]
    assert np.array_equal(frames[0].pixels, np.full((48, 64), 90))
    assert np.diff([frame.exposed_at for frame in frames]) == pytest.approx([0.04] * 9)
    assert frames[-1].exposed_at == pytest.approx(driver.timestamp - 0.04)
    camera.close()
    assert not driver.is_open


def test_frames_buffered_during_an_idle_gap_are_dropped_without_decoding(driver):
    camera = open_camera(CONFIG)
    camera.capture_frame()
    driver.clock.now += 60
    requested_at = driver.clock.now
    assert camera.capture_frame().exposed_at == pytest.approx(requested_at, abs=0.04)
    assert driver.decode_count == 2


def test_exposure_is_dated_earlier_when_the_camera_runs_below_its_nominal_rate(driver):
    driver.period_seconds = 0.2
    camera = open_camera(CONFIG)
    exposure_times = [camera.capture_frame().exposed_at for _ in range(5)]
    assert np.diff(exposure_times) == pytest.approx([0.2] * 4)
    assert exposure_times[-1] == pytest.approx(driver.timestamp - 0.2)


@pytest.mark.parametrize(
    ("attribute", "value", "message"),
    [
        ("is_open", False, "does not open"),
        ("is_connected", False, "gives no frames"),
        ("is_decodable", False, "gives frames that cannot be decoded"),
        ("clock_offset_seconds", 1.8e9, "gives timestamps"),
        ("clock_offset_seconds", -1000, "gives timestamps"),
    ],
)
def test_driver_failure_is_a_fault(driver, attribute, value, message):
    setattr(driver, attribute, value)
    with pytest.raises(HardwareError, match=f"USB camera 0 {message}"):
        open_camera(CONFIG).capture_frame()

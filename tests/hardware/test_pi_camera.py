import os
import sys
from types import SimpleNamespace
from unittest.mock import MagicMock, create_autospec

import numpy as np
import pytest

from device.domain.errors import HardwareError
from device.hardware.cameras import open_camera
from device.hardware.config import CameraConfig


@pytest.fixture
def library(picamera2, real_signatures, monkeypatch):
    """The picamera2 module. Its `constructor` mock receives the arguments of `Picamera2.__init__`."""

    class Picamera2:
        load_tuning_file = picamera2.Picamera2.load_tuning_file

        def __new__(cls):
            return picamera2.Picamera2.return_value

        def __init__(self, *arguments, **keywords):
            picamera2.Picamera2(*arguments, **keywords)

    mapped_array = create_autospec(real_signatures("picamera2", "picamera2/request.py").MappedArray)
    mapped_array.return_value.__exit__.return_value = False
    module = SimpleNamespace(
        Picamera2=Picamera2,
        MappedArray=mapped_array,
        constructor=picamera2.Picamera2,
        buffer=mapped_array.return_value.__enter__.return_value,
    )
    monkeypatch.setitem(sys.modules, "picamera2", module)
    monkeypatch.setitem(sys.modules, "libcamera", MagicMock())
    return module


@pytest.fixture
def module3(picamera2, library):
    """A camera that rounds 1001x601 down, and pads each row to 1024 bytes."""
    library.buffer.array = np.zeros((900, 1024), np.uint8)
    library.buffer.array[:600, :1000] = 200
    picamera2.request.get_metadata.return_value = {"SensorTimestamp": 50 * 10**9, "ExposureTime": 20_000}
    camera = picamera2.Picamera2.return_value
    camera.camera_controls = {
        **dict.fromkeys(["AfMode", "LensPosition", "AnalogueGain"]),
        "ExposureTime": (1, 66_666, 20_000),
        "FrameDurationLimits": (33_333, 120_000, 33_333),
    }
    camera.camera_configuration.return_value = {"main": {"size": (1000, 600), "stride": 1024}}
    camera.captured_request.return_value.__enter__.return_value = picamera2.request
    camera.captured_request.return_value.__exit__.return_value = False
    return camera


def get_requested_controls(camera):
    return camera.create_video_configuration.call_args.kwargs["controls"]


def test_frame_is_the_unpadded_luma_plane_dated_at_the_start_of_exposure(module3):
    frame = open_camera(CameraConfig(size=(1001, 601))).capture_frame()
    assert frame.pixels.shape == (600, 1000)
    assert (frame.pixels == 200).all()
    assert frame.exposed_at == pytest.approx(49.98)
    module3.captured_request.assert_called_once_with(wait=2.0)
    assert get_requested_controls(module3)["LensPosition"] == 5


def test_frame_without_padding_is_copied_out_of_the_camera_buffer(module3, library):
    module3.camera_configuration.return_value = {"main": {"size": (1024, 600), "stride": 1024}}
    assert not np.shares_memory(open_camera(CameraConfig()).capture_frame().pixels, library.buffer.array)


def test_frame_without_a_timestamp_is_a_fault(module3, picamera2):
    picamera2.request.get_metadata.return_value = {}
    with pytest.raises(HardwareError, match="SensorTimestamp"):
        open_camera(CameraConfig()).capture_frame()


def test_colour_space_has_the_full_range(module3):
    open_camera(CameraConfig())
    colour_space = module3.create_video_configuration.call_args.kwargs["colour_space"]
    assert colour_space is sys.modules["libcamera"].ColorSpace.Sycc()


def test_index_and_tuning_reach_the_constructor(module3, library):
    open_camera(CameraConfig(index=1, tuning="imx219_noir.json"))
    library.constructor.assert_called_once_with(1, tuning=library.Picamera2.load_tuning_file.return_value)


def test_unsupported_controls_are_not_requested(module3):
    module3.camera_controls = {"ExposureTime": (1, 66_666, 20_000)}
    open_camera(CameraConfig(exposure_us=8000))
    assert get_requested_controls(module3) == {"ExposureTime": 8000}


@pytest.mark.parametrize(("exposure_us", "expected_us"), [(0, 33_333), (8000, 33_333), (50_000, 52_000)])
def test_frame_duration_fits_the_exposure(module3, exposure_us, expected_us):
    open_camera(CameraConfig(exposure_us=exposure_us))
    assert get_requested_controls(module3)["FrameDurationLimits"] == (33_333, expected_us)


def test_exposure_above_the_limit_is_a_fault(module3):
    with pytest.raises(HardwareError, match=r"exposure_us = 80000 exceeds the limit .* 66666"):
        open_camera(CameraConfig(exposure_us=80_000))
    module3.close.assert_called_once_with()


def test_exposure_limit_is_that_of_the_configured_sensor_mode(module3):
    module3.configure.side_effect = lambda _: module3.camera_controls.update(ExposureTime=(9, 10**7, None))
    open_camera(CameraConfig(exposure_us=80_000))
    module3.close.assert_not_called()


def test_stalled_capture_times_out_and_is_cancelled_before_closing(module3):
    module3.captured_request.side_effect = TimeoutError
    camera = open_camera(CameraConfig())
    with pytest.raises(HardwareError, match=r"no frames \(timed out\): check its cable"):
        camera.capture_frame()
    camera.close()
    assert [name for name, *_ in module3.method_calls[-2:]] == ["cancel_all_and_flush", "close"]


def test_camera_that_fails_to_start_is_closed(module3):
    module3.start.side_effect = RuntimeError("no buffers")
    with pytest.raises(HardwareError, match="does not start"):
        open_camera(CameraConfig())
    module3.close.assert_called_once_with()


@pytest.mark.parametrize("failure", [RuntimeError("Device or resource busy"), IndexError("out of range")])
def test_missing_or_busy_camera_is_a_fault_and_leaks_no_descriptor(module3, library, failure):
    read_descriptor, module3.notifyme_w = os.pipe()
    module3.notifymeread = os.fdopen(read_descriptor, "rb")
    library.constructor.side_effect = failure
    with pytest.raises(HardwareError, match=rf"camera 0 does not open \({failure}\)"):
        open_camera(CameraConfig())
    assert module3.notifymeread.closed
    with pytest.raises(OSError, match="Bad file descriptor"):
        os.fstat(module3.notifyme_w)


def test_missing_library_is_a_fault(monkeypatch):
    monkeypatch.setitem(sys.modules, "libcamera", None)
    with pytest.raises(HardwareError, match="libcamera is missing: sudo apt install"):
        open_camera(CameraConfig())


def test_mock_enforces_the_real_library_signature(module3):
    with pytest.raises(TypeError):
        module3.captured_request(timeout=2)

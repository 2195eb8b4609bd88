"""A Raspberry Pi camera module, through picamera2."""

import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from device.domain.errors import HardwareError
from device.hardware.config import CameraConfig
from device.hardware.frames import CAPTURE_TIMEOUT_SECONDS, Frame

DEFAULT_SIZE = (2304, 1296)  # Camera Module 3's full view; an iris at 20 cm is 100 pixels across
BUFFER_COUNT = 4  # one being copied, one queued by picamera2, and two for the sensor
FRAME_DURATION_US = 33_333
EXPOSURE_MARGIN_US = 2_000  # a sensor's frame lasts some lines longer than its exposure

# Opening and closing change process-wide state: libcamera's camera manager and the tuning file's variable.
_camera_manager_lock = threading.Lock()


class PiCamera:
    def __init__(self, config: CameraConfig) -> None:
        try:
            import libcamera
            import picamera2
        except ImportError as error:
            raise HardwareError(f"{error.name} is missing: sudo apt install python3-picamera2") from error
        self._name = f"camera {config.index}"
        self._map_array = picamera2.MappedArray
        with _camera_manager_lock, ExitStack() as cleanup:
            with _translate_errors(f"{self._name} does not open"):
                self._camera = _construct_picamera2(picamera2.Picamera2, config)
            cleanup.callback(self._camera.close)
            with _translate_errors(f"{self._name} does not start"):
                self._configure_stream(config, libcamera)
                self._check_exposure(config.exposure_us)
                self._camera.start()
            cleanup.pop_all()
        self._width, self._height = self._camera.camera_configuration()["main"]["size"]  # may be rounded

    def capture_frame(self) -> Frame:
        with (
            _translate_errors(f"{self._name} gives no frames"),
            self._camera.captured_request(wait=CAPTURE_TIMEOUT_SECONDS) as request,
            self._map_array(request, "main", write=False) as buffer,
        ):
            # The Y plane, unpadded. It must be a copy, because the camera reuses the buffer.
            pixels = buffer.array[: self._height, : self._width].copy()
            metadata = request.get_metadata()
            # SensorTimestamp is the first row's readout, in CLOCK_MONOTONIC nanoseconds.
            return Frame(pixels, metadata["SensorTimestamp"] / 1e9 - metadata["ExposureTime"] / 1e6)

    def close(self) -> None:
        with _camera_manager_lock, _translate_errors(f"{self._name} does not close"):
            self._camera.cancel_all_and_flush()  # otherwise close() blocks behind a timed-out capture
            self._camera.close()

    def _configure_stream(self, config: CameraConfig, libcamera: Any) -> None:
        max_frame_duration_us = max(FRAME_DURATION_US, config.exposure_us + EXPOSURE_MARGIN_US)
        controls = {
            "AfMode": libcamera.controls.AfModeEnum.Manual,  # autofocus would blur the light challenge
            "LensPosition": 100 / config.focus_cm,
            "ExposureTime": config.exposure_us,
            "AnalogueGain": config.gain,
            "FrameDurationLimits": (FRAME_DURATION_US, max_frame_duration_us),
        }
        self._camera.configure(
            self._camera.create_video_configuration(
                main={"format": "YUV420", "size": config.size or DEFAULT_SIZE},
                colour_space=libcamera.ColorSpace.Sycc(),  # grey from 0 to 255; the default is 16 to 235
                buffer_count=BUFFER_COUNT,
                controls={name: controls[name] for name in controls if name in self._camera.camera_controls},
            )
        )

    def _check_exposure(self, exposure_us: int) -> None:
        """Call this after `configure`, which replaces generic limits with those of the sensor mode."""
        for control in ("ExposureTime", "FrameDurationLimits"):
            _, limit_us, _ = self._camera.camera_controls.get(control, (None, None, None))
            if limit_us and exposure_us > limit_us:
                raise HardwareError(
                    f"exposure_us = {exposure_us} exceeds the limit of {self._name}, which is {limit_us}"
                )


def _construct_picamera2(picamera2_class: Any, config: CameraConfig) -> Any:
    """Call `Picamera2()`, but close the pipe that it leaks if the camera is missing or busy.

    Checking `global_camera_info()` first would start libcamera before the tuning file is set.
    """
    tuning = picamera2_class.load_tuning_file(config.tuning) if config.tuning else None
    camera = picamera2_class.__new__(picamera2_class)
    try:
        picamera2_class.__init__(camera, config.index, tuning=tuning)
    except Exception:
        with suppress(Exception):  # the instance is incomplete
            camera.close()  # closes the pipe only if the camera was acquired
        if hasattr(camera, "notifymeread") and not camera.notifymeread.closed:
            camera.notifymeread.close()
            os.close(camera.notifyme_w)
        raise
    return camera


@contextmanager
def _translate_errors(message: str) -> Iterator[None]:
    try:
        yield
    except (RuntimeError, LookupError, OSError) as error:
        cause = str(error.__cause__ or error) or "timed out"  # picamera2 wraps "Device or resource busy"
        raise HardwareError(f"{message} ({cause}): check its cable, and that nothing else uses it") from error

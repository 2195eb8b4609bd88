"""A camera as its users see it: a source of frames that carry their exposure time."""

from typing import NamedTuple, Protocol

from device.hardware.config import CameraConfig
from device.recognition.arrays import GreyImage

CAPTURE_TIMEOUT_SECONDS = 2.0  # a camera that gives no frame for this long has a fault


class Frame(NamedTuple):
    pixels: GreyImage  # shared between threads, so never written; a rotated frame is a strided view
    exposed_at: float  # the monotonic time at which the exposure started


class FrameSource(Protocol):
    """The one owner of a camera. Any thread may wait for its frames."""

    @property
    def blocked_seconds(self) -> float:
        """How long the current call into the camera's driver has lasted; 0 if there is none."""

    def wait_for_frame(self, *, after: float, timeout_seconds: float | None = None) -> Frame | None:
        """Return the newest frame exposed later than `after`, or None after `timeout_seconds`.

        While the camera has a fault, raise `HardwareError` without waiting.
        """

    def set_config(self, config: CameraConfig) -> None:
        """Reopen the camera with `config`, before its next frame."""

    def close(self) -> None: ...

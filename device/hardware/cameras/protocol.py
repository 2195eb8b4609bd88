"""The interface that every kind of camera implements."""

from typing import Protocol

from device.hardware.frames import Frame


class Camera(Protocol):
    """Not thread-safe: one thread opens, reads and closes a camera."""

    def capture_frame(self) -> Frame:
        """Block until there is a frame that no earlier call returned, or raise `HardwareError`.

        The frame may have been buffered before this call; `exposed_at` tells.
        """

    def close(self) -> None: ...

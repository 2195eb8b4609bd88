"""A USB camera, through OpenCV's V4L2 backend."""

import time
from collections import deque
from itertools import pairwise
from pathlib import Path

import cv2

from device.domain.errors import HardwareError
from device.hardware.config import CameraConfig
from device.hardware.frames import Frame
from device.recognition.images import convert_to_grey

V4L_DIRECTORY = Path("/dev/v4l")
BUFFER_COUNT = 4  # with one buffer, the driver drops each frame that starts while the previous one is decoded
DEFAULT_FRAME_RATE = 30.0  # for a driver that reports none


class UsbCamera:
    def __init__(self, config: CameraConfig) -> None:
        self._name = f"USB camera {config.path or config.index}"
        self._capture = cv2.VideoCapture(str(self._find_device(config).resolve()), cv2.CAP_V4L2)
        if not self._capture.isOpened():
            raise HardwareError(
                f"{self._name} does not open: add this user to the group video, "
                "and check that nothing else uses the camera"
            )
        self._capture.set(cv2.CAP_PROP_BUFFERSIZE, BUFFER_COUNT)
        if config.size:
            self._capture.set(cv2.CAP_PROP_FRAME_WIDTH, config.size[0])
            self._capture.set(cv2.CAP_PROP_FRAME_HEIGHT, config.size[1])
        frame_rate = self._capture.get(cv2.CAP_PROP_FPS)
        self._nominal_period_seconds = 1 / (frame_rate if frame_rate > 0 else DEFAULT_FRAME_RATE)
        self._timestamps: deque[float] = deque(maxlen=BUFFER_COUNT + 1)

    def capture_frame(self) -> Frame:
        # After an idle gap the driver's queue holds old frames; drop them without decoding.
        for _ in range(BUFFER_COUNT + 1):
            timestamp = self._grab_buffer()
            period_seconds = self._estimate_period_seconds()
            if time.monotonic() - timestamp < 2 * period_seconds:  # the transfer takes up to one period
                break
        is_decoded, pixels = self._capture.retrieve()
        if not is_decoded:
            raise HardwareError(f"{self._name} gives frames that cannot be decoded: check its cable")
        # The exposure precedes the transfer and lasts at most one period, so this errs on the early side.
        return Frame(convert_to_grey(pixels), timestamp - period_seconds)

    def close(self) -> None:
        self._capture.release()

    def _find_device(self, config: CameraConfig) -> Path:
        if config.path and config.path.exists():
            return config.path
        links = list_usb_cameras()
        if not config.path and config.index < len(links):
            return links[config.index]
        found = ", ".join(f"{link} (index {index})" for index, link in enumerate(links))
        raise HardwareError(f"{self._name} is not connected; USB cameras found: {found or 'none'}")

    def _grab_buffer(self) -> float:
        """Dequeue a buffer, and return the monotonic time at which its first USB packet arrived."""
        if not self._capture.grab():
            raise HardwareError(f"{self._name} gives no frames: check its cable")
        timestamp = self._capture.get(cv2.CAP_PROP_POS_MSEC) / 1000  # v4l2_buffer.timestamp
        previous_timestamp = self._timestamps[-1] if self._timestamps else 0
        if not previous_timestamp < timestamp <= time.monotonic():
            raise HardwareError(f"{self._name} gives timestamps that do not follow CLOCK_MONOTONIC")
        self._timestamps.append(timestamp)
        return timestamp

    def _estimate_period_seconds(self) -> float:
        """In dim light a camera lengthens its exposure, and runs below its nominal frame rate."""
        intervals = (later - earlier for earlier, later in pairwise(self._timestamps))
        return max(self._nominal_period_seconds, min(intervals, default=0))  # the minimum ignores idle gaps


def list_usb_cameras() -> list[Path]:
    """Return one udev link for each USB capture node, in the order of the nodes' numbers."""
    # Identical cameras share one by-id name, so by-path is needed too. A by-id link takes precedence.
    links = [
        *sorted(V4L_DIRECTORY.glob("by-path/*-usb*-video-index0")),
        *sorted(V4L_DIRECTORY.glob("by-id/*-video-index0")),
    ]
    links_by_node = {link.resolve().name: link for link in links if link.exists()}
    nodes = sorted(links_by_node, key=lambda node: (len(node), node))  # video2 precedes video10
    return [links_by_node[node] for node in nodes]

"""Opening the door's cameras for a command: through the service if it runs, and directly if not."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from device.hardware.boards import SimulatedBoard
from device.hardware.clock import SystemClock
from device.hardware.frame_source import ThreadedFrameSource
from device.hardware.pins import Pins, open_board
from device.readers.camera.rig import CameraRig
from device.service.camera_access.local import LocalCameras
from device.service.camera_access.protocol import Cameras
from device.service.camera_access.remote import CAMERA_RESPONSE_TIMEOUT_SECONDS, RemoteCameras
from device.service.config import Config
from device.service.control_socket import connect_to_service, is_service_running


@contextmanager
def open_cameras(config: Config, state_directory: Path, *, is_reserved: bool) -> Iterator[Cameras]:
    """With `is_reserved`, the caller may use the lamps, and the service starts no presentation."""
    if is_service_running(state_directory):
        with connect_to_service(state_directory, CAMERA_RESPONSE_TIMEOUT_SECONDS) as connection:
            yield RemoteCameras(connection, is_reserved=is_reserved)
        return
    # Only the lamps need the header, so a camera can be checked although its pins cannot be claimed.
    board = open_board(config.pins) if is_reserved else SimulatedBoard()
    with (
        closing(Pins(config.pins, board)) as pins,
        closing(CameraRig(config.cameras, ThreadedFrameSource, pins, SystemClock())) as rig,
    ):
        yield LocalCameras(rig, config.pins)

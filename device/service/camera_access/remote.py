"""`Cameras` through the control socket: the command's end, and the service's."""

from contextlib import nullcontext

import numpy as np

from device.connection import Connection, Message
from device.domain.errors import EarisError
from device.domain.modality import Modality
from device.recognition.arrays import GreyImage
from device.service.camera_access.local import LocalCameras
from device.service.camera_access.protocol import BURST_FRAME_COUNT, Burst, Lamp, LampFrames
from device.service.control_socket import CameraSessionRequest

CAMERA_RESPONSE_TIMEOUT_SECONDS = 60.0  # longer than a presentation, or a burst from the slowest camera


class BurstRequest(Message, frozen=True):
    modality: Modality


class FrameRequest(Message, frozen=True):
    modality: Modality
    lamp: Lamp | None


class LampFramesRequest(Message, frozen=True):
    """One request, as the exposure would adapt while the first frame is sent."""

    modality: Modality
    lamp: Lamp


class RemoteCameras:
    def __init__(self, connection: Connection, *, is_reserved: bool) -> None:
        self._connection = connection
        connection.send_message(CameraSessionRequest(is_reserved))
        connection.receive_message(None)

    def capture_burst(self, modality: Modality) -> Burst:
        self._connection.send_message(BurstRequest(modality))
        frame_rate = self._connection.receive_message(float)
        return Burst([_receive_frame(self._connection) for _ in range(BURST_FRAME_COUNT)], frame_rate)

    def capture_frame(self, modality: Modality, lamp: Lamp | None) -> GreyImage:
        self._connection.send_message(FrameRequest(modality, lamp))
        return _receive_frame(self._connection)

    def capture_lamp_frames(self, modality: Modality, lamp: Lamp) -> LampFrames:
        self._connection.send_message(LampFramesRequest(modality, lamp))
        return LampFrames(_receive_frame(self._connection), _receive_frame(self._connection))


def serve_camera_session(connection: Connection, cameras: LocalCameras, *, is_reserved: bool) -> None:
    """Serve requests until an `EarisError`, such as a closed connection, which also ends the reservation."""
    with cameras.reserve_cameras() if is_reserved else nullcontext():
        connection.send_message(None)
        while True:
            match connection.receive_message(BurstRequest | FrameRequest | LampFramesRequest):
                case BurstRequest(modality):
                    _send_burst(connection, cameras.capture_burst(modality))
                case FrameRequest(modality, lamp) if is_reserved:
                    _send_frame(connection, cameras.capture_frame(modality, lamp))
                case LampFramesRequest(modality, lamp) if is_reserved:
                    for frame in cameras.capture_lamp_frames(modality, lamp):
                        _send_frame(connection, frame)
                case _:
                    raise EarisError("capture_frame needs a session with is_reserved=True")


def _send_burst(connection: Connection, burst: Burst) -> None:
    connection.send_message(burst.frame_rate)
    for frame in burst.frames:
        _send_frame(connection, frame)


def _send_frame(connection: Connection, frame: GreyImage) -> None:
    connection.send_message(frame.shape)
    connection.send_bytes(np.ascontiguousarray(frame).data)


def _receive_frame(connection: Connection) -> GreyImage:
    height, width = connection.receive_message(tuple[int, int])
    return np.frombuffer(connection.receive_bytes(height * width), np.uint8).reshape(height, width)

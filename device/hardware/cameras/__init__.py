"""Cameras: the Pi's own, USB, and a video file or a directory of images for simulation."""

from device.hardware.cameras.directory import EMPTY_FRAME, DirectoryCamera
from device.hardware.cameras.orientation import OrientedCamera
from device.hardware.cameras.pi import PiCamera
from device.hardware.cameras.protocol import Camera
from device.hardware.cameras.usb import UsbCamera
from device.hardware.cameras.video import VideoCamera
from device.hardware.config import CameraConfig

__all__ = ["EMPTY_FRAME", "Camera", "open_camera"]


def open_camera(config: CameraConfig) -> Camera:
    camera: Camera
    if config.directory:
        camera = DirectoryCamera(config.directory)
    elif config.kind == "video" and config.path:
        camera = VideoCamera(config.path)
    elif config.kind == "usb":
        camera = UsbCamera(config)
    else:
        camera = PiCamera(config)
    if config.rotation or config.mirror:
        return OrientedCamera(camera, config.rotation, config.mirror)
    return camera

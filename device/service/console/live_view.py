"""The live view. The page asks for each frame, so nothing is captured or computed while it is closed."""

import math
import threading
import time
from dataclasses import dataclass

import cv2
import msgspec

from device.console import requests
from device.console.views import CameraSettings, CameraView, FrameAnalysis, LiveFrame
from device.domain.errors import EarisError, HardwareError
from device.domain.events import Notice
from device.domain.modality import Modality
from device.hardware.config import CameraConfig
from device.hardware.frames import FrameSource
from device.recognition.arrays import GreyImage
from device.service.console.context import Door
from device.service.console.frame_analysis import analyse_frame

MIN_FRAME_INTERVAL_SECONDS = 0.06  # for all viewers together
MAX_FRAME_AGE_SECONDS = 0.2
FRAME_TIMEOUT_SECONDS = 3.0
MAX_ANALYSIS_LOAD = 0.25  # of a core; the frames between two analyses repeat the first
MAX_SIDE_PIXELS, JPEG_QUALITY = 800, 75
TRIAL_TIMEOUT_SECONDS = 60  # after the last frame, so that a forgotten trial cannot keep members out


@dataclass
class _Stream:
    served_at: float = -math.inf
    exposed_at: float = -math.inf
    analysis: FrameAnalysis | None = None
    analysis_due_at: float = -math.inf


class LiveView:
    def __init__(self, door: Door) -> None:
        self._door = door
        self._streams = {modality: _Stream() for modality in door.config.cameras}
        self._trials: dict[FrameSource, CameraSettings] = {}
        self._used_at = -math.inf
        self._frame_lock, self._trial_lock = threading.Lock(), threading.RLock()

    def handle_request(self, actor: str, request: requests.CameraRequest) -> object:
        self._used_at = time.monotonic()
        match request:
            case requests.ListCameras():
                return list(map(self._describe_camera, self._streams))
            case _ if request.modality not in self._streams:
                raise EarisError(f"this door's policy does not use the {request.modality}")
            case requests.GetFrame(modality):
                with self._frame_lock:
                    return self._capture_frame(modality)
            case requests.TrySettings(modality, values):
                self._try_settings(modality, values, actor)
        return None

    def end_idle_trials(self) -> None:
        with self._trial_lock:
            if self._trials and time.monotonic() - self._used_at > TRIAL_TIMEOUT_SECONDS:
                for modality in self._streams:
                    self._try_settings(modality, None, None)

    def _describe_camera(self, modality: Modality) -> CameraView:
        config = self._door.config.cameras[modality]
        table = "ear_camera" if config is self._door.config.ear_camera else "camera"
        configured = _get_settings(config) if config.kind == "picamera2" else None
        return CameraView(
            modality, table, configured, self._trials.get(self._door.camera_rig.sources[modality])
        )

    def _try_settings(self, modality: Modality, values: dict[str, str] | None, actor: str | None) -> None:
        config, source = self._door.config.cameras[modality], self._door.camera_rig.sources[modality]
        with self._trial_lock:
            if values is None:
                if self._trials.pop(source, None) is None:
                    return
                text = "ended the trial of camera settings"
            elif config.kind != "picamera2":
                raise EarisError("only a Raspberry Pi camera module has these settings")
            else:
                self._trials[source] = settings = _parse_settings(values)
                changes = msgspec.structs.asdict(settings)
                config = msgspec.structs.replace(config, **changes)
                text = f"trying camera settings: {', '.join(f'{key} = {changes[key]:g}' for key in changes)}"
            source.set_config(config)
        self._door.control_loop.post_event(Notice(text, actor))

    def _capture_frame(self, modality: Modality) -> LiveFrame:
        stream, source = self._streams[modality], self._door.camera_rig.sources[modality]
        time.sleep(max(stream.served_at + MIN_FRAME_INTERVAL_SECONDS - time.monotonic(), 0))
        stream.served_at = time.monotonic()
        after = max(stream.exposed_at, stream.served_at - MAX_FRAME_AGE_SECONDS)
        if not (frame := source.wait_for_frame(after=after, timeout_seconds=FRAME_TIMEOUT_SECONDS)):
            raise HardwareError("waiting for the camera")
        stream.exposed_at, start_time = frame.exposed_at, time.monotonic()
        if not stream.analysis or start_time >= stream.analysis_due_at:
            preprocessor = self._door.camera_reader.get_preprocessor(modality)
            stream.analysis = analyse_frame(preprocessor, modality, frame.pixels)
            stream.analysis_due_at = start_time + min((time.monotonic() - start_time) / MAX_ANALYSIS_LOAD, 2)
        return LiveFrame(_encode_jpeg(frame.pixels), stream.analysis)


def _get_settings(config: CameraConfig) -> CameraSettings:
    return msgspec.convert(config, CameraSettings, from_attributes=True)


def _parse_settings(values: dict[str, str]) -> CameraSettings:
    """The config's own limits apply."""
    try:
        typed = {key: values.get(key) for key in CameraSettings.__struct_fields__}
        return _get_settings(msgspec.convert(typed, CameraConfig, strict=False))
    except msgspec.ValidationError as error:
        raise EarisError(f"a setting is not a number within its range: {error}") from None


def _encode_jpeg(frame: GreyImage) -> bytes:
    if (factor := math.ceil(max(frame.shape) / MAX_SIDE_PIXELS)) > 1:  # an integer factor is much faster
        frame = cv2.resize(frame, None, fx=1 / factor, fy=1 / factor, interpolation=cv2.INTER_AREA)
    return cv2.imencode(".jpg", frame, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])[1].tobytes()

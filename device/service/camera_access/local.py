"""`Cameras` in the process that holds them: the service, or a command while the service is stopped."""

from itertools import pairwise
from statistics import median

from device.domain.errors import ConfigError, HardwareError
from device.domain.modality import Modality
from device.hardware.config import PinsConfig
from device.hardware.frames import Frame
from device.readers.camera.rig import CameraRig
from device.recognition.arrays import GreyImage
from device.service.camera_access.protocol import BURST_FRAME_COUNT, Burst, Lamp, LampFrames

# For the pupil to constrict under the light, and for the exposure to adapt to a side lamp.
LAMP_DELAY_SECONDS: dict[Lamp, float] = {"light": 1.0, "left_lamp": 0.4, "right_lamp": 0.4}
FRAME_TIMEOUT_SECONDS = 15.0  # a source reports its own fault sooner


class LocalCameras:
    def __init__(self, rig: CameraRig, pins_config: PinsConfig) -> None:
        self._rig, self._pins_config = rig, pins_config
        self.reserve_cameras = rig.reserve_cameras

    def capture_burst(self, modality: Modality) -> Burst:
        frames = [self._wait_for_frame(modality, self._rig.clock.get_monotonic_time())]
        while len(frames) < BURST_FRAME_COUNT:
            frames.append(self._wait_for_frame(modality, frames[-1].exposed_at))
        # The median, as this thread misses a frame whenever it is scheduled late.
        period_seconds = median(second.exposed_at - first.exposed_at for first, second in pairwise(frames))
        return Burst([frame.pixels for frame in frames], 1 / period_seconds)

    def capture_frame(self, modality: Modality, lamp: Lamp | None) -> GreyImage:
        if lamp is None:
            return self._wait_for_frame(modality, self._rig.clock.get_monotonic_time()).pixels
        if lamp not in self._pins_config.get_pin_numbers():
            raise ConfigError(f"the service's config has no [pins] {lamp}")
        with self._rig.lamp_lock, self._rig.switch_on_lamp(lamp) as switched_at:
            return self._wait_for_frame(modality, switched_at + LAMP_DELAY_SECONDS[lamp]).pixels

    def capture_lamp_frames(self, modality: Modality, lamp: Lamp) -> LampFrames:
        # In this order, as switching a lamp on would clip the frame until the exposure adapts.
        return LampFrames(self.capture_frame(modality, lamp), self.capture_frame(modality, None))

    def _wait_for_frame(self, modality: Modality, after: float) -> Frame:
        if modality not in self._rig.sources:
            raise ConfigError(f"the service's [recognition] policy does not use the {modality}")
        frame = self._rig.sources[modality].wait_for_frame(after=after, timeout_seconds=FRAME_TIMEOUT_SECONDS)
        if frame is None:
            raise HardwareError(f"the camera gave no new frame within {FRAME_TIMEOUT_SECONDS:g} s")
        return frame

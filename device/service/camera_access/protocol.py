"""The door's cameras as a command uses them, whether this process or the service holds them."""

from typing import Literal, NamedTuple, Protocol

from device.domain.modality import Modality
from device.recognition.arrays import GreyImage

Lamp = Literal["light", "left_lamp", "right_lamp"]  # not OutputRole, so that no request can name the relay

BURST_FRAME_COUNT = 8  # enough for the exposure and the lens to settle


class Burst(NamedTuple):
    frames: list[GreyImage]
    frame_rate: float  # in frames a second


class LampFrames(NamedTuple):
    """The last frame under a lamp and the first without it, before automatic exposure can react."""

    lit: GreyImage
    unlit: GreyImage


class Cameras(Protocol):
    """A fault raises `EarisError`."""

    def capture_burst(self, modality: Modality) -> Burst:
        """Return BURST_FRAME_COUNT consecutive frames."""

    def capture_frame(self, modality: Modality, lamp: Lamp | None) -> GreyImage:
        """Return a frame exposed under `lamp`, which is off again on return. It needs a reservation."""

    def capture_lamp_frames(self, modality: Modality, lamp: Lamp) -> LampFrames:
        """It needs a reservation."""

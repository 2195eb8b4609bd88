"""An eye or ear in one frame of a video, from which it is followed into the next without a new detection."""

from abc import ABC, abstractmethod
from typing import NamedTuple, Self

import numpy as np

from device.domain.modality import Side
from device.recognition.arrays import GreyImage
from device.recognition.sample import Outline, Sample


class Crop(NamedTuple):
    """A part of a frame, so that the cost of tracking does not depend on the frame's size."""

    pixels: GreyImage
    left: int
    top: int
    frame_width: int

    @classmethod
    def from_frame(cls, frame: GreyImage) -> Self:
        return cls(np.ascontiguousarray(frame), 0, 0, frame.shape[1])

    @classmethod
    def from_region(cls, frame: GreyImage, outline: Outline, margin: float) -> Self:
        """View the box around `outline`, plus `margin` times its size. Outside `frame`, it is empty."""
        left, right, top, bottom = (
            max(round(centre + sign * (extent + margin * outline.size)), 0)
            for centre, extent in zip(outline[:2], outline.half_extents, strict=True)
            for sign in (-1, 1)
        )
        return cls(frame[top:bottom, left:right], left, top, frame.shape[1])

    def convert_outline(self, outline: Outline) -> Outline:
        """Convert from the crop's pixels to the frame's."""
        return outline._replace(x=outline.x + self.left, y=outline.y + self.top)


class Observation(ABC):
    outline: Outline  # in the frame's pixels
    sharpness: float = 1.0
    quality: float  # comparable only within one track
    side: Side | None = None

    @abstractmethod
    def extract_sample(self) -> Sample:
        """Normalise, which few frames of a video need. Raise `SampleQualityError` if a last check fails."""

    def follow_into(self, frame: GreyImage) -> "Observation | None":
        """Return the observation near this position in a later `frame`, or None if there is no usable one."""
        return None

    def measure_pupil_size(self) -> float | None:
        return None


class SampleObservation(Observation):
    """An observation that is already normalised."""

    def __init__(self, sample: Sample) -> None:
        self._sample = sample
        self.outline = max(sample.outlines.values(), key=lambda each: each.size, default=Outline(0, 0, 1, 1))
        self.quality = self.sharpness = sample.measures["sharpness"]
        self.side = sample.side

    def extract_sample(self) -> Sample:
        return self._sample

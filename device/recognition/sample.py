"""A detected and normalised iris or ear: the only part of a frame that is stored."""

import math
import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import msgspec
import numpy as np

from device.domain.errors import EarisError, SampleQualityError
from device.domain.modality import Side
from device.recognition.arrays import BoolArray, GreyImage

_SHAPE = struct.Struct("<HH")
_CAMERA_WIDTH = 1000


class Outline(NamedTuple):
    """An ellipse in the frame's pixels, rotated by `degrees`."""

    x: float
    y: float
    half_width: float
    half_height: float
    degrees: float = 0.0

    @property
    def size(self) -> float:
        return max(self.half_width, self.half_height)

    @property
    def half_extents(self) -> tuple[float, float]:
        """Half the width and half the height of the bounding box."""
        cos, sin = math.cos(math.radians(self.degrees)), math.sin(math.radians(self.degrees))
        return (
            math.hypot(self.half_width * cos, self.half_height * sin),
            math.hypot(self.half_width * sin, self.half_height * cos),
        )


class RejectedSampleError(SampleQualityError):
    """A failed quality check, with the boundaries and the measures that were known by then."""

    def __init__(self, message: str, outlines: dict[str, Outline], measures: dict[str, float]) -> None:
        super().__init__(message)
        self.outlines, self.measures = outlines, measures


class _Metadata(msgspec.Struct, forbid_unknown_fields=True):
    """Follows the mask from format 2 on."""

    outlines: dict[str, Outline] = {}
    side: Side | None = None
    frame_width: int | None = None


@dataclass(frozen=True, eq=False)
class Sample:
    """An iris strip or ear crop. It is independent of the model, so a new model can re-encode it."""

    pixels: GreyImage
    mask: BoolArray  # True where the pixel shows iris or ear
    outlines: dict[str, Outline] = field(default_factory=dict)  # the boundaries; format 1 stored none
    measures: dict[str, float] = field(
        default_factory=dict
    )  # of quality, always with `sharpness`; not stored
    side: Side | None = None  # None: unknown
    frame_width: int | None = None  # pixels

    @property
    def camera_outlines(self) -> dict[str, Outline]:
        """The outlines in a frame of a fixed width, where they do not depend on the camera's resolution."""
        scale = _CAMERA_WIDTH / (self.frame_width or _CAMERA_WIDTH)
        return {
            name: Outline(
                (x + 0.5) * scale, (y + 0.5) * scale, half_width * scale, half_height * scale, degrees
            )
            for name, (x, y, half_width, half_height, degrees) in self.outlines.items()
        }

    def to_bytes(self) -> bytes:
        metadata = _Metadata(self.outlines, self.side, self.frame_width)
        # Omitted if empty, so that a format 1 sample keeps its bytes.
        trailer = b"" if metadata == _Metadata() else msgspec.msgpack.encode(metadata)
        mask = np.packbits(self.mask).tobytes()
        return _SHAPE.pack(*self.pixels.shape) + self.pixels.tobytes() + mask + trailer

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        rows, columns = _SHAPE.unpack_from(content.ljust(_SHAPE.size))
        size = rows * columns
        trailer_start = _SHAPE.size + size + (size + 7) // 8
        if not size or len(content) < trailer_start:
            raise EarisError(f"a stored sample is damaged: {len(content)} bytes for {rows}x{columns} pixels")
        try:
            trailer = content[trailer_start:]
            metadata = msgspec.msgpack.decode(trailer, type=_Metadata) if trailer else _Metadata()
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise EarisError(f"a stored sample is damaged: {error}") from error
        body = np.frombuffer(content, np.uint8, offset=_SHAPE.size)
        mask = np.unpackbits(body[size:], count=size).view(bool).reshape(rows, columns)
        return cls(body[:size].reshape(rows, columns), mask, **msgspec.structs.asdict(metadata))


type SampleReader = Callable[[str], Sequence[Sample]]  # by the name in a gallery
# Returns the samples of a probe's track, oldest first. A function, as only a camera's pattern needs them.
type VideoReader = Callable[[], Sequence[Sample]]


def select_sample(samples: Sequence[Sample], side: Side | None) -> Sample | None:
    """Return the first sample that is not known to be of another side than `side`."""
    return next((sample for sample in samples if not side or sample.side in (side, None)), None)

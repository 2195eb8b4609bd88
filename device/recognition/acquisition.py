"""From an image file or a frame to a sample, or to the reason for the failure to acquire one."""

from pathlib import Path
from typing import Literal, NamedTuple

from device.domain.errors import ImageError, NoDetectionError, SampleQualityError
from device.domain.modality import Side
from device.recognition.arrays import GreyImage
from device.recognition.components import Preprocessor
from device.recognition.images import load_image
from device.recognition.sample import Outline, RejectedSampleError, Sample, select_sample

type ImageSource = Path | GreyImage


class Rejection(NamedTuple):
    kind: Literal["unreadable", "no_detection", "low_quality"]
    reason: str
    path: Path | None  # None for a frame
    # As in a `Sample`, if they were known when the check failed.
    outlines: dict[str, Outline] | None = None
    measures: dict[str, float] | None = None

    def __str__(self) -> str:
        return f"{self.path}: {self.reason}" if self.path else self.reason


def acquire_samples(preprocessor: Preprocessor, source: ImageSource) -> list[Sample] | Rejection:
    """Return a sample of each usable eye or ear."""
    path = source if isinstance(source, Path) else None
    try:
        return preprocessor.extract_samples(load_image(source) if isinstance(source, Path) else source)
    except ImageError as error:
        return Rejection("unreadable", str(error).removeprefix(f"{path}: "), path)
    except NoDetectionError as error:
        return Rejection("no_detection", str(error), path)
    except RejectedSampleError as error:
        return Rejection("low_quality", str(error), path, error.outlines, error.measures)
    except SampleQualityError as error:
        return Rejection("low_quality", str(error), path)


def acquire_sample(
    preprocessor: Preprocessor, source: ImageSource, side: Side | None = None
) -> Sample | Rejection:
    """Return the first sample that may be of `side`."""
    result = acquire_samples(preprocessor, source)
    if isinstance(result, Rejection):
        return result
    if sample := select_sample(result, side):
        return sample
    path = source if isinstance(source, Path) else None
    return Rejection(
        "low_quality", f"the frame shows both sides, but only the {result[0].side} is usable", path
    )

"""Advice for someone whom the detector cannot find: overexposed, too far, too near or far out of focus."""

import cv2

from device.domain.errors import NoDetectionError, SampleQualityError
from device.recognition.arrays import GreyImage
from device.recognition.components import Preprocessor
from device.recognition.exposure import describe_overexposure

ZOOM = 2.5  # the middle of the frame is enlarged by this much


def diagnose_framing(preprocessor: Preprocessor, frame: GreyImage, *, is_view_filled: bool) -> str | None:
    """Return None if nobody seems to be there."""
    height, width = frame.shape
    row_margin, column_margin = (int(length * (1 - 1 / ZOOM) / 2) for length in frame.shape)
    middle = frame[row_margin : height - row_margin, column_margin : width - column_margin]
    for region in (frame, middle):
        if reason := describe_overexposure(region[::8, ::8], "view"):
            return reason
    try:
        preprocessor.detect_observations(cv2.resize(middle, (width, height)))
    except NoDetectionError:
        return "too near, or out of focus; hold still at the marked distance" if is_view_filled else None
    except SampleQualityError:
        pass  # enlarging blurs it
    return "too far from the camera; come closer"

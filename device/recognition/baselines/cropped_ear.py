"""The preprocessor of the baseline ear recipes, which assume that a frame is an already cropped ear."""

import math

import cv2
import numpy as np

from device.domain.errors import NoDetectionError, SampleQualityError
from device.recognition.arrays import GreyImage
from device.recognition.components import Preprocessor
from device.recognition.model import ComponentSpec
from device.recognition.sample import Sample

MAX_SAMPLE_SIDE_PIXELS = 192
# At this resolution noise averages out, and an ear's folds remain.
CONTRAST_GRID_SIZE = (16, 16)
# These limits reject only degenerate frames. They were set by hand; no measurement is recorded.
MIN_SIDE_PIXELS = 12
MAX_ASPECT_RATIO = 6
MIN_CONTRAST_GREY_LEVELS = 1.5
MIN_AUTOCORRELATION = 0.5


class CroppedEarPreprocessor(Preprocessor):
    """Keeps the whole frame and its aspect ratio. It has no detector, so it accepts any textured image."""

    def __init__(self, spec: ComponentSpec) -> None:
        """Ignore `spec`: this preprocessor has no settings or graphs."""

    def extract_samples(self, frame: GreyImage) -> list[Sample]:
        _check_size(frame)
        height, width = frame.shape
        scale = min(MAX_SAMPLE_SIDE_PIXELS / max(height, width), 1)
        size = round(width * scale), round(height * scale)
        pixels = cv2.resize(frame, size, interpolation=cv2.INTER_AREA)
        _check_texture(pixels)
        focus = float(cv2.Laplacian(pixels, cv2.CV_32F).std())
        return [Sample(pixels, np.ones(pixels.shape, bool), measures={"sharpness": focus})]


def _check_size(frame: GreyImage) -> None:
    height, width = frame.shape
    min_side_pixels = max(MIN_SIDE_PIXELS, math.ceil(max(height, width) / MAX_ASPECT_RATIO))
    if min(height, width) < min_side_pixels:
        raise SampleQualityError(
            f"{width}x{height} pixels is too small or too narrow for an ear "
            f"(the shorter side needs {min_side_pixels}); crop it less tightly"
        )


def _check_texture(pixels: GreyImage) -> None:
    advice = "fill the frame with the ear, in good light"
    contrast = _measure_coarse_contrast(pixels)
    if contrast < MIN_CONTRAST_GREY_LEVELS:
        raise NoDetectionError(
            f"no ear found (contrast {contrast:.1f}, minimum {MIN_CONTRAST_GREY_LEVELS}); {advice}"
        )
    autocorrelation = _measure_autocorrelation(pixels)
    if not autocorrelation >= MIN_AUTOCORRELATION:
        raise NoDetectionError(
            f"no ear found, only noise (pixel correlation {autocorrelation:.2f}, "
            f"minimum {MIN_AUTOCORRELATION}); {advice}"
        )


def _measure_coarse_contrast(pixels: GreyImage) -> float:
    """Return the mean absolute Laplacian at low resolution, which is 0 for a linear gradient."""
    coarse = cv2.resize(pixels.astype(np.float32), CONTRAST_GRID_SIZE, interpolation=cv2.INTER_AREA)
    return float(np.abs(cv2.Laplacian(coarse, cv2.CV_32F)[1:-1, 1:-1]).mean())


def _measure_autocorrelation(pixels: GreyImage) -> float:
    """Return the correlation of vertically adjacent pixels, which is 0 for white noise."""
    return float(1 - np.diff(pixels.astype(np.float32), axis=0).var() / (2 * pixels.var()))

"""Ear preprocessing: detection, quality checks and normalisation to an upright right ear."""

import cv2
import numpy as np

from device.domain.errors import NoDetectionError, SampleQualityError
from device.recognition.arrays import FloatArray, GreyImage
from device.recognition.components import Preprocessor
from device.recognition.ear.detection import Detection, EarDetector
from device.recognition.ear.format_1.detection import Format1Detector
from device.recognition.ear.geometry import (
    SAMPLE_MASK,
    SAMPLE_WINDOW,
    ImagePyramid,
    is_cropped,
    make_pose,
)
from device.recognition.ear.outlines import EarGeometry, compute_outlines
from device.recognition.exposure import describe_overexposure
from device.recognition.model import ComponentSpec
from device.recognition.observation import Crop, Observation, SampleObservation
from device.recognition.resampling import downsample_image
from device.recognition.sample import RejectedSampleError, Sample

CROP_MARGIN = 0.45  # of half the ear's height: 0.3 for the detection window, and the rest for movement
# So tall an ear is sampled from the pyramid's third level or above, so a cheaper filter can make the second.
LARGE_EAR_PIXELS = 8 * SAMPLE_WINDOW.ear_height
MIN_FRAME_ROWS, MIN_FRAME_COLUMNS = 32, 16
MAX_ASPECT_RATIO = 8
# These three were set by hand.
MIN_IN_FRAME_FRACTION = 0.8
MIN_CONTRAST = 3.0  # a standard deviation, in grey levels
MIN_FOCUS = 16.0

# Every 16th pixel of the mask, in homogeneous ear coordinates.
_EAR_POINTS = (
    SAMPLE_WINDOW.pixel_to_ear
    @ np.array([*np.nonzero(SAMPLE_MASK)[::-1], np.ones(SAMPLE_MASK.sum())])[:, ::16]
)


class EarPreprocessor(Preprocessor):
    def __init__(self, spec: ComponentSpec) -> None:
        self._detector = Format1Detector(spec) if spec.graphs else EarDetector()
        self.geometry = None if spec.graphs else EarGeometry()  # format 1 compares no microtexture

    def extract_samples(self, frame: GreyImage) -> list[Sample]:
        return [observation.extract_sample() for observation in self.detect_observations(frame)]

    def detect_observations(self, frame: GreyImage) -> list[Observation]:
        if not has_supported_shape(frame):
            raise NoDetectionError(
                f"no ear fits in an image of {frame.shape[1]}x{frame.shape[0]} pixels: the minimum is "
                f"{MIN_FRAME_COLUMNS}x{MIN_FRAME_ROWS}, and the maximum aspect ratio {MAX_ASPECT_RATIO}:1"
            )
        pyramid = ImagePyramid(np.ascontiguousarray(frame))
        return [self._create_observation(frame, np.eye(3), self._detector.detect_ear(pyramid))]

    def follow_ear(self, frame: GreyImage, previous_pose: FloatArray) -> Observation | None:
        outline = compute_outlines(previous_pose)["ear"]
        pixels, left, top, _ = Crop.from_region(frame, outline, CROP_MARGIN)
        if min(pixels.shape) < 2:
            return None
        to_frame = make_pose(left, top, 1)
        if 2 * outline.size > LARGE_EAR_PIXELS:
            pixels, to_frame = downsample_image(pixels), make_pose(left + 0.5, top + 0.5, 2)
        pyramid = ImagePyramid(pixels)
        detection = self._detector.follow_ear(pyramid, np.linalg.solve(to_frame, previous_pose))
        try:
            return self._create_observation(frame, to_frame, detection)
        except SampleQualityError:
            return None

    def _create_observation(
        self, frame: GreyImage, to_frame: FloatArray, detection: Detection | None
    ) -> Observation:
        """`to_frame` transforms the pixels in which `detection` was made to those of `frame`."""
        if not detection:
            raise NoDetectionError("no ear found; turn one to the camera, clear of hair")
        frame_pose = to_frame @ detection.pose
        outlines, fraction = compute_outlines(frame_pose), _measure_in_frame(frame_pose, frame)
        if not is_cropped(frame.shape) and fraction < MIN_IN_FRAME_FRACTION:
            raise RejectedSampleError(
                f"only {fraction:.0%} of the ear is in the frame, needs {MIN_IN_FRAME_FRACTION:.0%}; "
                "move it to the middle",
                outlines,
                {},
            )
        pixels = detection.pixels
        if reason := describe_overexposure(pixels[SAMPLE_MASK], "ear"):
            raise RejectedSampleError(reason, outlines, {})
        if (contrast := pixels[SAMPLE_MASK].std()) < MIN_CONTRAST:
            raise RejectedSampleError(
                f"contrast {contrast:.1f}, needs {MIN_CONTRAST:.0f}; the ear is too dark or too bright",
                outlines,
                {},
            )
        focus = _measure_focus(pixels)
        measures = {"sharpness": focus, "detection_score": detection.score}
        if focus < MIN_FOCUS:
            reason = f"focus {focus:.0f}, needs {MIN_FOCUS:.0f}; hold still at the marked distance"
            raise RejectedSampleError(reason, outlines, measures)
        sample = Sample(pixels, detection.mask, outlines, measures, frame_width=frame.shape[1])
        return _EarObservation(sample, frame_pose, self)

    def run_graphs(self, image: GreyImage) -> list[FloatArray]:
        return self._detector.run_graphs(image)


class _EarObservation(SampleObservation):
    def __init__(self, sample: Sample, pose: FloatArray, preprocessor: EarPreprocessor) -> None:
        super().__init__(sample)
        self._pose, self._preprocessor = pose, preprocessor

    def follow_into(self, frame: GreyImage) -> Observation | None:
        return self._preprocessor.follow_ear(frame, self._pose)


def has_supported_shape(frame: GreyImage) -> bool:
    is_large = len(frame) >= MIN_FRAME_ROWS and frame.shape[1] >= MIN_FRAME_COLUMNS
    return is_large and max(frame.shape) <= MAX_ASPECT_RATIO * min(frame.shape)


def _measure_in_frame(pose: FloatArray, frame: GreyImage) -> float:
    """Return the fraction of the ear at `pose` that lies inside `frame`."""
    x, y, _ = pose @ _EAR_POINTS
    return float(np.mean((x >= 0) & (x < frame.shape[1]) & (y >= 0) & (y < frame.shape[0])))


def _measure_focus(pixels: GreyImage) -> float:
    """Return the ear's high-frequency amplitude as a percentage of its mid-frequency amplitude."""
    fine, medium, coarse = (
        cv2.boxFilter(pixels, cv2.CV_32F, (size, size))[SAMPLE_MASK] for size in (3, 7, 21)
    )
    return float(100 * np.std(fine - medium) / (np.std(medium - coarse) + 1e-6))

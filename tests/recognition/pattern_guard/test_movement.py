"""The camera's pattern, estimated from the eye's movement alone."""

import numpy as np
import pytest

from device.recognition.iris.preprocessor import IrisPreprocessor
from device.recognition.model import ComponentSpec
from device.recognition.pattern_guard.subtraction import PatternMap
from tests.camera_faults import add_smudge, apply_fault
from tests.support import ADA, get_eye_image


def measure_error(sample, clean):
    differences = (sample.pixels.astype(float) - clean.pixels)[sample.mask & clean.mask]
    return np.median(np.abs(differences))


@pytest.mark.parametrize(("step_pixels", "min_ratio", "max_ratio"), [(5, 0, 0.75), (0, 1, 1)])
def test_pattern_is_removed_only_if_the_eye_moves(step_pixels, min_ratio, max_ratio):
    preprocessor = IrisPreprocessor(ComponentSpec("iris"))
    images = [np.roll(get_eye_image(ADA, 0), step_pixels * index, axis=1) for index in range(-4, 4)]
    video = [preprocessor.preprocess_frame(apply_fault(add_smudge, image, 0)) for image in images]
    probe, clean = video[4], preprocessor.preprocess_frame(images[4])
    cleaned = PatternMap(preprocessor.geometry, probe, {"Ada": []}, video).subtract_from(probe, "Ada")
    assert min_ratio <= measure_error(cleaned, clean) / measure_error(probe, clean) <= max_ratio

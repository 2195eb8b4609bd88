import cv2
import numpy as np
import pytest

from device.recognition.acquisition import Rejection, acquire_sample
from device.recognition.components import build_preprocessor
from device.recognition.model import ComponentSpec

PREPROCESSOR = build_preprocessor(ComponentSpec("cropped-ear"))
NOISE = np.random.default_rng(0).integers(0, 256, (9, 6), np.uint8)
TEXTURED_FRAME = cv2.resize(NOISE, (60, 90), interpolation=cv2.INTER_CUBIC)

every_rejected_frame = pytest.mark.parametrize(
    ("frame", "expected_kind", "expected_prefix"),
    [
        pytest.param(np.zeros((90, 60), np.uint8), "no_detection", "no ear found", id="blank"),
        pytest.param(TEXTURED_FRAME[:, :8], "low_quality", "8x90 pixels", id="narrow"),
    ],
)


def write_image(directory, frame):
    path = directory / "frame.png"
    cv2.imwrite(str(path), frame)
    return path


def test_frame_and_file_give_the_same_sample(tmp_path):
    for source in (TEXTURED_FRAME, write_image(tmp_path, TEXTURED_FRAME)):
        np.testing.assert_array_equal(acquire_sample(PREPROCESSOR, source).pixels, TEXTURED_FRAME)


@every_rejected_frame
def test_rejected_frame_has_no_path(frame, expected_kind, expected_prefix):
    rejection = acquire_sample(PREPROCESSOR, frame)
    assert (rejection.kind, rejection.path) == (expected_kind, None)
    assert rejection.reason.startswith(expected_prefix)
    assert str(rejection) == rejection.reason


@every_rejected_frame
def test_rejected_file_is_named(tmp_path, frame, expected_kind, expected_prefix):
    path = write_image(tmp_path, frame)
    rejection = acquire_sample(PREPROCESSOR, path)
    assert (rejection.kind, rejection.path) == (expected_kind, path)
    assert str(rejection).startswith(f"{path}: {expected_prefix}")


def test_corrupt_file_is_unreadable_and_named_once(tmp_path):
    path = tmp_path / "corrupt.png"
    path.write_text("not an image")
    rejection = acquire_sample(PREPROCESSOR, path)
    assert rejection.kind == "unreadable"
    assert str(rejection) == f"{path}: truncated, damaged, empty or not an image"


def test_missing_file_is_unreadable(tmp_path):
    path = tmp_path / "missing.png"
    assert acquire_sample(PREPROCESSOR, path) == Rejection("unreadable", "No such file or directory", path)

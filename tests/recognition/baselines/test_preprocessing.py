import cv2
import numpy as np
import pytest
import scipy.signal

from device.domain.errors import NoDetectionError, SampleQualityError
from device.recognition.baselines.hough import refine_circle
from device.recognition.baselines.pictures import Picture, apply_wiener_filter, compute_hu_moments
from device.recognition.components import build_preprocessor
from device.recognition.iris.geometry import Ellipse
from device.recognition.iris.sampling import Pyramid
from device.recognition.model import ComponentSpec
from device.recognition.sample import Sample
from trainer.synthetic.ears import View, render_ear
from trainer.synthetic.irises import render_eye

rng = np.random.default_rng(0)
EMPTY_FRAMES = {
    "black": np.zeros((200, 120)),
    "grey": np.full((200, 120), 128),
    "noise": rng.integers(0, 256, (480, 640)),
    "small noise": rng.integers(0, 256, (62, 40)),
    "noisy gradient": np.linspace(40, 220, 640) + rng.normal(0, 3, (480, 640)),
}


def render_cropped_ear(shape):
    return render_ear(0, view=View(height_fraction=0.95), shape=shape)


def preprocess_frame(kind, frame):
    return build_preprocessor(ComponentSpec(kind)).preprocess_frame(frame)


@pytest.mark.parametrize("kind", ["cropped-ear", "hough-iris"])
@pytest.mark.parametrize("frame_name", EMPTY_FRAMES)
def test_empty_frame_gives_no_detection(kind, frame_name):
    with pytest.raises(NoDetectionError):
        preprocess_frame(kind, EMPTY_FRAMES[frame_name].astype(np.uint8))


def test_too_narrow_ear_crop_is_rejected_with_its_size():
    with pytest.raises(SampleQualityError, match="8x200 pixels"):
        preprocess_frame("cropped-ear", render_cropped_ear((200, 8)))


@pytest.mark.parametrize(("frame_shape", "expected_shape"), [((600, 300), (192, 96)), ((90, 60), (90, 60))])
def test_ear_crop_keeps_its_aspect_ratio(frame_shape, expected_shape):
    assert preprocess_frame("cropped-ear", render_cropped_ear(frame_shape)).pixels.shape == expected_shape


def test_wiener_filter_agrees_with_scipy():
    pixels = render_cropped_ear((90, 60))
    padded = np.pad(pixels.astype(float), 1, "reflect")
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3))
    expected = scipy.signal.wiener(padded, 3, noise=windows.var(axis=(2, 3)).mean())[1:-1, 1:-1]
    assert np.abs(apply_wiener_filter(pixels) - expected).max() <= 0.51


def test_moments_are_invariant_to_rotation_and_translation():
    image = render_cropped_ear((90, 60)) / 255
    transformed = np.pad(np.rot90(image), ((7, 0), (0, 20)))
    np.testing.assert_allclose(compute_hu_moments(transformed), compute_hu_moments(image), rtol=1e-3)


def test_occluded_pixels_do_not_affect_iris_input():
    pixels, mask = rng.integers(0, 256, (32, 256), np.uint8), np.ones((32, 256), bool)
    mask[10:, 50:90] = False
    input_spec = Picture("strip", 16, 64)
    occluded = np.where(mask, pixels, 255).astype(np.uint8)
    np.testing.assert_array_equal(
        input_spec.convert_sample(Sample(occluded, mask)), input_spec.convert_sample(Sample(pixels, mask))
    )


@pytest.mark.parametrize("radius", [25, 150])
def test_hough_transform_refines_partly_occluded_circle(radius):
    frame = cv2.circle(np.full((400, 400), 150, np.uint8), (210, 190), radius, 60, -1, cv2.LINE_AA)
    frame[: 190 - radius // 2] = 190
    estimate = Ellipse(210 + 190j + radius * (0.05 - 0.04j), radius * 1.05)
    refined = refine_circle(Pyramid(frame), estimate)
    assert abs(refined.centre - (210 + 190j)) < 0.02 * radius + 0.5
    assert refined.radius == pytest.approx(radius + 0.5, rel=0.025)


def test_hough_preprocessor_gives_default_shape_and_rendered_pupil_ratio():
    frame = render_eye(1, 0, pupil_ratio=0.4)
    sample = preprocess_frame("hough-iris", frame)
    assert sample.pixels.shape == preprocess_frame("iris", frame).pixels.shape
    assert sample.measures["pupil_dilation"] == pytest.approx(40, abs=2)

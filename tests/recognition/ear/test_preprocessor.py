import cv2
import numpy as np
import pytest

from device.domain.errors import NoDetectionError, SampleQualityError
from device.recognition.acquisition import acquire_sample
from device.recognition.gallery import Gallery
from device.recognition.resampling import resample_image
from device.recognition.sample import Sample
from trainer.synthetic.clutter import render_clutter
from trainer.synthetic.ears import View, render_ear


@pytest.mark.parametrize("is_left", [False, True])
@pytest.mark.parametrize("tilt", [-25, 0, 25])
@pytest.mark.parametrize(
    ("height", "centre"), [(1 / 4, (0.25, 0.7)), (0.6, (0.65, 0.45)), (0.95, (0.5, 0.5))]
)
def test_either_ear_is_detected_at_any_scale_and_tilt(preprocessor, height, centre, tilt, is_left):
    frame = render_ear(100, view=View(height, centre, tilt, is_left=is_left))
    outline = preprocessor.preprocess_frame(frame).outlines["ear"]
    assert (outline.x, outline.y) == pytest.approx(np.multiply(centre, (640, 480)), abs=0.06 * height * 480)
    assert outline.half_height == pytest.approx(height * 240, rel=0.15)
    assert outline.degrees == pytest.approx(-tilt, abs=8)


@pytest.mark.parametrize("is_left", [False, True])
def test_upright_ear_is_detected_in_a_whole_profile(preprocessor, is_left):
    for identity in range(100, 105):
        frame = render_ear(identity, view=View(1 / 5, is_left=is_left))
        outline = preprocessor.preprocess_frame(frame).outlines["ear"]
        assert outline[:2] == pytest.approx((320, 240), abs=8)


def test_mirrored_frame_gives_same_sample(preprocessor):
    frame = render_ear(101)
    original = preprocessor.preprocess_frame(frame)
    mirrored = preprocessor.preprocess_frame(frame[:, ::-1].copy())
    assert np.corrcoef(original.pixels.ravel(), mirrored.pixels.ravel())[0, 1] > 0.95


def test_underexposed_ear_is_detected(preprocessor):
    frame = render_ear(102)
    underexposed = cv2.convertScaleAbs(frame * 0.2 + np.random.default_rng(0).normal(0, 2, frame.shape))
    expected = preprocessor.preprocess_frame(frame).outlines["ear"]
    assert preprocessor.preprocess_frame(underexposed).outlines["ear"] == pytest.approx(expected, abs=8)


@pytest.mark.parametrize("column_count", [96, 130])
def test_cropped_ear_is_detected(preprocessor, column_count):
    crop = cv2.resize(render_ear(103, view=View(1.0), shape=(200, 130)), (column_count, 200))
    assert preprocessor.preprocess_frame(crop).outlines["ear"].half_height == pytest.approx(100, rel=0.15)


def test_overexposed_ear_is_rejected(preprocessor, monkeypatch):
    """No ear is detected that is really so bright, so the white level is lowered instead."""
    monkeypatch.setattr("device.recognition.exposure.WHITE_LEVEL", 60)
    with pytest.raises(SampleQualityError, match=r"overexposed: \d+% of the ear is white"):
        preprocessor.preprocess_frame(render_ear(104))


def test_frames_without_ear_seldom_give_a_sample_and_never_match(recogniser):
    results = (
        acquire_sample(recogniser.preprocessor, render_clutter(seed, (180, 240))) for seed in range(300)
    )
    samples = [result for result in results if isinstance(result, Sample)]
    assert len(samples) <= 3
    gallery = Gallery(recogniser)
    gallery.add_templates(
        "Ada", [recogniser.encode_sample(recogniser.preprocessor.preprocess_frame(render_ear(1)))]
    )
    assert not any(gallery.identify_sample(sample).is_match for sample in samples)


@pytest.mark.parametrize("shape", [(1, 1), (31, 40), (40, 4000), (4000, 40), (32, 4), (32, 17)])
def test_noise_of_extreme_shape_gives_no_detection(preprocessor, shape):
    with pytest.raises(NoDetectionError):
        preprocessor.preprocess_frame(np.random.default_rng(0).integers(0, 256, shape, np.uint8))


@pytest.mark.parametrize(
    "render_frame",
    [
        lambda: cv2.GaussianBlur(render_ear(104), (0, 0), 14),
        lambda: render_ear(104) // 16,
        lambda: render_ear(104, view=View(0.7, (0.5, 0.05))),
    ],
    ids=["blurred", "dark", "half out of the frame"],
)
def test_low_quality_frame_is_rejected(preprocessor, render_frame):
    with pytest.raises(SampleQualityError):
        preprocessor.preprocess_frame(render_frame())


@pytest.mark.parametrize("is_left", [False, True])
def test_outlines_map_the_sample_to_its_frame_and_back(preprocessor, is_left):
    frame = render_ear(105, view=View(0.5, (0.4, 0.55), 15, is_left=is_left), shape=(750, 1000))
    sample = preprocessor.preprocess_frame(frame)
    points = preprocessor.geometry.compute_frame_points(sample)
    resampled = resample_image(cv2.blur(frame, (3, 3)), points - (0.5 + 0.5j))
    assert np.corrcoef(resampled.ravel(), sample.pixels.ravel())[0, 1] > 0.995
    assert preprocessor.geometry.find_sample_points(sample, points)[20, 30] == pytest.approx(
        30 + 20j, abs=0.01
    )

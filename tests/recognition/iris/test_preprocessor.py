import cv2
import numpy as np
import pytest

from device.domain.errors import NoDetectionError, SampleQualityError
from device.domain.modality import Side
from tests.support import BOB, get_eye_image, get_starter_recogniser
from trainer.synthetic.clutter import render_clutter
from trainer.synthetic.ears import render_ear
from trainer.synthetic.irises import render_eye


def preprocess_frame(frame):
    return get_starter_recogniser().preprocessor.preprocess_frame(frame)


def remove_texture(frame, noise_sigma):
    """Return uniform discs at the boundaries of the eye in `frame`, with Gaussian noise."""
    outlines = preprocess_frame(frame).outlines
    image = np.full_like(frame, 200)
    for name, grey_level in [("iris", 110), ("pupil", 20)]:
        x, y, radius = map(round, outlines[name][:3])
        cv2.circle(image, (x, y), radius, grey_level, cv2.FILLED, cv2.LINE_AA)
    noise = np.random.default_rng(0).normal(0, noise_sigma, frame.shape)
    return (image + noise).clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize("pupil_ratio", [0.25, 0.4, 0.6])
def test_measured_pupil_ratio_matches_rendered_ratio(pupil_ratio):
    sample = preprocess_frame(render_eye(1, 0, pupil_ratio=pupil_ratio))
    assert sample.measures["pupil_dilation"] == pytest.approx(100 * pupil_ratio, abs=2)


@pytest.mark.parametrize(
    ("diameter", "frame_shape"),
    [(diameter, (701, 903)) for diameter in (90, 200, 400)]
    + [(diameter, (2592, 4608)) for diameter in (90, 200, 400, 600, 1200)],
)
def test_segmentation_is_invariant_to_scale_and_position(enrolled_roster, earis, diameter, frame_shape):
    original = preprocess_frame(get_eye_image(BOB, 3)).outlines["iris"]
    scale = diameter / (original.half_width + original.half_height)
    image = cv2.resize(get_eye_image(BOB, 3), None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    top, left = frame_shape[0] - image.shape[0] - 9, 133
    frame = np.pad(image, ((top, 9), (left, frame_shape[1] - image.shape[1] - left)), "edge")

    [sample] = get_starter_recogniser().preprocessor.extract_samples(frame)

    expected = (left + scale * original.x, top + scale * original.y, diameter / 2)
    assert sample.outlines["iris"][:3] == pytest.approx(expected, abs=0.025 * diameter)
    assert earis.identify(frame).person == "Bob"


@pytest.mark.parametrize("darker_eye_index", [0, 1])
def test_eyes_of_a_face_are_ordered_from_the_left(darker_eye_index):
    face = np.full((1296, 2304), 180, np.uint8)
    for eye_index, left in enumerate([500, 1450]):
        attenuation = 2 if eye_index == darker_eye_index else 1
        face[300:580, left : left + 320] = get_eye_image(6 + eye_index, 0) // attenuation
    for nostril_x in (1000, 1250):
        cv2.ellipse(face, ((nostril_x, 1100), (110, 90), 0), 0, cv2.FILLED)

    samples = get_starter_recogniser().preprocessor.extract_samples(face)

    assert [sample.side for sample in samples] == [Side.RIGHT, Side.LEFT]
    for sample, x in zip(samples, [660, 1610], strict=True):
        assert sample.outlines["iris"][:2] == pytest.approx((x, 440), abs=15)


def test_reflections_of_led_ring_do_not_move_pupil_boundary():
    frame = get_eye_image(3, 0).copy()
    pupil = preprocess_frame(frame).outlines["pupil"]
    for centre in complex(pupil.x, pupil.y) + 18 * np.exp(2j * np.pi * np.arange(8) / 8):
        cv2.circle(frame, (round(centre.real), round(centre.imag)), 4, 255, cv2.FILLED)

    assert preprocess_frame(frame).outlines["pupil"][:3] == pytest.approx(pupil[:3], abs=1.5)


def test_eyelid_and_specular_reflection_are_masked():
    frame = get_eye_image(4, 0).copy()
    iris = preprocess_frame(frame).outlines["iris"]
    frame[: round(iris.y - 0.55 * iris.half_width)] = 200
    cv2.circle(frame, (round(iris.x - 0.7 * iris.half_width), round(iris.y)), 6, 255, cv2.FILLED)

    mask = preprocess_frame(frame).mask

    assert not mask[12:, 184:200].any()  # the eyelid, at 270 degrees
    assert not mask[16, 128]  # the reflection, at 180 degrees
    assert mask[:24, :40].mean() > 0.9


@pytest.mark.parametrize(
    ("degrade_frame", "expected_message"),
    [
        (
            lambda frame: cv2.GaussianBlur(frame, (0, 0), 6),
            r"out of focus: sharpness \d.*needs \d+; hold still",
        ),
        (lambda frame: cv2.resize(frame, None, fx=0.33, fy=0.33), r"\d pixels across, needs 70; come closer"),
        (lambda frame: np.vstack([np.full((180, 320), 190, np.uint8), frame[180:]]), "open"),
        (lambda frame: remove_texture(frame, noise_sigma=0), r"no texture: .*\d, needs .*near-infrared"),
        (lambda frame: remove_texture(frame, noise_sigma=6), r"no texture: .*\d, needs .*near-infrared"),
    ],
    ids=["blurred", "too small", "occluded", "no texture", "only noise"],
)
def test_low_quality_frame_is_rejected_with_advice(degrade_frame, expected_message):
    frame = degrade_frame(get_eye_image(5, 0))
    with pytest.raises(SampleQualityError, match=expected_message):
        preprocess_frame(frame)


@pytest.mark.parametrize("identity", range(3))
def test_dark_iris_with_an_invisible_pupil_is_a_retake_that_names_the_light(earis, identity):
    frame = get_eye_image(identity, 0)
    iris = preprocess_frame(frame).outlines["iris"]
    rows, columns = np.indices(frame.shape)
    is_iris = np.hypot(columns - iris.x, rows - iris.y) < iris.half_width
    # Under visible light, melanin makes the iris as dark as the pupil.
    darkened = np.where(is_iris & (frame < 250), 40 + frame / 50, frame)
    noise = np.random.default_rng(identity).normal(0, 2, frame.shape)

    answer = earis.identify((cv2.GaussianBlur(darkened, (0, 0), 1) + noise).clip(0, 255).astype(np.uint8))

    assert answer.decision == "retake"
    assert "near-infrared light" in answer.reason


@pytest.mark.parametrize("style", ["flat", "rings", "spokes", "shaded", "faintly shaded", "steeply shaded"])
@pytest.mark.parametrize("noise_sigma", [0, 3])
def test_painted_iris_is_a_retake(earis, style, noise_sigma):
    frame = get_eye_image(5, 0)
    outlines = preprocess_frame(frame).outlines
    iris, pupil = outlines["iris"], outlines["pupil"]
    rows, columns = np.indices(frame.shape)
    points = (columns - iris.x + 1j * (rows - iris.y)) / iris.half_width
    paint = {
        "flat": 110,
        "rings": 110 + 20 * np.sin(35 * np.abs(points)),
        "spokes": 110 - 40 * (np.cos(8 * np.angle(points)) > 0.95),
        "shaded": 110 + 25 * points.real,
        "faintly shaded": 110 + 5 * points.real,
        "steeply shaded": 110 + 70 * points.real,
    }[style]
    is_iris = (np.abs(points) < 0.98) & (np.hypot(columns - pupil.x, rows - pupil.y) > pupil.half_width)
    noise = np.random.default_rng(0).normal(0, noise_sigma, frame.shape)

    answer = earis.identify((np.where(is_iris, paint, frame) + noise).clip(0, 255).astype(np.uint8))

    assert answer.decision == "retake"


def test_ear_is_a_retake(earis):
    answers = [earis.identify(render_ear(identity, shape=(240, 320))) for identity in range(20)]
    assert {answer.decision for answer in answers} == {"retake"}


@pytest.mark.parametrize("shape", [(1, 1), (2, 900), (900, 3), (31, 33), (480, 640)])
@pytest.mark.parametrize("grey_level", [0, 128, 255])
def test_uniform_frame_of_any_shape_gives_no_detection(shape, grey_level):
    with pytest.raises(NoDetectionError):
        preprocess_frame(np.full(shape, grey_level, np.uint8))


def test_clutter_is_rejected():
    for seed in range(300):
        with pytest.raises(SampleQualityError):
            preprocess_frame(render_clutter(seed, (280, 320)))

import cv2
import numpy as np
import pytest

from device.recognition.ear.preprocessor import EarPreprocessor
from device.recognition.ear.relief import has_relief
from device.recognition.model import ComponentSpec
from device.recognition.sample import Sample
from device.service.lamp_check import MAX_LAMP_FRACTION, MIN_LAMP_FRACTION
from trainer.synthetic.ears import LAMP_FRACTION, render_ear

IDENTITIES = range(100, 108)
LAMP_FRACTIONS = [MIN_LAMP_FRACTION, LAMP_FRACTION, MAX_LAMP_FRACTION]


@pytest.fixture(scope="module")
def preprocessor():
    return EarPreprocessor(ComponentSpec("ear"))


def render_lamp_pair(preprocessor, identity, **options):
    frames = [render_ear(identity, lamp=lamp, **options) for lamp in ("left", "right")]
    return [preprocessor.preprocess_frame(frame) for frame in frames]


@pytest.mark.parametrize("identity", IDENTITIES)
@pytest.mark.parametrize("fraction", LAMP_FRACTIONS)
def test_ear_has_relief_in_either_lamp_order(preprocessor, identity, fraction):
    left_sample, right_sample = render_lamp_pair(preprocessor, identity, lamp_fraction=fraction)
    assert has_relief(left_sample, right_sample)
    assert has_relief(right_sample, left_sample)


@pytest.mark.parametrize("identity", IDENTITIES)
@pytest.mark.parametrize("fraction", LAMP_FRACTIONS)
def test_print_has_no_relief(preprocessor, identity, fraction):
    assert not has_relief(*render_lamp_pair(preprocessor, identity, is_print=True, lamp_fraction=fraction))


@pytest.mark.parametrize("identity", IDENTITIES)
def test_misaligned_print_has_no_relief(preprocessor, identity):
    first, second = render_lamp_pair(preprocessor, identity, is_print=True)
    for x, y in [(2, 2), (3, -4), (7, 0), (0, 8), (14, 10)]:
        shift, size = np.float32([[1, 0, x], [0, 1, y]]), second.pixels.shape[::-1]
        pixels = cv2.warpAffine(second.pixels, shift, size, borderMode=cv2.BORDER_REPLICATE)
        assert not has_relief(first, Sample(pixels, second.mask))


def test_weak_lamps_show_no_relief(preprocessor):
    assert not has_relief(*render_lamp_pair(preprocessor, 100, lamp_fraction=0.05))


@pytest.mark.parametrize("identity", IDENTITIES)
def test_warped_blurred_and_relit_print_has_no_relief(preprocessor, identity):
    rng, frame = np.random.default_rng(identity), render_ear(identity)
    corners = np.float32([[0, 0], [640, 0], [0, 480], [640, 480]])
    homography = cv2.getPerspectiveTransform(corners, corners + rng.normal(0, 15, (4, 2)).astype(np.float32))
    warped = cv2.warpPerspective(frame, homography, (640, 480), borderMode=cv2.BORDER_REPLICATE)
    blurred = cv2.blur(warped, (7, 1))
    relit = cv2.convertScaleAbs(255 * (blurred / 255) ** 1.3 * np.linspace(0.5, 1.2, 640))
    assert not has_relief(preprocessor.preprocess_frame(frame), preprocessor.preprocess_frame(relit))


def test_repeated_noisy_or_uniform_second_sample_has_no_relief(preprocessor):
    sample = preprocessor.preprocess_frame(render_ear(100, lamp="left"))
    noise = np.random.default_rng(0).integers(60, 200, sample.pixels.shape, np.uint8)
    uniform_images = [np.full_like(noise, grey_level) for grey_level in (0, 128, 255)]
    for pixels in (sample.pixels, noise, *uniform_images):
        assert not has_relief(sample, Sample(pixels, sample.mask))

import cv2
import pytest

from device.readers.camera.reflex import MIN_CONSTRICTION
from device.recognition.iris.geometry import Boundaries, Ellipse
from device.recognition.iris.pupillometry import measure_pupil_size
from device.recognition.iris.sampling import Pyramid
from device.recognition.iris.segmentation import segment_iris
from tests.support import get_eye_image, get_starter_recogniser

BASELINE_PUPIL_RATIO = 0.44


def get_frame(pupil_ratio=BASELINE_PUPIL_RATIO):
    return get_eye_image(1, 0, pupil_ratio=pupil_ratio, degradation=0)


def detect_eye(frame):
    [observation] = get_starter_recogniser().preprocessor.detect_observations(frame)
    return observation


def measure_constriction(frame):
    return 1 - detect_eye(frame).measure_pupil_size() / detect_eye(get_frame()).measure_pupil_size()


@pytest.mark.parametrize("pupil_ratio", [0.36, 0.41, 0.44, 0.48])
def test_constriction_is_relative_decrease_of_pupil_ratio(pupil_ratio):
    expected = 1 - pupil_ratio / BASELINE_PUPIL_RATIO
    assert measure_constriction(get_frame(pupil_ratio)) == pytest.approx(expected, abs=0.025)


@pytest.mark.parametrize(("x_scale", "y_scale"), [(0.85, 1), (1, 0.85), (1.2, 1.2)])
def test_scaled_and_brightened_photograph_shows_no_constriction(x_scale, y_scale):
    photograph = cv2.resize(cv2.convertScaleAbs(get_frame(), alpha=1.3), None, fx=x_scale, fy=y_scale)
    assert abs(measure_constriction(photograph)) < MIN_CONSTRICTION / 2


@pytest.mark.parametrize("sigma", [0.8, 1.5])
def test_defocused_photograph_shows_no_constriction(sigma):
    assert abs(measure_constriction(cv2.GaussianBlur(get_frame(), (0, 0), sigma))) < MIN_CONSTRICTION / 2


@pytest.mark.parametrize("scale", [0.93, 1.07])
def test_error_in_the_fitted_pupil_is_corrected(scale):
    outlines = detect_eye(get_frame()).extract_sample().outlines
    pupil, limbus = (Ellipse.from_outline(outlines[name]) for name in ("pupil", "iris"))
    expected, size = (
        measure_pupil_size(Pyramid(get_frame()), Boundaries(each, limbus))
        for each in (pupil, pupil._replace(radius=scale * pupil.radius))
    )
    assert size == pytest.approx(expected, rel=MIN_CONSTRICTION / 2)


@pytest.mark.parametrize(("boundary", "scale"), [("pupil", 0.93), ("limbus", 1.07)])
def test_segmentation_error_shows_no_constriction(monkeypatch, boundary, scale):
    def segment_with_error(pyramid, iris):
        segmentation = segment_iris(pyramid, iris)
        ellipse = getattr(segmentation.boundaries, boundary)
        scaled = {boundary: ellipse._replace(radius=scale * ellipse.radius)}
        return segmentation._replace(boundaries=segmentation.boundaries._replace(**scaled))

    expected = detect_eye(get_frame()).measure_pupil_size()
    monkeypatch.setattr("device.recognition.iris.preprocessor.segment_iris", segment_with_error)
    assert detect_eye(get_frame()).measure_pupil_size() == pytest.approx(expected, rel=MIN_CONSTRICTION / 2)


def test_frame_without_an_edge_gives_a_finite_size():
    boundaries = Boundaries(Ellipse(160 + 140j, 40), Ellipse(160 + 140j, 90))
    assert 0.3 < measure_pupil_size(Pyramid(0 * get_frame()), boundaries) < 0.6

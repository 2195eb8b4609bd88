import math

import pytest

from device.domain.errors import SampleQualityError
from device.recognition.iris.geometry import Boundaries, Ellipse
from device.recognition.iris.quality import check_boundaries, check_usable_area
from device.recognition.iris.segmentation import Segmentation

SEGMENTATION = Segmentation(Boundaries(Ellipse(0j, 40), Ellipse(0j, 100)), 0.02, 0.02, None, None)
MEASURES = {"pupil_dilation": 40, "iris_pupil_contrast": 70, "iris_sclera_contrast": 30, "sharpness": 30}


@pytest.mark.parametrize(
    ("name", "value", "expected_message"),
    [
        ("pupil_dilation", 90, r"pupil dilation 90%, limit \d+%; add light"),
        ("iris_pupil_contrast", 2, r"iris-pupil contrast 2, needs \d+; .*use near-infrared light"),
        ("iris_sclera_contrast", -60, r"iris-sclera contrast -60, needs -?\d+; use near-infrared light"),
        ("sharpness", 3.25, r"out of focus: sharpness 3.2, needs \d+"),
        ("pupil_dilation", math.nan, "pupil dilation"),
        ("iris_pupil_contrast", math.nan, "iris-pupil contrast"),
        ("iris_sclera_contrast", math.nan, "iris-sclera contrast"),
    ],
)
def test_measure_beyond_its_limit_is_rejected_with_value_and_limit(name, value, expected_message):
    with pytest.raises(SampleQualityError, match=expected_message):
        check_boundaries(SEGMENTATION, MEASURES | {name: value})


@pytest.mark.parametrize(
    ("pupil", "expected_message"),
    [(Ellipse(35j, 40), r"by 35%, limit \d+%"), (Ellipse(0j, 40, elongation=16), r"by 40%, limit \d+%")],
    ids=["off centre", "elongated"],
)
def test_distorted_pupil_is_rejected_with_value_and_limit(pupil, expected_message):
    with pytest.raises(SampleQualityError, match=expected_message):
        check_boundaries(SEGMENTATION._replace(boundaries=Boundaries(pupil, Ellipse(0j, 100))), MEASURES)


@pytest.mark.parametrize(
    ("field", "boundary"), [("pupil_uncertainty", "pupil"), ("limbus_uncertainty", "iris")]
)
def test_uncertain_boundary_is_rejected_with_value_and_limit(field, boundary):
    with pytest.raises(SampleQualityError, match=rf"the {boundary}'s boundary is uncertain by 50.0%.*limit"):
        check_boundaries(SEGMENTATION._replace(**{field: 0.5}), MEASURES)


def test_small_usable_area_is_rejected_with_value_and_limit():
    with pytest.raises(SampleQualityError, match=r"usable iris area 10%, needs \d+%; open the eye"):
        check_usable_area(10.9)


@pytest.mark.parametrize(("contrast", "advice"), [(30, "hold still"), (75, "use near-infrared light")])
def test_advice_for_soft_pupil_edge_depends_on_darkness_of_iris(contrast, advice):
    with pytest.raises(SampleQualityError, match=f"out of focus.*{advice}"):
        check_boundaries(SEGMENTATION, MEASURES | {"sharpness": 7, "iris_sclera_contrast": contrast})

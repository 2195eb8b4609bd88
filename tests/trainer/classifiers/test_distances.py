import numpy as np
import pytest

from trainer.classifiers.distances import Distance


@pytest.mark.parametrize(
    ("scaling", "expected_scales"),
    [("within_class", [1, 3]), ("total", [26**0.5, 3]), (None, [26**0.5, 26**0.5])],
)
def test_scales_are_the_selected_standard_deviations(scaling, expected_scales):
    features, labels = np.array([[0.0, 1], [2, 7], [10, 1], [12, 7]]), np.array([0, 0, 1, 1])
    assert Distance(scaling=scaling).fit_scales(features, labels) == pytest.approx(expected_scales)


def test_within_class_scaling_falls_back_to_total_with_one_sample_per_class():
    features, labels = np.array([[0.0, 1], [2, 7]]), np.array([0, 1])
    assert Distance(scaling="within_class").fit_scales(features, labels) == pytest.approx([1, 3])

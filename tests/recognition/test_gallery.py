import numpy as np
import pytest
from msgspec.structs import replace

from device.domain.errors import ModelError
from device.recognition.calibration import Calibration, CalibrationCurve
from device.recognition.components import Matcher
from device.recognition.gallery import Gallery
from device.recognition.recogniser import Recogniser
from tests.support import get_starter_recogniser

IDENTITY_CURVE = CalibrationCurve((0.0, 1.0), (0.0, 1.0))


class StubMatcher(Matcher):
    """A template's two bytes are its distance score and its SVM score; 255 encodes NaN."""

    template_bytes = 2

    def extract_features(self, sample):
        return sample

    def encode_template(self, features):
        raise NotImplementedError

    def compute_similarity(self, probe, templates):
        return np.where(templates[:, 0] == 255, np.nan, templates[:, 0])

    def compute_svm_scores(self, probe, templates, names):
        return np.where(templates[:, 1] == 255, np.nan, templates[:, 1])


def build_gallery(svm_score_range=None, **scores_by_name):
    """Enrol one template per name. The threshold is 4 for one template, and the accept margin is 2."""
    calibration = Calibration(
        1e-4,
        IDENTITY_CURVE,
        IDENTITY_CURVE,
        reject_threshold=2,
        accept_margin=2,
        max_svm_candidates=2,
        max_measured_score=3,
        basis="",
        svm_score_range=svm_score_range,
    )
    recogniser = Recogniser(replace(get_starter_recogniser().model, calibration=calibration))
    recogniser.matcher = StubMatcher()
    gallery = Gallery(recogniser)
    for name, scores in scores_by_name.items():
        gallery.add_templates(name, [bytes(scores)])
    return gallery


@pytest.mark.parametrize(
    ("scores", "is_match", "expected_stage"),
    [
        ((6, 0), True, "distance"),
        ((1, 9), False, "distance"),
        ((3, 4), True, "svm"),
        ((5, 3), False, "svm"),
        ((255, 9), False, "distance"),
        ((5, 255), False, "svm"),
    ],
)
def test_svm_decides_only_between_reject_threshold_and_accept_margin(scores, is_match, expected_stage):
    match = build_gallery(ada=scores).identify_sample(None)
    assert (match.is_match, match.stage) == (is_match, expected_stage)


def test_svm_can_select_second_nearest_template():
    assert build_gallery(ada=(5, 3), bob=(4, 8)).identify_sample(None).candidate == "bob"


def test_template_beyond_max_svm_candidates_cannot_match():
    assert not build_gallery(ada=(6, 0), bob=(6, 0), cy=(5, 9)).identify_sample(None).is_match


def test_svm_is_skipped_outside_svm_score_range():
    assert build_gallery(svm_score_range=1.5, ada=(3, 9)).identify_sample(None).is_match
    assert not build_gallery(svm_score_range=1.5, ada=(2, 9)).identify_sample(None).is_match


def test_threshold_increases_with_frame_count():
    gallery = build_gallery(ada=(3, 4))
    assert gallery.identify_sample(None).is_match
    assert not gallery.identify_sample(None, frame_count=3).is_match


def test_gallery_has_no_candidate_after_last_removal():
    gallery = build_gallery(ada=(9, 9))
    gallery.remove_templates("ada")
    assert gallery.identify_sample(None) is None


def test_template_of_wrong_size_is_rejected():
    with pytest.raises(ModelError, match="another model"):
        build_gallery(ada=(1, 2, 3))


def test_verification_scores_only_given_names_in_order():
    gallery = build_gallery(ada=(6, 0), bob=(7, 0), cy=(8, 0))
    gallery.add_templates("ada", [bytes((9, 0))])
    assert gallery.verify_probe(None, ["cy", "ada"]).tolist() == [8, 6, 9]


@pytest.mark.parametrize(
    ("scores", "expected_score"),
    [((6, 0), 6), ((1, 9), 1), ((3, 4), 4), ((5, 3), 3), ((255, 9), 0), ((5, 255), 0)],
)
def test_verification_score_is_independent_of_other_templates(scores, expected_score):
    # In a 1:N search, bob's clear accept or max_svm_candidates would keep ada's template from the SVM.
    gallery = build_gallery(ada=scores, bob=(9, 0), cy=(5, 7), di=(5, 8))
    assert gallery.verify_probe(None, ["ada"]).tolist() == [expected_score]
    assert gallery.verify_probe(None, ["ada", "bob", "cy", "di"]).tolist() == [expected_score, 9, 7, 8]


def test_verification_keeps_enrolment_order_when_rows_are_reused():
    gallery = build_gallery(ada=(6, 0), bob=(7, 0))
    gallery.remove_templates("ada")
    gallery.add_templates("bob", [bytes((8, 0))])
    assert gallery.verify_probe(None, ["bob"]).tolist() == [7, 8]

import cv2
import numpy as np
import pytest

from device.recognition.components import stack_templates
from device.recognition.gallery import Gallery
from device.recognition.iris.matcher import compute_pair_features
from device.recognition.sample import Sample
from tests.support import IMPOSTOR, get_eye_image, get_iris_samples, get_starter_recogniser
from trainer.synthetic.irises import render_eye

PROBE_SHOT = 5  # not enrolled


@pytest.fixture(scope="module")
def recogniser():
    return get_starter_recogniser()


@pytest.fixture(scope="module")
def large_gallery(recogniser):
    """Identities 1 to 3, among enough random templates to need preselection."""
    gallery, rng = Gallery(recogniser), np.random.default_rng(0)
    for index in range(1500):
        gallery.add_templates(f"distractor {index}", [rng.bytes(recogniser.matcher.template_bytes)])
    for identity in (1, 2, 3):
        templates = [recogniser.encode_sample(sample) for sample in get_iris_samples(identity)]
        gallery.add_templates(str(identity), templates)
    return gallery


def identify_frame(gallery, frame):
    match = gallery.identify_sample(get_starter_recogniser().preprocessor.preprocess_frame(frame))
    return match.candidate if match.is_match else None


def identify_eyes(gallery, identities):
    return [identify_frame(gallery, get_eye_image(identity, PROBE_SHOT)) for identity in identities]


def test_default_template_has_documented_size(recogniser):
    assert len(recogniser.encode_sample(get_iris_samples(1)[0])) == 1216


def test_mated_probes_are_identified_and_impostors_rejected(large_gallery):
    assert identify_eyes(large_gallery, range(1, 20)) == ["1", "2", "3"] + 16 * [None]


@pytest.mark.parametrize("degrees", [-50, -30, -15, 15, 30, 50])
def test_rotated_probe_is_identified(large_gallery, degrees):
    rotation = cv2.getRotationMatrix2D((160, 140), degrees, 1)
    frame = cv2.warpAffine(
        get_eye_image(2, PROBE_SHOT), rotation, (320, 280), borderMode=cv2.BORDER_REPLICATE
    )
    assert identify_frame(large_gallery, frame) == "2"


@pytest.mark.parametrize("pupil_ratio", [0.27, 0.58])
def test_probe_with_constricted_or_dilated_pupil_is_identified(large_gallery, pupil_ratio):
    assert identify_frame(large_gallery, render_eye(3, PROBE_SHOT, pupil_ratio=pupil_ratio)) == "3"


def test_partial_scan_preselects_unrotated_references(large_gallery, monkeypatch):
    monkeypatch.setattr("device.recognition.iris.preselection.FULL_SCAN_TEMPLATE_LIMIT", 100)
    assert identify_eyes(large_gallery, [1, 2, 3, IMPOSTOR]) == ["1", "2", "3", None]


def test_removed_template_is_not_preselected(recogniser, large_gallery):
    large_gallery.add_templates("4", [recogniser.encode_sample(get_iris_samples(4)[0])])
    assert identify_eyes(large_gallery, [4]) == ["4"]
    large_gallery.remove_templates("4")
    assert identify_eyes(large_gallery, [4]) == [None]


@pytest.mark.parametrize("overlap_columns", [0, 8])
def test_insufficient_mask_overlap_never_matches(recogniser, overlap_columns):
    sample, columns = get_iris_samples(1)[0], np.arange(256)
    reference = Sample(sample.pixels, sample.mask & (columns < 64))
    probe = Sample(sample.pixels, sample.mask & (columns >= 64 - overlap_columns) & (columns < 200))
    gallery = Gallery(recogniser)
    gallery.add_templates("1", [recogniser.encode_sample(reference)])

    assert not gallery.identify_sample(probe).is_match


def test_sector_alignment_tolerates_deformation_that_hamming_distance_does_not(recogniser):
    matcher, sample = recogniser.matcher, get_iris_samples(1)[0]
    columns = (np.arange(256) + np.round(6 * np.sin(np.arange(256) * np.pi / 128)).astype(int)) % 256
    templates = stack_templates([recogniser.encode_sample(sample)])

    original = matcher.extract_features(sample)
    deformed = matcher.extract_features(Sample(sample.pixels[:, columns], sample.mask[:, columns]))

    original_similarity = matcher.compute_similarity(original, templates)
    assert matcher.compute_similarity(deformed, templates) < 0.3 * original_similarity
    original_log_ratio = compute_pair_features(original, templates).sum()
    assert compute_pair_features(deformed, templates).sum() > 0.45 * original_log_ratio

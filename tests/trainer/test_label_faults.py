from pathlib import Path

import numpy as np
import pytest

from trainer.label_faults import find_label_faults
from trainer.samples import LabelledSamples

PERSON_COUNT, SHOT_COUNT = 40, 4
LABELS = np.repeat(np.arange(PERSON_COUNT), SHOT_COUNT)
LABELLED = LabelledSamples(
    [None] * len(LABELS), [f"{label:02d}" for label in LABELS], [Path(f"{n}.png") for n in range(len(LABELS))]
)


def check_labels(true_people, noise=0.6, seed=0):
    """Find the faults when image i, which is labelled `LABELS[i]`, shows `true_people[i]`."""
    rng = np.random.default_rng(seed)
    features = rng.normal(size=(max(PERSON_COUNT, *true_people) + 1, 400))[true_people]
    features += rng.normal(0, noise, features.shape)
    return find_label_faults(LABELLED, np.corrcoef(features))


def substitute_person(rows, person):
    true_people = LABELS.copy()
    true_people[rows] = person
    return true_people


@pytest.mark.parametrize("noise", [0.3, 1.0, 2.0, 3.0, 6.0])
def test_clean_dataset_has_no_false_alarm_at_any_noise_level(noise):
    assert [check_labels(LABELS, noise, seed).format_messages() for seed in range(5)] == [[]] * 5


def test_inaccurate_matcher_skips_check():
    assert (check_labels(LABELS).is_checked, check_labels(LABELS, noise=6.0).is_checked) == (True, False)


def test_person_with_two_identities_is_found():
    faults = check_labels(substitute_person(LABELS == 30, 7))
    assert faults.format_messages() == ["07 and 30 appear to be the same person"]
    assert faults.mask_suspect_pairs(LABELLED).sum() == 2 * SHOT_COUNT * SHOT_COUNT


def test_person_with_three_identities_is_found():
    faults = check_labels(substitute_person(np.isin(LABELS, [20, 30]), 7))
    assert faults.duplicate_identities == [("07", "20"), ("07", "30"), ("20", "30")]


def test_image_of_another_identity_is_found():
    faults = check_labels(substitute_person(5, 30))
    assert faults.format_messages() == ["5.png matches 30, not its labelled identity"]
    assert np.flatnonzero(faults.mask_suspect_pairs(LABELLED)[5]).tolist() == [120, 121, 122, 123]


def test_image_of_unknown_person_is_found():
    faults = check_labels(substitute_person(5, PERSON_COUNT), seed=1)
    assert faults.format_messages() == ["5.png matches no identity, including its labelled one"]


@pytest.mark.parametrize("noise", [0.3, 1.0, 2.0, 3.0, 6.0])
def test_two_eyes_in_every_identity_never_give_an_all_clear(noise):
    faults = check_labels(np.arange(len(LABELS)) // 2, noise)
    assert faults.caveats
    assert faults.format_messages() or not faults.is_checked


def test_one_identity_with_two_eyes_is_named_and_logged(caplog):
    faults = check_labels(substitute_person([22, 23], PERSON_COUNT))
    assert "share a label in 1 of 40 identities (05)" in faults.caveats[0]
    assert not faults.is_checked
    assert caplog.messages == list(faults.caveats)


def test_too_many_unmatched_images_give_no_all_clear():
    faults = check_labels(substitute_person(np.arange(0, 48, 4), PERSON_COUNT + np.arange(12)))
    assert not faults.is_checked
    assert "match no identity" in faults.caveats[0]


@pytest.mark.parametrize("noise", [0.3, 1.0, 2.0, 3.0, 6.0])
def test_clean_dataset_has_no_mixed_identity_at_any_noise_level(noise):
    assert not any("share a label" in caveat for caveat in check_labels(LABELS, noise).caveats)

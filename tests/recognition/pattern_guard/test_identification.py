"""Identification through a faulty camera, at which the members were enrolled too."""

import cv2
import pytest

from device.api import DenialReason
from tests.camera_faults import (
    FIRST_IMPOSTOR,
    FIXED_FAULTS,
    PERIODIC_FAULTS,
    add_nothing,
    add_smudge,
    enrol_members,
    get_fault_name,
    get_faulty_frame,
    identify_without_guard,
    list_aligned_impostor_frames,
    list_enrolment_frames,
)

every_door_size = pytest.mark.parametrize("member_count", [1, 4], ids=["one member", "four members"])


def list_impostor_frames(fault):
    frames = [get_faulty_frame(fault, FIRST_IMPOSTOR + index, 0) for index in range(3)]
    return frames + [
        frame for offset in (0, 1, 3) for frame in list_aligned_impostor_frames(fault, 1, offset)
    ]


def identify_member(earis, fault):
    return [earis.identify(get_faulty_frame(fault, 1, shot)).person for shot in range(3, 7)]


@every_door_size
@pytest.mark.parametrize("fault", PERIODIC_FAULTS, ids=get_fault_name)
def test_periodic_fault_grants_the_member_and_no_impostor(earis, fault, member_count):
    enrol_members(earis, fault, member_count)
    assert {earis.identify(frame).decision for frame in list_impostor_frames(fault)} == {"denied"}
    assert identify_member(earis, fault) == ["Member 1"] * 4


@pytest.mark.parametrize("fault", PERIODIC_FAULTS, ids=get_fault_name)
def test_periodic_fault_matches_an_impostor_unless_it_is_removed(fault, monkeypatch):
    frames = list_enrolment_frames(fault, 1), list_aligned_impostor_frames(fault, 1, offset_pixels=0)
    assert not any(match.is_match for match in identify_without_guard(*frames))
    monkeypatch.setattr(
        "device.recognition.iris.normalisation.remove_periodic_pattern", lambda image, _: (image, 0.0)
    )
    assert any(match.is_match for match in identify_without_guard(*frames))


@every_door_size
@pytest.mark.parametrize("fault", FIXED_FAULTS, ids=get_fault_name)
def test_fixed_pattern_grants_no_impostor(earis, fault, member_count):
    enrol_members(earis, fault, member_count)
    frames = list_impostor_frames(fault)
    unguarded = identify_without_guard(list_enrolment_frames(fault, 1), frames)

    answers = [earis.identify(frame) for frame in frames]

    assert {answer.decision for answer in answers} == {"denied"}
    withheld = [
        answer for answer, match in zip(answers, unguarded, strict=True) if match.score > match.threshold + 2
    ]
    assert len(withheld) >= 3, "the fault is too weak to test the guard"
    assert {answer.reason_code for answer in withheld} == {DenialReason.CAMERA_PATTERN}
    assert all("clean the cover glass" in answer.reason for answer in withheld)


@pytest.mark.parametrize("fault", FIXED_FAULTS, ids=get_fault_name)
def test_member_is_granted_once_other_references_show_the_pattern(earis, fault):
    enrol_members(earis, fault, 4)
    names = identify_member(earis, fault)
    assert set(names) <= {"Member 1", None}
    assert names.count("Member 1") >= 2


@every_door_size
def test_clean_camera_is_not_blamed(earis, member_count):
    enrol_members(earis, add_nothing, member_count)
    answers = [earis.identify(frame) for frame in list_impostor_frames(add_nothing)]
    assert {answer.reason_code for answer in answers} == {DenialReason.NO_MATCH}
    assert identify_member(earis, add_nothing) == ["Member 1"] * 4


def compress_as_jpeg(frame, quality):
    _, content = cv2.imencode(".jpg", frame, [cv2.IMWRITE_JPEG_QUALITY, quality])
    return cv2.imdecode(content, cv2.IMREAD_GRAYSCALE)


@pytest.mark.parametrize("reference_count", [1, 3])
@pytest.mark.parametrize(
    "copy_frame",
    [
        lambda frame: frame,
        lambda frame: compress_as_jpeg(frame, 95),
        lambda frame: compress_as_jpeg(frame, 75),
        lambda frame: cv2.convertScaleAbs(frame, alpha=1.05),
        lambda frame: cv2.convertScaleAbs(frame, beta=10),
    ],
    ids=["identical", "JPEG 95", "JPEG 75", "gain", "offset"],
)
def test_enrolled_image_is_granted_although_it_is_at_the_same_pixels(earis, copy_frame, reference_count):
    frames = {
        f"Member {each}": list_enrolment_frames(add_nothing, each)[:reference_count] for each in (1, 2, 3)
    }
    for name, member_frames in frames.items():
        earis.enrol(name, member_frames)
    assert [earis.identify(copy_frame(each[0])).person for each in frames.values()] == list(frames)


def test_member_enrolled_through_a_smudge_is_granted_after_cleaning(earis):
    enrol_members(earis, add_smudge, 1)
    assert identify_member(earis, add_nothing) == ["Member 1"] * 4

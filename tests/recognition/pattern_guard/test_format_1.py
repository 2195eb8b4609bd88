"""References without outlines, whose position in the frame is unknown."""

import pytest

from device.api import DenialReason
from tests.camera_faults import (
    add_nothing,
    add_smudge,
    convert_to_format_1,
    enrol_members,
    get_faulty_frame,
    identify_without_guard,
    list_aligned_impostor_frames,
    list_enrolment_frames,
)

# Sixteen members have enough references for a survey of the gallery.
pytestmark = pytest.mark.parametrize("member_count", [1, 4, 16])


def test_impostor_is_denied_under_a_smudge(earis, roster, member_count):
    enrol_members(earis, add_smudge, member_count)
    convert_to_format_1(roster)
    frames = list_aligned_impostor_frames(add_smudge, 1)
    assert all(each.is_match for each in identify_without_guard(list_enrolment_frames(add_smudge, 1), frames))

    answers = [earis.identify(frame) for frame in frames]

    assert [answer.reason_code for answer in answers] == [DenialReason.UNCONFIRMED_REFERENCES] * len(frames)
    assert all("clean the cover glass, and enrol again" in answer.reason for answer in answers)


def test_member_is_granted_on_a_clean_camera(earis, roster, member_count):
    enrol_members(earis, add_nothing, member_count)
    convert_to_format_1(roster)
    names = [earis.identify(get_faulty_frame(add_nothing, 1, shot)).person for shot in range(3, 7)]
    assert names == ["Member 1"] * 4

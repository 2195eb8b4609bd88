"""The duplicate check at enrolment, through a smudged cover glass."""

import pytest

from device.domain.errors import EnrolmentError
from tests.camera_faults import (
    ENROLMENT_SHOTS,
    FIRST_IMPOSTOR,
    add_nothing,
    add_smudge,
    enrol_members,
    get_aligned_frame,
    get_fault_name,
    get_faulty_frame,
    identify_without_guard,
    list_enrolment_frames,
)

pytestmark = pytest.mark.parametrize("member_count", [1, 4], ids=["one member", "four members"])


def test_another_person_at_a_members_position_is_enrolled(earis, member_count):
    enrol_members(earis, add_smudge, member_count)
    frames = [get_aligned_frame(add_smudge, FIRST_IMPOSTOR, 1, shot, 2) for shot in ENROLMENT_SHOTS]
    assert any(each.is_match for each in identify_without_guard(list_enrolment_frames(add_smudge, 1), frames))

    earis.enrol("Newcomer", frames)

    assert "Newcomer" in [person.name for person in earis.people()]


@pytest.mark.parametrize("shots", [ENROLMENT_SHOTS, (3, 4, 5)], ids=["same images", "new images"])
@pytest.mark.parametrize("fault", [add_nothing, add_smudge], ids=get_fault_name)
def test_member_is_refused_under_a_second_name(earis, fault, shots, member_count):
    enrol_members(earis, fault, member_count)
    with pytest.raises(EnrolmentError, match=r"(is enrolled as|may be that of) Member 1"):
        earis.enrol("Alias", [get_faulty_frame(fault, 1, shot) for shot in shots])
    assert len(earis.people()) == member_count

import cv2
import pytest

from device.api import Earis
from tests.camera_faults import (
    add_smudge,
    enrol_members,
    identify_without_guard,
    list_aligned_impostor_frames,
    list_enrolment_frames,
)


@pytest.mark.parametrize("scale", [0.75, 2])
def test_impostor_is_denied_after_camera_resolution_changes(tmp_path, scale):
    frames = [
        cv2.resize(each, None, fx=scale, fy=scale) for each in list_aligned_impostor_frames(add_smudge, 1)
    ]
    assert any(
        match.is_match for match in identify_without_guard(list_enrolment_frames(add_smudge, 1), frames)
    )

    with Earis(tmp_path) as earis:
        enrol_members(earis, add_smudge, 1)
        assert [earis.identify(frame).decision for frame in frames] == 3 * ["denied"]

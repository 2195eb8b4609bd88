"""Enrolling from, and identifying, frames that show both eyes."""

import json
import math
import re

import cv2
import pytest

from tests.faces import INTEROCULAR_PIXELS, compose_face
from tests.support import ADA, ADA_RIGHT, BOB, IMPOSTOR, get_eye_image


def write_faces(device, right_identity, left_identity, shots=(0, 1, 2), *, left_blur_sigma=0.1):
    paths = [device.directory / f"face-{right_identity}-{left_identity}-{shot}.bmp" for shot in shots]
    for path, shot in zip(paths, shots, strict=True):
        left_eye = cv2.GaussianBlur(get_eye_image(left_identity, shot), (0, 0), left_blur_sigma)
        cv2.imwrite(str(path), compose_face(get_eye_image(right_identity, shot), left_eye))
    return paths


def identify_face(device, right_identity, left_identity, *options, **face_options):
    paths = write_faces(device, right_identity, left_identity, [3], **face_options)
    return json.loads(device("identify", "--json", *options, *paths))


@pytest.mark.parametrize(("identity", "expected_x"), [(ADA_RIGHT, 160), (ADA, 160 + INTEROCULAR_PIXELS)])
def test_either_enrolled_eye_grants_and_is_the_one_reported(device, identity, expected_x):
    device.enrol_people(Ada=identity, Bob=BOB)
    answer = identify_face(device, ADA_RIGHT, ADA)
    assert answer["person"] == "Ada"
    assert answer["boundaries"]["iris"]["x"] == pytest.approx(expected_x, abs=15)


def test_second_eye_raises_the_threshold_by_log10_of_2(enrolled_device):
    option = "--stranger-rate=6e-6"  # six templates
    answers = [
        enrolled_device.identify_eye(IMPOSTOR, option),
        identify_face(enrolled_device, IMPOSTOR, IMPOSTOR + 1, option),
    ]
    thresholds = [float(re.search(r"needs a score of ([\d.]+)", each["reason"])[1]) for each in answers]
    assert thresholds == pytest.approx([6, 6 + math.log10(2)], abs=0.05)


def test_blurred_eye_does_not_hide_the_usable_one(device):
    device.enrol_people(Ada=ADA_RIGHT)
    assert identify_face(device, ADA_RIGHT, ADA, left_blur_sigma=6)["person"] == "Ada"


@pytest.mark.parametrize(
    ("options", "side", "expected_names"),
    [
        ([], "right", ["Ada", None]),
        (["--side=right"], "right", ["Ada", None]),
        (["--side=left"], "left", [None, "Ada"]),
    ],
)
def test_enrolment_stores_one_eye_with_its_side(device, options, side, expected_names):
    device("enrol", "Ada", *options, *write_faces(device, ADA_RIGHT, ADA))
    assert device.count_sides("Ada") == {side: 3}
    assert [device.get_granted_name(identity) for identity in (ADA_RIGHT, ADA)] == expected_names


def test_other_side_is_taken_from_the_same_frames(device):
    paths = write_faces(device, ADA_RIGHT, ADA)
    device("enrol", "Ada", *paths)
    device("enrol", "Ada", "--side=left", *paths)
    assert device.count_sides("Ada") == {"left": 3, "right": 3}


def test_unusable_eye_is_not_replaced_by_the_other_side(device):
    paths = write_faces(device, ADA_RIGHT, ADA, left_blur_sigma=6)
    assert "only the right is usable" in device.expect_failure("enrol", "Ada", "--side=left", *paths)
    assert not device.list_people()

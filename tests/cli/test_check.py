"""The warnings of `device check` about the camera's image and the references enrolled through it."""

import cv2
import numpy as np
import pytest

from device.api import Earis
from device.service.camera_access.protocol import BURST_FRAME_COUNT
from device.storage.roster import Roster
from tests.camera_faults import (
    FIRST_IMPOSTOR,
    FIXED_FAULTS,
    FRAME_SHAPE,
    PERIODIC_FAULTS,
    add_flicker,
    add_nothing,
    add_smudge,
    apply_fault,
    convert_to_format_1,
    enrol_members,
    get_fault_name,
    get_faulty_frame,
)
from tests.support import get_eye_image

CONFIG = """
[pins]
relay = 17
simulated = "pins"
[camera]
kind = "folder"
folder = "frames"
"""


def list_warnings(device, frames):
    """Run `device check`, which a warning must not fail, and return each warning about the iris."""
    (device.directory / "door.toml").write_text(CONFIG)
    (device.directory / "frames").mkdir()
    for index, frame in enumerate(frames):
        cv2.imwrite(str(device.directory / "frames" / f"{index}.bmp"), frame)
    lines = device("check", "--config", device.directory / "door.toml").splitlines()
    return [" ".join(words[1:]) for words in map(str.split, lines) if words[:2] == ["warning", "iris"]]


def list_moving_eye_frames(fault):
    """Show one person, who moves by more than `render_eye` does between shots."""
    images = [
        np.roll(get_eye_image(FIRST_IMPOSTOR, shot), 12 * (shot % 4) - 18, axis=1)
        for shot in range(BURST_FRAME_COUNT)
    ]
    return [apply_fault(fault, image, index) for index, image in enumerate(images)]


def list_wall_frames(fault):
    return [apply_fault(fault, np.full(FRAME_SHAPE, 128.0), index) for index in range(BURST_FRAME_COUNT)]


def enrol_through(device, fault, member_count):
    with Earis(device.state_directory) as earis:
        enrol_members(earis, fault, member_count)


@pytest.mark.parametrize(
    "list_frames",
    [list_moving_eye_frames, list_wall_frames, lambda fault: [get_faulty_frame(fault, 1, 0)]],
    ids=["moving eye", "wall", "an enrolled image"],
)
def test_clean_camera_gives_no_warning(device, list_frames):
    enrol_through(device, add_nothing, 4)
    assert list_warnings(device, list_frames(add_nothing)) == []


@pytest.mark.parametrize("fault", PERIODIC_FAULTS, ids=get_fault_name)
def test_periodic_fault_on_an_eye_is_reported(device, fault):
    warnings = list_warnings(device, list_moving_eye_frames(fault))
    assert any(each.startswith("iris camera the frames have bands or a grid") for each in warnings)


def test_flicker_is_reported_without_an_eye_in_view(device):
    [warning] = list_warnings(device, list_wall_frames(add_flicker))
    assert "use steady light" in warning


@pytest.mark.parametrize("fault", FIXED_FAULTS, ids=get_fault_name)
def test_fixed_pattern_is_reported_with_nobody_enrolled(device, fault):
    warnings = list_warnings(device, list_moving_eye_frames(fault))
    assert any("fixed to the camera; clean the cover glass" in each for each in warnings)


def test_references_enrolled_through_a_smudge_are_reported_after_cleaning(device):
    enrol_through(device, add_smudge, 4)
    [warning] = list_warnings(device, list_moving_eye_frames(add_nothing))
    assert warning.startswith("iris references")
    assert "enrol them again with --replace" in warning


def test_only_people_with_format_1_references_are_named(device):
    enrol_through(device, add_nothing, 2)
    with Roster(device.state_directory) as roster:
        convert_to_format_1(roster)
    device.enrol_people(Cy=3)
    [warning] = list_warnings(device, list_wall_frames(add_nothing))
    assert warning.startswith("iris references enrolled by an earlier release")
    assert sorted(warning.split("enrol again: ")[1].split(", ")) == ["Member 1", "Member 2"]


def test_save_replaces_an_image_and_needs_force_for_any_other_file(device):
    (device.directory / "door.toml").write_text(CONFIG)
    (device.directory / "frames").mkdir()
    image_path = device.directory / "aim.png"
    image_path.write_text("not an image")
    arguments = "check", "--config", device.directory / "door.toml", "--save", image_path

    result = device.run_command(*arguments)
    assert (result.exit_code, image_path.read_text()) == (1, "not an image")
    assert f"{image_path} exists, and is not an image: choose another name, or add --force" in result.stdout

    device(*arguments, "--force")
    assert cv2.imread(str(image_path)) is not None
    assert f"saved {image_path}" in device(*arguments)

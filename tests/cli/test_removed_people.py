"""A bulk command skips and names whoever was removed."""

import pytest

from tests.fake_doors import merge_door
from tests.roster_support import restore_backup, write_backup
from tests.support import ADA, BOB, CY, build_packed_model, save_eye

SKIP_REASON = "removed from this door earlier; only `device enrol NAME IMAGE...` brings them back"


@pytest.fixture
def staff_directory(tmp_path):
    for name, identity in {"Ada": ADA, "Leaver": BOB}.items():
        save_eye(tmp_path / "staff" / name / "0.bmp", identity, 0)
    return tmp_path / "staff"


@pytest.fixture
def device(device, staff_directory):
    device("enrol", "--from", staff_directory)
    return device


def assert_skipped(device, staff_directory, name, *options):
    result = device.run_command("enrol", "--from", staff_directory, *options)
    assert f"skipped {name}: {SKIP_REASON}" in result.stderr
    assert (result.exit_code, list(device.list_people())) == (0, ["Ada"])


@pytest.mark.parametrize("options", [[], ["--replace"], ["--side", "left"]])
def test_dataset_skips_a_removed_person(device, staff_directory, options):
    device("remove", "Leaver")
    assert_skipped(device, staff_directory, "Leaver", *options)


def test_enrolment_by_name_brings_a_removed_person_back(device, staff_directory):
    device("remove", "Leaver")
    device("enrol", "Leaver", staff_directory / "Leaver/0.bmp")
    assert device.get_granted_name(BOB) == "Leaver"
    for options in ([], ["--replace"]):
        assert "enrolled 2 people of 2" in device("enrol", "--from", staff_directory, *options)


def test_former_name_is_skipped_even_with_new_images(device, staff_directory):
    device("rename", "Leaver", "Robert")
    device("remove", "Robert")
    save_eye(staff_directory / "Leaver/0.bmp", BOB, 1)
    assert_skipped(device, staff_directory, "Leaver")


@pytest.mark.parametrize("options", [[], ["--side", "left"]])
def test_renamed_directory_is_skipped(device, staff_directory, options):
    device("remove", "Leaver")
    (staff_directory / "Leaver").rename(staff_directory / "Old staff 7")
    assert_skipped(device, staff_directory, "Old staff 7", *options)


def test_person_removed_at_another_door_is_skipped(device, second_device, staff_directory):
    device("remove", "Leaver")
    merge_door(second_device, device)
    assert_skipped(second_device, staff_directory, "Leaver")


def test_person_removed_after_a_restored_backup_is_skipped(device, staff_directory):
    backup_path = write_backup(device)
    device("remove", "Leaver")
    restore_backup(device, backup_path)
    assert_skipped(device, staff_directory, "Leaver")


def test_repeated_dataset_does_not_lift_the_suspension_of_a_renamed_person(device, staff_directory):
    device("rename", "Leaver", "Robert")
    device("change", "Robert", "--suspend")
    assert "this iris is enrolled as Robert" in device.expect_failure("enrol", "--from", staff_directory)
    assert device.get_granted_name(BOB) is None


@pytest.mark.parametrize("packed_name", ["Leaver", "Robert", "Old staff 7"])
def test_install_skips_a_removed_person_under_any_name(device, packed_name):
    device("rename", "Leaver", "Robert")
    device("remove", "Robert")
    result = device.install_model(build_packed_model(**{packed_name: BOB}))
    assert f"left out {packed_name}: {SKIP_REASON}" in result.stderr
    assert list(device.list_people()) == ["Ada"]


@pytest.mark.parametrize("option", ["--replace", "--other-side"])
def test_removed_persons_images_are_not_given_to_a_later_namesake(device, staff_directory, option):
    device("remove", "Leaver")
    device.enrol_people(Leaver=CY)
    result = device.run_command("enrol", "--from", staff_directory, option)
    assert f"skipped Leaver: {SKIP_REASON}" in result.stderr
    assert (device.get_granted_name(BOB), device.get_granted_name(CY)) == (None, "Leaver")

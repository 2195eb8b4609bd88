import pytest

from tests.fake_doors import merge_door
from tests.roster_support import check_roster
from tests.support import ADA, BOB, build_packed_model, save_eye

WARNING = (
    "this door has no administrator for the enrolment button: use `device change NAME --administrator`"
    " for someone with an iris or ear"
)


def list_administrators(device):
    return [name for name, person in device.list_people().items() if person["administrator"]]


def test_dataset_makes_nobody_the_administrator(device, tmp_path):
    save_eye(tmp_path / "staff/Aaron/0.bmp", ADA, 0)
    assert WARNING in device.run_command("enrol", "--from", tmp_path / "staff").stderr
    assert WARNING in device.run_command("enrol", "Bob", *device.write_images(BOB)).stderr
    assert list_administrators(device) == []
    assert f"warning {WARNING}" in check_roster(device)
    device("change", "Bob", "--administrator")
    assert check_roster(device) == ["ok 2 enrolled"]


def test_packed_model_makes_nobody_the_administrator(device):
    assert WARNING in device.install_model(build_packed_model(Aaron=ADA)).stderr
    assert list_administrators(device) == []


@pytest.mark.parametrize(
    "arguments",
    [
        ["remove", "Ada"],
        ["change", "Ada", "--suspend"],
        ["change", "Ada", "--no-administrator"],
        ["change", "Ada", "--valid-until", "2001-01-01"],
    ],
    ids=" ".join,
)
def test_loss_of_the_last_administrator_is_reported(enrolled_device, arguments):
    assert enrolled_device.run_command(*arguments).stderr == f"{WARNING}\n"
    assert f"warning {WARNING}" in check_roster(enrolled_device)


def test_removal_of_one_of_two_administrators_is_not_reported(enrolled_device):
    enrolled_device("change", "Bob", "--administrator")
    assert enrolled_device.run_command("remove", "Ada").stderr == ""


def test_merge_that_removes_the_last_administrator_is_reported(enrolled_device, second_device):
    merge_door(second_device, enrolled_device)
    second_device("remove", "Ada")
    assert WARNING in merge_door(enrolled_device, second_device).stderr

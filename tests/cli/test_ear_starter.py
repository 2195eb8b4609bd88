"""A door without an installed ear model. No test depends on the starter's accuracy."""

import json
import shutil
from functools import cache

import pytest
from msgspec.structs import replace

from device.api import Earis
from device.domain.modality import Modality
from device.operations.identification import resolve_modality
from device.recognition.images import load_image
from device.recognition.model import STARTER_PATHS, read_model
from device.storage.roster import Roster
from tests.cli.test_check import CONFIG
from tests.fake_doors import merge_door, restore_backup, write_backup
from tests.support import ADA, CY, EAR_IMAGE_PATH, build_negated_model, execute_sql

RECOGNITION_TABLE = """
[recognition]
relief_check = false
policy = "{policy}"
"""


@cache
def build_model(modality):
    if modality == "iris":
        return build_negated_model()
    return replace(read_model(STARTER_PATHS[Modality.EAR]), recipe="site")


def enrol_ear(device):
    device("enrol", "Eve", "--modality=ear", EAR_IMAGE_PATH)


def identify_ear(device, *options):
    return json.loads(device("identify", "--json", *options, EAR_IMAGE_PATH))["person"]


def check_door(device, policy, image_path):
    (device.directory / "door.toml").write_text(CONFIG + RECOGNITION_TABLE.format(policy=policy))
    (device.directory / "frames").mkdir()
    shutil.copy(image_path, device.directory / "frames")
    return device("check", "--config", device.directory / "door.toml")


def get_default_modality(device):
    with Roster(device.state_directory, create=False) as roster:
        return resolve_modality(roster, None)


def test_dataset_is_enrolled_identified_and_checked(device, tmp_path):
    (tmp_path / "ears/Eve").mkdir(parents=True)
    shutil.copy(EAR_IMAGE_PATH, tmp_path / "ears/Eve")
    assert "enrolled 1 person" in device("enrol", "--from", tmp_path / "ears", "--modality=ear")
    assert identify_ear(device) == "Eve"
    assert "passes its self-test; 1 templates" in check_door(device, "ear", EAR_IMAGE_PATH)


def test_new_ear_door_passes_the_check(device):
    assert "ear found" in check_door(device, "ear", EAR_IMAGE_PATH)


def test_api_enrols_and_identifies_an_ear(tmp_path):
    frame = load_image(EAR_IMAGE_PATH)
    with Earis(tmp_path / "state") as earis:
        earis.enrol("Eve", [frame], Modality.EAR)
        assert earis.identify(frame).person == "Eve"


def test_install_replaces_the_starter_and_rollback_reverts(device):
    enrol_ear(device)
    assert "no earlier ear model" in device.expect_failure("rollback", "--modality=ear")
    assert "site for ear, and re-encoded 1 person" in device.install_model(build_model("ear")).stdout
    assert identify_ear(device) == "Eve"
    assert f"to {read_model(STARTER_PATHS[Modality.EAR]).recipe} for ear" in device("rollback")
    assert identify_ear(device) == "Eve"
    assert "to site for ear" in device("rollback")


def test_changed_starter_re_encodes_at_the_next_enrolment(device, monkeypatch, tmp_path):
    enrol_ear(device)
    query = "SELECT template_set FROM templates"
    original_sets = execute_sql(device.state_directory, query)
    (tmp_path / "starter.model").write_bytes(build_model("ear").to_bytes())
    monkeypatch.setitem(STARTER_PATHS, Modality.EAR, tmp_path / "starter.model")
    assert identify_ear(device) == "Eve"
    assert execute_sql(device.state_directory, query) == original_sets
    enrol_ear(device)
    assert execute_sql(device.state_directory, query) != original_sets
    assert identify_ear(device) == "Eve"


def test_default_is_the_iris_until_an_ear_model_is_installed(device):
    assert get_default_modality(device) == "iris"
    enrol_ear(device)
    assert get_default_modality(device) == "ear"
    device("remove", "Eve")
    assert get_default_modality(device) == "iris"
    device.install_model(build_model("ear"))
    assert get_default_modality(device) == "ear"


def test_merged_ears_are_encoded_and_leave_the_iris_as_the_default(enrolled_device, second_device):
    enrol_ear(second_device)
    assert merge_door(enrolled_device, second_device).exit_code == 0
    assert identify_ear(enrolled_device, "--modality=ear") == "Eve"
    assert enrolled_device.get_granted_name(ADA) == "Ada"


@pytest.mark.parametrize("modalities", [["iris"], ["ear"], ["iris", "ear"], ["ear", "iris"]], ids="-".join)
def test_rollback_selects_the_last_installed_modality(device, second_device, modalities):
    for modality in modalities:
        device.install_model(build_model(modality))
    enrol_ear(device)  # the first use of a starter is not an installation
    device("enrol", "Ada", "--modality=iris", *device.write_images(ADA, [0]))
    assert restore_backup(second_device, write_backup(device)).exit_code == 0
    for door in (device, second_device):
        assert f" for {modalities[-1]}, and re-encoded 1 person" in door("rollback")
        assert identify_ear(door, "--modality=ear") == "Eve"


def test_iris_is_the_default_after_restoring_a_backup_without_iris_models(device, second_device):
    device.install_model(build_negated_model())
    execute_sql(device.state_directory, "UPDATE models SET sealed = zeroblob(64) WHERE modality = 'iris'")
    assert restore_backup(second_device, write_backup(device)).exit_code == 0
    assert get_default_modality(second_device) == "iris"


def test_iris_door_never_reads_the_ear_starter(device, second_device, monkeypatch, tmp_path):
    monkeypatch.setitem(STARTER_PATHS, Modality.EAR, tmp_path / "missing.model")
    device.enrol_people(Ada=ADA)
    assert device.install_model(build_negated_model()).exit_code == 0
    device("rollback")
    check_door(device, "iris", *device.write_images(ADA, [3]))
    assert restore_backup(second_device, write_backup(device)).exit_code == 0
    device.enrol_people(Cy=CY)
    assert merge_door(second_device, device).exit_code == 0
    assert [second_device.get_granted_name(each) for each in (ADA, CY)] == ["Ada", "Cy"]
    assert "reinstall Earis" in device.expect_failure("identify", "--modality=ear", EAR_IMAGE_PATH)

"""A model is never given samples that another kind of preprocessor made."""

import msgspec
import pytest
from msgspec.structs import replace

from device.recognition import components
from device.storage.encryption import RecordCipher
from device.storage.roster import Roster
from tests.fake_doors import merge_door
from tests.roster_support import check_roster, restore_backup, write_backup
from tests.support import ADA, BOB, build_negated_model


@pytest.fixture
def other_model(monkeypatch):
    """Its preprocessor differs only in kind, so a sample that is wrongly reused would match."""
    monkeypatch.setitem(components.PREPROCESSORS, "other", components.PREPROCESSORS["iris"])
    model = build_negated_model()
    return replace(model, preprocessor=replace(model.preprocessor, kind="other"))


@pytest.fixture(params=["format 3", "format 2"])
def device(device, request):
    """Ada is enrolled. References of format 2 record no preprocessor."""
    device.enrol_people(Ada=ADA)
    if request.param == "format 2":
        with Roster(device.state_directory) as roster:
            person_id = roster.get_person("Ada").id
            samples = [each.sample for each in roster.references.read_references(person_id, "iris").values()]
            plaintext, label = msgspec.msgpack.encode(samples), f"samples/{person_id}/iris"
            record = RecordCipher(roster.database).encrypt_record(plaintext, label)
            roster.database.execute_statement("UPDATE samples SET sealed = ?", record)
    return device


def force_install(device, model):
    (device.directory / "other.model").write_bytes(model.to_bytes())
    result = device.run_command("install", "--force", device.directory / "other.model")
    assert result.exit_code == 0, result.stderr
    return result


def test_install_is_refused_and_names_who_would_be_locked_out(device, other_model):
    result = device.install_model(other_model)
    assert (result.exit_code, result.stdout) == (1, "")
    assert "references of Ada, who would have to enrol again; add --force" in result.stderr
    assert device.get_granted_name(ADA) == "Ada"


def test_forced_install_locks_out_until_a_rollback(device, other_model):
    result = force_install(device, other_model)
    assert "re-encoded 0 people" in result.stdout
    assert "enrol Ada again" in result.stderr
    assert device.get_granted_name(ADA) is None
    assert "references of Ada are not from the model's preprocessor, 'other'" in check_roster(device)[0]
    assert "re-encoded 1 person" in device("rollback")
    assert device.get_granted_name(ADA) == "Ada"


def test_rollback_needs_force_only_for_people_without_references_of_both_kinds(device, other_model):
    force_install(device, other_model)
    device("enrol", "Ada", *device.write_images(ADA, [4, 5]))
    device.enrol_people(Bob=BOB)
    assert device.get_granted_name(ADA) == "Ada"
    assert "references of Bob, who would" in device.expect_failure("rollback")
    assert "enrol Bob again" in device.run_command("rollback", "--force").stderr
    assert (device.get_granted_name(ADA), device.get_granted_name(BOB)) == ("Ada", None)


def test_merged_references_of_another_kind_are_reported_and_kept(device, second_device, other_model):
    assert second_device.install_model(other_model).exit_code == 0
    result = merge_door(second_device, device)
    assert result.exit_code == 1
    assert "references of Ada are not from this door's preprocessor, 'other'" in result.stderr
    assert second_device.get_granted_name(ADA) is None
    second_device("rollback")
    assert second_device.get_granted_name(ADA) == "Ada"


def test_restore_keeps_the_kind_of_each_reference(device, second_device, other_model):
    force_install(device, other_model)
    restore_backup(second_device, write_backup(device))
    assert second_device.get_granted_name(ADA) is None
    second_device("rollback")
    assert second_device.get_granted_name(ADA) == "Ada"

from device.storage.roster import Roster
from tests.fake_doors import export_people, merge_file
from tests.support import ADA, BOB, CY, build_fake_ear_model, build_negated_model, run_retention


def test_only_exported_people_are_merged_even_under_another_model(enrolled_device, second_device):
    second_device.install_model(build_negated_model())
    assert "added Ada" in merge_file(second_device, export_people(enrolled_device, "Ada")).stdout
    assert (second_device.get_granted_name(ADA), second_device.get_granted_name(BOB)) == ("Ada", None)
    assert not second_device.list_people()["Ada"]["administrator"]


def test_removal_is_merged_and_an_older_export_does_not_undo_it(enrolled_device, second_device):
    older = export_people(enrolled_device, "--all")
    merge_file(second_device, older)
    enrolled_device("remove", "Bob")
    assert "removed Bob" in merge_file(second_device, export_people(enrolled_device)).stdout
    for door in (enrolled_device, second_device):
        assert "left out Bob: removed" in merge_file(door, older).stderr
        assert (door.get_granted_name(ADA), door.get_granted_name(BOB)) == ("Ada", None)


def test_tombstone_merged_first_blocks_the_person(enrolled_device, second_device):
    older = export_people(enrolled_device, "Bob")
    enrolled_device("remove", "Bob")
    merge_file(second_device, export_people(enrolled_device))
    merge_file(second_device, older)
    assert second_device.list_people() == {}


def test_suspension_is_merged_and_an_older_export_does_not_lift_it(enrolled_device, second_device):
    older = export_people(enrolled_device, "Bob")
    merge_file(second_device, older)
    enrolled_device("change", "Bob", "--suspend")
    assert "updated Bob" in merge_file(second_device, export_people(enrolled_device, "Bob")).stdout
    merge_file(second_device, older)
    assert second_device.identify_eye(BOB)["reason_code"] == "suspended"


def test_name_or_biometric_conflict_is_skipped_and_reported(enrolled_device, second_device):
    second_device.enrol_people(Ada=CY, Robert=BOB)
    result = merge_file(second_device, export_people(enrolled_device, "--all"))
    assert result.exit_code == 1
    assert "left out Ada: someone else is already named Ada" in result.stderr
    assert "left out Bob: this iris is enrolled as Robert" in result.stderr
    assert list(second_device.list_people()) == ["Ada", "Robert"]
    assert second_device.get_granted_name(ADA) is None


def test_retention_erasure_is_not_exported(enrolled_device, second_device):
    enrolled_device("change", "Bob", "--retention-days", "30")
    merge_file(second_device, export_people(enrolled_device, "Bob"))
    with Roster(enrolled_device.state_directory) as roster:
        run_retention(roster, 0, 31)
    assert list(enrolled_device.list_people()) == ["Ada"]
    merge_file(second_device, export_people(enrolled_device))
    assert second_device.get_granted_name(BOB) == "Bob"


def test_ear_samples_that_the_starter_cannot_use_are_kept_for_a_later_model(enrolled_device, second_device):
    enrolled_device.install_model(build_fake_ear_model())
    enrolled_device("enrol", "--modality=ear", "Ada", *enrolled_device.write_images(CY))
    merge_file(second_device, export_people(enrolled_device, "Ada"))
    assert second_device.get_granted_name(ADA) == "Ada"
    second_device.install_model(build_fake_ear_model())
    assert second_device.identify_eye(CY, "--modality=ear")["person"] == "Ada"


def test_corrupt_export_merges_nobody(enrolled_device, second_device):
    file = export_people(enrolled_device, "--all")
    file.write_bytes(file.read_bytes()[:-100])
    assert merge_file(second_device, file).exit_code == 1
    assert second_device.list_people() == {}

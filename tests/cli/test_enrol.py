import cv2
import numpy as np
import pytest

from tests.support import ADA, BOB, CY, IMPOSTOR, save_eye


def test_first_person_is_the_administrator(enrolled_device):
    assert {name: person["administrator"] for name, person in enrolled_device.list_people().items()} == {
        "Ada": True,
        "Bob": False,
    }


def test_duplicate_enrolment_is_rejected(enrolled_device):
    assert "enrolled as Ada" in enrolled_device.expect_failure(
        "enrol", "Eve", *enrolled_device.write_images(ADA, [4, 5])
    )
    assert list(enrolled_device.list_people()) == ["Ada", "Bob"]


def test_images_of_two_people_are_rejected(device):
    images = [*device.write_images(ADA, [0]), *device.write_images(BOB, [0])]
    assert "do not match one another" in device.expect_failure("enrol", "Ada", *images)
    assert device.list_people() == {}


def test_mislabelled_image_is_reported_and_not_stored(device):
    [mislabelled] = device.write_images(IMPOSTOR, [0])
    result = device.run_command("enrol", "Ada", mislabelled, *device.write_images(ADA))
    assert result.exit_code == 0
    assert f"skipped {mislabelled}: does not match" in result.stderr
    assert (device.get_granted_name(ADA), device.get_granted_name(IMPOSTOR)) == ("Ada", None)


def test_existing_name_rejects_a_non_mated_iris(enrolled_device):
    assert "--other-side or --replace" in enrolled_device.expect_failure(
        "enrol", "ada", *enrolled_device.write_images(CY)
    )
    assert enrolled_device.get_granted_name(CY) is None


@pytest.mark.parametrize(("option", "first_eye"), [("--other-side", "Ada"), ("--replace", None)])
def test_other_side_adds_and_replace_replaces_references(enrolled_device, option, first_eye):
    enrolled_device("enrol", "Ada", option, *enrolled_device.write_images(CY))
    assert (enrolled_device.get_granted_name(CY), enrolled_device.get_granted_name(ADA)) == ("Ada", first_eye)


def test_identical_images_add_no_templates(enrolled_device):
    before = enrolled_device.identify_eye(IMPOSTOR)["reason"]
    enrolled_device.enrol_people(Ada=ADA, Bob=BOB)
    assert enrolled_device.identify_eye(IMPOSTOR)["reason"] == before


def test_dataset_enrolment_skips_and_reports_unusable_entries(device, tmp_path):
    dataset = tmp_path / "staff"
    for name, identity, suffix in [("Zoë Müller", ADA, "JPG"), ("李明", BOB, "tif")]:
        for shot in range(2):
            save_eye(dataset / name / f"{shot}.{suffix}", identity, shot)
    for ignored_file in ["李明/Thumbs.db", "李明/._0.tif", ".DS_Store"]:
        (dataset / ignored_file).write_bytes(b"ignored_file")
    truncated = save_eye(dataset / "李明/cut.png", BOB, 2)
    truncated.write_bytes(truncated.read_bytes()[:999])
    (dataset / "Blank").mkdir()
    cv2.imwrite(str(dataset / "Blank/wall.png"), np.full((280, 320), 128, np.uint8))

    result = device.run_command("enrol", "--from", dataset)

    assert result.exit_code == 1
    assert "cut.png: truncated" in result.stderr
    assert result.stderr.endswith("not enrolled: Blank")
    assert "Thumbs" not in result.stderr
    assert (device.get_granted_name(ADA), device.get_granted_name(BOB)) == ("Zoë Müller", "李明")


def test_flat_directory_enrols_with_a_pattern(device, tmp_path):
    save_eye(tmp_path / "flat/007_1.bmp", ADA, 0)
    assert "--pattern" in device.expect_failure("enrol", "--from", tmp_path / "flat")
    device("enrol", "--from", tmp_path / "flat", "--pattern", "{person}_*", "--consent", "form 12")
    assert device.list_people()["007"]["consent"] == "form 12"


@pytest.mark.parametrize("name", ["", "  ", "a\x1b[2Jb", "two\nlines", "x" * 201, "\udcff"])
def test_invalid_name_is_rejected(device, name):
    assert "name" in device.expect_failure("enrol", name, *device.write_images(ADA, [0]))


@pytest.mark.parametrize("arguments", [[], ["Ada"], ["Ada", "--from", "."]])
def test_incomplete_arguments_print_the_usage(device, arguments):
    assert "either NAME IMAGE... or --from" in device.expect_failure("enrol", *arguments)


def test_dataset_enrolment_reads_every_decodable_format_and_names_everyone_else(device, tmp_path):
    dataset = tmp_path / "staff"
    save_eye(dataset / "Ada/1.png", ADA, 0)
    save_eye(dataset / "Cy/1.jp2", CY, 0)
    save_eye(dataset / "Di/1.jpg", BOB, 0).rename(dataset / "Di/1.jfif")
    save_eye(dataset / "Bob/1.png", IMPOSTOR, 0).rename(dataset / "Bob/1.HEIC")
    (dataset / "Ed").mkdir()

    result = device.run_command("enrol", "--from", dataset)

    assert (result.exit_code, list(device.list_people())) == (1, ["Ada", "Cy", "Di"])
    assert "enrolled 3 people of 5" in result.stdout
    assert "1.HEIC: a HEIC image" in result.stderr
    assert result.stderr.endswith("not enrolled: Bob, Ed")


def test_stray_directory_is_named_and_does_not_stop_enrolment(device, tmp_path):
    save_eye(tmp_path / "staff/Ada/1.png", ADA, 0)
    save_eye(tmp_path / "staff/Bob/2024/1.png", BOB, 0)
    error = device.expect_failure("enrol", "--from", tmp_path / "staff")
    assert error.endswith(f"not enrolled: {tmp_path / 'staff/Bob'}")
    assert list(device.list_people()) == ["Ada"]


def test_sides_in_file_names_are_both_enrolled(device, tmp_path):
    save_eye(tmp_path / "iitd/001/01_L.bmp", ADA, 0)
    save_eye(tmp_path / "iitd/001/06_R.bmp", BOB, 0)
    device("enrol", "--from", tmp_path / "iitd")
    assert device.count_sides("001") == {"left": 1, "right": 1}

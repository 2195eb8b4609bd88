"""A person's left and right references, from `enrol` and from `install`."""

import dataclasses

import pytest
from msgspec.structs import replace

from device.api import Earis
from device.domain.modality import Side
from device.recognition.sample import Sample
from tests.support import (
    ADA,
    ADA_RIGHT,
    BOB,
    CY,
    IMPOSTOR,
    build_fake_ear_model,
    build_packed_model,
    build_two_sided_model,
    get_starter_recogniser,
    save_eye,
)

BOTH_SIDES = {"left": 3, "right": 3}


def write_dataset(root, identities):
    for directory, identity in identities.items():
        for shot in range(3):
            save_eye(root / directory / f"{shot}.bmp", identity, shot)
    return root


def list_granted_names(device, *identities):
    return [device.get_granted_name(identity) for identity in identities]


def enrol_eye(device, identity, *options, shots=(0, 1, 2)):
    return device.run_command("enrol", "ada", *options, *device.write_images(identity, shots))


def build_format_1_model():
    """Return `ada/left` and `ada/right` as releases before 0.3.0 packed them."""
    model = build_packed_model(**{"ada-left": ADA, "ada-right": ADA_RIGHT})
    people = []
    for person in model.people:
        samples = map(Sample.from_bytes, person.samples)
        people.append(replace(person, samples=tuple(Sample(s.pixels, s.mask).to_bytes() for s in samples)))
    return replace(model, people=tuple(people))


@pytest.fixture
def dataset(tmp_path):
    return write_dataset(tmp_path / "staff", {"ada/left": ADA, "ada/right": ADA_RIGHT})


@pytest.fixture
def preprocessor_detects_left(monkeypatch):
    preprocessor_class = type(get_starter_recogniser().preprocessor)
    extract_samples = preprocessor_class.extract_samples
    monkeypatch.setattr(
        preprocessor_class,
        "extract_samples",
        lambda *arguments: [dataclasses.replace(*extract_samples(*arguments), side=Side.LEFT)],
    )


def test_side_directories_make_one_person_whose_removal_denies_both_eyes(device, dataset):
    output = device("enrol", "--from", dataset)
    assert "enrolled ada from 6 of 6 images (3 left, 3 right)" in output
    assert "iris, 6 samples (3 left, 3 right)" in device("log")
    assert list_granted_names(device, ADA, ADA_RIGHT) == ["ada", "ada"]
    device("remove", "ada")
    assert list_granted_names(device, ADA, ADA_RIGHT) == [None, None]


def test_ear_sides_make_one_person(device, dataset):
    device.install_model(build_fake_ear_model())
    device("enrol", "--from", dataset, "--modality", "ear")
    assert device.count_sides("ada", "ear") == BOTH_SIDES


def test_side_pattern_makes_one_person(device, tmp_path):
    save_eye(tmp_path / "flat/S1001L01.bmp", ADA, 0)
    save_eye(tmp_path / "flat/S1001R01.bmp", ADA_RIGHT, 0)
    device("enrol", "--from", tmp_path / "flat", "--pattern", "S1{person}{side}*")
    assert device.count_sides("001") == {"left": 1, "right": 1}


def test_directory_name_that_ends_in_a_side_is_a_person(device, tmp_path):
    device("enrol", "--from", write_dataset(tmp_path / "flat", {"001-L": ADA, "001-R": ADA_RIGHT}))
    assert list_granted_names(device, ADA, ADA_RIGHT) == ["001-L", "001-R"]
    assert device.count_sides("001-L") == {None: 3}


def test_side_option_applies_to_directories_without_a_side(device, dataset):
    device("enrol", "--from", write_dataset(dataset, {"bob": BOB}), "--side", "right")
    assert (device.count_sides("ada"), device.count_sides("bob")) == (BOTH_SIDES, {"right": 3})


@pytest.mark.parametrize("options", [[], ["--replace"], ["--other-side"]])
def test_second_run_stores_the_same_references(device, dataset, options):
    for _ in range(2):
        device("enrol", "--from", dataset, *options)
    assert (list(device.list_people()), device.count_sides("ada")) == (["ada"], BOTH_SIDES)


def test_each_side_is_checked_for_consistency(device, dataset):
    mislabelled = save_eye(dataset / "ada/right/9.bmp", IMPOSTOR, 0)
    result = device.run_command("enrol", "--from", dataset)
    assert f"{mislabelled}: does not match {dataset / 'ada/right/0.bmp'}" in result.stderr
    assert device.count_sides("ada") == BOTH_SIDES


def test_failed_side_is_named_and_the_other_is_stored(device, dataset):
    for path in (dataset / "ada/left").iterdir():
        path.write_bytes(b"not an image")
    assert device.expect_failure("enrol", "--from", dataset).endswith("not enrolled: ada (left)")
    assert device.count_sides("ada") == {"right": 3}


def test_failed_side_keeps_its_references_under_replace(device, dataset):
    device("enrol", "--from", dataset)
    device.enrol_people(Bob=BOB)
    write_dataset(dataset, {"ada/left": BOB, "ada/right": CY})
    error = device.expect_failure("enrol", "--from", dataset, "--replace")
    assert "ada (left): this iris is enrolled as Bob" in error
    assert list_granted_names(device, ADA, ADA_RIGHT, CY) == ["ada", None, "ada"]


@pytest.mark.parametrize("options", [[], ["--side", "left"]])
def test_namesake_gains_neither_side(device, dataset, options):
    enrol_eye(device, BOB, *options)
    assert "different iris" in device.expect_failure("enrol", "--from", dataset)
    assert list_granted_names(device, ADA, ADA_RIGHT) == [None, None]


def test_sample_limit_applies_to_each_side(device, dataset, monkeypatch):
    for module in ("references", "enrolment", "image_enrolment"):
        monkeypatch.setattr(f"device.operations.{module}.MAX_SAMPLE_COUNT", 2)
    for _ in range(2):
        device("enrol", "--from", dataset)
    assert device.count_sides("ada") == {"left": 2, "right": 2}
    assert "over 2 samples of the left side" in enrol_eye(device, ADA, "--side", "left", shots=[4]).stderr


def test_sides_enrolled_as_two_people_are_combined_by_the_advised_commands(device, dataset):
    device.enrol_people(**{"ada-left": ADA, "ada-right": ADA_RIGHT})
    device("change", "ada-left", "--group", "staff")
    error = device.expect_failure("enrol", "--from", dataset)
    assert "`device remove ada-right` and `device rename ada-left ada`" in error

    device("remove", "ada-right")
    assert "run `device rename ada-left ada`" in device.expect_failure("enrol", "--from", dataset)
    assert list(device.list_people()) == ["ada-left"]

    device("rename", "ada-left", "ada")
    device("enrol", "--from", dataset)
    assert (device.count_sides("ada"), device.list_people()["ada"]["group"]) == (BOTH_SIDES, "staff")


@pytest.mark.parametrize("options", [["--side", "right"], ["--other-side"]])
def test_opposite_of_a_known_side_is_added(device, options):
    enrol_eye(device, ADA, "--side", "left")
    for _ in range(2):
        assert "(3 right)" in enrol_eye(device, ADA_RIGHT, *options).stdout
    assert device.count_sides("ada") == BOTH_SIDES


def test_side_needs_other_side_while_the_stored_side_is_unknown(device):
    enrol_eye(device, ADA)
    assert "--other-side or --replace" in enrol_eye(device, ADA_RIGHT, "--side", "right").stderr
    enrol_eye(device, ADA_RIGHT, "--side", "right", "--other-side")
    assert device.count_sides("ada") == {None: 3, "right": 3}


@pytest.mark.parametrize("options", [[], ["--other-side"]])
def test_stored_side_rejects_a_non_mated_iris(device, options):
    enrol_eye(device, ADA, "--side", "left")
    assert enrol_eye(device, CY, "--side", "left", *options).stderr.endswith("or use --replace")
    assert device.get_granted_name(CY) is None


@pytest.mark.parametrize(
    ("first_options", "replace_options", "expected"),
    [
        (["--side", "left"], ["--side", "right"], BOTH_SIDES),
        ([], ["--side", "right"], {"right": 3}),
        (["--side", "left"], [], {None: 3}),
    ],
)
def test_replace_keeps_the_other_side_only_if_all_sides_are_known(
    device, first_options, replace_options, expected
):
    enrol_eye(device, ADA, *first_options)
    enrol_eye(device, ADA_RIGHT, "--side", "right", "--other-side")
    enrol_eye(device, CY, "--replace", *replace_options)
    assert device.count_sides("ada") == expected
    assert list_granted_names(device, ADA_RIGHT, CY) == [None, "ada"]


def test_identical_sample_is_stored_once_and_keeps_its_known_side(device):
    for options in ([], ["--side", "left"], []):
        enrol_eye(device, ADA, *options)
    assert device.count_sides("ada") == {"left": 3}


@pytest.mark.usefixtures("preprocessor_detects_left")
def test_detected_side_is_recorded(device):
    enrol_eye(device, ADA)
    assert device.count_sides("ada") == {"left": 3}


def test_detected_side_does_not_add_a_non_mated_iris(device, request):
    enrol_eye(device, ADA_RIGHT, "--side", "right")
    assert device.count_sides("ada") == {"right": 3}
    request.getfixturevalue("preprocessor_detects_left")
    assert "different iris" in enrol_eye(device, CY).stderr


def test_format_1_model_installs_each_side_as_a_person(device):
    device.install_model(build_format_1_model())
    assert list_granted_names(device, ADA, ADA_RIGHT) == ["ada-left", "ada-right"]
    result = device.install_model(build_two_sided_model("ada", ADA, ADA_RIGHT))
    assert "already enrolled as ada-left; to make one person" in result.stderr


@pytest.mark.parametrize("removed_name", ["ada-left", "ada-right"])
def test_format_2_model_does_not_restore_a_side_removed_in_format_1(device, removed_name):
    device.install_model(build_format_1_model())
    device("remove", removed_name)
    result = device.install_model(build_two_sided_model("ada", ADA, ADA_RIGHT))
    assert "left out ada: removed" in result.stderr
    assert "ada" not in device.list_people()


def test_install_names_a_failed_side_and_stores_the_other(device, tmp_path):
    device.enrol_people(Bob=BOB)
    (tmp_path / "door.model").write_bytes(build_two_sided_model("ada", BOB, ADA_RIGHT).to_bytes())
    with Earis(device.state_directory) as earis:
        assert earis.install(tmp_path / "door.model") == {"ada (left)": "this iris is enrolled as Bob"}
    assert device.count_sides("ada") == {"right": 3}

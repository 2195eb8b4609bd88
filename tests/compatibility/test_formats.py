"""The files of every released format open without loss."""

import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest

from device.operations.guest_codes import find_code_holder
from device.recognition.gallery import Gallery
from device.recognition.model import read_model
from device.recognition.recogniser import Recogniser
from device.recognition.sample import Sample
from device.site.administration import read_invitation
from device.site.identity import read_identity
from device.storage.archive import ArchiveReader
from device.storage.roster import Roster
from device.storage.schema import FORMAT_VERSION
from tests.support import CY, PASSPHRASE, DeviceCli, build_negated_model, build_packed_model, execute_sql

FORMATS = Path(__file__).parent / "formats"
every_version = pytest.mark.parametrize(
    "fixture_directory", [FORMATS / str(n + 1) for n in range(FORMAT_VERSION)]
)


@pytest.fixture
def device(tmp_path):
    return DeviceCli(tmp_path)


def assert_grants_ada(device, fixture_directory):
    assert "granted, Ada" in device("identify", fixture_directory / "synthetic-ada.jpg")
    if fixture_directory.name == "1":
        assert device.count_sides("Ada") == {None: 3}
    else:
        assert "granted, Ada" in device("identify", fixture_directory / "synthetic-ada-right.jpg")
        assert device.count_sides("Ada") == {"left": 3, "right": 3}


def assert_holds_everyone(device, fixture_directory):
    assert_grants_ada(device, fixture_directory)
    assert "suspended, group staff, until 2030-01-31, card 12:3456" in device("list")
    assert list(device.list_people()) == ["Ada", "Bob"]
    if int(fixture_directory.name) >= 4:
        assert "mon-fri 09:00-17:00; sat,holiday 22:00-02:00 next day" in device("hours")
        assert device("holidays") == "2027-12-27 Monday\n"
        with Roster(device.state_directory) as roster:
            assert find_code_holder(roster, (fixture_directory / "guest-code.txt").read_text()).name == "Bob"
    if int(fixture_directory.name) >= 5:
        ear_path = fixture_directory / "synthetic-ada-ear.png"
        assert "granted, Ada" in device("identify", "--modality=ear", ear_path)


@every_version
def test_model_installs_with_its_packed_person(device, fixture_directory):
    device("install", fixture_directory / "iris.model")
    assert_grants_ada(device, fixture_directory)


@pytest.mark.parametrize(
    ("version", "recipe", "score"),
    [(1, "ear-maps", 10.637), (1, "cscer-pca", 4.616), (5, "2dpca-isd", 72.969)],
)
def test_trained_model_gives_the_score_of_the_release_that_wrote_it(device, version, recipe, score):
    device("install", FORMATS / f"{version}/{recipe}.model")
    answer = json.loads(device("identify", "--json", FORMATS / f"{version}/synthetic-{recipe}.png"))
    assert (answer["decision"], answer["candidate"], answer["stage"]) == ("granted", "synthetic-005", "svm")
    assert answer["score"] == pytest.approx(score, rel=0.02)


def test_trained_iris_model_gives_a_stored_sample_the_score_of_the_release_that_wrote_it(device):
    """The score of an image depends on the segmentation too, which is not part of the model."""
    model = read_model(FORMATS / "1/kpca-svm.model")
    gallery = Gallery(Recogniser(model))
    for person in model.people:
        gallery.add_templates(person.name, person.templates)
    match = gallery.identify_sample(Sample.from_bytes(model.people[5].samples[0]))
    assert (match.candidate, match.stage) == ("synthetic-005", "svm")
    assert match.score == pytest.approx(2.508, rel=0.02)

    device("install", FORMATS / "1/kpca-svm.model")
    answer = json.loads(device("identify", "--json", FORMATS / "1/synthetic-kpca-svm.png"))
    assert (answer["decision"], answer["candidate"]) == ("denied", "synthetic-005")


every_model = pytest.mark.parametrize(
    "path", sorted(FORMATS.glob("*/*.model")), ids=lambda path: f"{path.parent.name}/{path.name}"
)


@every_model
def test_model_serialises_to_the_same_bytes(path):
    assert read_model(path).to_bytes() == path.read_bytes()


@every_model
def test_stored_templates_equal_newly_encoded_ones(path):
    model = read_model(path)
    encode = Recogniser(model).encode_sample
    stored = b"".join(template for person in model.people for template in person.templates)
    encoded = b"".join(encode(Sample.from_bytes(s)) for person in model.people for s in person.samples)
    # Rounding differs between processors, which moves a few values to the next level.
    assert np.mean(np.frombuffer(stored, np.uint8) == np.frombuffer(encoded, np.uint8)) > 0.98


@every_version
def test_roster_opens_with_its_people_log_and_previous_model(device, fixture_directory):
    shutil.copytree(fixture_directory / "state", device.state_directory)
    assert_holds_everyone(device, fixture_directory)
    [removal] = device("log", "--json", "--event", "removed").splitlines()
    assert json.loads(removal)["person"] == ("Cy" if int(fixture_directory.name) < 3 else None)
    device("rollback")
    assert_grants_ada(device, fixture_directory)


@every_version
@pytest.mark.parametrize(("command", "file"), [("restore", "door.backup"), ("merge", "people.earis")])
def test_archive_opens_with_its_people(device, fixture_directory, command, file):
    device(command, fixture_directory / file, device.passphrase_option)
    assert_holds_everyone(device, fixture_directory)


def read_roster_version(device):
    [(version,)] = execute_sql(device.state_directory, "PRAGMA user_version")
    return version


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION))
def test_earlier_roster_is_migrated_by_the_first_write_and_not_by_reading(device, version):
    fixture_directory = FORMATS / str(version)
    shutil.copytree(fixture_directory / "state", device.state_directory)
    assert_holds_everyone(device, fixture_directory)
    people, log = device.list_people(), device("log", "--json")
    assert (device.state_directory / "roster.db").read_bytes() == (
        fixture_directory / "state/roster.db"
    ).read_bytes()

    device("backup", device.directory / "door.backup", device.passphrase_option)
    assert read_roster_version(device) == FORMAT_VERSION
    assert_holds_everyone(device, fixture_directory)
    assert device.list_people() == people
    assert device("log", "--json").startswith(log)


def test_reinstalling_a_format_1_model_changes_nothing(device):
    shutil.copytree(FORMATS / "1/state", device.state_directory)
    query = "SELECT * FROM models WHERE modality = 'iris'"
    models = execute_sql(device.state_directory, query)
    result = device.run_command("install", FORMATS / "1/iris.model")
    assert "re-encoded 0 people" in result.stdout
    assert "already enrolled as Ada" in result.stderr
    assert execute_sql(device.state_directory, query) == models


def test_model_is_format_2_only_if_it_packs_samples_with_trailers(tmp_path):
    versions = []
    for model in (build_negated_model(), build_packed_model(Cy=CY)):
        (tmp_path / "model").write_bytes(model.to_bytes())
        versions.append(json.loads(zipfile.Path(tmp_path / "model", "manifest.json").read_text())["format"])
    assert versions == [1, 2]


@pytest.mark.parametrize(("command", "file"), [("restore", "door.backup"), ("merge", "people.earis")])
def test_archive_from_a_later_release_is_rejected(device, tmp_path, command, file):
    content = bytearray((FORMATS / str(FORMAT_VERSION) / file).read_bytes())
    assert content[11] == FORMAT_VERSION
    content[11] += 1
    (tmp_path / file).write_bytes(content)
    assert "upgrade Earis" in device.expect_failure(command, tmp_path / file, device.passphrase_option)


def test_roster_from_a_later_release_is_rejected(device):
    shutil.copytree(FORMATS / "1/state", device.state_directory)
    execute_sql(device.state_directory, f"PRAGMA user_version = {FORMAT_VERSION + 1}")
    assert "later release" in device.expect_failure("list")


@pytest.mark.parametrize("version", range(6, FORMAT_VERSION + 1))
def test_door_of_a_site_and_its_invitation_open_with_their_keys(device, version):
    fixture_directory = FORMATS / str(version)
    shutil.copytree(fixture_directory / "site-state", device.state_directory)
    assert_holds_everyone(device, fixture_directory)
    assert "whole site" in device("access") and device("hours").split()[-1] == "front"
    invitation, _ = read_invitation(
        ArchiveReader(fixture_directory / "site.invitation", "invite", PASSPHRASE)
    )
    with Roster(device.state_directory) as roster:
        identity = read_identity(roster)
        assert roster.site.count_queued_records() == 1
    assert list(identity.open_membership().door_names.values()) == ["front"]
    assert identity.decrypt_secrets(PASSPHRASE) == invitation.secrets
    assert identity.membership_record == invitation.membership_record

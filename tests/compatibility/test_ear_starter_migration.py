"""Rosters and backups of formats 1 to 4, which have no ear starter."""

import shutil
from pathlib import Path

import pytest
from msgspec.structs import replace

from device.domain.modality import Modality
from device.recognition.images import load_image
from device.recognition.model import STARTER_PATHS
from device.storage import archive
from device.storage.archive_records import ModelRecord
from device.storage.roster import Roster
from tests.door_support import format_events
from tests.fake_doors import restore_backup, write_backup
from tests.support import EAR_IMAGE_PATH, PASSPHRASE, DeviceCli, build_fake_ear_model, execute_sql

FORMATS = Path(__file__).parent / "formats"


@pytest.fixture
def device(tmp_path):
    return DeviceCli(tmp_path)


def convert_to_format_4(device):
    execute_sql(device.state_directory, "ALTER TABLE log DROP COLUMN door")
    execute_sql(device.state_directory, "DELETE FROM models WHERE modality = 'ear' AND sealed IS NULL")
    execute_sql(device.state_directory, "PRAGMA user_version = 4")


def list_ear_models(device):
    with Roster(device.state_directory) as roster:
        return roster.models.list_models(Modality.EAR)


def identify_ear(device, *options):
    return device("identify", *options, EAR_IMAGE_PATH)


@pytest.mark.parametrize("version", range(1, 5))
@pytest.mark.parametrize("source", ["state", "door.backup"])
def test_earlier_door_gains_the_ear_starter_and_keeps_its_iris_defaults(device, version, source):
    fixture_directory = FORMATS / str(version)
    if source == "state":
        shutil.copytree(fixture_directory / source, device.state_directory)
    else:
        assert restore_backup(device, fixture_directory / source).exit_code == 0
    original_bytes = (device.state_directory / "roster.db").read_bytes()
    assert "nobody's ear is enrolled" in identify_ear(device, "--modality=ear")
    assert (device.state_directory / "roster.db").read_bytes() == original_bytes

    device("enrol", "Eve", "--modality=ear", EAR_IMAGE_PATH)
    assert "granted, Eve" in identify_ear(device, "--modality=ear")
    assert " for iris" in device("rollback")
    assert "granted, Ada" in device("identify", fixture_directory / "synthetic-ada.jpg")


@pytest.mark.parametrize("model_count", [1, 2])
def test_installed_ear_models_are_kept(device, monkeypatch, tmp_path, model_count):
    monkeypatch.setitem(STARTER_PATHS, Modality.EAR, tmp_path / "missing.model")
    for index in range(model_count):
        device.install_model(replace(build_fake_ear_model(), recipe=f"site-{index}"))
    installed = list_ear_models(device)[:model_count]
    convert_to_format_4(device)
    assert list_ear_models(device) == installed
    write_backup(device)  # migrates the file
    assert list_ear_models(device) == installed
    result = device.run_command("rollback")
    assert ("to site-0 for ear" in result.stdout) if model_count == 2 else ("no earlier ear" in result.stderr)


@pytest.fixture
def unencoded_device(device):
    """A format 4 door that merged Eve's ear while it had no ear model."""
    device("enrol", "Eve", "--modality=ear", EAR_IMAGE_PATH)
    execute_sql(device.state_directory, "DELETE FROM templates")
    execute_sql(device.state_directory, "DELETE FROM sqlite_sequence WHERE name = 'templates'")
    execute_sql(device.state_directory, "DELETE FROM door_values WHERE name = 'template_set/ear'")
    convert_to_format_4(device)
    return device


def test_ears_without_a_model_are_encoded_in_memory_and_stored_by_the_service(unencoded_device, start_door):
    original_bytes = (unencoded_device.state_directory / "roster.db").read_bytes()
    assert "granted, Eve" in identify_ear(unencoded_device)
    assert (unencoded_device.state_directory / "roster.db").read_bytes() == original_bytes

    door, frame = start_door(recognition={"policy": "ear", "relief_check": False}), load_image(EAR_IMAGE_PATH)
    assert format_events(door.present_scene(lambda *_: frame))[0] == "granted Eve ear"
    assert execute_sql(unencoded_device.state_directory, "SELECT count(*) FROM templates") == [(1,)]


def test_ears_in_a_backup_without_an_ear_model_are_encoded(unencoded_device, monkeypatch, tmp_path):
    path = write_backup(unencoded_device)
    records = [
        {"type": "ModelFile", "content": None} if isinstance(record, ModelRecord) else record
        for record in archive.ArchiveReader(path, "backup", PASSPHRASE)
        if not (isinstance(record, ModelRecord) and record.modality == "ear")
    ]
    with monkeypatch.context() as patch:
        patch.setattr(archive, "FORMAT_VERSION", 4)
        archive.write_archive(path, "backup", PASSPHRASE, records)
    restored = DeviceCli(tmp_path / "restored")
    assert restore_backup(restored, path).exit_code == 0
    assert execute_sql(restored.state_directory, "SELECT count(*) FROM templates") == [(1,)]
    assert "granted, Eve" in identify_ear(restored)

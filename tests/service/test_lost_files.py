"""A roster or a key that is lost under the running service is a fault until it is restored."""

import shutil
from contextlib import suppress

import pytest

from device.domain.errors import MissingRosterError
from device.service.maintenance import RosterMaintenance
from device.service.recorders import RosterRecorder
from tests.door_support import create_config
from tests.roster_support import check_roster, restore_backup, write_backup
from tests.support import ADA, wait_until


@pytest.fixture
def service(threaded_service, monkeypatch):
    monkeypatch.setattr("device.storage.archive.SCRYPT_COST", 16)
    monkeypatch.setattr("device.integrations.adapter.RETRY_SECONDS", 0.05)
    monkeypatch.setattr("device.service.maintenance.CHECK_INTERVAL_SECONDS", 0.05)
    monkeypatch.setattr("device.readers.camera.reader.COOLDOWN_SECONDS", 0.05)
    threaded_service.cli.enrol_people(Ada=ADA)
    return threaded_service


def wait_for_fault(service, text):
    wait_until(lambda: text in (result := service.cli.run_command("status")).stdout and result.exit_code == 1)


def restore_and_wait(service, backup_path):
    restore_backup(service.cli, backup_path)
    wait_until(lambda: service.cli.run_command("status").exit_code == 0)
    assert service.cli.get_granted_name(ADA) == "Ada"


@pytest.mark.parametrize("is_whole_directory", [False, True], ids=["file", "directory"])
def test_missing_roster_is_a_fault_across_a_restart(service, tmp_path, is_whole_directory):
    backup_path, path = write_backup(service.cli), service.state_directory / "roster.db"
    service.write_config('[access]\ntime_zone = "Asia/Kathmandu"')
    with service.run_service():
        # Each thread that uses the roster has opened it.
        wait_until(lambda: "+05:45  started" in service.cli("log") and service.cameras[0].frame_count)
        (service.state_directory if is_whole_directory else path).rename(tmp_path / "deleted")
        wait_for_fault(service, "roster.db is missing: recover it with `device restore BACKUP`")
    with service.run_service():
        wait_for_fault(service, "roster.db is missing")
        for arguments in [["list"], ["enrol", "Eve", *service.cli.write_images(ADA)]]:
            assert "roster.db is missing" in service.cli.expect_failure(*arguments)
        assert not path.exists()
        restore_and_wait(service, backup_path)


def test_restarted_adapter_does_not_create_a_deleted_roster(start_door, state_directory):
    link = start_door().control_loop.create_link()
    link.request_stop()
    adapters = [RosterRecorder(state_directory), RosterMaintenance(state_directory, create_config())]
    for adapter in adapters:
        adapter.run_until_stopped(link)
    for adapter in adapters:
        shutil.rmtree(state_directory)
        state_directory.mkdir()
        with suppress(MissingRosterError):
            adapter.run_until_stopped(link)
        assert not (state_directory / "roster.db").exists()


def test_deleting_the_marker_too_starts_a_new_door(service):
    for name in ("roster.db", "roster.marker"):
        (service.state_directory / name).unlink()
    assert service.cli("enrol", "Eve", *service.cli.write_images(ADA)).startswith("enrolled Eve (admin")


@pytest.mark.parametrize(
    ("content", "fault"),
    [(None, "cannot read the roster's key"), (b"", "holds 0 bytes"), (bytes(32), "is not the key of")],
    ids=["lost", "emptied", "wrong"],
)
@pytest.mark.parametrize("is_credential", [False, True], ids=["file", "symlink"])
def test_unusable_key_is_a_fault_until_a_restore(
    service, tmp_path, monkeypatch, content, fault, is_credential
):
    backup_path, path = write_backup(service.cli), service.state_directory / "roster.key"
    if is_credential:
        path.symlink_to(path.rename(tmp_path / "roster.key"))
        # systemd gives the service a copy, which stays intact.
        monkeypatch.setattr("device.service.maintenance.read_bound_key", lambda _: None)
    with service.run_service():
        path.resolve().unlink() if content is None else path.write_bytes(content)
        wait_for_fault(service, fault)
        assert fault in check_roster(service.cli)[0]
        service.cli("change", "Ada", "--consent", "a change needs no key")
        restore_and_wait(service, backup_path)
    assert path.is_symlink() == is_credential


def test_status_names_the_lost_key_of_a_service_that_is_not_running(service, tmp_path):
    path = service.state_directory / "roster.key"
    path.unlink()
    path.symlink_to(tmp_path / "roster.key")
    message = service.cli.expect_failure("status")
    assert "no service is running" in message
    assert "cannot read the roster's key" in message

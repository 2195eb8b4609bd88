"""Revocations on a full file system, under the running service."""

import errno
import os

import pytest

from tests.support import ADA, PASSPHRASE, DeviceCli, wait_until
from tests.system.door import RunningDoor
from tests.system.support import run_command


@pytest.fixture
def door(tmp_path, eyes):
    """Its state directory is a small tmpfs."""
    (tmp_path / "state").mkdir()
    run_command("mount", "-t", "tmpfs", "-o", "size=4m,nr_inodes=64,mode=700", "tmpfs", tmp_path / "state")
    try:
        door = RunningDoor(tmp_path, eyes)
        door.run_device("enrol", "Alice", *eyes["enrolment"])
        yield door
        door.stop_service("kill")
        print(door.read_journal())
    finally:
        run_command("umount", tmp_path / "state")


def fill_disk(directory):
    """Use up both the blocks and the inodes."""
    with (
        pytest.raises(OSError, match=os.strerror(errno.ENOSPC)),
        (directory / "filler").open("ab", 0) as file,
    ):
        while True:
            file.write(bytes(4096))
    with pytest.raises(OSError, match=os.strerror(errno.ENOSPC)):
        for number in range(100):
            (directory / f"filler-{number}").touch()


def free_disk(directory):
    for path in directory.glob("filler*"):
        path.unlink()


def test_revocations_succeed_repeatedly_and_the_log_catches_up(door, eyes, tmp_path):
    door.run_device("enrol", "Bob", *eyes["impostor"][:3])
    door.start_service("")
    fill_disk(tmp_path / "state")
    door.present_images("member", "granted")
    wait_until(lambda: "fault: audit log" in door.read_journal())

    for option in ["--suspend", "--resume"] * 3 + ["--suspend"]:
        door.run_device("change", "Alice", option)
        fill_disk(tmp_path / "state")
    door.present_images("member", "denied: suspended")
    door.run_device("remove", "Bob")
    fill_disk(tmp_path / "state")
    door.present_images("impostor", "denied: no_match")

    (tmp_path / "passphrase").write_text(PASSPHRASE)
    options = "--out", tmp_path / "removals", f"--passphrase-file={tmp_path / 'passphrase'}"
    assert "all removals" in door.run_device("export", *options)
    assert "audit log" in door.run_device("status", check=False)
    free_disk(tmp_path / "state")
    wait_until(lambda: "Alice" in door.run_device("log", "--event", "granted"))


@pytest.mark.parametrize("is_running", [False, True])
def test_lockdown_on_a_full_disk_survives_a_restart(door, tmp_path, is_running):
    if is_running:
        door.start_service("")
    fill_disk(tmp_path / "state")
    door.run_device("access", "lockdown")
    door.stop_service("kill")
    door.start_service("")
    door.present_images("member", "denied: lockdown")


def test_reserve_is_taken_back_from_the_blocks_that_ext4_keeps_for_root(tmp_path):
    run_command("mkfs.ext4", "-q", "-m", "20", "-N", "64", tmp_path / "image", "16M")
    (tmp_path / "disk").mkdir()
    run_command("mount", "-o", "loop", tmp_path / "image", tmp_path / "disk")
    try:
        device = DeviceCli(tmp_path / "disk")
        device.enrol_people(Ada=ADA)
        for _ in range(10):
            fill_disk(tmp_path / "disk")
            device("change", "Ada", "--suspend")
        device("remove", "Ada")
    finally:
        run_command("umount", tmp_path / "disk")


def test_events_lost_by_a_restart_on_a_full_disk_are_a_gap(door, tmp_path):
    door.start_service("")
    wait_until(lambda: "started" in door.run_device("log"))
    fill_disk(tmp_path / "state")
    door.present_images("member", "granted")
    door.stop_service()
    free_disk(tmp_path / "state")
    door.start_service("")
    wait_until(lambda: "may be lost" in door.run_device("log", "--event", "gap"))


def test_service_started_on_a_read_only_disk_answers_and_admits(door, tmp_path):
    run_command("mount", "-o", "remount,ro", tmp_path / "state")
    door.start_service("")
    door.present_images("member", "granted")
    wait_until(lambda: "readonly" in door.run_device("status", check=False))

"""Two running doors with different models and keys, joined only by exported files."""

import pytest

from tests.support import PASSPHRASE, build_negated_model, wait_until
from tests.system.door import RunningDoor
from tests.system.support import DEVICE, run_command

RELAY = 17


@pytest.fixture
def second_door(tmp_path, eyes):
    (tmp_path / "back").mkdir()
    (tmp_path / "other.model").write_bytes(build_negated_model().to_bytes())
    door = RunningDoor(tmp_path / "back", eyes)
    door.run_device("install", tmp_path / "other.model")
    yield door
    door.stop_service("kill")
    print(door.read_journal())


def test_enrolment_and_removal_propagate_by_export_and_merge(door, second_door, eyes, tmp_path):
    (tmp_path / "passphrase").write_text(PASSPHRASE)
    passphrase_option = f"--passphrase-file={tmp_path / 'passphrase'}"
    door.run_device("enrol", "Bob", *eyes["impostor"][:3])
    door.start_service("")
    second_door.start_service("")

    door.run_device("export", "--all", "--out", tmp_path / "older", passphrase_option)
    second_door.run_device("merge", tmp_path / "older", passphrase_option)
    second_door.present_images("member", "granted")
    assert second_door.read_levels(RELAY) == [0, 1]
    wait_until(lambda: "Alice" in second_door.run_device("log", "--event", "granted"))

    door.run_device("remove", "Alice")
    door.run_device("export", "--out", tmp_path / "newer", passphrase_option)
    second_door.run_device("merge", tmp_path / "newer", passphrase_option)
    stale_merge = run_command(
        *DEVICE,
        "--state",
        tmp_path / "back/state",
        "merge",
        tmp_path / "older",
        passphrase_option,
        check=False,
    )
    assert "left out Alice" in stale_merge.stderr
    grants = second_door.read_journal().count("granted")
    for each in (door, second_door):
        each.present_images("member", "denied")
        assert "Alice" not in each.run_device("list")
    assert door.read_levels(RELAY) == [0]
    assert second_door.read_journal().count("granted") == grants

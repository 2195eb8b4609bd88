"""Joining, leaving and replacing a door, with the membership on a server in memory."""

from contextlib import nullcontext
from unittest.mock import AsyncMock, Mock

import pytest

from device.domain.log_entry import LogEntry
from device.domain.register import Register
from device.domain.time import get_utc_time
from device.site import command_requests
from device.site.membership import generate_key
from device.site.server.login import Login, ServerAccess
from device.storage.roster import Roster
from tests.fake_doors import FakeDeviceCli, merge_door, restore_backup, write_backup
from tests.site.fake_site import FakeBucket, Replica

SERVERS = ("127.0.0.1:4222",)


@pytest.fixture(autouse=True)
def fake_server(monkeypatch):
    bucket = FakeBucket()
    bucket.ensure_exists = AsyncMock()
    monkeypatch.setattr(command_requests, "open_client", lambda *_: nullcontext())
    monkeypatch.setattr(command_requests, "delete_site_streams", AsyncMock())
    monkeypatch.setattr(command_requests, "get_membership_bucket", lambda *_: bucket)
    monkeypatch.setattr(command_requests, "get_site_streams", lambda *_: Mock(people=FakeBucket()))
    monkeypatch.setattr("device.site.administration.revoke_logins", AsyncMock())
    monkeypatch.setattr("device.site.server.login.read_server_file", lambda _: ServerAccess(SERVERS, Login()))
    monkeypatch.setattr("device.cli.site._read_servers", lambda *_: SERVERS)


def run_site_command(door, *arguments):
    return door.run_command(
        "site", *arguments, door.passphrase_option, f"--config={door.directory / 'absent'}"
    )


def create_site(door):
    """Return the path of an invitation."""
    assert run_site_command(door, "create", "front", "--server-file=server.toml").exit_code == 0
    assert run_site_command(door, "invite", door.directory / "invitation").exit_code == 0
    return door.directory / "invitation"


def list_grant_doors(replica):
    return [each.door for each in replica.roster.log.search_entries(event="granted")]


@pytest.mark.parametrize(
    ("arguments", "change"),
    [
        (["hours", "staff", "mon 05:00-07:00"], "and only within"),
        (["hours", "staff", "none"], "group staff: no schedule"),
        (["holidays", "add", "2099-01-01"], "holidays added: 2099-01-01"),
    ],
)
def test_join_that_would_change_the_sites_hours_needs_force(devices, arguments, change):
    front, back, _ = devices
    for door in (front, back):
        door("hours", "staff", "mon 09:00-17:00")
    invitation_path = create_site(front)
    back(*arguments)
    assert change in run_site_command(back, "join", "back", invitation_path).stderr
    assert "in no site" in back.expect_failure("site", "status")
    assert run_site_command(back, "join", "back", invitation_path, "--force").exit_code == 0


def test_join_reports_removals_and_groups_that_the_door_denies(devices):
    front, back, _ = devices
    front("add", "Bob")
    merge_door(back, front)
    front("remove", "Bob")
    for door, group in [(front, "staff"), (back, "staff"), (back, "cleaners")]:
        door("hours", group, "always")
    invitation_path = create_site(front)
    front("hours", "staff", "--doors=front")
    run_site_command(front, "invite", invitation_path)
    result = run_site_command(back, "join", "back", invitation_path)
    assert "removed Bob\njoined" in result.stdout and "staff is denied at back" in result.stderr


def test_door_that_replaces_an_evicted_namesake_cannot_evict_itself(devices):
    front, back, replacement = devices
    invitation_path = create_site(front)
    run_site_command(back, "join", "back", invitation_path)
    run_site_command(front, "evict", "back")
    assert run_site_command(replacement, "join", "back", invitation_path).exit_code == 0
    assert "cannot evict itself" in run_site_command(replacement, "evict", "back").stderr


def test_entries_keep_their_door_when_it_joins_under_a_new_name(devices):
    front, back, _ = devices
    invitation_path = create_site(front)
    for door_name, person_name in [("back", "Ada"), ("rear", "Bob")]:
        run_site_command(back, "join", door_name, invitation_path)
        back("add", person_name)
        back("site", "leave", "--yes")
    rows = [line.split() for line in back("log", "--event=added").splitlines()[1:]]
    assert [(row[2], row[4]) for row in rows] == [("back", "Ada"), ("rear", "Bob")]


def test_entries_from_before_a_new_name_are_sent_to_the_site(devices):
    front, back, _ = devices
    invitation_path = create_site(front)
    run_site_command(back, "join", "back", invitation_path)
    back("site", "leave", "--yes")
    back("add", "Ada")
    run_site_command(back, "join", "rear", invitation_path)
    with Roster(back.state_directory) as roster:
        queued = roster.log.read_queued_entries(100).values()
    assert ("Ada", "back") in [(each.person, each.door) for each in queued]


def test_earlier_invitation_does_not_end_a_lockdown(devices):
    front, back, _ = devices
    invitation_path = create_site(front)
    run_site_command(back, "join", "back", invitation_path)
    back("access", "lockdown", "--site")
    backup_path = write_backup(back)
    (back.state_directory / "roster.key").unlink()
    restore_backup(back, backup_path, "--replace")
    assert run_site_command(back, "join", "rear", invitation_path).exit_code == 0
    with Roster(back.state_directory) as roster:
        assert roster.site.is_in_lockdown()


def test_replacement_gets_the_entries_of_its_namesake_once(site, tmp_path):
    back = site.doors[1]
    back.roster.log.add_entries([LogEntry(get_utc_time(), "granted", None, "card")])
    site.synchronise_doors()
    for name in ("empty", "restored"):
        device = FakeDeviceCli(tmp_path / name)
        if name == "restored":
            restore_backup(device, write_backup(back.device), "--replace")
        site.doors[1] = replacement = Replica(site, device, generate_key())
        replacement.roster.site.join_site(back.roster.site.read_identity(), "back", Register())
        site.run_coroutine(replacement.start_session())
        site.synchronise_doors()
        assert [list_grant_doors(door) for door in site.doors] == [["back"]] * 3


def test_restore_without_the_key_warns_that_the_door_has_left(site):
    front = site.doors[0].device
    backup_path = write_backup(front)
    assert "left its site" not in restore_backup(front, backup_path, "--replace").stderr
    (front.state_directory / "roster.key").unlink()
    assert "left its site" in restore_backup(front, backup_path, "--replace").stderr

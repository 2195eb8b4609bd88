"""Revocations of a person whom a site holds under two ids."""

import pytest

from tests.fake_doors import restore_backup, write_backup
from tests.site.fake_site import FakeSite
from tests.support import ADA, BOB, read_all_bytes


@pytest.fixture
def site(devices):
    for device, name in zip(devices, ["Ada", "Twin"], strict=False):
        device.enrol_people(**{name: ADA})
        device("change", name, "--card=0:1")
    site = FakeSite(devices)
    site.synchronise_doors()
    return site


def import_text(device, text):
    (device.directory / "people.csv").write_text(text)
    return device.run_command("import", device.directory / "people.csv")


@pytest.mark.parametrize("name", ["Ada", "Twin"])
@pytest.mark.parametrize("card", ["none", "0:2"])
@pytest.mark.parametrize("is_imported", [False, True])
def test_card_that_is_revoked_from_one_id_does_not_pass_to_the_other(site, name, card, is_imported):
    front = site.doors[0].device
    if is_imported:
        result = import_text(front, f"name,card\n{name},{card}\n")
    else:
        result = front.run_command("change", name, f"--card={card}")
    assert f"loses the card that they shared with {name}" in result.stderr
    site.synchronise_doors()
    assert not any(door.roster.find_by_card(1) for door in site.doors)
    assert "revoked from a duplicate" in front("log", "--event=changed")


@pytest.mark.parametrize("names", [("Ada", "Twin"), ("Twin", "Ada")])
def test_combination_keeps_no_card_if_either_record_had_one_revoked(devices, names):
    door = devices[0]
    door("add", "Ada", "--card=0:1")
    door("change", "Ada", "--card=none")
    door("add", "Twin", "--card=0:1")
    door("site", "combine", *names)
    assert door.list_people()[names[0]]["card"] is None


def test_repeated_combination_keeps_the_only_card(devices):
    door = devices[0]
    for name, card in [("Bob", "none"), ("Rob", "none"), ("Robert", "0:3")]:
        door("add", name, f"--card={card}")
    for name in ("Rob", "Robert"):
        door("site", "combine", "Bob", name)
    assert door.list_people()["Bob"]["card"] == 3


def test_importing_the_list_changes_no_duplicate(site):
    front = site.doors[0].device
    front("change", "Ada", "--group=staff", "--suspend")
    front("change", "Twin", "--group=nights")
    assert "2 unchanged" in import_text(front, front("list", "--csv")).stdout


def test_report_and_removal_name_the_duplicate(site):
    front = site.doors[0].device
    assert "Twin, who has a separate report" in front("report", "Ada")
    assert "Twin may be the same person" in front.run_command("remove", "Ada").stderr


def test_imported_restriction_that_a_duplicate_has_too_outlasts_the_separation(site):
    front = site.doors[0].device
    front("change", "Ada", "--suspend", "--valid-until=2099-01-01")
    import_text(front, "name,suspended,valid_until\nTwin,yes,2099-01-01\n")
    front("site", "separate", "Twin")
    twin = front.list_people()["Twin"]
    assert (twin["suspended"], twin["valid_until"]) == (True, "2099-01-01")


def test_restore_from_before_a_combination_keeps_the_removal_of_both_ids(devices):
    door = devices[0]
    door.enrol_people(Adeline=ADA, Lovelace=BOB)
    backup_path = write_backup(door)
    door("site", "combine", "Adeline", "Lovelace")
    door("remove", "Adeline")
    restore_backup(door, backup_path, "--replace")
    content = read_all_bytes(door.state_directory)
    assert not door.list_people() and b"Adeline" not in content and b"Lovelace" not in content

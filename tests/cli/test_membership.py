"""`device add`, `import`, `list` with conditions, and `change` for several people."""

import json
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from device.domain.hours import HoursOverride
from device.storage.door_values import TIME_ZONE_KEY
from device.storage.roster import Roster
from tests.roster_support import list_log_values
from tests.support import ADA, read_all_bytes

CLUB_CSV = """name,group,card,valid_from,valid_until,suspended
Ada,staff,1:1,,+5d,
Bob,staff,1:2,,-1d,
Cy,guests,1:3,+1d,+60d,
Zoë Adams,,,,,yes
"""


def write_file(device, content):
    path = device.directory / "people.csv"
    path.write_bytes(content.encode())
    return path


def list_names(device, *options):
    return [json.loads(line)["name"] for line in device("list", "--json", *options).splitlines()]


@pytest.fixture
def club(device):
    with Roster(device.state_directory) as roster:
        roster.hours.write_override(HoursOverride(schedules={"staff": (), "guests": ()}))
    device("import", write_file(device, CLUB_CSV))
    return device


def test_added_person_is_listed_and_can_enrol_later(device):
    assert device("add", "Ada", "--card", "0xC0D80") == "added Ada: card 12:3456\n"
    device("add", "Bob")
    assert device("list").splitlines()[1:] == [
        "Ada   card      never      card 12:3456",
        "Bob   -         never",
    ]
    assert list_log_values(device, "detail", "--event=added") == ["name: Ada, card: 12:3456", "name: Bob"]
    device.enrol_people(Ada=ADA)
    assert (device.get_granted_name(ADA), device.list_people()["Ada"]["card"]) == ("Ada", 789888)


def test_add_refuses_a_taken_name_or_card_and_brings_back_a_removed_person(club):
    assert "already named Ada" in club.expect_failure("add", "ada")
    assert "Ada has the card 1:1" in club.expect_failure("add", "Di", "--card=1:1")
    club("remove", "Ada")
    assert b"Ada," not in read_all_bytes(club.state_directory)
    result = club.run_command("import", write_file(club, CLUB_CSV))
    assert (result.exit_code, "Ada" in club.list_people()) == (0, False)
    assert "row 2: skipped Ada: removed from this door earlier" in result.stderr
    club("add", "Ada")
    assert "Ada" in club.list_people()


def test_dry_run_and_errors_create_no_state_directory(device):
    output = device("import", "--dry-run", write_file(device, "name,card\nAda,1:2"))
    assert output.splitlines() == [
        "add Ada: card 1:2",
        "dry run, nothing was stored: 1 added, 0 changed, 0 unchanged, 0 skipped",
    ]
    error = device.expect_failure("import", write_file(device, "name,card\nAda,1:2\nBob,1.2E+09"))
    assert "row 3, column card: '1.2E+09'" in error
    assert "--card: 'x'" in device.expect_failure("add", "Ada", "--card=x")
    assert "cannot read" in device.expect_failure("import", device.directory / "missing.csv")
    assert not device.state_directory.exists()


def test_120_members_are_imported_and_none_is_an_administrator(device):
    rows = (f"Member {index};staff;7:{index};01.01.2027;30.06.2027;TRUE\r\n" for index in range(120))
    header = "\ufeffMembers\r\nName;Group;Card;Valid from;Valid until;Administrator\r\n"
    assert "120 added" in device("import", write_file(device, header + "".join(rows)))
    fields = ("card", "group", "valid_from", "valid_until", "administrator")
    assert {name: [each[key] for key in fields] for name, each in device.list_people().items()} == {
        f"Member {index}": [7 * 65536 + index, "staff", "2027-01-01", "2027-06-30", False]
        for index in range(120)
    }


def test_list_imports_again_without_a_write(club, second_device):
    club("add", "=cmd")
    content, before = club("list", "--csv"), read_all_bytes(club.state_directory)
    assert content.startswith("\ufeffname,group,card,valid_from,valid_until,suspended,id")
    assert club.run_command("import", write_file(club, content)) == (
        0,
        "0 added, 0 changed, 5 unchanged, 0 skipped\n",
        "",
    )
    assert read_all_bytes(club.state_directory) == before
    second_device("import", write_file(club, club("list", "--csv", "--delimiter=;")))
    assert second_device("list", "--csv") == content


def test_removal_reaches_a_door_that_imported_the_list(club, second_device):
    second_device("import", write_file(club, club("list", "--csv")))
    club("remove", "Ada")
    club("export", "--all", "--out", club.directory / "people.earis", club.passphrase_option)
    second_device("merge", club.directory / "people.earis", second_device.passphrase_option)
    assert list_names(second_device) == ["Bob", "Cy", "Zoë Adams"]


def test_import_reports_old_and_new_values(club):
    path = write_file(club, "name,card,valid_from,suspended\nAda,none,01/02/2020,yes")
    assert "row 2, column valid_from: '01/02/2020' is ambiguous" in club.expect_failure("import", path)
    assert club("import", path, "--date-order=dmy").splitlines()[0] == (
        "change Ada: card 1:1 -> none, valid_from none -> 2020-02-01, suspended no -> yes"
    )


@pytest.mark.parametrize("command", ["add", "change", "import"])
@pytest.mark.parametrize(
    ("typed", "stored", "is_unknown"), [("Staff", "staff", False), ("staf", "staf", True)]
)
def test_group_is_checked_against_the_schedules(club, command, typed, stored, is_unknown):
    name = "Di" if command == "add" else "Cy"
    path = write_file(club, f"name,group\n{name},{typed}")
    result = club.run_command(command, *([path] if command == "import" else [name, "--group", typed]))
    assert (result.exit_code, club.list_people()[name]["group"]) == (0, stored)
    assert ("did you mean 'staff'?" in result.stderr) == bool(result.stderr) == is_unknown


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (["ADA"], ["Ada", "Zoë Adams"]),
        (["--group=Staff"], ["Ada", "Bob"]),
        (["--group=none"], ["Zoë Adams"]),
        (["--card=65538"], ["Bob"]),
        (["--active"], ["Ada"]),
        (["--suspended"], ["Zoë Adams"]),
        (["--expired"], ["Bob"]),
        (["--expires-by=+30d"], ["Ada"]),
        (["--group=guests", "--expired"], []),
    ],
)
def test_list_selects_people(club, options, expected):
    assert list_names(club, *options) == expected


def test_change_takes_several_names_or_a_group(club):
    club("change", "Ada", "Cy", "ada", "--suspend")
    assert list_names(club, "--suspended") == ["Ada", "Cy", "Zoë Adams"]
    club("change", "--in-group=staff", "--group=guests")
    assert list_names(club, "--group=guests") == ["Ada", "Bob", "Cy"]
    assert list_log_values(club, "person", "--event=changed") == ["Ada", "Cy", "Ada", "Bob"]


def test_refused_command_changes_nobody(club):
    before = club.list_people()
    for arguments, message in [
        (["change", "Ada", "Nobody", "--suspend"], "nobody named 'Nobody'"),
        (["change", "Ada", "Bob", "--valid-from=today"], "Bob: valid_until"),
        (["change", "Ada", "Bob", "--card=9"], "a card belongs to one person"),
        (["change", "--in-group=guests", "--administrator"], "one person at a time"),
        (["change", "--group=staff", "--suspend"], "--in-group GROUP"),
        (["change", "Cy", "--in-group=staff", "--suspend"], "either by name or"),
        (["change", "--in-group=staf", "--suspend"], "nobody is in the group 'staf'"),
        (["list", "--group=staf"], "the groups in use are guests, staff"),
        (["list", "--card=none"], "not `none`"),
        (["list", "--csv", "--json"], "either --json or --csv"),
    ]:
        assert message in club.expect_failure(*arguments)
    assert club.list_people() == before


# These are 25 hours apart, so at any time one of them has another date than the system.
@pytest.mark.parametrize("time_zone", ["Pacific/Kiritimati", "Pacific/Pago_Pago"])
def test_relative_date_counts_from_today_in_the_time_zone_of_the_door(club, time_zone):
    with Roster(club.state_directory) as roster:
        roster.values.write_value(TIME_ZONE_KEY, time_zone)
    start = datetime.now(ZoneInfo(time_zone))
    club("change", "Ada", "--valid-until", "+7d")
    expected = {str(each.date() + timedelta(7)) for each in (start, datetime.now(ZoneInfo(time_zone)))}
    assert club.list_people()["Ada"]["valid_until"] in expected

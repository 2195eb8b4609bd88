import errno
import os
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest

from tests.support import ADA, BOB


def test_rename_keeps_the_id_and_the_references(enrolled_device):
    before = enrolled_device.list_people()["Bob"]["id"]
    enrolled_device("rename", "bob", "Zoe\u0308 李")
    assert enrolled_device.list_people()["Zoë 李"]["id"] == before
    assert enrolled_device.get_granted_name(BOB) == "Zoë 李"
    assert "already named Ada" in enrolled_device.expect_failure("rename", "Zoë 李", "ADA")


def test_removed_person_is_denied_and_can_enrol_again(enrolled_device):
    enrolled_device("remove", "Bob")
    assert (enrolled_device.get_granted_name(ADA), enrolled_device.get_granted_name(BOB)) == ("Ada", None)
    assert "nobody named 'Bob'" in enrolled_device.expect_failure("remove", "Bob")
    enrolled_device.enrol_people(Bob=BOB)
    assert enrolled_device.get_granted_name(BOB) == "Bob"


@pytest.mark.parametrize(
    ("restricting_option", "reason", "lifting_option"),
    [
        ("--suspend", "suspended", "--resume"),
        ("--valid-until=2001-01-01", "expired", "--valid-until=none"),
        ("--valid-from=2999-01-01", "not_yet_valid", "--valid-from=2001-01-01"),
    ],
)
def test_restricted_person_is_denied_until_the_restriction_is_lifted(
    enrolled_device, restricting_option, reason, lifting_option
):
    enrolled_device("change", "Bob", restricting_option)
    answer = enrolled_device.identify_eye(BOB)
    assert (answer["decision"], answer["person"], answer["reason_code"]) == ("denied", None, reason)
    enrolled_device("change", "Bob", lifting_option)
    assert enrolled_device.get_granted_name(BOB) == "Bob"


def test_list_shows_changed_fields(enrolled_device):
    enrolled_device("change", "Bob", "--group", "cleaners", "--card", "12:3456", "--administrator")
    assert enrolled_device("list").splitlines() == [
        "NAME  ENROLLED  LAST USED  NOTES",
        "Ada   iris      never      administrator",
        "Bob   iris      never      administrator, group cleaners, card 12:3456",
    ]
    assert enrolled_device.list_people()["Bob"]["card"] == 12 * 65536 + 3456


def test_invalid_value_is_reported_and_changes_nothing(enrolled_device):
    before = enrolled_device.list_people()
    for options, message in [
        (["--valid-until=31/13/2027"], "a date such as"),
        (["--valid-until=01/02/2027"], "--valid-until: '01/02/2027' is ambiguous"),
        (["--valid-from=2027-02-01", "--valid-until=2027-01-01"], "before valid_from 2027-02-01"),
        (["--card=1:70000"], "65535"),
        (["--card=-1"], "32 bits"),
        (["--suspend", "--retention-days=0"], "1 to 36,500, not 0"),
        ([], "no option to change"),
    ]:
        assert message in enrolled_device.expect_failure("change", "Bob", *options)
    assert enrolled_device.list_people() == before


def test_list_imports_no_heavy_library(enrolled_device):
    command = [sys.executable, "-X", "importtime", "-c", "from device.cli import main; main()"]
    process = subprocess.run(
        [*command, "--state", enrolled_device.state_directory, "list"], capture_output=True, text=True
    )
    imported = {line.split()[-1] for line in process.stderr.splitlines()}
    assert "Ada" in process.stdout
    assert "sqlite3" in imported
    assert not imported & {"numpy", "cv2", "onnxruntime", "cryptography"}


def test_unreadable_state_directory_is_an_error_and_not_an_empty_roster(enrolled_device, monkeypatch):
    real_stat = os.stat

    def deny_stat(path, **options):
        if Path(path).parent == enrolled_device.state_directory:
            raise PermissionError(errno.EACCES, "Permission denied", str(path))
        return real_stat(path, **options)

    monkeypatch.setattr(os, "stat", deny_stat)
    assert "Permission denied; try sudo" in enrolled_device.expect_failure("list")


def test_version_option_prints_the_installed_version(device):
    assert device("--version") == f"earis {version('earis')}\n"

"""`backup` and `export` replace only a file of their own kind, unless forced."""

import pytest

COMMANDS = {"backup": ["backup"], "export": ["export", "--all", "--out"]}


@pytest.mark.parametrize(("first", "second"), [("backup", "export"), ("export", "backup")])
def test_other_kind_of_archive_is_replaced_only_with_force(enrolled_device, tmp_path, first, second):
    path = tmp_path / "keep"
    arguments = path, enrolled_device.passphrase_option
    enrolled_device(*COMMANDS[first], *arguments)
    content = path.read_bytes()

    assert "add --force" in enrolled_device.expect_failure(*COMMANDS[second], *arguments)
    assert path.read_bytes() == content

    enrolled_device(*COMMANDS[second], *arguments, "--force")
    enrolled_device(*COMMANDS[second], *arguments)
    assert "add --force" in enrolled_device.expect_failure(*COMMANDS[first], *arguments)


@pytest.mark.parametrize("command", COMMANDS.values(), ids=COMMANDS)
def test_passphrase_file_and_roster_are_not_replaced(enrolled_device, command):
    device = enrolled_device
    error = device.expect_failure(*command, device.directory / "passphrase", device.passphrase_option)
    assert "passphrase exists, and is not" in error
    roster_path = device.state_directory / "roster.db"
    assert "outside" in device.expect_failure(*command, roster_path, device.passphrase_option, "--force")
    assert list(device.list_people()) == ["Ada", "Bob"]

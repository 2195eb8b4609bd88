import pytest

from tests.support import ADA, BOB, CY, STATE_FILE_NAMES, build_negated_model, get_iris_samples


@pytest.fixture
def backup(enrolled_device, tmp_path):
    enrolled_device("backup", tmp_path / "door.backup", enrolled_device.passphrase_option)
    return tmp_path / "door.backup"


def test_restore_on_a_new_device_recovers_people_models_and_log(enrolled_device, second_device, tmp_path):
    enrolled_device.install_model(build_negated_model())
    enrolled_device("change", "Bob", "--group", "cleaners")
    log = enrolled_device("log", "--json")
    enrolled_device("backup", tmp_path / "door.backup", enrolled_device.passphrase_option)

    second_device("restore", tmp_path / "door.backup", second_device.passphrase_option)

    assert second_device.list_people() == enrolled_device.list_people()
    assert second_device.identify_eye(BOB)["score"] == enrolled_device.identify_eye(BOB)["score"]
    assert second_device("log", "--json").startswith(log)
    assert second_device("rollback") == enrolled_device("rollback")
    assert sorted(path.name for path in second_device.state_directory.iterdir()) == STATE_FILE_NAMES


def test_backup_contains_no_plaintext_record_or_sample(backup):
    assert b"administrator" not in backup.read_bytes()
    assert get_iris_samples(ADA)[0].to_bytes()[1000:1032] not in backup.read_bytes()


def test_restore_needs_replace_and_keeps_later_removals(enrolled_device, backup):
    enrolled_device.enrol_people(Cy=CY)
    enrolled_device("remove", "Bob")
    assert "--replace" in enrolled_device.expect_failure("restore", backup, enrolled_device.passphrase_option)
    assert (
        "left out Bob"
        in enrolled_device.run_command(
            "restore", backup, enrolled_device.passphrase_option, "--replace"
        ).stderr
    )
    assert [enrolled_device.get_granted_name(identity) for identity in (ADA, BOB, CY)] == ["Ada", None, None]


@pytest.mark.parametrize(
    ("file", "corrupt_file", "message"),
    [
        ("roster.db", lambda path: path.write_bytes(b""), "is damaged"),
        ("roster.db", lambda path: path.write_bytes(b"junk" * 999), "is damaged"),
        ("roster.db", lambda path: path.write_bytes(path.read_bytes()[:20_000]), "is damaged"),
        ("roster.key", lambda path: path.unlink(), "cannot read the roster's key"),
        ("roster.key", lambda path: path.write_bytes(bytes(32)), "is not the key"),
    ],
)
def test_corruption_is_reported_and_restore_recovers(enrolled_device, backup, file, corrupt_file, message):
    corrupt_file(enrolled_device.state_directory / file)
    assert message in enrolled_device.expect_failure("identify", *enrolled_device.write_images(ADA, [3]))
    assert message in enrolled_device.expect_failure("enrol", "Cy", *enrolled_device.write_images(CY))
    enrolled_device("restore", backup, enrolled_device.passphrase_option, "--replace")
    assert enrolled_device.get_granted_name(ADA) == "Ada"


def test_truncated_backup_leaves_the_roster_unchanged(enrolled_device, backup):
    enrolled_device.enrol_people(Cy=CY)
    backup.write_bytes(
        backup.read_bytes()[:-20]
    )  # every record is intact; only the final empty frame is lost
    assert "truncated" in enrolled_device.expect_failure(
        "restore", backup, enrolled_device.passphrase_option, "--replace"
    )
    assert list(enrolled_device.list_people()) == ["Ada", "Bob", "Cy"]
    assert sorted(path.name for path in enrolled_device.state_directory.iterdir()) == STATE_FILE_NAMES


def test_wrong_passphrase_fails_and_byte_order_mark_is_accepted(backup, second_device):
    file = second_device.directory / "passphrase"
    passphrase = file.read_text().strip()
    file.write_text("wrong horse battery staple")
    assert "passphrase is wrong" in second_device.expect_failure(
        "restore", backup, second_device.passphrase_option
    )
    file.write_bytes(f"{passphrase}\r\n".encode("utf-8-sig"))
    assert "restored 2 people" in second_device("restore", backup, second_device.passphrase_option)


def test_invalid_arguments_do_not_overwrite_a_backup(enrolled_device, backup, second_device):
    original_bytes = backup.read_bytes()
    assert "No such file" in second_device.expect_failure("backup", backup, second_device.passphrase_option)
    assert "outside" in enrolled_device.expect_failure(
        "backup", enrolled_device.state_directory / "roster.db", enrolled_device.passphrase_option
    )
    assert "for `device restore`" in enrolled_device.expect_failure(
        "merge", backup, enrolled_device.passphrase_option
    )
    (enrolled_device.directory / "passphrase").write_text("short")
    assert "12 characters" in enrolled_device.expect_failure(
        "backup", backup, enrolled_device.passphrase_option
    )
    assert backup.read_bytes() == original_bytes

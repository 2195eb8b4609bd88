import stat

import pytest

from device.domain.errors import EarisError
from device.integrations.config import WELL_KNOWN_OSDP_KEY, OsdpConfig
from device.integrations.osdp.settings import PAIRING_FILE_NAME, ReaderSettings

CONFIG_KEY = bytes.fromhex("8f3a1c5e7b9d2046a1b2c3d4e5f60718")
EDITED_KEY = bytes.fromhex("5f1c0e7a9b3d48c2a6e4d07b81f2395c")
PANEL_KEY = bytes.fromhex("c41d97e2086bf35a7e20d9b1446fa83c")


@pytest.fixture
def load_settings(tmp_path):
    def load_with_config(key=CONFIG_KEY, **values):
        return ReaderSettings(OsdpConfig("/dev/ttyUSB0", key and key.hex(), **values), tmp_path)

    return load_with_config


@pytest.mark.parametrize(
    ("edit", "expected"),
    [
        ({}, (PANEL_KEY, 5, 38400)),
        ({"key": None}, (PANEL_KEY, 5, 38400)),
        ({"key": EDITED_KEY}, (EDITED_KEY, 5, 38400)),
        ({"address": 7}, (PANEL_KEY, 7, 38400)),
        ({"baud_rate": 19200}, (PANEL_KEY, 5, 19200)),
    ],
)
def test_paired_value_applies_until_its_config_value_is_edited(load_settings, edit, expected):
    load_settings().save_values(5, 38400, PANEL_KEY)
    settings = load_settings(**edit)
    assert (settings.key, settings.address, settings.baud_rate) == expected


@pytest.mark.parametrize("interim_key", [EDITED_KEY, None])
def test_restoring_the_config_key_does_not_restore_the_paired_key(load_settings, interim_key):
    load_settings().save_values(0, 9600, PANEL_KEY)
    load_settings(interim_key)
    assert load_settings().key == CONFIG_KEY


def test_pairing_file_is_private(load_settings, tmp_path):
    load_settings().save_values(0, 9600, PANEL_KEY)
    assert stat.S_IMODE((tmp_path / PAIRING_FILE_NAME).stat().st_mode) == 0o600


def test_any_damage_leaves_no_key_until_the_next_pairing(load_settings, tmp_path):
    load_settings().save_values(5, 38400, PANEL_KEY)
    path = tmp_path / PAIRING_FILE_NAME
    content = path.read_bytes()
    for index in range(len(content) - 1):
        for damaged in (
            content[:index],
            content[:index] + bytes([content[index] ^ 1]) + content[index + 1 :],
        ):
            path.write_bytes(damaged)
            settings = load_settings()
            assert settings.key is None
            assert settings.fault.startswith(f"{path} is damaged")
    settings.save_values(0, 9600, PANEL_KEY)
    assert (settings.fault, load_settings().key) == (None, PANEL_KEY)


def test_unreadable_file_leaves_no_key(load_settings, tmp_path):
    (tmp_path / PAIRING_FILE_NAME).mkdir()
    settings = load_settings()
    assert settings.key is None
    assert "is unreadable (Is a directory)" in settings.fault


@pytest.mark.parametrize(
    "key",
    [
        WELL_KNOWN_OSDP_KEY,
        b"\xff" * 16,
        bytes(range(16, 0, -1)),
        b"1234567890123456",
        bytes.fromhex("deadbeef" * 4),
        bytes.fromhex("00112233445566778899aabbccddeeff"),
    ],
)
def test_trivial_key_is_refused(load_settings, key):
    with pytest.raises(EarisError, match="well-known or trivial"):
        load_settings().save_values(0, 9600, key)
    assert load_settings().key == CONFIG_KEY

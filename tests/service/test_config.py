import re
from pathlib import Path

import msgspec
import pytest

from device.config_file import MAX_CONFIG_BYTES
from device.console.config import ConsoleConfig
from device.domain.errors import ConfigError
from device.readers.wiegand.config import CardReaderConfig
from device.service.config import Config, read_config

RELAY = "[pins]\nrelay = 17\n"
CONFIG_PAGE = (Path(__file__).parents[2] / "docs" / "configuration.md").read_text()


def load_config(tmp_path, content):
    (tmp_path / "door.toml").write_bytes(content.encode() if isinstance(content, str) else content)
    return read_config(tmp_path / "door.toml")


def test_defaults_enable_pad_and_no_integration(tmp_path):
    config = load_config(tmp_path, RELAY)
    assert config.recognition.light_challenge
    assert (config.list_warnings(), config.mqtt, config.osdp) == ([], None, None)


def test_byte_order_mark_and_crlf_are_accepted(tmp_path):
    text = f"# entrée\n{RELAY}"
    assert load_config(tmp_path, text.replace("\n", "\r\n").encode("utf-8-sig")) == load_config(
        tmp_path, text
    )


def test_paths_are_relative_to_the_config_file(tmp_path):
    config = load_config(tmp_path, RELAY + '[camera]\nkind = "folder"\nfolder = "frames"')
    assert config.camera.directory == tmp_path / "frames"


def test_video_path_is_relative_to_the_config_file(tmp_path):
    text = RELAY + '[camera]\nkind = "video"\npath = "eye.mp4"\nrotation = 270\nmirror = true'
    camera = load_config(tmp_path, text).camera
    assert (camera.path, camera.rotation, camera.mirror) == (tmp_path / "eye.mp4", 270, True)


def test_folder_camera_accepts_the_keys_of_other_kinds(tmp_path):
    text = RELAY + '[camera]\nkind = "folder"\nfolder = "frames"\nindex = 1\nexposure_us = 8000'
    assert load_config(tmp_path, text).camera.kind == "folder"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "holds no settings"),
        (b"\0" * 64, "not valid TOML"),
        (RELAY.encode("utf-16"), "not UTF-8"),
        pytest.param("#" * (MAX_CONFIG_BYTES + 1), "larger than the limit", id="huge"),
        ("[pins]\nrelay = 17 18", "line 2"),
        ("[pins]\ngreen = 4", "pins: missing key `relay`"),
        (RELAY + "[lock]\nunlock_second = 3", "lock: unknown key `unlock_second`"),
        (RELAY + "[locks]", "unknown key `locks`"),
        (RELAY + "[lock]\nunlock_seconds = nan", "lock.unlock_seconds"),
        (RELAY + "[lock]\nunlock_seconds = inf", "lock.unlock_seconds"),
        (RELAY + "[recognition]\nstranger_rate = nan", "recognition.stranger_rate"),
        (RELAY + '[recognition]\nlight_challenge = "false"', "Expected `bool`"),
        (RELAY + '[recognition]\npolicy = "face"', "recognition.policy: no such choice as 'face'"),
        (RELAY + '[recognition]\npolicy = "ear"', "needs [pins] left_lamp and right_lamp"),
        (RELAY + "green = 17", "relay and green are both on GPIO 17"),
        (RELAY + 'inverted = ["rely"]', "no such choice as 'rely'"),
        (RELAY + "[ear_camera]", "policy is 'iris'"),
        (RELAY + '[camera]\nkind = "folder"', "go together"),
        (RELAY + '[camera]\nkind = "video"', "needs the key `path`"),
        (RELAY + '[camera]\nkind = "video"\npath = "a.mp4"\ngain = 2', "`gain` does not apply"),
        (RELAY + '[camera]\npath = "/dev/video2"', '`path` needs kind = "usb" or "video", not "picamera2"'),
        (RELAY + '[camera]\nkind = "usb"\nindex = 1\npath = "/dev/video2"', "`index` and `path` both"),
        (RELAY + "[camera]\nrotation = 45", "camera.rotation: no such choice as 45"),
        (RELAY + "[lockout]\nseconds = 1000", "exceeds longest_seconds (900)"),
        (RELAY + '[access]\ntime_zone = "Paris"', "time_zone 'Paris'"),
        (RELAY + '[access]\ntime_zone = "../x"', "time_zone '../x'"),
        (RELAY + '[access.schedules]\nstaff = ["mon-fry 08:00-18:00"]', "'mon-fry' is not a day"),
        (RELAY + '[access.schedules]\nstaff = ["mon 08:00-24:30"]', "is not a period"),
        (RELAY + '[access.schedules]\nstaff = ["mon 08:00-08:00"]', "has no length"),
        (
            RELAY + '[access.schedules]\nstaff = ["mon-fri 9:00-5:00"]',
            "group 'staff': 'mon-fri 9:00-5:00' is amb",
        ),
        (RELAY + '[access.schedules]\nstaff = "mon-fri 08:00-18:00"', "group 'staff'"),
        (RELAY + "[access.schedules]\nstaff = [8]", "group 'staff'"),
        (RELAY + '[access]\ntime_zone = "EST"', '"America/New_York"'),
        (RELAY + '[access]\ntime_zone = "MST"', '"America/Phoenix"'),
        (RELAY + '[access]\ntime_zone = "GMT"', '"Europe/London", or "UTC"'),
        (RELAY + '[access]\ntime_zone = "Etc/GMT+4"', "the sign is the reverse"),
        (RELAY + "[console]\ntls = false", "tls = false is only for"),
        (RELAY + '[console]\ncertificate = "a.pem"', "certificate and key go together"),
        (RELAY + '[console]\nhost_names = ["*"]', "host_names holds bare names"),
        (RELAY + '[console]\nnetworks = ["192.168.1.7/24"]', "has host bits set"),
        (RELAY + '[console]\naddress = "door"', "does not appear to be an IPv4 or IPv6 address"),
        (RELAY + "[card_reader]\nd0 = 20", "missing key `d1`"),
        (RELAY + "[card_reader]\nd0 = 20\nd1 = 20", "d0 and d1 are both on GPIO 20"),
        (RELAY + "[card_reader]\nd0 = 20\nd1 = 17", "relay and d1 are both on GPIO 17"),
    ],
)
def test_invalid_config_error_names_the_cause(tmp_path, content, message):
    with pytest.raises(ConfigError, match=re.escape(message)):
        load_config(tmp_path, content)


@pytest.mark.parametrize("example", re.findall(r"```toml\n(.*?)```", CONFIG_PAGE, re.DOTALL))
def test_documented_examples_are_valid(tmp_path, example):
    assert load_config(tmp_path, example if "[pins]" in example else RELAY + example).pins.relay == 17


def test_every_key_is_documented():
    tables = [field.type for field in msgspec.structs.fields(Config) if isinstance(field.type, type)]
    keys = [
        key
        for table in [Config, CardReaderConfig, ConsoleConfig, *tables]
        for key in table.__struct_encode_fields__
    ]
    assert [key for key in keys if not re.search(rf"`\[?{key}\]?`", CONFIG_PAGE)] == []

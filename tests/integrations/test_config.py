import sys
from pathlib import Path

import pytest

from device.domain.errors import ConfigError
from device.integrations.osdp.pairing_window import PairingWindow
from device.service.config import read_config
from device.service.wiring import build_integrations

MQTT = '[mqtt]\nhost = "localhost"\ndoor_id = "front"\n'
OSDP = '[osdp]\nport = "/dev/ttyUSB0"\nkey = "000102030405060708090a0b0c0d0e0f"\n'


@pytest.fixture
def load_config(tmp_path):
    def read_tables(tables):
        (tmp_path / "door.toml").write_text(f"[pins]\nrelay = 17\n{tables}", encoding="utf-8")
        return read_config(tmp_path / "door.toml")

    return read_tables


def list_integrations(config):
    return [adapter.name for adapter in build_integrations(config, Path("state"), PairingWindow(), None)]


def test_only_configured_integrations_are_built(load_config):
    assert list_integrations(load_config("")) == []
    assert list_integrations(load_config(MQTT + OSDP)) == ["mqtt", "osdp"]


def test_osdp_key_is_optional(load_config):
    assert load_config('[osdp]\nport = "/dev/ttyUSB0"').osdp.key is None


def test_mqtt_defaults_to_tls_without_remote_unlock(load_config):
    mqtt = load_config(MQTT).mqtt
    assert (mqtt.tls, mqtt.address, mqtt.remote_unlock) == (True, ("localhost", 8883), False)
    assert load_config(MQTT + "tls = false").mqtt.address == ("localhost", 1883)


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        (MQTT.replace("front", "front/#"), "door_id takes"),
        (MQTT.replace("front", "entrée"), "door_id takes"),
        (MQTT.replace('door_id = "front"', ""), "missing key `door_id`"),
        (MQTT.replace("localhost", "mqtt://localhost:1883"), "bare name or address"),
        (MQTT + 'discovery_prefix = "home/+"', "not a plain topic"),
        (MQTT + 'password = "secret"', "needs a username"),
        (MQTT + 'tls = false\nca_file = "ca.crt"', "no use"),
        (MQTT + "remote_unlok = true", "unknown key `remote_unlok`"),
        (OSDP.replace("ttyUSB0", "ttyUSB0\\nUser=root"), "port is a serial device"),
        (OSDP.replace("0e0f", ""), "32 hexadecimal digits"),
        (OSDP.replace("000102030405060708090a0b0c0d0e0f", "0" * 32), "well-known or trivial"),
        (OSDP.replace("000102030405060708090a0b0c0d0e0f", bytes(range(0x30, 0x40)).hex()), "well-known"),
        (OSDP + "card_bits = 32", "card_bits"),
    ],
)
def test_invalid_table_error_names_the_cause(load_config, tables, message):
    with pytest.raises(ConfigError, match=message):
        load_config(tables)


def test_missing_extra_error_gives_the_install_command(load_config, monkeypatch):
    monkeypatch.delitem(sys.modules, "device.integrations.osdp.adapter", raising=False)
    monkeypatch.setitem(sys.modules, "osdp", None)
    with pytest.raises(ConfigError, match=r"needs osdp, which is missing.*pip install"):
        list_integrations(load_config(OSDP))

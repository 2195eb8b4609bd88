from pathlib import Path

import pytest

from deploy.follow_config import format_boot_settings, format_console_drop_in, format_sandbox_drop_in
from device.config_file import read_config_file
from device.console.config import ConsoleConfig, ConsoleOnlyConfig
from device.hardware.config import PinsConfig
from device.integrations.config import MqttConfig, OsdpConfig
from device.service.config import Config
from device.site.server.config import SiteConfig

PINS = PinsConfig(relay=17)


@pytest.mark.parametrize(
    ("inverted", "fail_safe", "locked"),
    [([], False, "dl,pd"), (["relay"], False, "dh,pu"), ([], True, "dh,pu"), (["relay"], True, "dl,pd")],
)
def test_relay_boots_locked_and_strict_gpiod_is_omitted_when_fail_safe(inverted, fail_safe, locked):
    lines = format_boot_settings(PinsConfig(relay=17, inverted=frozenset(inverted), fail_safe=fail_safe))
    assert f"gpio=17=op,{locked}" in lines
    assert ("dtparam=strict_gpiod" in lines) == (not fail_safe)


def test_only_outputs_are_driven_at_boot():
    lines = format_boot_settings(PinsConfig(relay=17, left_lamp=12, door_contact=6))
    assert [line.split("=")[1] for line in lines[1:]] == ["17", "22", "23", "24", "25", "12"]


def test_simulated_pins_give_no_boot_settings():
    assert format_boot_settings(PinsConfig(relay=17, simulated=Path("pins"))) == []


def test_default_config_adds_no_sandbox_exception():
    assert format_sandbox_drop_in(Config(PINS)) == []


@pytest.mark.parametrize(
    ("host", "allowed"),
    [("192.0.2.7", "192.0.2.7"), ("::1", "::1"), ("localhost", "localhost"), ("broker.example", "any")],
)
def test_mqtt_allows_network_access_to_the_broker(host, allowed):
    assert format_sandbox_drop_in(Config(PINS, mqtt=MqttConfig(host=host, door_id="front"))) == [
        "[Service]",
        "RestrictAddressFamilies=AF_INET AF_INET6",
        f"IPAddressAllow={allowed}",
    ]


@pytest.mark.parametrize(
    ("broker", "allowed"),
    [
        (None, ["192.0.2.1", "2001:db8::1"]),
        ("192.0.2.1", ["192.0.2.1", "2001:db8::1"]),
        ("192.0.2.7", ["192.0.2.7", "192.0.2.1", "2001:db8::1"]),
    ],
)
def test_site_allows_network_access_to_its_servers_and_the_broker(broker, allowed):
    site = SiteConfig(("192.0.2.1", "192.0.2.1:4223", "[2001:db8::1]:4222"))
    mqtt = broker and MqttConfig(host=broker, door_id="front")
    assert format_sandbox_drop_in(Config(PINS, mqtt=mqtt, site=site)) == [
        "[Service]",
        "RestrictAddressFamilies=AF_INET AF_INET6",
        *(f"IPAddressAllow={address}" for address in allowed),
    ]


@pytest.mark.parametrize(
    ("port", "device"), [("/dev/ttyAMA0", "/dev/ttyAMA0"), ("/dev/serial/by-id/usb-0", "char-ttyUSB")]
)
def test_osdp_allows_the_serial_port_and_no_network(port, device):
    lines = format_sandbox_drop_in(Config(PINS, osdp=OsdpConfig(port=port, key=bytes(range(16)).hex())))
    assert {"SupplementaryGroups=dialout", f"DeviceAllow={device} rw"} <= set(lines)
    assert not any("Address" in line for line in lines)


def test_console_receives_its_table_with_the_certificate_as_credentials(tmp_path):
    values = {"host_names": ("door.example",), "networks": ("192.0.2.0/24",), "remote_unlock": True}
    _, table, *lines = format_console_drop_in(
        ConsoleConfig(certificate=Path("/a b.pem"), key=Path("/k"), **values)
    )
    (tmp_path / "door.toml").write_text(table.removeprefix("SetCredential=door.toml:").replace("\\n", "\n"))
    expected = ConsoleConfig(certificate=tmp_path / "certificate", key=tmp_path / "key", **values)
    assert read_config_file(tmp_path / "door.toml", ConsoleOnlyConfig).console == expected
    assert lines == [
        "LoadCredential=certificate:/a b.pem",
        "LoadCredential=key:/k",
        "IPAddressAllow=192.0.2.0/24",
    ]

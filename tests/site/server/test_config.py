import pytest

from device.domain.errors import ConfigError
from device.service.config import read_config


def read_site(directory, settings):
    (directory / "door.toml").write_text(f"[pins]\nrelay = 17\n[site]\n{settings}")
    return read_config(directory / "door.toml").site


def test_servers_become_canonical_addresses(tmp_path):
    site = read_site(
        tmp_path, 'servers = ["192.0.2.1", "192.0.2.2:80", "[2001:DB8:0::1]", "[::ffff:192.0.2.3]:1"]'
    )
    assert site.addresses == [("192.0.2.1", 4222), ("192.0.2.2", 80), ("2001:db8::1", 4222), ("192.0.2.3", 1)]
    assert site.cut_off_seconds == 600


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("", "missing key `servers`"),
        ("servers = []", "length >= 1"),
        ('servers = ["nats.example"]', "not an IP address"),
        ('servers = ["any"]', "not an IP address"),
        ('servers = ["0.0.0.0"]', "not the address of one host"),
        ('servers = ["192.0.2.1:65536"]', "not from 1 to 65535"),
        ('servers = ["192.0.2.0/24"]', "not of the form"),
        ('servers = ["2001:db8::1"]', "not of the form"),
        ('servers = ["[fe80::1%x\\nUser=root]"]', "not of the form"),
        ('servers = ["192.0.2.1"]\ncut_off_seconds = nan', "cut_off_seconds"),
        ('servers = ["192.0.2.1"]\ncut_off_seconds = 0.5', "cut_off_seconds"),
    ],
)
def test_invalid_table_is_refused(tmp_path, settings, message):
    with pytest.raises(ConfigError, match=message):
        read_site(tmp_path, settings)

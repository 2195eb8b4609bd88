import pytest

from device.service.config import read_config
from device.service.site_config import add_site_table

SERVERS = ("192.0.2.1:4222", "[2001:db8::1]:4222")


@pytest.mark.parametrize(
    "content", ["[pins]\nrelay = 17\n", "[pins]\nrelay = 17 # no newline", "\ufeff[pins]\r\nrelay = 17\r\n"]
)
def test_table_is_added_once_and_the_file_keeps_its_text_and_mode(tmp_path, content):
    (path := tmp_path / "door.toml").write_bytes(content.encode())
    path.chmod(0o640)
    assert add_site_table(path, SERVERS) and add_site_table(path, SERVERS)
    assert read_config(path).site.servers == SERVERS
    assert path.read_bytes().startswith(content.encode()) and path.stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize("content", ['[site]\nservers = ["192.0.2.9"]\n', "not TOML"])
def test_other_servers_or_an_invalid_file_are_left_alone(tmp_path, content):
    (path := tmp_path / "door.toml").write_text(content)
    assert not add_site_table(path, SERVERS) and path.read_text() == content

import ast
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from deploy import site_server_setup
from device.domain.errors import EarisError
from device.site.server.login import read_server_file

CHECKOUT = Path(__file__).parents[2]


@pytest.fixture
def directory(tmp_path):
    return tmp_path / "settings"


@pytest.fixture
def port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def run_setup(directory, address=None, port=None):
    site_server_setup.set_up_server(directory, directory.parent / "state", address, port)
    return {path.name: path.read_text() for path in directory.iterdir()}


def test_seed_is_only_in_the_private_server_file(directory, port):
    files = run_setup(directory, "2001:db8::1", port)
    access = read_server_file(directory / "server.toml")
    assert access.servers == (f"[2001:db8::1]:{port}",)
    assert [name for name, text in files.items() if access.seed.hex() in text] == ["server.toml"]
    assert (directory / "server.toml").stat().st_mode & 0o777 == 0o600


def test_rerun_changes_only_what_an_option_names(directory, port):
    files = run_setup(directory, "192.0.2.1", port)
    with socket.create_server(("127.0.0.1", port)):  # as the running server does
        assert run_setup(directory) == files
        moved_file = files["server.toml"].replace("192.0.2.1", "192.0.2.2")
        assert run_setup(directory, "192.0.2.2") == files | {"server.toml": moved_file}


def test_server_keeps_its_keys_without_the_server_file_and_is_rebuilt_from_it(directory, port):
    files = run_setup(directory, "192.0.2.1", port)
    (directory / "server.toml").unlink()
    assert run_setup(directory) | {"server.toml": files["server.toml"]} == files

    shutil.rmtree(directory)
    directory.mkdir()
    (directory / "server.toml").write_text(files["server.toml"])
    assert run_setup(directory) == files


def test_damaged_server_file_is_not_replaced(directory, port):
    run_setup(directory, "192.0.2.1", port)
    (directory / "server.toml").write_text('servers = ["192.0.2.1"]\nseed = "00"')
    with pytest.raises(EarisError, match="restore it from a backup"):
        run_setup(directory)


def test_invalid_option_writes_nothing(directory, port):
    for address in ("nats.example", "192.0.2.1:4222", "0.0.0.0"):
        with pytest.raises(EarisError, match="not one host's IP address"):
            run_setup(directory, address, port)
    with pytest.raises(EarisError, match="from 1024"):
        run_setup(directory, "192.0.2.1", 0)
    with socket.create_server(("127.0.0.1", port)), pytest.raises(EarisError, match="another with --port"):
        run_setup(directory, "192.0.2.1", port)
    assert not directory.exists()


def test_primary_address_is_the_ipv4_address_of_the_default_route(monkeypatch):
    def describe_interface(name, *addresses):
        families = {address: "inet6" if ":" in address else "inet" for address in addresses}
        entries = [
            {"local": local, "family": family, "scope": "global"} for local, family in families.items()
        ]
        return {"ifname": name, "addr_info": entries}

    interfaces = [
        describe_interface("docker0", "172.17.0.1"),
        describe_interface("eth0", "2001:db8::1", "192.0.2.1"),
    ]
    replies = {"route": [{"dev": "eth0"}], "address": interfaces}
    monkeypatch.setattr(site_server_setup, "_query_network", lambda table, *_: replies[table])
    assert site_server_setup.find_primary_address() == "192.0.2.1"


def test_setup_needs_only_python_3_11_and_cryptography():
    script = (
        "import sys, deploy.site_server_setup\n"
        "for module in list(sys.modules.values()): print(getattr(module, '__file__', ''))"
    )
    output = subprocess.check_output([sys.executable, "-c", script], cwd=CHECKOUT, text=True)
    assert "msgspec" not in output
    own_files = [
        line for line in output.splitlines() if line.startswith((f"{CHECKOUT}/device", f"{CHECKOUT}/deploy"))
    ]
    assert own_files
    for path in own_files:
        ast.parse(Path(path).read_text(), feature_version=(3, 11))

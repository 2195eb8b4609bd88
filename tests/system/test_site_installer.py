"""`install.sh --site-server` with Trixie's nats-server, under a real systemd. The tests run in order."""

import re
import sys

import pytest

from tests.support import wait_until
from tests.system.appliance import INSTALL, INSTALLER, get_unit_property
from tests.system.support import CHECKOUT, run_command

INSTALL_SERVER = f"{INSTALLER} --site-server"
SERVER_FILE = "/etc/earis-site/server.toml"
ADDRESS = "192.0.2.10"  # on the container's loopback interface
# Logs in as the door with the seed of 32 equal bytes, and prints the size of a stream after adding to it.
CLIENT = """
import asyncio, pathlib, sys
from device.site.server.authority import Authority
from device.site.server.connection import close_connection, connect_server, revoke_logins
from device.site.server.login import issue_login, read_server_file

async def main(action, path, door_index):
    access = read_server_file(pathlib.Path(path))
    login = issue_login(access, Authority(access.seed).site_account, bytes([int(door_index)]) * 32)
    if action == "revoke":
        return await revoke_logins(access.servers, access, [login.id])
    client = await connect_server(access.servers, login)
    await client.jetstream().add_stream(name="test", subjects=["test"])
    print((await client.jetstream().publish("test", b"value")).seq)
    await close_connection(client)

asyncio.run(main(*sys.argv[1:]))
"""


@pytest.fixture
def host(container):
    container.run_shell(f"{INSTALL_SERVER} --address 127.0.0.1 --port 4222")
    yield container
    print(container.read_output("journalctl --unit earis-site --lines 20"))


def run_client(host, action, door_index, check=True):
    command = [
        *host.enter,
        "--net",
        sys.executable,
        "-c",
        CLIENT,
        action,
        host.get_path(SERVER_FILE),
        door_index,
    ]
    return run_command(*command, check=check, cwd=CHECKOUT)


def list_listeners(host):
    return host.read_output("ss --no-header --listening --tcp --udp --numeric | awk '{print $5}'").split()


def test_first_install_needs_no_pi_and_never_starts_the_packaged_server(container):
    not_a_pi = f"unshare --mount bash -ec 'mount --types tmpfs none /boot/firmware; {INSTALL_SERVER}'"
    result = container.run_shell(not_a_pi, check=False)
    assert (result.returncode, "no network address" in result.stderr) == (1, True), result

    container.run_shell(f"ip address add {ADDRESS}/32 dev lo")
    output = container.read_output(not_a_pi)
    assert f"primary address is {ADDRESS}" in output
    assert "sudo device site create NAME --server-file FILE" in output
    assert run_client(container, "publish", 1).stdout == "1\n"
    assert list_listeners(container) == ["*:4222"]
    assert get_unit_property(container, "UnitFileState", "earis-site") == "enabled"
    assert get_unit_property(container, "UnitFileState", "nats-server") == "masked"
    assert "Started nats-server" not in container.read_output("journalctl")
    assert not container.get_path("/opt/earis").exists()
    assert container.read_output("find /root/earis -name __pycache__") == ""


def test_server_is_sandboxed_and_cannot_read_the_seed(host):
    as_server = "setpriv --reuid=earis-site --regid=earis-site --clear-groups"
    assert "Permission denied" in host.run_shell(f"{as_server} cat {SERVER_FILE}", check=False).stderr
    report = host.read_output("systemd-analyze security earis-site")
    assert float(re.search(r"level for \S+: ([\d.]+)", report)[1]) <= 2.0


def test_store_and_revocations_survive_a_kill_a_rerun_and_a_reinstall(host):
    message_count = int(run_client(host, "publish", 1).stdout)
    run_client(host, "revoke", 2)
    checksums = host.read_output("sha256sum /etc/earis-site/*")
    for script in (
        "systemctl kill --signal=KILL earis-site",
        INSTALL_SERVER,
        f'{INSTALLER} --uninstall; test -z "$(ss -Hlt)"; {INSTALL_SERVER}',
    ):
        host.run_shell(script)
        wait_until(lambda: "authorization failed" in run_client(host, "publish", 2, check=False).stderr)
        message_count += 1
        assert int(run_client(host, "publish", 1).stdout) == message_count
        assert host.read_output("sha256sum /etc/earis-site/*") == checksums


def test_server_is_rebuilt_from_the_documented_backup(host):
    run_client(host, "revoke", 2)
    host.run_shell(f"""
        tar --create --file /root/backup.tar {SERVER_FILE} /var/lib/earis-site/resolver
        {INSTALLER} --purge
        tar --extract --file /root/backup.tar --directory /
        {INSTALL_SERVER} --address 127.0.0.1
    """)
    assert run_client(host, "publish", 1).stdout == "1\n"
    assert "authorization failed" in run_client(host, "publish", 2, check=False).stderr


def test_server_of_the_user_is_not_disturbed(host):
    host.run_shell(f"{INSTALLER} --purge; systemctl unmask nats-server; systemctl start nats-server")
    try:
        wait_until(lambda: list_listeners(host))
        pid = get_unit_property(host, "MainPID", "nats-server")
        assert "choose another with --port" in host.run_shell(INSTALL_SERVER, check=False).stderr
        host.run_shell(f"{INSTALL_SERVER} --address 127.0.0.1 --port 4333")
        assert run_client(host, "publish", 1).stdout == "1\n"
        host.run_shell(f"{INSTALLER} --purge")
        assert get_unit_property(host, "MainPID", "nats-server") == pid
    finally:
        host.run_shell("systemctl mask --now nats-server")


def test_documented_commands_make_a_site_of_the_installed_door_and_a_second(host):
    host.run_shell(f"""
        {INSTALL} --relay active-high --energise-to unlock
        cd /root; echo 'correct horse battery staple' >passphrase
        device add Ada
        device site create front --server-file {SERVER_FILE} --passphrase-file passphrase
        device site invite site.invitation --passphrase-file passphrase
        systemctl restart earis
        printf '[pins]\\nrelay = 4\\nsimulated = "pins"\\n' >back.toml
        device --state back site join back site.invitation --passphrase-file passphrase --config back.toml
        systemd-run --unit back --same-dir device --state back run --config back.toml
    """)
    try:
        wait_until(lambda: "Ada" in host.read_output("device --state /root/back list"))
        wait_until(lambda: "up to date" in host.run_shell("device site status", check=False).stdout)
        assert host.run_shell("device change Ada --suspend").stderr.endswith("confirmed by back\n")
        wait_until(lambda: "suspended" in host.read_output("device --state /root/back list"))
        assert get_unit_property(host, "IPAddressAllow") == "127.0.0.1/32"
        host.run_shell("device site evict back --passphrase-file /root/passphrase")
        assert host.read_output("find /var/lib/earis -type f ! -user earis") == ""
    finally:
        host.run_shell(f"systemctl stop back; {INSTALLER} --purge")


def test_server_shares_a_host_with_a_door_until_the_purge(host):
    host.run_shell(f"{INSTALL} --relay active-high --energise-to unlock")
    pid = get_unit_property(host, "MainPID", "earis-site")
    host.run_shell("""
        cp --archive /root/earis /root/next
        echo 'raise SystemExit(1)' >>/root/next/device/service/daemon.py
        printf '[site]\nservers = ["127.0.0.1"]\n' >>/etc/earis/door.toml
    """)
    wait_until(lambda: get_unit_property(host, "IPAddressAllow") == "127.0.0.1/32")
    assert "rolled back" in host.run_shell("/root/next/deploy/install.sh", check=False).stderr
    assert get_unit_property(host, "IPAddressAllow") == "127.0.0.1/32"
    assert get_unit_property(host, "MainPID", "earis-site") == pid
    assert get_unit_property(host, "UnitFileState", "earis-site") == "enabled"

    host.run_shell(f"{INSTALL_SERVER} --purge")
    assert (list_listeners(host), get_unit_property(host, "ActiveState")) == ([], "active")

    host.run_shell(f"{INSTALL_SERVER} --address 127.0.0.1; {INSTALLER} --purge")
    assert host.read_output("find /etc /opt /var/lib -name 'earis*'; grep earis /etc/passwd || true") == ""

"""The console's real unit, under a real systemd."""

import os
import re
import ssl
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx2
import pytest

from tests.console.support import Operator, get_text
from tests.support import PASSPHRASE, wait_until
from tests.system.appliance import (
    CONFIG,
    INSTALL,
    apply_config,
    enrol_alice,
    get_unit_property,
    grants_alice,
    measure_exposure,
)

UNIT = "earis-console"


@pytest.fixture(scope="module")
def installer_output(container):
    config = CONFIG.format(pins="inverted = []\nfail_safe = false")
    container.get_path("/root/door.toml").write_text(config)
    output = container.read_output(f"{INSTALL} --config /root/door.toml --console")
    enrol_alice(container)
    return output


@pytest.fixture
def pi(container, installer_output):
    yield container
    print(container.read_output("journalctl --unit 'earis*' --lines 40"))


@contextmanager
def open_client(pi, certificate_path="/var/lib/earis-console/certificate.pem"):
    """Move this thread into the container's network, which has only loopback."""
    wait_until(pi.get_path(certificate_path).exists)
    context = ssl.create_default_context(cafile=pi.get_path(certificate_path))
    with Path("/proc/thread-self/ns/net").open() as own, pi.get_network_path().open() as other:
        os.setns(other, os.CLONE_NEWNET)
        try:
            options = {"verify": context, "follow_redirects": True, "trust_env": False, "timeout": 60}
            with httpx2.Client(base_url="https://localhost:8443", **options) as client:
                wait_until(lambda: is_responding(client))
                yield client
        finally:
            os.setns(own, os.CLONE_NEWNET)


def is_responding(client):
    with suppress(httpx2.TransportError):
        return client.get("/sign-in").is_success
    return False


def claim_console(client, output):
    owner = Operator(client)
    assert owner.claim_console(re.search(r"code +(\S{14}) ", output)[1]).status_code == 200
    return owner


def test_installed_console_is_claimed_and_runs_jobs_in_the_sandbox(pi, installer_output):
    with open_client(pi) as client:
        owner = claim_console(client, installer_output)
        assert client.get("/camera/iris/frame").json()["analysis"]["brightness"] == 128
        assert "passes its self-test" in get_text(owner.submit_form("/system/checks"))
        backup = owner.submit_form("/system/backup", passphrase=PASSPHRASE, repeated_passphrase=PASSPHRASE)
        response = owner.submit_form("/system/restore", backup.content, passphrase=PASSPHRASE, replace="yes")
        assert "restored 1 person" in response.text
        assert "not an Earis model" in owner.post_form("/system/install", bytes(5 * 2**20)).text
    assert "owner (console)" in pi.read_output("device log --event restored")
    assert "SHA-256" in pi.read_output("device console code")
    assert pi.read_output("find /var/tmp /tmp -name 'earis-job-*'") == ""
    assert grants_alice(pi)


def test_console_cannot_read_the_roster_its_key_or_the_config(pi):
    assert max(measure_exposure(pi, UNIT), measure_exposure(pi)) <= 2.0
    pid = get_unit_property(pi, "MainPID", UNIT)
    assert (
        pi.read_output(f"stat --format=%U /proc/{pid}; grep Groups /proc/{pid}/status | wc -w")
        == f"{UNIT}\n2"
    )
    as_console = f"setpriv --reuid={UNIT} --regid={UNIT} --clear-groups"
    for path in (
        *("/var/lib/earis/roster.db", "/var/lib/earis/operators.json", "/etc/earis/door.toml"),
        *("/etc/earis/roster.key", "/run/credentials/earis.service/roster.key"),
    ):
        pi.run_shell(f"test -s {path}")
        for prefix in (as_console, f"nsenter --target {pid} --mount {as_console}"):
            assert pi.run_shell(f"{prefix} cat {path}", check=False).returncode == 1
    assert pi.read_output("stat --format='%a %U %G' /run/earis/console.sock") == f"660 earis {UNIT}"


@pytest.mark.parametrize("signal", ["KILL", "STOP"])
def test_door_grants_while_the_console_is_killed_or_hung(pi, signal):
    apply_config(pi, tables="[console]")
    with open_client(pi):
        door_pid, console_pid = get_unit_property(pi, "MainPID"), wait_for_console(pi)
    pi.run_shell(f"kill -{signal} {console_pid}")
    assert grants_alice(pi)
    pi.run_shell(f"kill -KILL {console_pid} || true")
    wait_until(lambda: wait_for_console(pi) != console_pid)
    assert get_unit_property(pi, "MainPID") == door_pid


def wait_for_console(pi):
    return wait_until(lambda: int(get_unit_property(pi, "MainPID", UNIT)))


def test_door_grants_while_the_console_is_flooded(pi):
    def send_requests():
        while not stop_event.is_set():
            status_codes.append(client.get("/log").status_code)

    apply_config(pi, tables="[console]")
    stop_event, status_codes = threading.Event(), []
    with open_client(pi) as client:
        claim_console(client, pi.read_output("device console code"))
        threads = [threading.Thread(target=send_requests) for _ in range(8)]
        for thread in threads:
            thread.start()
        try:
            wait_until(lambda: len(status_codes) > 50)
            assert grants_alice(pi)
        finally:
            stop_event.set()
            for thread in threads:
                thread.join()
    assert set(status_codes) == {200}


def test_owners_certificate_is_served_and_the_console_stops_with_its_table(pi):
    pi.run_shell("/opt/earis/current/bin/python -m device.console.certificate /etc/earis/own.pem localhost")
    apply_config(pi, tables='[console]\ncertificate = "own.pem"\nkey = "own.pem"')
    with open_client(pi, "/etc/earis/own.pem") as client:
        assert "Sign in" in client.get("/").text
    pi.run_shell(r"sed -i '/^\[console\]/,$d' /etc/earis/door.toml; systemctl restart earis")
    wait_until(lambda: get_unit_property(pi, "ActiveState", UNIT) == "inactive")
    assert not pi.get_path("/etc/systemd/system/earis-console.service.d/config.conf").exists()
    assert "has no [console] table" in pi.run_shell("device console code", check=False).stderr

import select
import socket
import ssl
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta

import httpx2

from device.console.certificate import read_fingerprint, update_certificate
from device.console.config import ConsoleConfig
from device.console.listener import MAX_CONNECTION_COUNT, Listener
from tests.console.support import Operator, create_door
from trainer.console_demo.door import find_free_port


def test_certificate_is_kept_until_its_names_change_or_its_end_is_near(tmp_path):
    path, now, fingerprints = tmp_path / "certificate.pem", datetime.now(UTC), []
    for name, days in [("a.local", 0), ("a.local", 700), ("a.local", -300), ("b.local", 0), ("b.local", 800)]:
        update_certificate(path, [name], now + timedelta(days))
        fingerprints.append(read_fingerprint(path))
    assert [fingerprints.index(each) for each in fingerprints] == [0, 0, 0, 3, 4]
    assert path.stat().st_mode & 0o777 == 0o600


def test_console_serves_https_with_its_own_certificate_and_a_secure_cookie():
    with create_door("") as door, door.run_service(), door.run_console():
        context = ssl.create_default_context(cafile=door.config_path.with_name("certificate.pem"))
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        port = door.config.console.port
        with httpx2.Client(
            base_url=f"https://localhost:{port}", verify=context, follow_redirects=True, trust_env=False
        ) as client:
            cookie = Operator(client).claim_console(door.issue_code()).history[0].headers["Set-Cookie"]
        with socket.create_connection(("127.0.0.1", port)) as plain:
            plain.sendall(b"GET /claim HTTP/1.1\r\nHost: localhost\r\n\r\n")
            assert not plain.recv(100).startswith(b"HTTP")
    assert cookie.startswith("__Host-earis=")
    assert {"HttpOnly", "Secure", "SameSite=lax"} <= set(cookie.split("; "))


def test_idle_connections_from_one_address_evict_only_each_other():
    def connect_from(host):
        client = socket.create_connection(listener.getsockname(), source_address=(host, 0))
        stack.enter_context(listener.accept()[0])
        return stack.enter_context(client)

    with Listener(ConsoleConfig("127.0.0.1", find_free_port())) as listener, ExitStack() as stack:
        clients = [
            connect_from("127.0.0.1"),
            *(connect_from("127.0.0.2") for _ in range(MAX_CONNECTION_COUNT + 1)),
        ]
        closed_clients, _, _ = select.select(clients, [], [], 10)
        assert closed_clients == clients[1:3]
